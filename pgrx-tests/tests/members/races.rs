//! Erasing and merging beside the member's own calls.

use std::sync::atomic::{AtomicUsize, Ordering};

use loyalty_tests::shop::{Shop, With, fixed_off, placing};
use loyalty_tests::{Conn, Isolation, TestDb, at_once, json, jsonb, wait_until};

use crate::shop::{self, NO_ROWS, accept, books, cart_of, points};

const NOW: &str = "2027-02-10Z";
const WORKERS: usize = 3;
const ROUNDS: usize = 4;

/// Ann has an order and some points from January, and it is February.
fn shop_with_a_past() -> TestDb {
    let db = shop::open();
    let limits = json!([{"uses": 900, "per": "member", "period": "year"}]);
    db.create_rule("yearly", &fixed_off(100).with("limits", limits).with("usage_limit", 9000));
    accept(
        &db,
        &["buy_points('ann', 5000, 'b')", "redeem_points('ann', 900, 'r')", "earn_points('new', 900, 'e')"],
    );
    db.place("past", &cart_of("ann").with("redeem_points", 100));
    db.set_now(NOW);
    db
}

fn connect(db: &TestDb) -> Conn {
    let conn = db.connect();
    conn.set_now(NOW);
    conn
}

/// One customer's visit. A call may be refused, but must not deadlock or find the data damaged.
fn visit(conn: &Conn, isolation: Isolation, member: &str, id: &str) {
    let cart = jsonb(cart_of(member).with("redeem_points", 10));
    for call in [
        format!("place_order('{id}', {cart})"),
        format!("refund_order('{id}', 'k', '[{{\"line_id\": 1, \"quantity\": 1}}]')"),
        format!("reverse_points('ann', 'r', '{id}', 1)"),
        format!("reserve_order('r{id}', {cart})"),
        format!("confirm_order('r{id}')"),
        format!("refund_order('past', '{id}', '[{{\"line_id\": 1, \"amount_cents\": 100}}]')"),
    ] {
        if let Err(error) = conn.retry(isolation, |conn| conn.try_run(&format!("SELECT loyalty.{call}"))) {
            assert!(["23514", "42704", "55000"].contains(&&*error.code), "{isolation}, {call}: {error}");
        }
    }
}

/// Repeats `query` beside the visits until it gives true.
fn beside_visits(db: &TestDb, isolation: Isolation, query: &str) {
    let (january, visits) = (books(db, "2027-02-01Z"), AtomicUsize::new(0));
    at_once((0..=WORKERS).map(|_| connect(db)), |worker, conn| {
        if worker == WORKERS {
            wait_until("some visits are over", || visits.load(Ordering::Relaxed) >= 2);
            wait_until("it is accepted", || {
                conn.retry(isolation, |conn| conn.try_text(query)).unwrap() == "t"
            });
            return;
        }
        for round in 0..ROUNDS {
            visit(&conn, isolation, if worker == 0 { "new" } else { "ann" }, &format!("{worker}-{round}"));
            visits.fetch_add(1, Ordering::Relaxed);
        }
    });
    db.assert_sound();
    assert_eq!(books(db, "2027-02-01Z"), january, "{isolation}");
}

#[test]
fn erasing_beside_live_orders() {
    for isolation in Isolation::ALL {
        let db = shop_with_a_past();
        beside_visits(&db, isolation, "SELECT loyalty.erase_member('ann') IS NOT NULL");
        assert_eq!(
            points(&db, &db.text("SELECT member FROM loyalty.orders WHERE order_id = 'past'")),
            "0|0|0|0"
        );
        // The stranger who came later has no points to redeem, and so has no orders.
        assert_eq!(db.rows("SELECT order_id FROM loyalty._carts WHERE cart ->> 'member' = 'ann'"), NO_ROWS);
    }
}

