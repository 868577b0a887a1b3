//! Floors, lines with spare cents, and the cap on a cart's discounts.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, cart, fixed_off, percent_off, returning};
use loyalty_tests::{Value, json, jsonb};

use crate::{miss, shares, shop, with_option};

/// A cart of quantities, unit prices and floors.
fn floored(lines: &[(i64, i64, i64)]) -> Value {
    let plain = cart(&Vec::from_iter(lines.iter().map(|&(quantity, cents, _)| (quantity, cents))));
    lines
        .iter()
        .enumerate()
        .fold(plain, |cart, (index, line)| with_option(&cart, index, "floor_cents", line.2))
}

fn tier(key: &str, value: i64) -> Value {
    json!({"kind": "tiered", "tiers": [{"min_cents": 0, key: value}]})
}

fn one_of_each_kind() -> [Value; 9] {
    [
        percent_off(50),
        percent_off(50).with("max_units", 2),
        fixed_off(500),
        tier("percent", 50),
        buy_x_get_y(1, 1),
        json!({"kind": "unit_off", "amount_cents": 500}),
        json!({"kind": "unit_price", "price_cents": 500}),
        json!({"kind": "bundle_price", "quantity": 2, "price_cents": 1000}),
        json!({"kind": "gift", "get_target": {}}),
    ]
}

#[test]
fn an_amount_is_shared_again_until_it_fits() {
    let db = shop();
    for rule in [fixed_off(600), tier("amount_cents", 600)] {
        let shares = |lines| shares(&db, std::slice::from_ref(&rule), &floored(lines));
        assert_eq!(shares(&[(1, 1000, 950), (1, 1000, 0), (1, 1000, 0)]), "a {50,275,275}");
        assert_eq!(shares(&[(1, 1000, 950), (1, 1000, 750), (1, 1000, 0)]), "a {50,250,300}");
        assert_eq!(shares(&[(2, 1000, 900), (1, 1000, 1200)]), "a {200,0}");
    }
}

#[test]
fn other_kinds_lose_what_a_floor_cuts() {
    let db = shop();
    let cart = floored(&[(1, 1000, 900), (1, 1000, 0)]);
    let found = one_of_each_kind().map(|rule| shares(&db, &[rule], &cart));
    let both = "a {100,500}";
    assert_eq!(found, [both, both, "a {100,400}", both, "a {100,0}", both, both, both, "a {100,0}"]);
}

#[test]
fn a_floor_holds_for_each_unit_through_all_the_rules() {
    let rules = [
        buy_x_get_y(1, 1),
        percent_off(50),
        json!({"kind": "unit_price", "price_cents": 0, "priority": 900}),
    ];
    assert_eq!(shares(&shop(), &rules, &floored(&[(2, 1000, 200)])), "a {800}, b {600}, c {200}");
}

#[test]
fn a_rule_that_floors_leave_nothing_says_so() {
    let db = shop();
    for (index, rule) in one_of_each_kind().iter().enumerate() {
        db.create_rule(&index.to_string(), rule);
    }
    let reasons = |cart: Value| {
        db.text(&format!(
            "SELECT string_agg(DISTINCT reason, ',') FROM loyalty.explain_cart({})",
            jsonb(cart)
        ))
    };
    assert_eq!(reasons(floored(&[(1, 1000, 1000), (1, 1000, i64::MAX)])), "floor");
    assert_eq!(reasons(floored(&[(2, 0, 100)])), "nothing_to_discount");
    assert_eq!(miss(&db, "0", &floored(&[(1, 10, 10)])), "floor: the prices are as low as they may go");
}

#[test]
fn the_spare_cents_of_a_total_lie_on_the_first_units() {
    let db = shop();
    let screws = json!({"lines": [{"sku": "screw", "quantity": 1000, "options": {"total_cents": 89_404}}]});
    let free = |pick: &str| percent_off(100).with("max_units", 500).with("pick", pick);
    assert_eq!(shares(&db, &[percent_off(100)], &screws), "a {89404}");
    assert_eq!(shares(&db, &[free("dearest")], &screws), format!("a {{{}}}", 500 * 89 + 404));
    assert_eq!(shares(&db, &[free("cheapest")], &screws), format!("a {{{}}}", 500 * 89));
    assert_eq!(shares(&db, &[fixed_off(999)], &with_option(&screws, 0, "floor_cents", 89)), "a {404}");
}

#[test]
fn the_cap_cuts_the_rule_that_would_pass_it_and_spares_shipping_and_drafts() {
    let db = shop();
    db.configure(json!({"max_discount_percent": 25}));
    db.create_rule("a", &percent_off(20));
    db.create_rule("b", &percent_off(50));
    db.create_rule("c", &fixed_off(100));
    db.create_rule("d", &json!({"kind": "free_shipping"}));
    let cart = cart(&[(1, 1000), (1, 3003)]).with("shipping_cents", 500);
    let applications = db.rows(&format!(
        "SELECT a.rule_name, a.discount_amount, a.line_discounts
         FROM loyalty.price_cart({}) p, unnest(p.applications) a",
        jsonb(&cart)
    ));
    assert_eq!(applications, ["a|801|{200,601}", "b|199|{50,149}", "d|500|{0,0}"]);
    assert_eq!(miss(&db, "c", &cart), "cap: the cart has the largest discount that is allowed");

    assert_eq!(db.place("o", &cart), 3003);
    let drafts = jsonb(json!({"half": percent_off(50)}));
    assert_eq!(db.call(&format!("backtest({drafts}, '-infinity', 'infinity')")), "o|1500|2002");
    db.assert_sound();
}

#[test]
fn repricing_keeps_the_floors_and_the_cap_of_the_order() {
    let db = shop();
    db.configure(json!({"max_discount_percent": 25}));
    db.create_rule("half", &percent_off(50));
    assert_eq!(db.place("capped", &cart(&[(2, 1000)])), 1500);
    assert_eq!(db.place("floored", &floored(&[(2, 1000, 900)])), 1800);
    db.configure(json!({"max_discount_percent": null}));
    let refund = |order: &str| {
        let lines = returning(&[(1, 1)]);
        db.int(&format!(
            r#"SELECT refund_cents FROM loyalty.refund_order('{order}', 'k', {lines}, '{{"reprice": true}}')"#
        ))
    };
    assert_eq!([refund("capped"), refund("floored")], [750, 900]);
    db.assert_sound();
}
