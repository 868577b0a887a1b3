#!/usr/bin/env bash
# Usage: test.sh [unit|AREA [FILTER...]]
# Runs the unit tests and then every area of pgrx-tests/tests, or only the one named.
source "$(dirname "$0")/setup.sh"

on_server() {
    need_packages pgbouncer
    scripts/with-server.sh debug cargo test --package loyalty-tests --no-fail-fast "$@"
}

case ${1:-} in
'')
    scripts/cargo.sh test --lib
    on_server
    ;;
unit) scripts/cargo.sh test --lib -- "${@:2}" ;;
*) on_server --test "$1" -- "${@:2}" ;;
esac
