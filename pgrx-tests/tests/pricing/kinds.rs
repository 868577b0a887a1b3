//! What each kind of rule takes off, on its own.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, cart, fixed_off, percent_off};
use loyalty_tests::{Value, json};

use crate::{shares, shop};

/// A rule, a cart's quantities and prices, and the shares that `shares` must find.
type Case<'a> = (Value, &'a [(i64, i64)], &'a str);

#[track_caller]
fn check(cases: &[Case]) {
    let db = shop();
    for (rule, lines, expected) in cases {
        assert_eq!(shares(&db, std::slice::from_ref(rule), &cart(lines)), *expected, "{rule} on {lines:?}");
    }
}

fn skus(names: &[&str]) -> Value {
    json!({"skus": names})
}

#[test]
fn fixed_off_is_given_once_and_spread_by_largest_remainder() {
    check(&[
        (fixed_off(20_000), &[(1, 10_000), (2, 15_000)], "a {5000,15000}"),
        (fixed_off(299), &[(1, 4300), (1, 1400), (1, 2300)], "a {161,52,86}"),
        (fixed_off(500), &[(1, 1000), (1, 1000), (1, 1000)], "a {167,167,166}"),
        (fixed_off(1), &[(1, 0), (1, 5), (1, 5)], "a {0,1,0}"),
        (fixed_off(500).with("target", skus(&["s2"])), &[(1, 1000), (1, 300)], "a {0,300}"),
        (fixed_off(500), &[(3, 0)], ""),
    ]);
}

#[test]
fn percent_off_rounds_half_up_once() {
    check(&[
        (percent_off(10), &[(1, 4995)], "a {500}"),
        (percent_off(10), &[(1, 4994)], "a {499}"),
        (percent_off(10), &[(1, 5), (1, 5), (1, 5)], "a {1,1,0}"),
        (percent_off(10), &[(1, 4)], ""),
        (percent_off(12.35), &[(1, 1000)], "a {124}"),
        (percent_off("0.01"), &[(1, 5000)], "a {1}"),
        (percent_off(50).with("max_discount_cents", 400), &[(1, 1000), (1, 3000)], "a {100,300}"),
        (percent_off(99.99), &[(1, 9_000_000_000_000_000_000)], "a {8999100000000000000}"),
    ]);
}

#[test]
fn buy_x_get_y_pools_the_lines_and_frees_the_cheapest_units() {
    check(&[
        (buy_x_get_y(2, 1), &[(7, 1000)], "a {2000}"),
        (buy_x_get_y(2, 1).with("max_applications", 1), &[(7, 1000)], "a {1000}"),
        (buy_x_get_y(1, 1), &[(1, 4000), (1, 3000), (1, 2000), (1, 1000)], "a {0,0,2000,1000}"),
        (buy_x_get_y(2, 1), &[(2, 500), (1, 900)], "a {500,0}"),
        (buy_x_get_y(2, 1), &[(1, 500), (1, 500), (1, 900)], "a {500,0,0}"),
        (buy_x_get_y(2, 1), &[(1, 3000), (1, 2000), (1, 1000)], "a {0,0,1000}"),
        (buy_x_get_y(10, 20), &[(10, 100)], ""),
        (buy_x_get_y(1, 2).with("percent", 50), &[(1, 900), (1, 101), (1, 101)], "a {0,51,50}"),
        (buy_x_get_y(1, 2).with("percent", 10), &[(1, 900), (1, 100), (1, 300)], "a {0,10,30}"),
    ]);
}

#[test]
fn the_free_unit_may_be_one_that_would_also_count_as_bought() {
    let db = shop();
    let rule = [buy_x_get_y(4, 1)
        .with("target", json!({"categories": ["apparel"]}))
        .with("get_target", skus(&["shirt"]))];
    let line = |sku, quantity, cents| json!({"sku": sku, "category": "apparel", "quantity": quantity, "unit_price_cents": cents});
    let (socks, shirt) = (line("sock", 4, 1000), line("shirt", 1, 5000));
    assert_eq!(shares(&db, &rule, &json!({"lines": [socks, shirt]})), "a {0,5000}");
    assert_eq!(shares(&db, &rule, &json!({"lines": [shirt, socks]})), "a {5000,0}");
    assert_eq!(shares(&db, &rule, &json!({"lines": [shirt, line("sock", 3, 1000)]})), "");
}

