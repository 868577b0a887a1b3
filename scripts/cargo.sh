#!/usr/bin/env bash
# Usage: cargo.sh SUBCOMMAND [ARGUMENT...]
# Runs cargo on the extension's crate, for the PostgreSQL that PG_CONFIG names.
source "$(dirname "$0")/setup.sh"
need_compilers
need_postgres

CARGO_TARGET_DIR=$pg_target exec cargo "$1" --package loyalty --no-default-features --features "pg$pg_major" "${@:2}"
