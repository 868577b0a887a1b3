//! The harness does what the other tests rely on.

use loyalty_tests::{Cluster, Isolation, TestDb, at_once, json, jsonb, quote, wait_until};

const COUNTER: &str = "CREATE TABLE counter AS SELECT 0 AS n";

#[test]
fn each_database_has_the_extension_and_nothing_of_another() {
    let (first, second) = (TestDb::new(), TestDb::new());
    first.run(COUNTER);
    assert_eq!(second.int("SELECT count(*) FROM pg_extension WHERE extname = 'loyalty'"), 1);
    second.error("TABLE counter").assert("42P01", "counter");
}

#[test]
fn values_make_the_round_trip() {
    let db = TestDb::new();
    let document = json!({"it's": ["\\", "é"]});
    assert_eq!(db.json(&format!("SELECT {}", jsonb(&document))), document);
    assert_eq!(db.text(&format!("SELECT 1; SELECT {}, NULL, true", quote("it's"))), "it's|NULL|t");
    assert_eq!(db.record("SELECT 1 AS a, ARRAY[2] AS b"), json!({"a": 1, "b": [2]}));
}

#[test]
fn a_login_role_has_only_its_memberships() {
    let db = TestDb::new();
    db.run(COUNTER);
    db.connect_as(&[]).error("TABLE counter").assert("42501", "permission denied");
    assert_eq!(db.connect_as(&["pg_read_all_data"]).int("TABLE counter"), 0);
}

#[test]
fn fifty_connections_retry_until_each_has_counted() {
    let db = TestDb::new();
    db.run(COUNTER);
    at_once(db.connections(50), |_, conn| {
        conn.retry(Isolation::Serializable, |conn| conn.try_run("UPDATE counter SET n = n + 1")).unwrap();
    });
    assert_eq!(db.int("TABLE counter"), 50);
}

#[test]
fn a_blocked_statement_goes_on_when_released() {
    let db = TestDb::new();
    db.run(COUNTER);
    db.run("BEGIN; UPDATE counter SET n = 10");
    let rows = db.blocks(&db.connect(), "UPDATE counter SET n = n + 1 RETURNING n", "COMMIT");
    assert_eq!(rows.unwrap(), ["11"]);
}

#[test]
fn a_cluster_recovers_from_a_crash_and_feeds_a_standby() {
    let primary = Cluster::new();
    let conn = primary.connect();
    conn.run(&format!("CREATE EXTENSION loyalty; {COUNTER}"));
    primary.crash();
    assert!(conn.try_run("SELECT 1").is_err());
    primary.start();

    let standby = primary.standby();
    primary.connect().run("UPDATE counter SET n = n + 1");
    let reader = standby.connect();
    wait_until("the standby has the update", || reader.int("TABLE counter") == 1);
    reader.error("DELETE FROM counter").assert("25006", "read-only");
}
