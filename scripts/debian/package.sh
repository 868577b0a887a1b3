#!/usr/bin/env bash
# Usage: package.sh BUILT_FILES OUT
# Makes a Debian package, in the folder OUT, of the files that build.sh has built.
source "$(dirname "$0")/../setup.sh"
choose_postgres
umask 022

built=$1 out=$2
name=postgresql-$pg_major-loyalty
maintainer="${DEBFULLNAME:-The loyalty maintainers} <${DEBEMAIL:-maintainers@loyalty.invalid}>"
libraries=$("$PG_CONFIG" --pkglibdir)
architecture=$(dpkg --print-architecture)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root

add_documents() {
    local folder=$root/usr/share/doc/$name
    install -D --mode=644 LICENSE "$folder/copyright"
    printf '\nThe licences of the Rust crates in the library are in NOTICES.gz.\n' >>"$folder/copyright"
    scripts/notices.sh | gzip --best --no-name >"$folder/NOTICES.gz"
    install -D --mode=644 --target-directory="$folder/examples" examples/demo.sql
    gzip --best --no-name >"$folder/changelog.Debian.gz" <<CHANGELOG
$name ($version-1) unstable; urgency=medium

  * loyalty $version, built for PostgreSQL $pg_major.

 -- $maintainer  $(date --rfc-email --date="@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}")
CHANGELOG
    install -D --mode=644 /dev/stdin "$root/usr/share/lintian/overrides/$name" <<OVERRIDES
# The package is not in Debian's archive, so there is no request for it to close.
$name: initial-upload-closes-no-bugs [*]
OVERRIDES
}

add_maintainer_scripts() {
    local script
    for script in preinst postinst postrm; do
        sed "s|@LIBRARIES@|$libraries|; s|@LIBRARY_FILE@|$library_file|" scripts/debian/keep-libraries.sh \
            >"$root/DEBIAN/$script"
        chmod 755 "$root/DEBIAN/$script"
    done
}

dependencies() {
    # dpkg-shlibdeps insists on a source package around it.
    install -D /dev/null "$work/debian/control"
    (cd "$work" && dpkg-shlibdeps --warnings=0 -O "$root$libraries/$library_file") |
        sed 's/^shlibs:Depends=//' | tr -d '\n'
    [[ -z $(debian_major) ]] || echo ", postgresql-$pg_major"
}

cp --recursive --no-preserve=mode "$built" "$root"
strip_library "$root$libraries/$library_file"
add_documents
checksums=$(cd "$root" && find . -type f -printf '%P\0' | sort --zero-terminated | xargs --null md5sum)
mkdir "$root/DEBIAN"
echo "$checksums" >"$root/DEBIAN/md5sums"
add_maintainer_scripts
depends=$(dependencies)
cat >"$root/DEBIAN/control" <<CONTROL
Package: $name
Version: $version-1
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $(du --summarize --block-size=1K "$root" | cut -f1)
Depends: $depends
Section: database
Priority: optional
Description: loyalty points, cart discounts and eligibility for PostgreSQL $pg_major
 An extension that checks a member's eligibility, prices a cart, places the
 order and moves points, all inside the caller's transaction.
CONTROL
file=$out/${name}_$version-1_$architecture.deb
quietly dpkg-deb --root-owner-group --build "$root" "$file"
say "Made $file"
