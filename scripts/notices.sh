#!/usr/bin/env bash
# Prints the licences of the Rust code that is built into the library. A package must pass them on.
source "$(dirname "$0")/lib.sh"
shopt -s nullglob

# Usage: print_licences CRATE_FOLDER
print_licences() {
    local file has_text=false
    for file in "$1"/{LICEN[CS]E*,LICENSES/*,COPYRIGHT*,NOTICE*}; do
        [[ -f $file ]] || continue
        printf '\n---- %s\n\n' "${file##*/}"
        cat "$file"
        has_text=true
    done
    $has_text || print_mit_licence "$1"
}

# For a crate that names the MIT licence and comes without its text: its owners, and then the terms.
print_mit_licence() {
    grep --quiet '^license = .*MIT' "$1/Cargo.toml" || die "${1##*/} comes without the text of its licence"
    echo
    sed --quiet 's/.*\(Copyright .*\)/\1/p' "$1/src/lib.rs" | grep . ||
        perl -0777 -ne 'print "Copyright $_\n" for (/^authors = \[(.*?)\]/ms)[0] =~ /"(.*?)"/g' "$1/Cargo.toml"
    echo
    sed --quiet '/^Permission is hereby granted/,$p' LICENSE
}

echo "loyalty's library contains the crates below, and Rust's standard library, which is under MIT OR Apache-2.0."
scripts/cargo.sh tree --edges=normal,no-proc-macro --prefix=none --no-dedupe --format='{p}|{l}|{r}' |
    tail --lines=+2 | sort --unique | while IFS='|' read -r crate licence repository; do
    printf '\n==== %s, under %s: %s\n' "$crate" "$licence" "$repository"
    # A build from vendored crates has no registry, and gets only the line above.
    for folder in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"${crate/ v/-}"/; do
        print_licences "${folder%/}"
    done
done
