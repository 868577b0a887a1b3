#!/usr/bin/env bash
# Usage: cluster.sh init|start|crash|make-private|make-template FOLDER
#        cluster.sh exec FOLDER PROGRAM [ARGUMENT...]
# Controls one cluster inside with-server.sh's sandbox. FOLDER holds its data/, its log and its socket.
source "$(dirname "$0")/lib.sh"

action=$1 folder=$2
bin=${LOYALTY_SANDBOX:?cluster.sh runs under with-server.sh}/bin

# PostgreSQL refuses to run as root.
as_server=()
if is_root; then
    as_server=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
fi
cd "$LOYALTY_SANDBOX"

pg_ctl() { quietly "${as_server[@]}" "$bin/pg_ctl" --pgdata="$folder/data" --wait "$@"; }

case $action in
make-private)
    # The servers trust whoever reaches their sockets.
    mkdir --mode=700 "$folder"
    ! is_root || chown nobody "$folder"
    ;;
exec) exec "${as_server[@]}" "${@:3}" ;;
make-template)
    quietly "${as_server[@]}" "$bin/initdb" --pgdata="$folder/data" --username=postgres --auth=trust \
        --encoding=UTF8 --locale=C.UTF-8 --no-sync
    cat "$repo/scripts/server.conf" >>"$folder/data/postgresql.conf"
    ;;
init)
    # Many tests make a server, and a copy is far quicker than initdb.
    "${as_server[@]}" mkdir -p "$folder"
    "${as_server[@]}" cp --recursive --preserve=mode "$LOYALTY_SANDBOX/clusters/template/data" "$folder"
    ;;
start)
    # A backtrace would show in errors' DETAIL.
    unset RUST_BACKTRACE
    pg_ctl start --log="$folder/log" --options="-k $folder" || {
        cat "$folder/log" >&2
        die "PostgreSQL did not start"
    }
    ;;
crash) pg_ctl stop --mode=immediate ;;
*) die "cluster.sh cannot $action" ;;
esac
