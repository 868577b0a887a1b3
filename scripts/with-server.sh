#!/usr/bin/env bash
# Usage: with-server.sh debug|release|ROOT COMMAND [ARGUMENT...]
# Builds the extension and runs COMMAND beside a private PostgreSQL that has it, then removes that server.
# Given ROOT, a folder that the extension was installed under, it builds nothing and takes those files.
# COMMAND finds the server through PGHOST and PGUSER, and its programs first on PATH.
source "$(dirname "$0")/lib.sh"

if [[ $1 == @(debug|release) ]]; then
    scripts/build.sh "$1"
    choose_postgres
    files=$(built_files "$1")
else
    choose_postgres
    files=$1
fi
shift

# Not under TMPDIR: the server's user must reach it, and a socket's path holds about 100 bytes.
sandbox=$(mktemp -d /tmp/loyalty.XXXXXX)
export LOYALTY_SANDBOX=$sandbox

remove_sandbox() {
    local pid_file
    for pid_file in "$sandbox"/clusters/*/data/postmaster.pid; do
        [[ ! -f $pid_file ]] || scripts/cluster.sh crash "${pid_file%/data/*}" || true
    done
    rm -rf "$sandbox"
}
trap remove_sandbox EXIT
trap 'exit 143' TERM HUP

is_relocated() { [[ $("$sandbox/bin/pg_config" --sharedir) == "$sandbox"/* ]]; }

# conda's builds look only in the folders written into them, and leave room after each name for a longer one.
# Usage: rewrite_folders PREFIX PROGRAM...
rewrite_folders() {
    local dir
    for dir in "$("$PG_CONFIG" --sharedir)" "$("$PG_CONFIG" --pkglibdir)"; do
        prefix=$1 dir=$dir perl -0777 -i -pe \
            'my $room = length $ENV{prefix}; s/\Q$ENV{dir}\E\0{$room}(?=\0)/$ENV{prefix}$ENV{dir}/g' "${@:2}"
    done
}

# PostgreSQL finds its files relative to its binary, so a copy of the binaries among links to the
# rest is an installation of its own.
make_installation() {
    local prefix=$sandbox/prefix bindir dir
    bindir=$("$PG_CONFIG" --bindir)
    for dir in "$bindir" "$("$PG_CONFIG" --sharedir)" "$("$PG_CONFIG" --pkglibdir)"; do
        mkdir -p "$prefix$dir"
        cp --recursive --symbolic-link --remove-destination "$dir/." "$prefix$dir"
    done
    find "$prefix" -type l -name 'loyalty[.-]*' -delete
    cp --remove-destination "$bindir"/{postgres,initdb,pg_ctl,pg_config} "$prefix$bindir"
    cp --recursive "$files/." "$prefix"
    chmod -R a+rX "$prefix"

    mkdir "$sandbox/bin"
    ln -s "$prefix$bindir"/{postgres,initdb,psql,pgbench,createdb,dropdb,pg_*} "$sandbox/bin"
    chmod a+rx "$sandbox" "$sandbox/bin"
    is_relocated || rewrite_folders "$prefix" "$prefix$bindir"/{postgres,pg_config}
    is_relocated || die "a copy of the PostgreSQL in $bindir does not use its own files: set PG_CONFIG to another"
}
make_installation

# Nothing may lead a client to another server, or change what it prints.
for variable in $(compgen -e PG); do
    [[ $variable == PG_CONFIG || $variable == PGRX_* ]] || unset "$variable"
done
export PATH=$sandbox/bin:$PATH PGHOST=$sandbox/clusters/main PGPORT=5432 PGUSER=postgres PGDATABASE=postgres

scripts/cluster.sh make-private "$sandbox/clusters"
scripts/cluster.sh make-template "$sandbox/clusters/template"
scripts/cluster.sh init "$PGHOST"
scripts/cluster.sh start "$PGHOST"

"$@" || {
    cp "$PGHOST/log" "$pg_target/server.log"
    die "$1 failed. The server's log is kept in $pg_target/server.log"
}
