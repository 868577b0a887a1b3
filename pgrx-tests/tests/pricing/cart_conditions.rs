//! `when`, `unless`, `requires`, `minimums`, and the filters of a target.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, cart, fixed_off, percent_off};
use loyalty_tests::{Value, json, jsonb};

use crate::{fate, miss, shares, shop, with_option};

#[test]
fn when_and_unless_look_at_the_attributes_of_a_guests_cart() {
    let db = shop();
    let when = json!({"channel": ["app", "web"], "store": 7});
    db.create_rule("r", &fixed_off(100).with("when", when).with("unless", json!({"pays": ["cash"]})));
    let cart_with = |attributes: Value| cart(&[(1, 1000)]).with("attributes", attributes);
    let app = json!({"channel": ["kiosk", "app"], "store": "7"});
    assert_eq!(db.place("o", &cart_with(app.with("pays", "card"))), 900);
    assert_eq!(db.discount(&cart_with(app.clone())), 100);
    for (attributes, expected) in [
        (Value::Null, "attributes: only for carts whose channel is app or web"),
        (app.with("store", 8), "attributes: only for carts whose store is 7"),
        (app.with("pays", json!(["card", "cash"])), "attributes: not for carts whose pays is cash"),
    ] {
        assert_eq!(miss(&db, "r", &cart_with(attributes)), expected);
    }

    let on = |channel: &str| percent_off(50).with("when", json!({"channel": channel}));
    let backtest =
        |rule: Value| db.call(&format!("backtest({}, '-infinity', 'infinity')", jsonb(json!({"r": rule}))));
    assert_eq!([backtest(on("app")), backtest(on("web"))], ["o|100|500", "o|100|0"]);
}

#[test]
fn requires_asks_for_goods_that_the_rule_need_not_discount() {
    let db = shop();
    let requires = json!([{"target": {"skus": ["s2"]}, "min_quantity": 2, "min_cents": 500}, {"target": {"skus": ["s3"]}}]);
    let rule = percent_off(10).with("requires", requires);
    let full = with_option(&cart(&[(1, 1000), (2, 250), (1, 0)]), 1, "discountable", false);
    assert_eq!(shares(&db, std::slice::from_ref(&rule), &full), "a {100,0,0}");
    assert_eq!(shares(&db, &[rule.with("target", json!({"skus": ["s1"]}))], &full), "a {100,0,0}");

    db.create_rule("r", &rule);
    for (lines, detail) in [
        (&[(1, 1000)][..], "2 more units of s2 needed, and 500 short of their minimum"),
        (&[(1, 1000), (1, 500)], "1 more unit of s2 needed"),
        (&[(1, 1000), (2, 200)], "100 short of the minimum for s2"),
        (&[(1, 1000), (2, 250)], "1 more unit of s3 needed"),
    ] {
        assert_eq!(miss(&db, "r", &cart(lines)), format!("requires: {detail}"));
        assert_eq!(db.discount(&cart(lines)), 0);
    }
    db.update_rule("r", json!({"first_order": true}));
    assert_eq!(fate(&db, "r", &cart(&[(1, 1000)])), "member_required");
}

#[test]
fn free_shipping_can_ask_for_a_minimum_after_discounts() {
    let db = shop();
    db.create_rule("ten", &percent_off(10).with("code", "TEN"));
    db.create_rule(
        "ship",
        &json!({"kind": "free_shipping", "min_subtotal_cents": 5000, "minimums": "after_discounts"}),
    );
    let cart = cart(&[(1, 5000)]).with("shipping_cents", 500).with("codes", json!(["TEN"]));
    assert_eq!(db.price("total_cents", &cart), "5000");
    assert_eq!(miss(&db, "ship", &cart), "min_subtotal: 500 short of the minimum");
    db.update_rule("ship", json!({"minimums": "before_discounts"}));
    assert_eq!(db.price("total_cents", &cart), "4500");
}

#[test]
fn tiers_and_requires_can_look_at_what_is_left() {
    let db = shop();
    let tiers = json!([{"min_cents": 0, "amount_cents": 100}, {"min_cents": 800, "amount_cents": 300}]);
    db.create_rule("a", &percent_off(50));
    db.create_rule("b", &json!({"kind": "tiered", "tiers": tiers, "minimums": "after_discounts"}));
    db.create_rule(
        "c",
        &fixed_off(1).with("requires", json!([{"min_cents": 500}])).with("minimums", "after_discounts"),
    );
    let explained = db.rows(&format!(
        "SELECT discount_amount, detail FROM loyalty.explain_cart({}) WHERE rule_name > 'a'",
        jsonb(cart(&[(1, 1000)]))
    ));
    assert_eq!(explained, ["100|300 short of the next tier", "0|100 short of the minimum for any goods"]);
}

/// Its lines cost 100, 200 and 300. The first is reduced, and the second is red.
fn three_lines() -> Value {
    let mut cart = with_option(&cart(&[(1, 100), (1, 200), (1, 300)]), 0, "list_price_cents", 150);
    cart["lines"][1]["attributes"] = json!({"colour": ["red", "blue"]});
    with_option(&cart, 2, "list_price_cents", 300)
}

#[test]
fn a_target_filters_by_price_attributes_and_reduction() {
    let db = shop();
    for (target, expected) in [
        (json!({"min_unit_price_cents": 200}), "a {0,200,300}"),
        (json!({"max_unit_price_cents": 200}), "a {100,200,0}"),
        (
            json!({"skus": ["s1", "s2"], "min_unit_price_cents": 200, "max_unit_price_cents": 200}),
            "a {0,200,0}",
        ),
        (json!({"exclude_attributes": {"colour": ["red"], "size": ["xl"]}}), "a {100,0,300}"),
        (json!({"reduced": false}), "a {0,200,300}"),
        (json!({"reduced": true}), "a {100,0,0}"),
    ] {
        assert_eq!(shares(&db, &[percent_off(100).with("target", target.clone())], &three_lines()), expected);
        let gift = json!({"kind": "gift", "get_target": target, "quantity": 3});
        assert_eq!(shares(&db, &[gift], &three_lines()), expected);
    }
}

#[test]
fn every_target_can_ask_what_earlier_rules_discounted() {
    let db = shop();
    let first = percent_off(50).with("target", json!({"skus": ["s1"]})).with("priority", 1);
    let fresh = json!({"discounted": false});
    let all = |target: Value| percent_off(100).with("target", target);
    for (rule, expected) in [
        (all(fresh.clone()), ", b {0,200,300}"),
        (all(fresh.with("skus", json!(["s1", "s2"]))), ", b {0,200,0}"),
        (all(json!({"discounted": true})), ", b {50,0,0}"),
        (all(json!({"min_unit_price_cents": 100})), ", b {50,200,300}"),
        (buy_x_get_y(1, 1).with("get_target", fresh.clone()), ", b {0,200,0}"),
        (fixed_off(1).with("requires", json!([{"target": fresh, "min_quantity": 3}])), ""),
    ] {
        assert_eq!(shares(&db, &[first.clone(), rule], &three_lines()), format!("a {{50,0,0}}{expected}"));
    }
}
