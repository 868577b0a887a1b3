//! A pool among other rules: its place, its rules' conditions and limits, and their reasons.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, cart, fixed_off, percent_off};
use loyalty_tests::{TestDb, Value, json, jsonb};

use crate::{bundle, explained, fates, pooled, previewed, set_of, shares, shop_with, skus, with_floor};

#[test]
fn a_pool_runs_in_the_place_of_its_first_rule_that_qualifies() {
    let db = shop_with(&[
        pooled(percent_off(5).with("priority", 1).with("min_subtotal_cents", 2000)),
        fixed_off(500).with("priority", 2),
        pooled(percent_off(10).with("priority", 3)),
    ]);
    assert_eq!(shares(&db, &cart(&[(1, 1000)])), "b {500}, c {50}");
    assert_eq!(fates(&db, &cart(&[(1, 1000)])), "a min_subtotal, b 500, c 50");
    assert_eq!(shares(&db, &cart(&[(1, 2000)])), "c {200}, b {500}");
    assert_eq!(fates(&db, &cart(&[(1, 2000)])), "a lost_in_pool, b 500, c 200");
    db.create_rule("first", &fixed_off(1).with("priority", 0).with("stop", true));
    assert_eq!(fates(&db, &cart(&[(1, 2000)])), "a stopped, b stopped, c stopped, first 1");
    assert_eq!(explained(&db, &cart(&[(1, 2000)])), [""; 0]);
}

#[test]
fn a_rule_that_gets_nothing_says_why() {
    let db = shop_with(&[
        pooled(percent_off(10)),
        pooled(percent_off(10)),
        pooled(bundle(2, 9000)),
        pooled(bundle(5, 100)),
        pooled(percent_off(50).with("first_order", true)),
        pooled(percent_off(50).with("target", skus(&["s2"]))),
        pooled(percent_off(5).with("code", "FIVE")),
    ]);
    let cart = with_floor(cart(&[(2, 1000), (1, 700)]), 1, 700).with("codes", json!(["FIVE"]));
    assert_eq!(
        fates(&db, &cart),
        "a 200, b lost_in_pool, c nothing_to_discount, d min_quantity, e member_required, f floor, g lost_in_pool"
    );
    assert_eq!(db.price("(codes[1]).reason", &cart), "lost_in_pool");
    let detail = format!("SELECT detail FROM loyalty.explain_cart({}) WHERE rule_name = 'd'", jsonb(&cart));
    assert_eq!(db.text(&detail), "2 more units needed");
}

#[test]
fn the_last_rule_that_does_not_fit_its_budget_is_left_out_and_the_rest_are_solved_again() {
    let db = shop_with(&[
        pooled(percent_off(20).with("budget_cents", 400)),
        pooled(percent_off(30).with("budget_cents", 299).with("target", skus(&["s2"]))),
        pooled(percent_off(10)),
    ]);
    assert_eq!(fates(&db, &cart(&[(1, 1000), (1, 900)])), "a 200, b 270, c lost_in_pool");
    assert_eq!(fates(&db, &cart(&[(1, 1000), (1, 1000)])), "a 400, b budget, c lost_in_pool");
    assert_eq!(fates(&db, &cart(&[(1, 1500), (1, 1000)])), "a budget, b budget, c 250");
    assert_eq!(explained(&db, &cart(&[(1, 1500), (1, 1000)])), ["p|250|t"]);
}

#[test]
fn the_cap_cuts_a_pool_s_rules_in_order() {
    let on = |percent, sku| pooled(percent_off(percent).with("target", skus(&[sku])));
    let db = shop_with(&[on(50, "s1"), pooled(percent_off(40)).with("budget_cents", 500), on(60, "s4")]);
    db.configure(json!({"max_discount_percent": 16}));
    let cart = cart(&[(1, 1000), (2, 1000), (1, 1000), (1, 1000)]);
    assert_eq!(shares(&db, &cart), "a {500,0,0,0}, b {0,200,100,0}");
    assert_eq!(fates(&db, &cart), "a 500, b 300, c cap");
    assert_eq!(explained(&db, &cart), ["p|800|t"]);
}

