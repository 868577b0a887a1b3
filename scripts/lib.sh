# shellcheck shell=bash
# What every script shares: the repository as working directory, messages, and the chosen PostgreSQL.
set -euo pipefail

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$repo"

version=$(sed -nE 's/^version = "(.*)"/\1/p' Cargo.toml)
# shellcheck disable=SC2034 # The scripts that install and package use it.
library_file=loyalty-$version.so

say() { echo "==> $*" >&2; }

die() {
    echo "error: $*" >&2
    exit 1
}

has() { command -v "$1" >/dev/null; }

is_root() { [[ $EUID == 0 ]]; }

# Runs a command and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

major_of() { "$1" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'; }

# Sets PG_CONFIG, pg_major and pg_target, and the environment in which cargo builds the extension.
choose_postgres() {
    local wanted=${PG_CONFIG:-pg_config}
    PG_CONFIG=$(command -v "$wanted") || die "cannot run $wanted: set PG_CONFIG to your PostgreSQL's pg_config"
    PG_CONFIG=$(realpath --no-symlinks "$PG_CONFIG")
    pg_major=$(major_of "$PG_CONFIG")
    ((pg_major >= 15 && pg_major <= 18)) ||
        die "$PG_CONFIG is PostgreSQL $pg_major, and loyalty needs 15 to 18: set PG_CONFIG to another"

    # The default feature's version shares its folder with plain `cargo`.
    pg_target=${CARGO_TARGET_DIR:-$repo/target}
    grep -q "^default = \[\"pg$pg_major\"\]" Cargo.toml || pg_target+=/pg$pg_major

    export PG_CONFIG PGRX_PG_CONFIG_PATH=$PG_CONFIG
    export CARGO_PGRX_DISABLE_GC_SECTIONS_WORKAROUND=1 # build.rs does its job
    if grep -qs '^#define HAVE_XLOCALE_H' "$("$PG_CONFIG" --includedir-server)/pg_config.h"; then
        export C_INCLUDE_PATH=${C_INCLUDE_PATH:+$C_INCLUDE_PATH:}$repo/scripts/include
    fi
}

# Removes what Debian's dh_strip does.
strip_library() { strip --strip-unneeded --remove-section=.comment --remove-section=.note "$1"; }

# Where build.sh leaves the extension's files, under the paths they take when installed.
built_files() { echo "$pg_target/$1/installed"; }
