//! Beside concurrent writers, rollbacks and crashes, no event is lost and none comes twice.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use loyalty_tests::shop::{Shop, placing};
use loyalty_tests::{Cluster, Conn, Isolation, Rng, SqlError, at_once, wait_until};

use crate::{cart_of, settings};

const WRITERS: usize = 3;
const ORDERS_PER_ROUND: usize = 60;

/// A worker's transaction stores what it takes, so `received` has exactly the events whose taking committed.
const RECEIVE: &str = "WITH taken AS (
                           INSERT INTO received (event_id, kind, member, order_id, data)
                           SELECT event_id, kind, member, order_id, data FROM loyalty.take_events('crm', 7)
                           RETURNING 1)
                       SELECT count(*) FROM taken";

fn server() -> Cluster {
    let server = Cluster::new();
    let conn = server.connect();
    conn.run(
        "CREATE EXTENSION loyalty;
         CREATE TABLE received (turn serial, event_id bigint, kind text, member text, order_id text, data jsonb)",
    );
    conn.configure(settings());
    server
}

/// Runs `sql` in a transaction that lingers, and that is rolled back one time in four.
fn attempt(conn: &Conn, isolation: Isolation, rng: &mut Rng, sql: &str) -> Result<(), SqlError> {
    let (seconds, end) = (rng.u8(0..5), if rng.u8(0..4) == 0 { "ROLLBACK" } else { "COMMIT" });
    match conn
        .try_run(&format!("BEGIN ISOLATION LEVEL {isolation}; {sql}; SELECT pg_sleep(0.00{seconds}); {end}"))
    {
        Err(error) if error.is_serialization_failure() => conn.try_run("ROLLBACK"),
        result => result,
    }
}

/// Writers who share members, and workers, all run until a crash.
fn trade_until_a_crash(server: &Cluster, round: usize, workers: usize, isolation: Isolation) {
    let connections = Vec::from_iter((0..WRITERS + workers).map(|_| server.connect()));
    let (orders, takes) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let errors = thread::scope(|scope| {
        scope.spawn(|| {
            let has_done_enough = |count: &AtomicUsize| count.load(Ordering::Relaxed) >= ORDERS_PER_ROUND;
            wait_until("enough calls are made", || has_done_enough(&orders) && has_done_enough(&takes));
            server.crash();
        });
        at_once(connections, |index, conn| {
            let mut rng = Rng::with_seed((round * 10 + index) as u64);
            loop {
                let sql = if index < WRITERS {
                    let id = format!("{round}-{}", orders.fetch_add(1, Ordering::Relaxed));
                    placing(&id, &cart_of(&format!("m{}", rng.u8(0..5)), 100))
                } else {
                    takes.fetch_add(1, Ordering::Relaxed);
                    RECEIVE.to_owned()
                };
                if let Err(error) = attempt(&conn, isolation, &mut rng, &sql) {
                    return error;
                }
            }
        })
    });
    assert!(errors.iter().all(SqlError::is_connection_failure), "{errors:?}");
    server.start();
}

/// Takes what is left, and compares all that was received with the orders and the ledger.
fn assert_each_event_came_once(conn: &Conn) {
    conn.assert_sound();
    assert!(conn.int("SELECT count(*) FROM received") > 0);
    while conn.int(RECEIVE) > 0 {}
    for (kind, view) in [("order_placed", "orders"), ("points_changed", "ledger")] {
        assert_eq!(
            conn.rows(&format!("SELECT data FROM received WHERE kind = '{kind}' ORDER BY 1")),
            conn.rows(&format!("SELECT to_jsonb(r) FROM loyalty.{view} r ORDER BY 1"))
        );
    }
    assert!(conn.bool("SELECT count(*) = count(DISTINCT event_id) FROM received"));
}

#[test]
fn two_workers_get_each_event_once_through_rollbacks_and_crashes() {
    let server = server();
    for (round, isolation) in Isolation::ALL.into_iter().enumerate() {
        trade_until_a_crash(&server, round, 2, isolation);
    }
    assert_each_event_came_once(&server.connect());
}

#[test]
fn one_worker_gets_a_members_events_in_order() {
    let server = server();
    trade_until_a_crash(&server, 0, 1, Isolation::ReadCommitted);
    let conn = server.connect();
    assert_each_event_came_once(&conn);
    let out_of_order = conn.rows(
        "SELECT member, event_id FROM (
             SELECT *, lag(order_id) OVER in_turn AS order_before, count(data -> 'sequence') OVER in_turn AS entries
             FROM received WINDOW in_turn AS (PARTITION BY member ORDER BY turn)) r
         WHERE kind = 'points_changed' AND (order_before, entries) IS DISTINCT FROM (order_id, (data -> 'sequence')::int)",
    );
    assert_eq!(out_of_order, [""; 0]);
}
