//! Returns and cancellations.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, cart, fixed_off, percent_off, placing, returning};
use loyalty_tests::{Conn, Isolation, TestDb, Value, at_once, json, jsonb};

use crate::{REDUCED, assert_refused, shop_with, usual_cart};

/// A shop with one rule, `r`, and one order, `o`.
fn sold(rule: &Value, order: &Value) -> TestDb {
    let db = TestDb::new();
    db.create_rule("r", rule);
    db.place("o", order);
    db
}

/// The refund, its lines' parts and its shipping.
#[track_caller]
fn refund(db: &Conn, key: &str, lines: &[(usize, i64)], reprice: bool) -> String {
    let (lines, options) = (returning(lines), jsonb(json!({"reprice": reprice})));
    db.text(&format!(
        "SELECT refund_cents, line_refunds, shipping_cents FROM loyalty.refund_order('o', '{key}', {lines}, {options})"
    ))
}

#[test]
fn a_line_refunds_what_was_paid_for_it() {
    let db = sold(&percent_off(20), &cart(&[(1, 15_000), (1, 6000)]));
    db.set_now("2027-03-01Z");
    assert_eq!(refund(&db, "k", &[(1, 1)], false), "12000|{12000,0}|0");
    assert_eq!(
        db.text("SELECT status, total_cents, refunded_cents FROM loyalty.orders"),
        "placed|16800|12000"
    );
    assert_eq!(db.rows("SELECT refunded_quantity FROM loyalty.order_lines ORDER BY line_id"), ["1", "0"]);
    assert_eq!(
        db.text("SELECT order_id, key, refund_cents, points_returned, points_revoked, refunded_at FROM loyalty.refunds"),
        "o|k|12000|0|0|2027-03-01 00:00:00+00"
    );
    assert_eq!(db.text("SELECT usage_count, total_discount_cents FROM loyalty.price_rules"), "1|4200");
}

#[test]
fn units_returned_one_at_a_time_sum_to_what_was_paid() {
    let db = sold(&fixed_off(1000), &cart(&[(3, 1200)]));
    assert_eq!(
        ["a", "b", "c"].map(|key| refund(&db, key, &[(1, 1)], false)),
        ["866|{866}|0", "867|{867}|0", "867|{867}|0"]
    );
}

#[test]
fn the_last_unit_brings_back_shipping_and_the_rules_use() {
    let db = sold(&fixed_off(500).with("budget_cents", 500), &usual_cart().with("shipping_cents", 300));
    assert_eq!(refund(&db, "a", &[(1, 1)], false), "750|{750}|0");
    assert_eq!(db.discount(&usual_cart()), 0);
    db.set_now("2027-03-01Z");
    assert_eq!(refund(&db, "b", &[(1, 1)], false), "1050|{750}|300");
    assert_eq!(db.discount(&usual_cart()), 500);
    assert_eq!(
        db.text("SELECT status, refunded_cents, reversed_at FROM loyalty.orders, loyalty.rule_applications"),
        "cancelled|1800|2027-03-01 00:00:00+00"
    );
    let repeat = format!("place_order('o', {})", jsonb(usual_cart().with("shipping_cents", 300)));
    assert_refused(&db, &repeat, "cancelled");
    db.assert_sound();
}

#[test]
fn cancelling_twice_gives_a_members_use_back_once() {
    let db = shop_with("per_member_limit", 1);
    let order = usual_cart().with("member", "m");
    let steps = [
        (placing("o", &order), "1500", 1),
        ("SELECT * FROM loyalty.cancel_order('o', 'a')".into(), "1500|{1500}|0|0|0|f", 0),
        ("SELECT * FROM loyalty.cancel_order('o', 'a')".into(), "1500|{1500}|0|0|0|t", 0),
        ("SELECT * FROM loyalty.cancel_order('o', 'b')".into(), "0|{0}|0|0|0|f", 0),
        (placing("another", &order), "1500", 1),
        (placing("a third", &order), "2000", 1),
    ];
    for (sql, result, uses) in steps {
        assert_eq!((db.text(&sql).as_str(), db.uses("r")), (result, uses), "{sql}");
    }
    assert_eq!(db.rows("SELECT key FROM loyalty.refunds"), ["a"]);
    db.assert_sound();
}

#[test]
fn repricing_takes_back_a_deal_that_what_is_kept_does_not_earn() {
    let db = sold(&buy_x_get_y(2, 1), &cart(&[(1, 3000), (1, 2000), (1, 1000)]));
    assert_eq!(refund(&db, "a", &[(1, 1)], true), "2000|{2000,0,0}|0");
    assert_eq!(refund(&db, "b", &[(2, 1)], true), "2000|{0,2000,0}|0");
    assert_eq!(refund(&db, "c", &[(3, 1)], true), "1000|{0,0,1000}|0");
}

#[test]
fn repricing_never_asks_for_money() {
    let db = sold(&fixed_off(1000).with("min_subtotal_cents", 5000), &cart(&[(1, 4900), (1, 100)]));
    assert_eq!(refund(&db, "a", &[(2, 1)], true), "0|{0,0}|0");
    assert_eq!(refund(&db, "b", &[(1, 1)], true), "4000|{4000,0}|0");
}

