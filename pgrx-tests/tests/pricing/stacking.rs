//! Several rules on one cart: their order, `stop` and groups.

use loyalty_tests::json;
use loyalty_tests::shop::{Shop, With, buy_x_get_y, cart, fixed_off, percent_off};

use crate::{shares, shop};

#[test]
fn each_rule_runs_on_what_earlier_ones_left() {
    let db = shop();
    let two = cart(&[(1, 5000), (1, 15_000)]);
    assert_eq!(shares(&db, &[percent_off(10), percent_off(10)], &two), "a {500,1500}, b {450,1350}");
    assert_eq!(shares(&db, &[percent_off(100), percent_off(15)], &cart(&[(1, 1000)])), "a {1000}");
    let early = percent_off(10).with("priority", 1);
    assert_eq!(shares(&db, &[buy_x_get_y(2, 1), early], &cart(&[(3, 1000)])), "b {300}, a {900}");
}

#[test]
fn a_rule_with_nothing_left_is_not_applied_or_counted() {
    let db = shop();
    db.create_rule("a", &fixed_off(50_000));
    db.create_rule("b", &fixed_off(5000));
    assert_eq!(db.place("o", &cart(&[(1, 5000), (1, 15_000)])), 0);
    assert_eq!(db.rows("SELECT rule_name, discount_amount FROM loyalty.rule_applications"), ["a|20000"]);
    assert_eq!((db.uses("a"), db.uses("b")), (1, 0));
}

#[test]
fn by_default_unit_deals_run_first_then_percentages_then_amounts_then_shipping() {
    let rules = [
        json!({"kind": "free_shipping"}),
        fixed_off(100),
        json!({"kind": "tiered", "tiers": [{"min_cents": 3000, "percent": 50}]}),
        buy_x_get_y(2, 1),
    ];
    let order = cart(&[(3, 1000)]).with("shipping_cents", 1);
    assert_eq!(shares(&shop(), &rules, &order), "d {1000}, c {1000}, b {100}, a {0}");
}

#[test]
fn equal_priorities_run_by_name_whatever_their_age() {
    let db = shop();
    db.create_rule("b", &fixed_off(1000).with("priority", 5));
    db.create_rule("a", &percent_off(50).with("priority", 5));
    assert_eq!(db.discount(&cart(&[(1, 4000)])), 3000);
}

#[test]
fn a_unit_serves_one_deal() {
    let db = shop();
    let (deal, pair) =
        (buy_x_get_y(2, 1), json!({"kind": "bundle_price", "quantity": 2, "price_cents": 100}));
    assert_eq!(shares(&db, &[deal.clone(), deal.clone()], &cart(&[(6, 300)])), "a {600}");
    assert_eq!(shares(&db, &[pair.clone(), deal.clone()], &cart(&[(5, 300)])), "a {1000}");
    // The two at 900 are the paid ones, which leaves the two at 300 to be a pair.
    assert_eq!(
        shares(&db, &[deal, pair], &cart(&[(2, 300), (2, 900), (1, 100)])),
        "a {0,0,100}, b {500,0,0}"
    );
}

#[test]
fn spare_cents_of_discount_fall_on_a_lines_first_units() {
    let rules = [fixed_off(100).with("priority", 1), buy_x_get_y(2, 1)];
    assert_eq!(shares(&shop(), &rules, &cart(&[(3, 1000)])), "a {100}, b {966}");
}

#[test]
fn a_group_gives_only_its_best_deal() {
    let db = shop();
    let rules = [percent_off(10).with("group", "g"), fixed_off(1500).with("group", "g")];
    assert_eq!(shares(&db, &rules, &cart(&[(1, 10_000)])), "b {1500}");
    assert_eq!(shares(&db, &rules, &cart(&[(1, 20_000)])), "a {2000}");
    assert_eq!(shares(&db, &rules, &cart(&[(1, 15_000)])), "a {1500}");
}

#[test]
fn a_group_runs_at_the_place_of_its_first_rule_that_gives_something() {
    let db = shop();
    let between = percent_off(50).with("priority", 2);
    let last = fixed_off(400).with("priority", 3).with("group", "g");
    let first = fixed_off(100).with("priority", 1).with("group", "g");
    let idle = buy_x_get_y(2, 1).with("priority", 1).with("group", "g");
    let order = cart(&[(1, 1000)]);
    assert_eq!(shares(&db, &[first, between.clone(), last.clone()], &order), "c {400}, b {300}");
    assert_eq!(shares(&db, &[idle, between, last], &order), "b {500}, c {400}");
}

#[test]
fn a_groups_best_deal_is_one_within_its_limits() {
    let db = shop();
    db.create_rule("big", &fixed_off(500).with("group", "g").with("usage_limit", 1));
    db.create_rule("middle", &fixed_off(300).with("group", "g").with("budget_cents", 599));
    db.create_rule("small", &fixed_off(100).with("group", "g"));
    assert_eq!(["1", "2", "3"].map(|id| db.place(id, &cart(&[(1, 1000)]))), [500, 700, 900]);
}

#[test]
fn stop_ends_the_run_only_when_its_rule_gives_something() {
    let db = shop();
    let order = cart(&[(1, 1000)]).with("shipping_cents", 500);
    let (stopper, shipping) = (percent_off(10).with("stop", true), json!({"kind": "free_shipping"}));
    assert_eq!(shares(&db, &[stopper.clone(), fixed_off(50), shipping], &order), "a {100}");
    assert_eq!(shares(&db, &[buy_x_get_y(2, 1).with("stop", true), fixed_off(50)], &order), "b {50}");
    let rivals = |cents| [stopper.with("group", "g"), fixed_off(cents).with("group", "g"), fixed_off(1)];
    assert_eq!(shares(&db, &rivals(99), &order), "a {100}");
    assert_eq!(shares(&db, &rivals(101), &order), "b {101}, c {1}");
}

#[test]
fn the_order_in_which_codes_are_typed_does_not_matter() {
    let db = shop();
    let rules = [fixed_off(5000).with("code", "ALL"), percent_off(10).with("code", "TEN")];
    for codes in [["ALL", "TEN"], ["TEN", "ALL"]] {
        assert_eq!(shares(&db, &rules, &cart(&[(1, 5000)]).with("codes", json!(codes))), "b {500}, a {4500}");
    }
}
