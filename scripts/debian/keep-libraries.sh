#!/bin/sh
# The package's preinst, postinst and postrm.
# A database calls its old library until ALTER EXTENSION UPDATE, but dpkg deletes the files that a new version lacks.
# While a library is diverted, dpkg deletes the diverted name, which no file has. The library stays until a purge.
set -eu

# Usage: for_other_libraries COMMAND
for_other_libraries() {
    for file in "${DPKG_ROOT:-}@LIBRARIES@"/loyalty.so "${DPKG_ROOT:-}@LIBRARIES@"/loyalty-[0-9]*.so; do
        if [ -e "$file" ] && [ "${file##*/}" != '@LIBRARY_FILE@' ]; then
            "$1" "@LIBRARIES@/${file##*/}"
        fi
    done
}

# A diversion does not apply to the package that holds it, so another name holds these.
holder=$DPKG_MAINTSCRIPT_PACKAGE-kept
divert() {
    dpkg-divert --quiet --no-rename --package "$holder" --divert "$1.kept" --add "$1"
}
undivert() {
    dpkg-divert --quiet --no-rename --package "$holder" --divert "$1.kept" --remove "$1"
}
delete() { rm -f "${DPKG_ROOT:-}$1"; }

case $DPKG_MAINTSCRIPT_NAME/$1 in
preinst/upgrade) for_other_libraries divert ;;
postinst/configure | postrm/abort-upgrade | postrm/remove) for_other_libraries undivert ;;
postrm/purge) for_other_libraries delete ;;
esac