#[test]
fn repricing_charges_for_shipping_that_is_no_longer_free() {
    let rule = json!({"kind": "free_shipping", "min_subtotal_cents": 2000});
    let db = sold(&rule, &usual_cart().with("shipping_cents", 300));
    assert_eq!(refund(&db, "a", &[(1, 1)], true), "700|{700}|0");
    assert_eq!(refund(&db, "b", &[(1, 1)], true), "1300|{1300}|0");
}

#[test]
fn repricing_uses_the_versions_that_applied_whatever_became_of_them() {
    let db = TestDb::new();
    db.set_now("2027-01-01Z");
    let rule =
        fixed_off(400).with("requires_code", true).with("ends_at", "2027-01-01").with("first_order", true);
    db.create_rule("r", &rule.with("usage_limit", 1));
    db.call("add_codes('r', '{A}')");
    db.place("o", &usual_cart().with("member", "m").with("codes", json!(["A"])));
    db.set_now("2027-02-01Z");
    db.update_rule("r", json!({"amount_cents": 1}));
    db.call("disable_codes('{A}')");
    db.create_rule("new", &percent_off(50));
    db.configure(json!({"currency": "EUR"}));
    assert_eq!(refund(&db, "a", &[(1, 1)], true), "1000|{1000}|0");
}

#[test]
fn a_key_belongs_to_one_request_of_one_order() {
    let db = sold(&fixed_off(1), &cart(&[(2, 100), (2, 100)]));
    let call = |order: &str, lines| format!("refund_order('{order}', 'k', {})", returning(lines));
    assert_eq!(db.call(&call("o", &[(1, 1), (2, 1)])), "199|{99,100}|0|0|0|f");
    db.call("cancel_order('o', 'rest')");
    assert_eq!(db.call(&call("o", &[(2, 1), (1, 1)])), "199|{99,100}|0|0|0|t");
    let taken = r#"key "k" has already refunded order "o""#;
    db.fails(&call("o", &[(1, 1)])).assert("23505", taken);
    db.fails("cancel_order('o', 'k')").assert("23505", taken);
    db.fails(&format!(r#"refund_order('o', 'k', {}, '{{"reprice": true}}')"#, returning(&[(1, 1), (2, 1)])))
        .assert("23505", taken);
    db.place("other", &cart(&[(2, 100)]));
    assert_eq!(db.call(&call("other", &[(1, 1)])), "99|{99}|0|0|0|f");
}

#[test]
fn a_refund_that_cannot_be_made_is_refused_and_leaves_its_key_free() {
    let db = sold(&fixed_off(500), &usual_cart());
    let call = |lines| format!("refund_order('o', 'k', {})", returning(lines));
    assert_refused(&db, &call(&[(1, 3)]), "over_refund");
    for (call, sqlstate, words) in [
        (call(&[]), "22023", "lines"),
        (call(&[(9, 1)]), "22023", "line_id"),
        (call(&[(1, 0)]), "22023", "quantity"),
        (call(&[(1, 1), (1, 1)]), "22023", "twice"),
        (r#"refund_order('o', 'k', '[{"line_id": 1}]')"#.into(), "22023", "quantity"),
        (
            format!(r#"refund_order('o', 'k', {}, '{{"repriced": true}}')"#, returning(&[(1, 1)])),
            "22023",
            "reprice",
        ),
        ("refund_order('o', 'k', NULL)".into(), "22004", "lines"),
        ("cancel_order('nope', 'k')".into(), "42704", "nope"),
    ] {
        db.fails(&call).assert(sqlstate, words);
    }
    assert_eq!(refund(&db, "k", &[(1, 2)], false), "1500|{1500}|0");
    assert_refused(&db, &format!("refund_order('o', 'more', {})", returning(&[(1, 1)])), "over_refund");
}

#[test]
fn returns_and_cancellations_at_once_pay_out_once() {
    let db = shop_with("usage_limit", 1);
    let conns = db.connections(8);
    for isolation in Isolation::ALL {
        assert_eq!(db.place(&isolation.to_string(), &cart(&[(20, 100)])), REDUCED);
        let paid_out = at_once(&conns, |key, conn| {
            let call = match key {
                0..6 => format!("refund_order('{isolation}', '{key}', {})", returning(&[(1, 3)])),
                _ => format!("cancel_order('{isolation}', '{key}')"),
            };
            let sql = format!("SELECT refund_cents FROM loyalty.{call}, pg_sleep(0.002)");
            conn.retry(isolation, |conn| conn.try_text(&sql)).map_or_else(
                |error| {
                    error.assert("23514", "over_refund");
                    0
                },
                |cents| cents.parse().unwrap(),
            )
        });
        assert_eq!((paid_out.iter().sum::<i64>(), db.uses("r")), (REDUCED, 0));
    }
    db.assert_sound();
}