#[test]
fn the_units_of_a_set_serve_no_other_deal_but_still_take_a_percentage() {
    let db = TestDb::new();
    let at = |priority: i32, rule: Value| rule.with("priority", priority);
    let rules = [at(1, bundle(2, 1000)), at(2, pooled(buy_x_get_y(1, 1))), at(2, pooled(percent_off(10)))];
    assert_eq!(previewed(&db, &rules, &cart(&[(3, 1000)])), "a {1000}, c {200}");
    let rules = [at(1, pooled(bundle(3, 1500))), at(1, pooled(percent_off(10))), at(2, buy_x_get_y(1, 1))];
    assert_eq!(previewed(&db, &rules, &cart(&[(5, 1000)])), "a {1500}, b {200}, c {900}");
    assert_eq!(previewed(&db, &rules, &cart(&[(4, 1000)])), "a {1500}, b {100}");

    db.create_rule("meal", &at(1, set_of(&["s1", "s2"], 1000)));
    db.create_rule("pair", &at(2, pooled(buy_x_get_y(1, 1))));
    let cart = jsonb(cart(&[(2, 1000), (1, 1000)]));
    let detail = db.text(&format!("SELECT detail FROM loyalty.explain_cart({cart}) WHERE NOT applied"));
    assert_eq!(detail, "1 more unit needed, since another deal took 2");
}

#[test]
fn a_set_price_outside_a_pool_can_be_in_a_group() {
    let db = shop_with(&[set_of(&["s1", "s2"], 1500).with("group", "g"), percent_off(20).with("group", "g")]);
    assert_eq!(fates(&db, &cart(&[(1, 1000), (1, 1000)])), "a 500, b lost_in_group");
    assert_eq!(fates(&db, &cart(&[(2, 1000), (1, 1000)])), "a lost_in_group, b 600");
    assert_eq!(explained(&db, &cart(&[(1, 1000), (1, 1000)])), [""; 0]);
}

#[test]
fn explain_pools_has_a_row_for_each_pool_and_owns_up_to_an_unproved_answer() {
    let db = shop_with(&[
        pooled(buy_x_get_y(1, 1).with("max_applications", 1_000_000)),
        pooled(bundle(3, 2000).with("max_applications", 1_000_000)),
        percent_off(10).with("pool", "later").with("starts_at", "2100-01-01"),
    ]);
    assert_eq!(explained(&db, &cart(&[(5, 1000)])), ["p|2000|t"]);
    assert_eq!(explained(&db, &cart(&[(1_000_000_000, 1000)])), ["p|2000000000|f"]);
    let later = format!("SELECT * FROM loyalty.explain_pools({}, '2100-06-01')", jsonb(cart(&[(2, 1000)])));
    for role in ["loyalty_app", "loyalty_report"] {
        assert_eq!(db.connect_as(&[role]).rows(&later), ["p|1000|t", "later|100|t"]);
    }
}

#[test]
fn a_pool_takes_the_longest_cart_and_refuses_too_many_matches() {
    let db = TestDb::new();
    let long = jsonb(cart(&Vec::from_iter((0..10_000).map(|line| (3, 3000 + line)))));
    let preview =
        |rules: Value| format!("SELECT discount_cents FROM loyalty.preview_cart({long}, {})", jsonb(rules));
    let three_for_two: i64 = (3000..13_000).sum();
    let rules =
        json!({"a": pooled(buy_x_get_y(2, 1)), "b": pooled(bundle(4, 50_000)), "c": pooled(percent_off(25))});
    assert_eq!(db.int(&preview(rules)), three_for_two);
    let error =
        db.error(&preview(Value::from_iter((0..201).map(|name| (name.to_string(), pooled(percent_off(1)))))));
    assert_eq!(error.code, "54000", "{error}");
}

#[test]
fn a_rule_that_would_save_on_other_units_than_the_dearest_is_lost_in_the_pool() {
    let db = shop_with(&[pooled(buy_x_get_y(1, 1)), pooled(bundle(2, 500))]);
    let cart = with_floor(cart(&[(1, 1000), (1, 900), (1, 800)]), 1, 900);
    assert_eq!(fates(&db, &cart), "a lost_in_pool, b 1300");
    assert_eq!(fates(&db, &with_floor(cart, 2, 800)), "a floor, b 737");
}