#[test]
fn merging_beside_live_orders() {
    for isolation in Isolation::ALL {
        let db = shop_with_a_past();
        beside_visits(&db, isolation, "SELECT accepted FROM loyalty.merge_members('ann', 'new', 'm')");
        assert_eq!(points(&db, "ann"), "0|0|0|0");
        assert_eq!(db.rows("SELECT DISTINCT member FROM loyalty.orders"), ["new"]);
    }
}

#[test]
fn calls_that_waited_find_the_member_merged_or_gone() {
    let db = shop_with_a_past();
    let waiter = connect(&db);
    let behind = |first: &str, second: &str| {
        db.run(&format!("BEGIN; SELECT loyalty.{first}"));
        db.blocks(&waiter, second, "COMMIT")
    };
    let reversal = "SELECT balance FROM loyalty.reverse_points('ann', 'r', 'u', 50)";
    assert_eq!(behind("merge_members('ann', 'new', 'm')", reversal).unwrap(), ["5048"]);
    let merge = "merge_members('new', 'newer', 'm')";
    assert_eq!(behind(merge, &format!("SELECT replayed FROM loyalty.{merge}")).unwrap(), ["t"]);
    let order = placing("o", &cart_of("newer"));
    behind("merge_members('newer', 'last', 'm')", &order).unwrap_err().assert("55000", "last");
    assert_eq!(behind("erase_member('last')", &placing("o", &cart_of("last"))).unwrap(), ["9900"]);
    assert_eq!(points(&db, "last"), "0|99|0|0");
    assert_eq!(behind("erase_member('last')", "SELECT loyalty.erase_member('last')").unwrap(), ["NULL"]);
    db.assert_sound();
}

#[test]
fn an_open_erasure_holds_up_no_other_members_order() {
    let db = shop_with_a_past();
    accept(&db, &["transfer_points('ann', 'new', 5, 't')"]);
    shop::reserve(&db, "r", &cart_of("ann"));
    db.run("BEGIN; SELECT loyalty.erase_member('ann')");
    let other = connect(&db);
    other.run("SET lock_timeout = '20s'");
    assert_eq!(other.place("o", &cart_of("new").with("redeem_points", 5)), 9895);
    db.run("COMMIT");
    db.assert_sound();
}

#[test]
fn a_gift_refunded_behind_its_buyers_erasure_gives_the_use_back_to_the_pseudonym() {
    let db = shop_with_a_past();
    db.configure(json!({"buy_offers": [{"name": "sale", "per_member_limit": 5}]}));
    accept(&db, &[r#"purchase_points('bob', 1000, 'gift', '{"buyer": "ann"}')"#]);
    let waiter = connect(&db);
    db.run("BEGIN");
    let pseudonym = db.call("erase_member('ann')");
    let refund = "SELECT accepted FROM loyalty.refund_purchase('bob', 'gift', 'back', 1000)";
    assert_eq!(db.blocks(&waiter, refund, "COMMIT").unwrap(), ["t"]);
    assert_eq!(db.rows("SELECT member, uses FROM loyalty._offer_uses"), [format!("{pseudonym}|0")]);
    db.assert_sound();
}

#[test]
fn a_reward_returned_behind_an_erasure_is_paid_back_to_the_pseudonym() {
    let db = shop_with_a_past();
    db.create_rule("voucher", &fixed_off(500).with("issue", json!({"points": 100})));
    let code = db.text("SELECT code FROM loyalty.issue_code('voucher', 'ann', 'v')");
    let waiter = connect(&db);
    db.run("BEGIN; SELECT loyalty.erase_member('ann')");
    let giving_back = format!("SELECT accepted, points, balance FROM loyalty.return_code('{code}')");
    assert_eq!(db.blocks(&waiter, &giving_back, "COMMIT").unwrap(), ["t|100|0"]);
    assert_eq!(db.rows("SELECT member FROM loyalty._members WHERE member = 'ann'"), NO_ROWS);
    db.assert_sound();
}
