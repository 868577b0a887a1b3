//! A connection keeps compiled rules, and they must be those that its snapshot shows.

use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{Conn, Isolation, json, jsonb};

use crate::{shop, watched_shop};

#[track_caller]
fn discount(db: &Conn) -> i64 {
    db.discount(&cart(&[(1, 1000)]))
}

fn set_amount(db: &Conn, cents: i64) {
    db.update_rule("r", json!({"amount_cents": cents}));
}

#[test]
fn a_rollback_takes_a_change_back() {
    let db = shop();
    for cents in [1, 2] {
        db.run("BEGIN");
        db.create_rule("r", &fixed_off(cents));
        assert_eq!(discount(&db), cents);
        db.run("ROLLBACK");
    }
    assert_eq!(discount(&db), 0);
}

#[test]
fn each_savepoint_has_its_own_rules() {
    let db = shop();
    db.create_rule("r", &fixed_off(1));
    db.run("BEGIN");
    for cents in [2, 3] {
        db.run(&format!("SAVEPOINT before_{cents}"));
        set_amount(&db, cents);
        assert_eq!(discount(&db), cents);
    }
    db.run("ROLLBACK TO before_3");
    set_amount(&db, 4);
    assert_eq!(discount(&db), 4);
    db.run("ROLLBACK TO before_3");
    assert_eq!(discount(&db), 2);
    db.run("ROLLBACK TO before_2; COMMIT");
    assert_eq!(discount(&db), 1);
}

#[test]
fn another_connections_change_shows_when_the_snapshot_shows_it() {
    let db = shop();
    let other = db.connect();
    db.create_rule("r", &fixed_off(1));
    for (isolation, expected) in Isolation::ALL.into_iter().zip([2, 1, 1]) {
        set_amount(&db, 1);
        other.begin(isolation);
        db.run("BEGIN");
        set_amount(&db, 2);
        assert_eq!(discount(&other), 1);
        db.run("COMMIT");
        assert_eq!(discount(&other), expected, "{isolation}");
        other.run("COMMIT");
        assert_eq!(discount(&other), 2);
    }
}

#[test]
fn an_older_snapshot_gets_its_own_rules_after_newer_ones_were_compiled() {
    let db = watched_shop();
    db.create_rule("r", &fixed_off(1));
    let keeper = db.connect();
    keeper.begin(Isolation::RepeatableRead);
    let snapshot = keeper.text("SELECT pg_export_snapshot()");
    set_amount(&db, 2);
    assert_eq!(discount(&db), 2);
    db.begin(Isolation::RepeatableRead);
    db.run(&format!("SET TRANSACTION SNAPSHOT '{snapshot}'"));
    assert_eq!(discount(&db), 1);
}

#[test]
fn a_statement_sees_its_own_changes() {
    let rows = shop().rows(&format!(
        "SELECT p.discount_cents FROM generate_series(1, 3) n,
         loyalty.define_price_rule('r', jsonb_build_object('kind', 'fixed_off', 'amount_cents', n)) id,
         loyalty.price_cart({}, CASE WHEN id < 0 THEN now() END) p",
        jsonb(cart(&[(1, 1000)]))
    ));
    assert_eq!(rows, ["1", "2", "3"]);
}

#[test]
fn the_clock_and_the_settings_are_not_compiled_in() {
    let db = shop();
    db.create_rule("old", &fixed_off(1).with("ends_at", "2026-12-31"));
    db.create_rule("noon", &fixed_off(10).with("schedule", json!({"from": "12:00", "to": "13:00"})));
    assert_eq!(discount(&db), 10);
    db.set_now("2026-12-31 11:00Z");
    assert_eq!(discount(&db), 1);
    db.configure(json!({"time_zone": "Europe/Paris"}));
    assert_eq!(discount(&db), 11);
}

#[test]
fn many_programs_each_keep_their_own_rules_and_codes() {
    let db = shop();
    db.run(
        "SELECT loyalty.configure_program('{}', n::text),
                loyalty.create_price_rule(
                    'r', jsonb_build_object('kind', 'fixed_off', 'amount_cents', n, 'code', 'A'), n::text)
         FROM generate_series(1, 1200) n",
    );
    let wrong = format!(
        "SELECT count(*) FROM generate_series(1, 1200) n, loyalty.price_cart({}, program => n::text) p
         WHERE p.discount_cents <> n",
        jsonb(cart(&[(1, 5000)]).with("codes", json!(["A"])))
    );
    assert_eq!([db.int(&wrong), db.int(&wrong), discount(&db)], [0, 0, 0]);
}

/// Rows read stand in for time, which only the benchmark measures.
#[test]
fn ended_rules_and_unused_codes_cost_a_cart_nothing() {
    let db = watched_shop();
    db.create_rule("live", &fixed_off(5).with("requires_code", true));
    db.call("add_codes('live', '{A}', 10)");
    let order = cart(&[(1, 1000)]).with("codes", json!(["A"]));
    let rows_read = || {
        let so_far = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables";
        // Under a new snapshot, any commit on the server would add a read of the program's row.
        db.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
        db.discount(&order);
        let before = db.int(so_far);
        assert_eq!(db.discount(&order), 5);
        let read = db.int(so_far) - before;
        db.run("COMMIT");
        read
    };
    let alone = rows_read();
    let ended = jsonb(fixed_off(1).with("ends_at", "2026-01-01"));
    db.run(&format!(
        "SELECT count(loyalty.create_price_rule(n::text, {ended})) FROM generate_series(1, 7000) n"
    ));
    assert_eq!(db.int("SELECT count(*) FROM loyalty.generate_codes('live', 600000, 'k')"), 600_000);
    assert_eq!(rows_read(), alone);
}

#[test]
fn rules_past_the_caches_size_are_dropped_and_compiled_again() {
    const PROGRAMS: i64 = 128;
    let db = shop();
    db.run(&format!(
        "SELECT loyalty.configure_program('{{}}', n::text),
                loyalty.create_price_rule('r', jsonb_build_object(
                    'kind', 'fixed_off', 'amount_cents', n, 'description', repeat('x', 1 << 20)), n::text)
         FROM generate_series(1, {PROGRAMS}) n"
    ));
    let (conn, order) = (db.connect(), jsonb(cart(&[(1, 1000)])));
    let megabytes =
        || conn.int(r"SELECT substring(pg_read_file('/proc/self/status'), 'RssAnon:\s*(\d+) kB')") / 1024;
    let before = megabytes();
    for n in (1..=PROGRAMS).chain([1, 2, PROGRAMS]) {
        let quote = format!("SELECT discount_cents FROM loyalty.price_cart({order}, program => '{n}')");
        assert_eq!(conn.int(&quote), n);
    }
    // Keeping them all would take a megabyte each.
    let grown = megabytes() - before;
    assert!(grown < PROGRAMS / 2, "the backend grew by {grown} MB");
}
