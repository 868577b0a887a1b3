#!/usr/bin/env bash
# Usage: psql.sh [PSQL ARGUMENT...]
# Under with-server.sh, runs psql in a database that has the extension.
source "$(dirname "$0")/lib.sh"

psql --no-psqlrc --quiet --command='CREATE EXTENSION loyalty'
exec psql "$@"
