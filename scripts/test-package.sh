#!/usr/bin/env bash
# Packages a fresh clone of the last commit. Then installs the Debian package, the tarball and the source archive,
# each into a scratch folder, and runs the demo on a private server that has only those files.
source "$(dirname "$0")/setup.sh"
need_packages git lintian pgxnclient
need_postgres

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Not the checkout's own folder, where cargo would take the clone's library for one with the uncommitted changes.
export CARGO_TARGET_DIR=$pg_target/clone
packages=$CARGO_TARGET_DIR/packages

# Usage: run_demo ROOT
run_demo() {
    say "Running the demo on what the ${1##*/} installed"
    quietly scripts/with-server.sh "$1" env --chdir="$work" psql --no-psqlrc --set=ON_ERROR_STOP=1 \
        --file="$work/deb/usr/share/doc/postgresql-$pg_major-loyalty/examples/demo.sql"
}

test_deb() {
    lintian --allow-root --fail-on error,warning "$packages"/*.deb
    mkdir -p "$work/deb/var/lib/dpkg"
    quietly dpkg --root="$work/deb" --log="$work/dpkg.log" --force-script-chrootless,depends,not-root,bad-path \
        --install "$packages"/*.deb
    run_demo "$work/deb"
}

test_tarball() {
    mkdir "$work/unpacked"
    tar --extract --strip-components=1 --directory="$work/unpacked" --file "$packages"/*-linux-*.tar.gz
    install -D --target-directory="$work/tarball$("$PG_CONFIG" --pkglibdir)" "$work"/unpacked/lib/*.so
    install -D --mode=644 --target-directory="$work/tarball$("$PG_CONFIG" --sharedir)/extension" \
        "$work"/unpacked/extension/*
    [[ $(grep --after-context=9 '^==== pgrx v' "$work/unpacked/NOTICES") == *Copyright*Permission* ]] ||
        die "the tarball's NOTICES lacks the licence of pgrx"
    run_demo "$work/tarball"
}

test_pgxn() {
    [[ $(grep --count "\"version\": \"$version\"" "$work/clone/META.json") == 2 ]] ||
        die "META.json must give $version as the version of the distribution and of the extension"
    # The archive's files have the commit's time, so cargo reuses the clone's build. DESTDIR needs no real sudo.
    DESTDIR=$work/archive pgxn install --sudo=env --pg_config="$PG_CONFIG" "$packages/loyalty-$version.tar.gz"
    run_demo "$work/archive"
}

rm -rf "$packages"
quietly git clone "file://$repo" "$work/clone"
make --directory="$work/clone" package dist
test_deb
test_tarball
test_pgxn
