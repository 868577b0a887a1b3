//! The codes that orders give.

use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{Conn, TestDb, Value, json, jsonb};

use crate::{LATER, amend, cart_of, explained, faults_after, refund, return_units};

fn giving_from(cents: i64) -> Value {
    json!({"kind": "next_order_code", "rule": "voucher", "min_subtotal_cents": cents})
}

/// An order of 2000 or more gives a code that takes 500 off.
fn shop() -> TestDb {
    let db = crate::shop();
    db.create_rule("voucher", &fixed_off(500).with("issue", json!({"valid_days": 30})));
    db.create_rule("thanks", &giving_from(2000));
    db
}

fn code_of(conn: &Conn, order_id: &str) -> String {
    conn.text(&format!("SELECT code FROM loyalty.order_codes('{order_id}')"))
}

/// What is left of each code that the order gave.
fn uses_left(conn: &Conn, order_id: &str) -> Vec<String> {
    conn.rows(&format!("SELECT uses_left FROM loyalty.order_codes('{order_id}')"))
}

#[test]
fn an_order_gives_one_code_which_is_personal_if_it_has_a_member() {
    let db = shop();
    let order = cart_of("ann", &[(2, 1000)]);
    assert_eq!(explained(&db, &order)[1], "thanks|NULL|gives a code of voucher");
    assert_eq!(db.int("SELECT count(*) FROM loyalty.codes"), 0);
    assert_eq!([db.place("ann's", &order), db.place("ann's", &order)], [2000; 2]);
    db.place("guest", &cart(&[(2, 1000)]));
    db.place("small", &cart(&[(1, 1000)]));
    assert_eq!(db.rows("SELECT member FROM loyalty.codes ORDER BY 1"), ["ann", "NULL"]);
    let (personal, open) = (code_of(&db, "ann''s"), code_of(&db, "guest"));
    let discount = |member, code: &str| db.discount(&cart_of(member, &[(1, 900)]).with("codes", [code]));
    assert_eq!(
        [discount("ann", &personal), discount("bob", &personal), discount("bob", &open)],
        [500, 0, 500]
    );
    db.assert_sound();

    db.call("cancel_order('guest', 'k')");
    assert_eq!(discount("bob", &open), 0);
    assert_eq!(faults_after(&db, "UPDATE loyalty._codes SET is_active = true"), ["issued_code"]);
}

#[test]
fn a_reservation_gives_its_code_when_it_is_confirmed() {
    let db = shop();
    let order = cart_of("ann", &[(2, 1000)]);
    for id in ["confirmed", "placed", "late", "too late"] {
        db.call(&format!("reserve_order('{id}', {})", jsonb(&order)));
    }
    assert_eq!(db.int("SELECT count(*) FROM loyalty.codes"), 0);
    db.call("confirm_order('confirmed')");
    db.place("placed", &order);
    db.set_now(LATER);
    db.call(r#"confirm_order('late', options => '{"late": true}')"#);
    db.call("deactivate_price_rule('voucher')");
    db.call(r#"confirm_order('too late', options => '{"late": true}')"#);
    assert_eq!(["confirmed", "placed", "late", "too late"].map(|id| uses_left(&db, id).len()), [1, 1, 1, 0]);
    assert!(explained(&db, &order)[0].starts_with("thanks|inactive|"));
    db.assert_sound();
}

#[test]
fn a_return_below_the_rule_disables_the_code_and_an_order_that_has_it_keeps_its_discount() {
    let db = shop();
    db.place("o", &cart_of("ann", &[(3, 1000)]));
    return_units(&db, "o", &[(1, 1)]);
    refund(&db, "o", "'[]'", json!({"amount_cents": 500}));
    assert_eq!(uses_left(&db, "o"), ["1"]);
    let next = cart_of("ann", &[(1, 900)]).with("codes", [code_of(&db, "o")]);
    db.call(&format!("reserve_order('next', {})", jsonb(&next)));

    return_units(&db, "o", &[(1, 1)]);
    assert_eq!(db.price("codes[1].reason", &next), "disabled");
    assert_eq!(db.int("SELECT total_cents FROM loyalty.confirm_order('next')"), 400);
    assert_eq!(amend(&db, "next", &next)["total_cents"], 400);
    db.call("cancel_order('next', 'k')");
    assert_eq!(uses_left(&db, "o"), ["0"]);
    db.assert_sound();
}

#[test]
fn an_amendment_refuses_the_orders_own_code_and_never_gives_a_second() {
    let db = shop();
    let (small, large) = (cart_of("ann", &[(1, 1000)]), cart_of("ann", &[(2, 1000)]));
    db.place("o", &small);
    amend(&db, "o", &large);
    let amended = amend(&db, "o", &large.with("codes", [code_of(&db, "o")]));
    assert_eq!((&amended["total_cents"], &amended["codes"][0]["reason"]), (&json!(2000), &json!("own_code")));
    assert_eq!(uses_left(&db, "o"), ["1"]);
    amend(&db, "o", &small);
    assert_eq!(uses_left(&db, "o"), ["0"]);
    assert_eq!(amend(&db, "o", &large)["applications"], json!([]));
    assert_eq!(uses_left(&db, "o"), ["0"]);
    db.assert_sound();
}

#[test]
fn an_amendment_gets_no_second_code_from_another_rule() {
    let db = shop();
    db.update_rule("thanks", json!({"target": {"skus": ["s1"]}}));
    db.create_rule("coffee", &giving_from(2000).with("target", json!({"skus": ["coffee"]})));
    db.place("o", &cart_of("ann", &[(2, 1000)]));
    let coffee = json!([{"line_id": "c", "sku": "coffee", "quantity": 2, "unit_price_cents": 1000}]);
    let amended = amend(&db, "o", &json!({"member": "ann", "lines": coffee}));
    assert_eq!(amended["applications"], json!([]));
    assert_eq!(uses_left(&db, "o"), ["0"]);
    db.assert_sound();
}

#[test]
fn no_code_is_given_that_would_expire_before_its_rule_starts() {
    let db = shop();
    db.create_rule(
        "summer",
        &fixed_off(500).with("issue", json!({"valid_days": 5})).with("starts_at", "2027-06-01"),
    );
    db.update_rule("thanks", json!({"rule": "summer"}));
    db.place("early", &cart_of("ann", &[(2, 1000)]));
    assert_eq!((uses_left(&db, "early").len(), db.uses("thanks")), (0, 0));
    db.set_now("2027-05-30");
    db.place("in time", &cart_of("ann", &[(2, 1000)]));
    assert_eq!(uses_left(&db, "in time"), ["1"]);
}

#[test]
fn a_line_that_is_not_discountable_counts_for_a_code_and_for_points() {
    let db = shop();
    db.create_rule("double", &crate::bonus("multiplier", 2).with("target", crate::skus("s1")));
    let mut books = cart_of("ann", &[(3, 1000)]);
    books["lines"][0]["options"] = json!({"discountable": false});
    assert_eq!(db.text(&format!("SELECT offers FROM loyalty.price_items({})", jsonb(&books))), "{double}");
    assert_eq!(crate::earned(&db, "o", &books), 60);
    assert_eq!(return_units(&db, "o", &[(1, 1)]), 20);
    assert_eq!(uses_left(&db, "o"), ["1"]);
    db.assert_sound();
}
