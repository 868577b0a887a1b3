//! `purge`, for decisions and reservations. The facts of 0.1.0 are in `released`.

use loyalty_tests::shop::{Shop, With, fixed_off, placing};
use loyalty_tests::{json, jsonb};

use crate::shop::{self, accept, cart_of, points, reserve};

#[test]
fn old_decisions_go_but_for_those_that_are_locked() {
    let db = shop::open();
    db.run(
        "CREATE TABLE contacts (id text PRIMARY KEY, years int); GRANT SELECT ON contacts TO loyalty_reader;
         SELECT loyalty.define_subject('contact', 'contacts');
         SELECT loyalty.define_eligibility('adult', 'contact', 'years >= 18');
         SELECT loyalty.bind_eligibility('adult', 'adult');
         SELECT loyalty.evaluate('adult', n::text) FROM generate_series(1, 5) n;
         SET loyalty.now = '2027-02-01Z'; SELECT loyalty.evaluate('adult', 'late')",
    );
    let other = db.connect();
    other.run("BEGIN; SELECT FROM loyalty._decisions WHERE program = 'default' AND subject = '1' FOR UPDATE");
    assert_eq!(db.call("purge('decisions', '2027-02-01Z', 3)"), "3");
    assert_eq!(db.call("purge('decisions', '2027-02-01Z')"), "1");
    assert_eq!(db.call("purge('decisions', '2027-02-01Z')"), "0");
    assert_eq!(db.rows("SELECT subject FROM loyalty.decisions ORDER BY 1"), ["1", "late"]);
    assert_eq!(
        db.rows("SELECT name, after -> 'rows' FROM loyalty.changes WHERE kind = 'purge' ORDER BY 2"),
        ["decisions|1", "decisions|3"]
    );
    db.fails("purge('orders', now())").assert("22023", "decisions, reservations or facts");
    db.fails("purge('facts', now(), 0)").assert("22023", "max_rows");
}

#[test]
fn ended_reservations_go_with_their_carts() {
    let db = shop::open();
    db.create_rule(
        "yearly",
        &fixed_off(100).with("limits", json!([{"uses": 9, "per": "member", "period": "year"}])),
    );
    accept(&db, &["earn_points('ann', 100, 'e')", "earn_points('bob', 100, 'e')"]);
    for order_id in ["confirmed", "released", "lapsed"] {
        reserve(&db, order_id, &cart_of("ann").with("redeem_points", 10));
    }
    reserve(&db, "busy", &cart_of("bob").with("redeem_points", 10));
    db.call(&format!("reserve_order('live', {}, ttl => '9 days')", jsonb(cart_of("ann"))));
    db.run("SELECT loyalty.confirm_order('confirmed'), loyalty.release_order('released')");
    assert_eq!(db.call("purge('reservations', '2027-01-10Z')"), "0");

    db.set_now("2027-01-11Z");
    let other = db.connect();
    other.set_now("2027-01-11Z");
    other.run(&format!("BEGIN; SELECT loyalty.place_order('open', {})", jsonb(cart_of("bob"))));
    assert_eq!(db.call("purge('reservations', 'infinity')"), "2", "the claims wait for the open order");
    db.assert_sound();
    other.run("ROLLBACK");
    assert_eq!(db.text("SET lock_timeout = '9s'; SELECT loyalty.purge('reservations', 'infinity'), current_setting('lock_timeout')"), "2|9s");
    assert_eq!(db.rows("SELECT order_id FROM loyalty.reservations"), ["live"]);
    assert_eq!(db.rows("SELECT order_id FROM loyalty._carts ORDER BY 1"), ["confirmed", "live"]);
    assert_eq!(points(&db, "bob"), "100|0|0|0");
    assert!(db.bool("SELECT replayed FROM loyalty.confirm_order('confirmed')"));
    assert_eq!(db.place("lapsed", &cart_of("eve")), 9900);
    db.assert_sound();
}

#[test]
fn an_order_that_waited_for_a_purge_takes_the_freed_id() {
    let db = shop::open();
    reserve(&db, "r", &cart_of("ann"));
    db.call("release_order('r')");
    db.run("BEGIN; SELECT FROM loyalty._reservations WHERE program = 'default' FOR UPDATE");
    let placing = placing("r", &cart_of("bob"));
    let placed =
        db.blocks(&db.connect(), &placing, "SELECT loyalty.purge('reservations', 'infinity'); COMMIT");
    assert_eq!(placed.unwrap(), ["10000"]);
    db.assert_sound();
}