#[test]
fn get_target_leaves_enough_units_to_be_bought() {
    let rule = |buy, get| buy_x_get_y(1, 1).with("target", skus(buy)).with("get_target", skus(get));
    check(&[
        (rule(&["s1"], &["s2"]), &[(3, 100), (2, 700)], "a {0,1400}"),
        (rule(&["s1"], &["s2"]), &[(1, 100), (2, 700)], "a {0,700}"),
        (rule(&["s1"], &["s2"]), &[(3, 100)], ""),
        (rule(&["s1"], &["s1", "s2"]), &[(1, 100), (1, 700)], "a {0,700}"),
        (rule(&["s1"], &["s1", "s2"]), &[(3, 100), (1, 700)], "a {100,700}"),
    ]);
}

#[test]
fn unit_off_takes_the_dearest_units_and_no_more_than_their_price() {
    let rule = json!({"kind": "unit_off", "amount_cents": 300});
    check(&[
        (rule.clone(), &[(2, 200), (3, 1000)], "a {400,900}"),
        (rule.with("max_units", 4), &[(2, 200), (3, 1000)], "a {200,900}"),
        (rule.with("max_units", 1), &[(1, 500), (1, 500)], "a {300,0}"),
    ]);
}

#[test]
fn bundles_are_made_of_the_dearest_units_while_they_save_something() {
    let rule = json!({"kind": "bundle_price", "quantity": 3, "price_cents": 1000});
    check(&[
        (rule.clone(), &[(7, 400)], "a {400}"),
        (rule.with("max_applications", 1), &[(7, 400)], "a {200}"),
        (rule.clone(), &[(3, 300), (3, 500)], "a {0,500}"),
        (rule.clone(), &[(1, 100), (1, 400), (2, 800)], "a {0,200,800}"),
        (rule.clone(), &[(4, 600), (2, 300)], "a {900,100}"),
        (rule.clone(), &[(2, 300), (1, 400)], ""),
        (rule.with("price_cents", 0), &[(4, 10)], "a {30}"),
    ]);
}

#[test]
fn the_highest_tier_that_the_targeted_lines_reach_applies() {
    let rule = json!({"kind": "tiered", "tiers": [
        {"min_cents": 5000, "amount_cents": 300}, {"min_cents": 10_000, "percent": 10}]});
    check(&[
        (rule.clone(), &[(1, 4999)], ""),
        (rule.clone(), &[(1, 5000)], "a {300}"),
        (rule.clone(), &[(1, 9999)], "a {300}"),
        (rule.clone(), &[(1, 2500), (1, 7500)], "a {250,750}"),
        (rule.with("target", skus(&["s2"])), &[(1, 2500), (1, 7500)], "a {0,300}"),
    ]);
}

#[test]
fn only_free_shipping_touches_shipping() {
    let db = shop();
    let order = cart(&[(1, 1000)]).with("shipping_cents", 700);
    let amounts = || db.price("discount_cents, line_discounts, shipping_discount_cents, total_cents", &order);
    db.create_rule("all", &fixed_off(5000));
    assert_eq!(amounts(), "1000|{1000}|0|700");
    db.create_rule("some", &json!({"kind": "free_shipping", "max_discount_cents": 500}));
    assert_eq!(amounts(), "1500|{1000}|500|200");
    db.create_rule("the rest", &json!({"kind": "free_shipping"}));
    assert_eq!(amounts(), "1700|{1000}|700|0");
}

#[test]
fn a_billion_units_are_priced_without_being_counted_out() {
    let lines: &[(i64, i64)] = &[(1_000_000_000, 100), (1_000_000_000, 300)];
    check(&[
        (buy_x_get_y(2, 1), lines, "a {66666666600,0}"),
        (json!({"kind": "unit_off", "amount_cents": 7}), lines, "a {7000000000,7000000000}"),
        (
            json!({"kind": "bundle_price", "quantity": 2, "price_cents": 199}),
            lines,
            "a {500000000,200500000000}",
        ),
    ]);
}
