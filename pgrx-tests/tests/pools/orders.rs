//! Pools in orders, returns, amendments and backtests.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, cart, percent_off, returning};
use loyalty_tests::{Conn, Value, jsonb};

use crate::{bundle, named, pooled, shares, shares_in, shop_with};

fn rules() -> [Value; 3] {
    [buy_x_get_y(2, 1), bundle(2, 1700), percent_off(10)].map(pooled)
}

fn reprice_without(db: &Conn, key: &str, line: usize, units: i64) -> i64 {
    let lines = returning(&[(line, units)]);
    db.int(&format!(
        r#"SELECT refund_cents FROM loyalty.refund_order('o', '{key}', {lines}, '{{"reprice": true}}')"#
    ))
}

fn amend(db: &Conn, key: &str, cart: &Value) -> String {
    db.call(&format!("amend_order('o', '{key}', {})", jsonb(cart)));
    shares_in(db, "get_order('o')")
}

#[test]
fn an_order_is_its_quote_and_uses_only_the_rules_that_won() {
    let db = shop_with(&rules());
    let cart = cart(&[(3, 1000), (1, 500)]);
    assert_eq!(shares(&db, &cart), "a {1000,0}, c {0,50}");
    assert_eq!(db.place("o", &cart), 2450);
    assert_eq!(shares_in(&db, "get_order('o')"), "a {1000,0}, c {0,50}");
    assert_eq!(["a", "b", "c"].map(|rule| db.uses(rule)), [1, 0, 1]);

    let drafts = jsonb(Value::from_iter(named(&rules()[1..])));
    let backtest = format!(
        "SELECT actual_cents, draft_cents FROM loyalty.backtest({drafts}, '2000-01-01', '2200-01-01')"
    );
    assert_eq!(db.text(&backtest), "1050|450");
    db.call("cancel_order('o', 'k')");
    assert_eq!(db.uses("a"), 0);
    db.assert_sound();
}

#[test]
fn the_next_order_is_solved_without_a_rule_that_has_run_out() {
    let [first, second, third] = rules();
    let db = shop_with(&[first.with("usage_limit", 1), second.with("budget_cents", 500), third]);
    let totals = ["1", "2", "3"].map(|order| db.place(order, &cart(&[(3, 1000)])));
    assert_eq!(totals, [2000, 2600, 2700]);
    db.assert_sound();
}

#[test]
fn repricing_pools_only_the_order_s_own_rules() {
    let db = shop_with(&rules());
    assert_eq!(db.place("o", &cart(&[(3, 1000), (1, 500)])), 2450);
    // What is kept makes a new three, in which the unit of 500 is free.
    assert_eq!(reprice_without(&db, "one", 1, 1), 2450 - 2000);
    // The last two have 10% off. Two for 1700 would save more, but the order never had that rule.
    assert_eq!(reprice_without(&db, "two", 2, 1), 2000 - 1800);
    assert_eq!(reprice_without(&db, "rest", 1, 2), 1800);
    db.assert_sound();
}

#[test]
fn an_amendment_solves_the_pool_again_with_all_its_rules() {
    let db = shop_with(&rules());
    db.place("o", &cart(&[(3, 1000)]));
    assert_eq!(amend(&db, "fewer", &cart(&[(2, 1000)])), "b {300}");
    assert_eq!(["a", "b"].map(|rule| db.uses(rule)), [0, 1]);
    assert_eq!(amend(&db, "more", &cart(&[(5, 1000)])), "a {1000}, b {300}");
    db.assert_sound();
}

#[test]
fn an_amendment_cuts_the_order_s_own_rule_to_its_budget_and_repricing_keeps_the_cut() {
    let db = shop_with(&[pooled(buy_x_get_y(2, 1).with("budget_cents", 1500)), pooled(percent_off(10))]);
    db.place("o", &cart(&[(3, 1000)]));
    assert_eq!(amend(&db, "more", &cart(&[(6, 1000), (1, 100)])), "a {1500,0}, b {0,10}");
    assert_eq!(reprice_without(&db, "small", 2, 1), 90);
    db.assert_sound();
}
