//! Limits that are added, raised, lowered, removed and scheduled.

use loyalty_tests::shop::{Shop, With, cart, percent_off};
use loyalty_tests::{Conn, TestDb, Value, json};

use crate::{FULL, REDUCED, shop_with, use_up, usual_cart};

/// Each kind of limit, and how much of it one order uses.
const LIMITS: [(&str, i64); 3] = [("usage_limit", 1), ("budget_cents", 500), ("per_member_limit", 1)];

fn members_cart() -> Value {
    usual_cart().with("member", "m")
}

fn cancel_reduced_orders(db: &Conn, count: usize) {
    db.run(&format!(
        "SELECT loyalty.cancel_order(order_id, 'k')
         FROM (SELECT order_id FROM loyalty.rule_applications WHERE reversed_at IS NULL LIMIT {count}) standing"
    ));
}

#[test]
fn a_limit_counts_every_use_that_stands_however_it_is_changed() {
    for (key, each) in LIMITS {
        let db = shop_with("description", key);
        let limit_to = |uses: i64| db.update_rule("r", json!({key: uses * each}));
        let left = || use_up(&db, &members_cart());
        for conn in db.connections(3) {
            conn.place(&conn.pid().to_string(), &members_cart());
        }
        limit_to(5);
        assert_eq!(left(), 2, "{key} added");
        limit_to(75);
        assert_eq!(left(), 70, "{key} raised");
        limit_to(70);
        cancel_reduced_orders(&db, 5);
        assert_eq!(left(), 0, "{key} lowered, and refunds down to it");
        cancel_reduced_orders(&db, 2);
        assert_eq!(left(), 2, "{key} lowered, and refunds past it");
        db.update_rule("r", json!({key: null}));
        assert_eq!(db.place("unlimited", &members_cart()), REDUCED);
        db.call("deactivate_price_rule('r')");
        cancel_reduced_orders(&db, 1);
        limit_to(73);
        assert_eq!(left(), 3, "{key} added again");
        db.assert_sound();
    }
}

#[test]
fn a_scheduled_limit_takes_effect_at_its_start() {
    for (key, each) in LIMITS {
        for (before, after, expected) in [(2, 5, 3), (5, 2, 0)] {
            let db = shop_with(key, before * each);
            db.set_now("2027-01-01Z");
            db.update_rule("r", json!({key: after * each, "starts_at": "2027-02-01"}));
            assert_eq!(use_up(&db, &members_cart()) as i64, before, "{key}");
            db.assert_sound();
            db.set_now("2027-02-01Z");
            assert_eq!(use_up(&db, &members_cart()), expected, "{key}");
            db.assert_sound();
        }
    }
}

#[test]
fn a_scheduled_limit_that_is_called_off_leaves_no_trace() {
    let db = shop_with("usage_limit", 3);
    db.set_now("2027-01-01Z");
    db.update_rule("r", json!({"usage_limit": 9, "starts_at": "2027-02-01"}));
    db.place("o", &usual_cart());
    db.update_rule("r", json!({"usage_limit": 3, "starts_at": null}));
    db.set_now("2027-02-01Z");
    assert_eq!(use_up(&db, &usual_cart()), 2);
    db.assert_sound();
}

#[test]
fn a_discount_that_would_pass_the_budget_is_skipped_whole() {
    let db = TestDb::new();
    db.create_rule("r", &percent_off(10).with("budget_cents", 1000));
    let orders = [("a", 7000), ("b", 4000), ("c", 2990), ("d", 10), ("e", 10)];
    assert_eq!(orders.map(|(id, cents)| cents - db.place(id, &cart(&[(1, cents)]))), [700, 0, 299, 1, 0]);
    db.assert_sound();
}

#[test]
fn a_rule_that_one_limit_stops_uses_nothing_of_its_others() {
    let db = shop_with("requires_code", true);
    db.update_rule("r", json!({"usage_limit": 1, "budget_cents": 1000}));
    db.call("add_codes('r', '{A,B}')");
    let with_code = |code| usual_cart().with("codes", json!([code]));
    assert_eq!(["A", "B"].map(|code| db.place(code, &with_code(code))), [REDUCED, FULL]);
    db.update_rule("r", json!({"usage_limit": 9}));
    assert_eq!(use_up(&db, &with_code("B")), 1);
    db.assert_sound();
}
