#!/usr/bin/env bash
# Makes the archive of the last commit's source that `pgxn install` takes.
source "$(dirname "$0")/lib.sh"

file=${CARGO_TARGET_DIR:-$repo/target}/packages/loyalty-$version.tar.gz
mkdir -p "${file%/*}"
git archive --prefix="loyalty-$version/" --output="$file" HEAD
say "Made $file"
