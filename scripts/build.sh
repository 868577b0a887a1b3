#!/usr/bin/env bash
# Usage: build.sh debug|release
# Builds the library, the control file and the SQL scripts.
source "$(dirname "$0")/setup.sh"
need_compilers
need_postgres
need_cargo_pgrx

profile=$1
flags=()
[[ $profile == release ]] || flags=(--debug)
out=$(built_files "$profile")

say "Building loyalty ($profile) for PostgreSQL $pg_major"
rm -rf "$out"
# cargo-pgrx narrates every step, so cargo builds first and shows what matters: progress and warnings.
scripts/cargo.sh build --lib --profile "${profile/debug/dev}"
CARGO_TARGET_DIR=$pg_target quietly cargo-pgrx pgrx package "${flags[@]}" --package loyalty \
    --no-default-features --features "pg$pg_major" --pg-config "$PG_CONFIG" --out-dir "$out"
