//! Sale prices, `max_units` and `pick`, `spread`, and a part of the shipping.

use loyalty_tests::json;
use loyalty_tests::shop::{Shop, With, buy_x_get_y, cart, percent_off};

use crate::{shares, shop};

#[test]
fn a_sale_price_comes_before_the_other_kinds() {
    let rules = [buy_x_get_y(1, 1), json!({"kind": "unit_price", "price_cents": 700})];
    assert_eq!(shares(&shop(), &rules, &cart(&[(2, 1000), (1, 1_000_000)])), "b {600,999300}, a {700,0}");
}

#[test]
fn a_percentage_of_some_units_is_rounded_once() {
    let db = shop();
    let (wine, rule) = (cart(&[(5, 1299), (3, 1999)]), percent_off(20).with("max_units", 6));
    assert_eq!(shares(&db, &[rule.with("pick", "cheapest")], &wine), "a {1299,400}");
    assert_eq!(shares(&db, &[rule.with("max_discount_cents", 1000)], &wine), "a {394,606}");
    db.create_rule("wine", &rule);
    assert_eq!(db.discount(&wine), 1979);
}

#[test]
fn the_cheapest_units_are_those_that_still_cost_something() {
    let rule = json!({"kind": "unit_off", "amount_cents": 100, "max_units": 3, "pick": "cheapest"});
    let cart = cart(&[(1_000_000_000, 900), (2, 60), (4, 0)]);
    assert_eq!(shares(&shop(), &[rule], &cart), "a {100,120,0}");
}

#[test]
fn spread_shares_the_saving_over_the_paid_and_the_free_units() {
    let rule = buy_x_get_y(1, 1).with("spread", true);
    assert_eq!(shares(&shop(), &[rule], &cart(&[(1, 3000), (1, 2000), (1, 1000)])), "a {750,0,250}");
}

#[test]
fn free_shipping_takes_its_percentage_of_what_is_left() {
    let db = shop();
    let half = json!({"kind": "free_shipping", "percent": 50});
    let cart = cart(&[(1, 100)]).with("shipping_cents", 499);
    db.create_rule("a", &half);
    assert_eq!(db.discount(&cart), 250);
    db.create_rule("b", &half);
    assert_eq!(db.discount(&cart), 375);
    db.create_rule("c", &half.with("max_discount_cents", 10));
    assert_eq!(db.discount(&cart), 385);
}
