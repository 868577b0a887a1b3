//! A connection applies changes to the rules that it has, if they continue the history that it has seen.

use loyalty_tests::shop::{Shop, With};
use loyalty_tests::{Conn, Isolation, TestDb, json, jsonb};

use crate::{discount, off_sku};

/// The rules `1` to `count`, which each take a cent off `sku`.
fn define_many(conn: &Conn, count: usize, sku: &str) {
    conn.run(&format!(
        "SELECT count(loyalty.define_price_rule(n::text, {})) FROM generate_series(1, {count}) n",
        jsonb(off_sku(1, sku))
    ));
}

/// Rows read stand in for time, which only the benchmark measures.
fn rules_read(conn: &Conn, work: impl FnOnce()) -> i64 {
    let so_far = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = '_rules'";
    conn.run("BEGIN");
    let before = conn.int(so_far);
    work();
    let read = conn.int(so_far) - before;
    conn.run("COMMIT");
    read
}

#[test]
fn a_change_costs_each_connection_only_the_rows_that_changed() {
    let db = TestDb::new();
    let till = db.connect();
    for conn in [&*db, &till] {
        conn.set_now("2027-01-15Z");
    }
    // The plans are made while the table is nearly empty, and are kept.
    for cents in [1, 2] {
        db.call(&format!("define_price_rule('r', {})", jsonb(off_sku(cents, "s1"))));
        assert_eq!(discount(&till), cents);
    }
    define_many(&db, 200, "other");
    assert_eq!(discount(&till), 2);
    for _ in ["before ANALYZE", "after it"] {
        for (change, expected) in [
            (r#"update_price_rule('r', '{"amount_cents": 3, "starts_at": null}')"#, 3),
            (r#"update_price_rule('r', '{"amount_cents": 4, "starts_at": "2027-02-01"}')"#, 3),
            (r#"configure_program('{"max_discount_percent": 90}')"#, 3),
            (r#"configure_program('{"max_discount_percent": null}')"#, 3),
            ("deactivate_price_rule('r')", 0),
        ] {
            let written = rules_read(&db, || drop(db.call(change)));
            let read = rules_read(&till, || assert_eq!(discount(&till), expected, "{change}"));
            assert!(written < 100 && read < 10, "{change} reads {written} rows, and the next quote {read}");
        }
        db.run("ANALYZE loyalty._rules");
    }
}

#[test]
fn a_change_that_was_rolled_back_is_not_taken_for_the_one_that_followed() {
    for (start, undo) in [("BEGIN", "ROLLBACK; BEGIN"), ("BEGIN; SAVEPOINT s", "ROLLBACK TO s")] {
        let db = TestDb::new();
        for (name, cents) in [("a", 1), ("b", 10), ("c", 100)] {
            db.create_rule(name, &off_sku(cents, "s1"));
        }
        db.run(start);
        db.call("deactivate_price_rule('a')");
        assert_eq!(discount(&db), 110);
        db.run(undo);
        db.call("deactivate_price_rule('b')");
        db.call("deactivate_price_rule('c')");
        assert_eq!(discount(&db), 1);
    }
}

#[test]
fn an_older_snapshot_does_not_get_a_later_deactivation() {
    let db = TestDb::new();
    db.create_rule("r", &off_sku(1, "s1"));
    let keeper = db.connect();
    keeper.begin(Isolation::RepeatableRead);
    let snapshot = keeper.text("SELECT pg_export_snapshot()");
    db.call("deactivate_price_rule('r')");
    assert_eq!(discount(&db), 0);
    db.begin(Isolation::RepeatableRead);
    db.run(&format!("SET TRANSACTION SNAPSHOT '{snapshot}'"));
    assert_eq!(discount(&db), 1);
    db.run("COMMIT");
    assert_eq!(discount(&db), 0);
}

#[test]
fn a_restore_of_another_history_with_the_same_ids_replaces_every_rule() {
    let [db, other] = [1, 100].map(|cents| {
        let db = TestDb::new();
        db.create_rule("a", &off_sku(cents, "s1"));
        db.create_rule("b", &off_sku(10, "s1"));
        db
    });
    other.create_rule("c", &off_sku(1000, "s1"));
    assert_eq!(discount(&db), 11);
    db.run("TRUNCATE loyalty._programs, loyalty._rules");
    for table in ["loyalty._programs", "loyalty._rules"] {
        for row in other.rows(&format!("SELECT t::text FROM {table} t")) {
            db.run(&format!("INSERT INTO {table} SELECT ($${row}$$::{table}).*"));
        }
    }
    assert_eq!(discount(&db), 1110);
}

#[test]
fn rules_as_0_1_0_stored_them_can_be_changed() {
    let db = TestDb::new();
    let till = db.connect();
    for conn in [&*db, &till] {
        conn.set_now("2027-01-15Z");
    }
    define_many(&db, 50, "s1");
    db.run("UPDATE loyalty._rules SET last_change = NULL, change_marks = NULL");
    assert_eq!(discount(&till), 50);
    db.call("deactivate_price_rule('1')");
    assert_eq!(discount(&till), 49);
    db.update_rule("2", json!({"amount_cents": 101}));
    db.update_rule("3", off_sku(1001, "s1").with("starts_at", "2027-02-01"));
    assert!(rules_read(&till, || assert_eq!(discount(&till), 149)) < 10);
    till.set_now("2027-02-01Z");
    assert_eq!(discount(&till), 1149);
}

#[test]
fn more_changes_than_are_read_at_once_all_show() {
    let db = TestDb::new();
    define_many(&db, 1, "other");
    assert_eq!(discount(&db), 0);
    define_many(&db, 1010, "s1");
    assert_eq!(discount(&db), 1010);
}
