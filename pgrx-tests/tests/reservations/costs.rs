//! Lapsed reservations that were never swept do not make a call read more.

use loyalty_tests::shop::{Shop, With, placing};
use loyalty_tests::{Conn, TestDb, json, jsonb};

use crate::{DEADLINE, REDUCED, START, confirming, quoted, reserving, shop_with, usual_cart, with_rule};

const LAPSED: i64 = 1500;
/// Many orders in one transaction leave many versions of a slot behind, which has nothing to do with reservations.
const DROP_OLD_SLOTS: &str = "VACUUM (INDEX_CLEANUP ON) loyalty._counters";

/// Runs `sql`, and gives how many pages and rows it read of the reservations, their claims and the counters.
fn reads(db: &Conn, sql: &str) -> i64 {
    let so_far = "SELECT sum(pg_stat_get_xact_blocks_fetched(oid) + pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
                  WHERE relnamespace = 'loyalty'::regnamespace AND relname ~ '^_(reserv|counters)'";
    db.run("BEGIN");
    let before = db.int(so_far);
    assert_eq!(db.int(sql), REDUCED);
    let after = db.int(so_far);
    db.run("COMMIT");
    after - before
}

/// The plans are made while the tables are empty, and are kept.
#[test]
fn calls_read_a_few_rows_when_lapsed_reservations_hold_a_whole_limit() {
    let db = with_rule(TestDb::watched(), "usage_limit", 1);
    db.update_rule("r", json!({"per_member_limit": 2 * LAPSED}));
    db.int(&reserving("warm", &usual_cart()));
    db.set_now(DEADLINE);
    db.int(&reserving("up", &usual_cart()));
    db.int(&confirming("up"));
    db.call("cancel_order('up', 'k')");
    db.set_now(START);
    db.update_rule("r", json!({"usage_limit": LAPSED}));
    let order = jsonb(usual_cart());
    db.run(&format!(
        "SELECT count(loyalty.reserve_order(n::text, {order} || jsonb_build_object('member', n % 300), 1500))
         FROM generate_series(1, {LAPSED}) n"
    ));
    db.run(DROP_OLD_SLOTS);
    db.set_now("2027-03-02Z");
    let order = usual_cart().with("member", 7);
    // The first quote reads every slot, and later calls go straight to the lapsed claims.
    assert_eq!(quoted(&db, &order), REDUCED);
    let assert_cheap = |round: &str| {
        for sql in [
            format!("SELECT total_cents FROM loyalty.price_cart({})", jsonb(&order)),
            placing(&format!("placed {round}"), &order),
            reserving(round, &order),
            confirming(round),
        ] {
            let count = reads(&db, &sql);
            assert!(count < 70, "{count} reads by {sql}, {round}");
        }
    };
    assert_cheap("at first");
    for batch in 0..12 {
        let guest = jsonb(usual_cart().with("member", "someone else"));
        db.run(&format!(
            "SELECT count(loyalty.place_order('{batch}/' || n, {guest}, 1500)) FROM generate_series(1, 100) n"
        ));
    }
    db.run(DROP_OLD_SLOTS);
    assert_cheap("after most are gone");
    db.assert_sound();
}

#[test]
fn an_order_of_a_member_who_never_reserved_reads_nothing_of_reservations() {
    let db = shop_with("first_order", true);
    db.update_rule("r", json!({"usage_limit": 1000, "per_member_limit": 1}));
    db.run("BEGIN");
    assert_eq!(db.place("a", &usual_cart()), REDUCED);
    let locked =
        "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation::regclass::text ~ '_reserv'";
    assert_eq!(db.int(locked), 0);
}
