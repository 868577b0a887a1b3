#!/usr/bin/env bash
# Usage: test.sh [unit|AREA [FILTER...]]
# Runs the unit tests and then every area of pgrx-tests/tests, or only the one named.
source "$(dirname "$0")/setup.sh"

area=${1:-all}
areas=$(cd pgrx-tests/tests && echo *)
[[ " all unit $areas " == *" $area "* ]] || die "there are no tests named $area: choose from unit $areas"

# Everything is installed first, so that a missing package does not show after minutes of building.
[[ $area != @(all|operations) ]] || need_packages pgbouncer
if [[ $area == @(all|examples) ]]; then
    need_python_packages examples/python/requirements.txt
    need_node_packages
fi

need_postgres
skips=()
if [[ $area == @(all|eligibility) && $("$PG_CONFIG" --configure) == *--without-icu* ]]; then
    say "This PostgreSQL has no ICU, and so no case-blind collation. Leaving out: eligibility collations::"
    skips=(--skip collations::)
fi

on_server() { scripts/with-server.sh debug cargo test --package loyalty-tests --no-fail-fast "$@" "${skips[@]}"; }

case $area in
all)
    scripts/cargo.sh test --lib
    on_server --
    ;;
unit) scripts/cargo.sh test --lib -- "${@:2}" ;;
*) on_server --test "$area" -- "${@:2}" ;;
esac
