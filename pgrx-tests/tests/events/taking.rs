//! What a worker gets beside transactions that are still open, and after the sequence has gone back.

use loyalty_tests::shop::{Shop, With, fixed_off};
use loyalty_tests::{Cluster, Conn, json};

use crate::{earn, settings, shop, take_keys};

/// Enough polls for a worker to pass all the ids that it may.
#[track_caller]
fn poll_in_vain(worker: &Conn) {
    for _ in 0..5 {
        assert_eq!(take_keys(worker, 10), [""; 0]);
    }
}

/// A server where no other test's transaction keeps a worker from passing ids.
fn quiet_server() -> (Cluster, [Conn; 3]) {
    let server = Cluster::new();
    let connections = [(); 3].map(|()| server.connect());
    connections[0]
        .run("CREATE EXTENSION loyalty; ALTER TABLE loyalty._events SET (autovacuum_enabled = off)");
    connections[0].configure(settings());
    (server, connections)
}

#[test]
fn a_worker_passes_no_event_that_may_still_come_or_come_back() {
    let (_server, [worker, writer, other]) = quiet_server();
    for (key, leave_open, end) in
        [("open", "SELECT 1", "COMMIT"), ("prepared", "PREPARE TRANSACTION 'p'", "COMMIT PREPARED 'p'")]
    {
        writer.run("BEGIN; SAVEPOINT inner_part");
        earn(&writer, "ann", key);
        writer.run(leave_open);
        earn(&other, "bob", key);
        assert_eq!(worker.rows("SELECT member FROM loyalty.take_events('crm')"), ["bob"]);
        poll_in_vain(&worker);
        writer.run(end);
        assert_eq!(worker.rows("SELECT member FROM loyalty.take_events('crm')"), ["ann"]);
    }

    earn(&writer, "ann", "held by another");
    other.run("BEGIN");
    assert_eq!(take_keys(&other, 10), ["held by another"]);
    poll_in_vain(&worker);
    other.run("ROLLBACK");
    for _ in 0..5 {
        worker.run("BEGIN");
        assert_eq!(take_keys(&worker, 10), ["held by another"]);
        poll_in_vain(&worker);
        worker.run("ROLLBACK");
    }
    assert_eq!(take_keys(&worker, 10), ["held by another"]);
}

#[test]
fn a_worker_reads_none_of_the_index_that_taken_events_have_left() {
    let (_server, [worker, writer, _]) = quiet_server();
    writer.run(
        "INSERT INTO loyalty._events (event_id, occurred_at, program, queue, kind, data)
         SELECT nextval('loyalty._event_ids'), now(), 'default', 'crm', 'order_placed', '{}'
         FROM generate_series(1, 20000)",
    );
    for _ in 0..2 {
        assert_eq!(take_keys(&worker, 1_000_000).len(), 10_000);
    }
    poll_in_vain(&worker);
    let plan =
        worker.json("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM loyalty.take_events('crm')");
    let pages_read = plan[0]["Plan"]["Shared Hit Blocks"].as_i64().unwrap();
    assert!(writer.int("SELECT pg_relation_size('loyalty._events_pkey') / 8192") > 80);
    assert!(pages_read < 20, "{pages_read}");
}

#[test]
fn two_workers_take_different_events_without_waiting() {
    let db = shop();
    for key in ["a", "b", "c"] {
        earn(&db, "ann", key);
    }
    let other = db.connect();
    other.run("BEGIN");
    assert_eq!(take_keys(&other, 1), ["a"]);
    db.run("SET lock_timeout = '5 s'");
    assert_eq!(take_keys(&db, 1), ["b"]);
    other.run("ROLLBACK");
    assert_eq!(take_keys(&db, 10), ["a", "c"]);
}

#[test]
fn a_members_later_event_cannot_overtake_a_free_code() {
    let db = shop();
    db.create_rule("free", &fixed_off(500).with("issue", json!({})));
    db.run("BEGIN; SELECT loyalty.issue_code('free', 'ann', 'k')");
    db.blocks(&db.connect(), "SELECT loyalty.earn_points('ann', 1, 'later')", "COMMIT").unwrap();
    assert_eq!(db.rows("SELECT kind FROM loyalty.take_events('crm')"), ["code_issued", "points_changed"]);
    db.assert_sound();
}

#[test]
fn no_id_comes_twice_when_the_sequence_starts_again() {
    let db = shop();
    let worker = db.connect();
    let take = || worker.rows("SELECT event_id, data ->> 'key' FROM loyalty.take_events('crm')");
    let restart = || db.run("ALTER SEQUENCE loyalty._event_ids RESTART");
    earn(&db, "ann", "a");
    earn(&db, "ann", "b");
    restart();
    earn(&db, "ann", "behind those that wait");
    assert_eq!(take(), ["1|a", "2|b", "3|behind those that wait"]);
    poll_in_vain(&worker);
    restart();
    earn(&db.connect(), "ann", "behind those that were taken");
    assert_eq!(take(), ["4|behind those that were taken"]);
}
