#!/usr/bin/env bash
# Usage: test-cluster.sh [AREA [FILTER...]]
# Runs tests through the coordinator of a private Citus cluster: the areas listed below, or only the one named.
# The harness starts the nodes, in pgrx-tests/src/citus.rs.
source "$(dirname "$0")/setup.sh"

runs=(cluster pricing orders points eligibility 'operations rights:: hidden_programs::' 'release docs::every_example')
left_out=pgrx-tests/cluster/left_out.txt

need_citus() {
    local file
    for file in "$("$PG_CONFIG" --pkglibdir)/citus.so" "$("$PG_CONFIG" --sharedir)/extension/citus.control"; do
        [[ -f $file ]] || die "the PostgreSQL of $PG_CONFIG has no Citus: there is no $file
Install Citus 13 or later for PostgreSQL $pg_major, as https://github.com/citusdata/citus describes, or choose another:
    make test-cluster PG_CONFIG=/path/to/pg_config"
    done
}

# Usage: run_area AREA [FILTER...]
run_area() {
    local tests=(cargo test --package loyalty-tests --test "$1" --) skips=() existing area name reason
    existing=$("${tests[@]}" --list) || return
    while read -r area name; do
        if [[ $area == '#' ]]; then
            reason=$name
        elif [[ $area == "$1" ]]; then
            grep -qxF "$name: test" <<<"$existing" || die "$left_out names $area $name, which is not a test"
            (($# > 1)) || echo "left out: $area $name"$'\n'"    $reason"
            skips+=(--skip "$name")
        fi
    done <"$left_out"
    "${tests[@]}" "${skips[@]}" "${@:2}"
}

# The script runs twice: first to check and build, then beside the private installation.
if [[ -z ${LOYALTY_ON_CITUS:-} ]]; then
    areas="cluster $(cd pgrx-tests/tests && echo *)"
    [[ " $areas " == *" ${1:-cluster} "* ]] || die "there are no tests named $1: choose from $areas"
    need_postgres
    need_citus
    LOYALTY_ON_CITUS=1 exec scripts/with-server.sh debug scripts/test-cluster.sh "$@"
fi

(($# == 0)) || runs=("$*")
failed=()
for run in "${runs[@]}"; do
    read -ra words <<<"$run"
    run_area "${words[@]}" || failed+=("${words[0]}")
done
if ((${#failed[@]})); then
    choose_postgres
    tail --lines=+1 "$LOYALTY_SANDBOX"/clusters/*/log >"$pg_target/cluster.log"
    die "tests failed in: ${failed[*]}. The nodes' logs are kept in $pg_target/cluster.log"
fi
