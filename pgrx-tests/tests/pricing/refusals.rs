//! A rule that cannot work is refused when it is written, by every way of writing it.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, cart, fixed_off, percent_off};
use loyalty_tests::{Value, json, jsonb};

use crate::shop;

/// A definition, and words of its error.
fn broken_rewards() -> Vec<(Value, &'static str)> {
    let tiered = |tiers: Value| json!({"kind": "tiered", "tiers": tiers});
    let tier = |cents: i64| json!({"min_cents": cents, "percent": 5});
    vec![
        (json!({"percent": 5}), "kind"),
        (json!({"kind": "percent_of", "percent": 5}), "percent_off"),
        (json!({"kind": "percent_off"}), "percent is required"),
        (percent_off(120), "percent must be above 0 and at most 100"),
        (percent_off(0), "percent must be above 0 and at most 100"),
        (percent_off(-5), "percent must be above 0 and at most 100"),
        (percent_off(10.005), "percent must be above 0 and at most 100"),
        (percent_off("ten"), "percent must be above 0 and at most 100"),
        (percent_off(10).with("amount_cents", 5), "amount_cents"),
        (percent_off(10).with("max_discount_cents", 0), "max_discount_cents"),
        (fixed_off(0), "amount_cents"),
        (fixed_off(1).with("amount_cents", 19.99), "minor units"),
        (fixed_off(1).with("get_target", json!({"skus": ["a"]})), "get_target"),
        (buy_x_get_y(0, 1), "buy_x"),
        (buy_x_get_y(1, 0), "get_y"),
        (buy_x_get_y(1, 1).with("percent", 101), "percent must be above 0 and at most 100"),
        (buy_x_get_y(1, 1).with("max_applications", 0), "max_applications"),
        (buy_x_get_y(1, 1).with("get_target", json!({"skus": []})), "get_target.skus"),
        (json!({"kind": "unit_off", "amount_cents": 5, "max_units": 0}), "max_units"),
        (json!({"kind": "bundle_price", "quantity": 0, "price_cents": 5}), "quantity"),
        (json!({"kind": "bundle_price", "quantity": 2, "price_cents": -1}), "price_cents"),
        (json!({"kind": "free_shipping", "percent": 50}), "percent is not a key"),
        (tiered(json!([])), "tiers"),
        (tiered(json!([tier(5), tier(5)])), "tiers[1]"),
        (tiered(json!([{"min_cents": 5}])), "tiers[0]"),
        (tiered(json!([tier(5).with("amount_cents", 1)])), "tiers[0]"),
    ]
}

fn broken_conditions() -> Vec<(Value, &'static str)> {
    let with = |key, value: Value| fixed_off(1).with(key, value);
    vec![
        (with("min_subtotal", json!(5)), "min_subtotal_cents"),
        (with("min_quantity", json!(-1)), "min_quantity"),
        (with("target", json!({"sku": ["a"]})), "skus"),
        (with("target", json!({"skus": []})), "target.skus"),
        (with("target", json!({"exclude_categories": []})), "target.exclude_categories"),
        (with("target", json!({"attributes": {"brand": []}})), "brand"),
        (with("starts_at", json!("01/02/2027")), "starts_at"),
        (with("ends_at", json!("2027-02-30")), "ends_at"),
        (with("starts_at", json!("2027-03-01")).with("ends_at", "2027-02-28"), "ends_at"),
        (with("schedule", json!({"days": ["fry"]})), "schedule.days"),
        (with("schedule", json!({"days": []})), "schedule.days"),
        (with("schedule", json!({"from": "25:00"})), "schedule.from"),
        (with("schedule", json!({"from": "17:00", "to": "17:00"})), "schedule"),
        (with("currency", json!("dollars")), "currency"),
        (with("code", json!(" ")), "code"),
        (with("code", json!("A")).with("requires_code", false), "requires_code"),
        (with("statuses", json!([])), "statuses"),
        (with("stop", json!("maybe")), "stop"),
        (with("priority", json!(1.5)), "priority"),
        (with("group", json!("")), "group"),
        (with("usage_limit", json!(-1)), "usage_limit"),
        (with("per_member_limit", json!(-1)), "per_member_limit"),
        (with("budget_cents", json!(-1)), "budget_cents"),
        (json!(fixed_off(1).to_string()), "string"),
    ]
}

#[test]
fn the_error_names_the_key() {
    let db = shop();
    for (definition, words) in broken_rewards().into_iter().chain(broken_conditions()) {
        let drafts = jsonb(json!({"r": definition}));
        db.fails(&format!("create_price_rule('r', {})", jsonb(&definition))).assert("22023", words);
        db.fails(&format!("define_price_rule('r', {})", jsonb(&definition))).assert("22023", words);
        db.fails(&format!("preview_cart({}, {drafts})", jsonb(cart(&[])))).assert("22023", words);
    }
    assert_eq!(db.int("SELECT count(*) FROM loyalty.price_rules"), 0);
}

#[test]
fn a_change_is_checked_with_the_keys_that_it_keeps() {
    let db = shop();
    db.create_rule("r", &percent_off(10).with("starts_at", "2027-01-10"));
    for (changes, words) in [
        (json!({"ends_at": "2027-01-09"}), "ends_at"),
        (json!({"percent": null}), "percent is required"),
        (json!({"usage_limt": null}), "usage_limit"),
        (json!([]), "object"),
    ] {
        db.fails(&format!("update_price_rule('r', {})", jsonb(changes))).assert("22023", words);
    }
    assert_eq!(db.text("SELECT version, is_active FROM loyalty.price_rules"), "1|t");
}

#[test]
fn a_binding_or_status_must_exist() {
    let db = shop();
    let create = |rule: Value| db.fails(&format!("create_price_rule('r', {})", jsonb(rule)));
    create(fixed_off(1).with("eligibility", "nope")).assert("42704", "nope").assert("42704", "eligibility");
    create(fixed_off(1).with("statuses", json!(["gold"]))).assert("22023", "statuses");
}
