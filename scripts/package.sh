#!/usr/bin/env bash
# Makes a Debian package and a tarball of a release build, for the PostgreSQL that PG_CONFIG names.
source "$(dirname "$0")/setup.sh"
need_packages dpkg-dev
scripts/build.sh release
choose_postgres
umask 022

built=$(built_files release)
library=$built$("$PG_CONFIG" --pkglibdir)/$library_file
scripts=$built$("$PG_CONFIG" --sharedir)/extension
out=${CARGO_TARGET_DIR:-$repo/target}/packages
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"

# The tarball names no folder of this machine, so it fits any installation of the same major version.
make_tarball() {
    local name
    name=loyalty-$version-pg$pg_major-linux-$(uname -m)
    install -D --target-directory="$work/$name/lib" "$library"
    strip_library "$work/$name/lib/$library_file"
    install -D --mode=644 --target-directory="$work/$name/extension" "$scripts"/*
    install --mode=644 --target-directory="$work/$name" LICENSE docs/install.md docs/upgrading.md
    scripts/notices.sh >"$work/$name/NOTICES"
    tar --create --gzip --owner=0 --group=0 --sort=name --file="$out/$name.tar.gz" --directory="$work" "$name"
    say "Made $out/$name.tar.gz"
}

make_tarball
if has dpkg-deb; then
    scripts/debian/package.sh "$built" "$out"
else
    say "No Debian package was made: that needs dpkg-deb"
fi
