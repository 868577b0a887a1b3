//! A member with thousands of waits or lapses that no call has written yet.

use loyalty_tests::shop::{Shop, With, cart};
use loyalty_tests::{Conn, TestDb, jsonb};

use crate::{Points, START, program};

const SETTINGS: &str = r#"{"earn": {"points": 1, "per_cents": 100, "pending_days": 1}, "expiry": {"months": 1},
                           "redeem": {"points": 1, "cents": 1}, "buy": {"price_per_1000": 100}}"#;

/// For a test that counts the buffers that a call reads.
fn watched_program() -> TestDb {
    let db = TestDb::watched();
    db.set_now(START);
    db.configure(SETTINGS);
    db
}

/// Each order earns one pending point.
fn place_orders(db: &Conn, member: &str, count: i64) {
    let cart = jsonb(cart(&[(1, 100)]).with("member", member));
    db.run(&format!(
        "SELECT count(loyalty.place_order('{member}' || n, {cart})) FROM generate_series(1, {count}) n"
    ));
}

/// `m` gets this many lots of two points, which lapse a second apart from 1 June.
fn with_lots(db: TestDb, count: i64) -> TestDb {
    db.run(&format!(
        "SELECT loyalty.import_member('m', 'lots', jsonb_agg(jsonb_build_object(
                    'points', 2, 'expires_at', timestamptz '2027-06-01Z' + n * interval '1 s')))
         FROM generate_series(1, {count}) n"
    ));
    db
}

/// Of the calls that replay `m`'s backlog and write nothing, none reads more buffers than this.
#[track_caller]
fn assert_reads_at_most(db: &Conn, limit: i64) {
    let quote = format!("price_cart({})", jsonb(cart(&[(1, 100)]).with("member", "m")));
    for call in ["balance('m')", "quote_points('m', 1000)", "redeem_points('m', 1000000, 'refused')", &quote]
    {
        // The first call reads the catalogs too.
        db.call(call);
        let explained =
            db.json(&format!("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM loyalty.{call}"));
        let count = |key| explained[0]["Plan"][key].as_i64().unwrap();
        let buffers = count("Shared Hit Blocks") + count("Shared Read Blocks");
        assert!(buffers <= limit, "{call} read {buffers} buffers");
    }
}

#[test]
fn matured_points_are_read_in_bulk_until_a_sweep_writes_them() {
    let db = watched_program();
    place_orders(&db, "m", 4000);
    db.set_now("2027-01-20Z");
    for (buffers, swept) in [(200, 1), (20, 0)] {
        assert_eq!(db.balance("m"), 4000);
        assert_reads_at_most(&db, buffers);
        assert_eq!(db.int("SELECT loyalty.expire_points()"), swept);
    }
    db.assert_sound();
}

#[test]
fn a_sweep_leaves_a_short_backlog_that_makes_no_entry() {
    let db = program(SETTINGS);
    place_orders(&db, "short", 15);
    place_orders(&db, "long", 16);
    assert_eq!(db.int("SELECT loyalty.expire_points()"), 0);
    db.set_now("2027-01-20Z");
    assert_eq!([(); 2].map(|()| db.int("SELECT loyalty.expire_points()")), [1, 0]);
    assert_eq!((db.balance("short"), db.balance("long")), (15, 16));
    db.assert_sound();
}

#[test]
fn holds_that_timed_out_are_read_in_bulk_with_or_without_a_debt() {
    for (debt, balance) in [(0, 2000), (5000, -3000)] {
        let db = with_lots(watched_program(), 1000);
        db.run("SELECT count(loyalty.hold_points('m', 2, 'h' || n, n * interval '1 s')) FROM generate_series(1, 999) n");
        if debt > 0 {
            db.given(&[&format!("adjust_points('m', -{debt}, 'fraud', 'a correction')")]);
        }
        db.set_now("2027-01-20Z");
        for (buffers, swept) in [(200, 1), (20, 0)] {
            assert_eq!(db.balance("m"), balance);
            assert_reads_at_most(&db, buffers);
            assert_eq!(db.int("SELECT loyalty.expire_points()"), swept);
        }
        db.assert_sound();
    }
}

#[test]
fn lapses_are_read_in_bulk() {
    let db = with_lots(watched_program(), 4000);
    db.set_now("2027-07-01Z");
    assert_eq!(db.balance("m"), 0);
    assert_reads_at_most(&db, 200);
}

#[test]
fn a_timeout_stops_a_long_call_and_nothing_is_lost() {
    let db = with_lots(program(SETTINGS), 20_000);
    db.run(
        "CREATE TABLE inputs AS SELECT jsonb_agg(jsonb_build_object('points', n)) AS lots, jsonb_agg(n) AS requests
         FROM generate_series(1, 200000) n",
    );
    db.set_now("2027-07-01Z");
    for call in [
        "import_member('n', 'k', (SELECT lots FROM inputs))",
        "process_buy_points((SELECT jsonb_build_object('requests', requests, 'price_per_1000', 1) FROM inputs))",
        "quote_points('m', 1000)",
        "statement('m', '-infinity', 'infinity')",
        "expire_points()",
    ] {
        db.run("BEGIN; SET LOCAL statement_timeout = '5ms'");
        db.fails(call).assert("57014", "timeout");
        db.run("ROLLBACK");
    }
    assert_eq!((db.ledger("m").as_str(), db.ledger("n").as_str()), ("import 40000", ""));
}
