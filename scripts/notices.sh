#!/usr/bin/env bash
# Prints the licences of the crates that are built into the library. A package must pass them on.
source "$(dirname "$0")/lib.sh"
shopt -s nullglob

echo "loyalty's library contains these Rust crates. A licence's text follows if the crate comes with one."
scripts/cargo.sh tree --edges=normal,no-proc-macro --prefix=none --no-dedupe --format='{p}|{l}|{r}' |
    tail --lines=+2 | sort --unique | while IFS='|' read -r crate licence repository; do
    printf '\n==== %s, under %s: %s\n' "$crate" "$licence" "$repository"
    for file in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"${crate/ v/-}"/{LICEN[CS]E*,LICENSES/*,COPYRIGHT*,NOTICE*}; do
        [[ -f $file ]] || continue
        printf '\n---- %s\n\n' "${file##*/}"
        cat "$file"
    done
done
