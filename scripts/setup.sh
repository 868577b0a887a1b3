# shellcheck shell=bash
# Installs what is missing and says so. What it cannot install it names, with the command that would.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

can_sudo() { has sudo && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; }

need_packages() {
    if ! has dpkg-query; then
        say "Not a Debian system: assuming that it has the equivalent of $*"
        return
    fi
    local package missing=() sudo=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    local advice="missing system packages: ${missing[*]}
Install them as root, then try again:
    apt-get update && apt-get install ${missing[*]}"
    if ! is_root; then
        can_sudo || die "$advice"
        sudo=(sudo)
    fi
    say "Installing system packages: ${missing[*]}"
    # One unreachable source fails the update, though the others may have all that is needed.
    quietly "${sudo[@]}" apt-get update || true
    quietly "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install --yes --no-install-recommends "${missing[@]}" || die "$advice"
}

# Prints the major version that Debian's packages must supply, or nothing for a PostgreSQL from elsewhere.
debian_major() {
    local chosen
    chosen=$(command -v "${PG_CONFIG:-pg_config}") || chosen=${PG_CONFIG:-/usr/bin/pg_config}
    case $chosen in
    /usr/lib/postgresql/*/bin/pg_config) cut -d/ -f5 <<<"$chosen" ;;
    /usr/bin/pg_config | /bin/pg_config)
        has dpkg-query || return 0
        # postgresql-common knows which version this release of Debian carries.
        need_packages postgresql-common
        major_of "$chosen" 2>/dev/null || /usr/share/postgresql-common/supported-versions | tail -n 1
        ;;
    esac
}

need_postgres() {
    local major
    major=$(debian_major)
    [[ -z $major ]] || need_packages "postgresql-$major" "postgresql-server-dev-$major"
    choose_postgres
}

need_compilers() {
    has cargo || die "cannot find cargo: install Rust 1.95 or later, as https://rustup.rs describes"
    need_packages gcc libc6-dev libclang-dev
}

# cargo-pgrx must match the pgrx crate exactly, so another version on PATH is left as it is.
need_cargo_pgrx() {
    local version root
    version=$(sed -nE 's/^pgrx = .*"=([0-9.]+)".*/\1/p' Cargo.toml)
    root=${XDG_CACHE_HOME:-$HOME/.cache}/loyalty/cargo-pgrx-$version
    PATH=$root/bin:$PATH
    [[ $(cargo-pgrx pgrx --version 2>/dev/null) != *" $version" ]] || return 0

    need_packages pkg-config libssl-dev
    say "Installing cargo-pgrx $version into $root (about two minutes)"
    # Unoptimised, it builds in a quarter of the time.
    CARGO_PROFILE_DEV_DEBUG=0 quietly cargo install --locked --debug --root "$root" "cargo-pgrx@$version" ||
        die "cannot build cargo-pgrx. Install it, then try again:
    cargo install --locked cargo-pgrx@$version"
    hash -r
}

# The Python packages that a requirements file pins, in an environment of the examples' own, first on PATH.
need_python_packages() {
    local venv=${CARGO_TARGET_DIR:-$repo/target}/python stamp
    stamp=$venv/$(basename "$1")
    if ! cmp --silent "$1" "$stamp"; then
        python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
        say "Installing the Python packages of $1 into $venv"
        [[ -x $venv/bin/pip ]] || quietly python3 -m venv "$venv"
        quietly "$venv/bin/pip" install --requirement "$1" || die "cannot install them. This would:
    $venv/bin/pip install --requirement $1"
        cp "$1" "$stamp"
    fi
    PATH=$venv/bin:$PATH
}

need_node_packages() {
    local folder=examples/node
    local stamp=$folder/node_modules/.installed-lock.json
    has npm || need_packages nodejs npm
    ! cmp --silent "$folder/package-lock.json" "$stamp" || return 0
    say "Installing the Node.js packages of $folder"
    quietly npm ci --prefix "$folder" --ignore-scripts --no-audit || die "cannot install them. This would:
    npm ci --prefix $folder"
    cp "$folder/package-lock.json" "$stamp"
}
