#!/usr/bin/env bash
# Usage: test-cluster.sh [AREA[,AREA...] [FILTER...]]
# Runs tests through the coordinator of a private Citus cluster: those listed below, or only the areas named.
# The harness starts the nodes, in pgrx-tests/src/citus.rs.
source "$(dirname "$0")/setup.sh"

# The other tests of operations and release, and those of examples and harness, are about one server or none.
runs=(
    'cluster,pricing,books,carts,items,limits,pools,orders,reservations'
    'points,campaigns,issuing,selling,eligibility,events,members,operating'
    'operations,release rights:: hidden_programs:: docs::every_example'
)
left_out=pgrx-tests/cluster/left_out.txt

need_citus() {
    local file
    for file in "$("$PG_CONFIG" --pkglibdir)/citus.so" "$("$PG_CONFIG" --sharedir)/extension/citus.control"; do
        [[ -f $file ]] || die "the PostgreSQL of $PG_CONFIG has no Citus: there is no $file
Install Citus 13 for PostgreSQL $pg_major, as https://github.com/citusdata/citus describes, or choose another PostgreSQL:
    make test-cluster PG_CONFIG=/path/to/pg_config"
    done
}

# Usage: run_tests AREA[,AREA...] [FILTER...]
run_tests() {
    local targets=() skips=() area name reason=
    for area in ${1//,/ }; do
        targets+=(--test "$area")
    done
    while read -r area name; do
        if [[ $area == '#' ]]; then
            reason=$name
        elif [[ ,$1, == *,$area,* ]]; then
            grep -qrF "fn ${name##*::}()" "pgrx-tests/tests/$area" || die "$left_out names $name, which is not a test"
            [[ -z $reason ]] || echo "Left out. $reason"
            reason=
            echo "    $area $name"
            skips+=(--skip "$name")
        fi
    done <"$left_out"
    cargo test --package loyalty-tests --no-fail-fast "${targets[@]}" -- "${skips[@]}" "${@:2}"
}

# The script runs twice: first to check and build, then beside the private installation.
if [[ -z ${LOYALTY_ON_CITUS:-} ]]; then
    areas="cluster $(cd pgrx-tests/tests && echo *)" wanted=${1:-}
    for area in ${wanted//,/ }; do
        [[ " $areas " == *" $area "* ]] || die "there are no tests named $area: choose from $areas"
    done
    need_postgres
    need_citus
    LOYALTY_ON_CITUS=1 exec scripts/with-server.sh debug scripts/test-cluster.sh "$@"
fi

# A test spends much of its time waiting for three servers to make and drop its database.
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-$(($(nproc) * 2))}
(($# == 0)) || runs=("$*")
has_failed=false
for run in "${runs[@]}"; do
    read -ra words <<<"$run"
    run_tests "${words[@]}" || has_failed=true
done
if $has_failed; then
    choose_postgres
    tail --lines=+1 "$LOYALTY_SANDBOX"/clusters/*/log >"$pg_target/cluster.log"
    die "tests failed. The shared nodes' logs are kept in $pg_target/cluster.log"
fi
