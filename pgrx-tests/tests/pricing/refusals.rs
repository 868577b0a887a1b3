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
        (json!({"kind": "free_shipping", "amount_cents": 50}), "amount_cents is not a key"),
        (json!({"kind": "free_shipping", "percent": 0}), "percent must be above 0"),
        (json!({"kind": "unit_price"}), "price_cents is required"),
        (json!({"kind": "gift"}), "get_target is required"),
        (json!({"kind": "gift", "get_target": {"skus": []}}), "get_target.skus"),
        (json!({"kind": "gift", "get_target": {}, "quantity": 0}), "quantity"),
        (percent_off(10).with("pick", "cheapest"), "pick needs max_units"),
        (percent_off(10).with("max_units", 1).with("pick", "first"), "pick"),
        (percent_off(10).with("spread", true), "spread is not a key"),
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

fn broken_cart_conditions() -> Vec<(Value, &'static str)> {
    let with = |key, value: Value| fixed_off(1).with(key, value);
    let no_price = json!({"min_unit_price_cents": 2, "max_unit_price_cents": 1});
    let red = json!({"colour": ["red"]});
    vec![
        (with("when", json!({})), "when must name an attribute"),
        (with("unless", json!({"channel": null})), "unless must name an attribute"),
        (with("when", json!({"channel": []})), "when.\"channel\" must not be an empty list"),
        (with("when", red.clone()).with("unless", red.clone()), "unless.\"colour\" rules out"),
        (with("minimums", json!("after")), "after_discounts"),
        (with("requires", json!([])), "requires must have 1 to 10"),
        (with("requires", json!(vec![json!({}); 11])), "requires must have 1 to 10"),
        (with("requires", json!([{"min_quantity": 0}])), "requires[0].min_quantity"),
        (with("requires", json!([{}, {"target": no_price}])), "requires[1].target.min_unit_price_cents"),
        (
            with("target", no_price),
            "target.min_unit_price_cents (2) must not be above max_unit_price_cents (1)",
        ),
        (with("target", json!({"exclude_attributes": {"colour": []}})), "target.exclude_attributes"),
        (with("target", json!({"attributes": red, "exclude_attributes": red})), "target.exclude_attributes"),
    ]
}

fn keys_that_clash() -> Vec<(Value, &'static str)> {
    let pooled = percent_off(10).with("pool", "p");
    let borrowing = fixed_off(1).with("codes_of", "other");
    let without_code = fixed_off(1).with("requires_code", false);
    vec![
        (fixed_off(1).with("pool", "p"), "pool is not a key of kind fixed_off"),
        (json!({"kind": "gift", "get_target": {}, "pool": "p"}), "pool is not a key of kind gift"),
        (pooled.with("group", "g"), "group cannot stand beside pool"),
        (pooled.with("stop", true), "stop cannot stand beside pool"),
        (pooled.with("max_units", 1).with("pick", "dearest"), "pick cannot stand beside pool"),
        (pooled.with("max_discount_cents", 1), "max_discount_cents cannot stand beside pool"),
        (borrowing.with("code", "A"), "codes_of cannot stand beside a code"),
        (borrowing.with("issue", json!({})), "codes_of cannot stand beside issue"),
        (borrowing.with("per_code", true), "codes_of cannot stand beside per_code"),
        (borrowing.with("keep_balance", true), "codes_of cannot stand beside keep_balance"),
        (percent_off(10).with("per_code", true), "per_code is not a key of kind percent_off"),
        (percent_off(10).with("keep_balance", true), "keep_balance is not a key of kind percent_off"),
        (without_code.with("codes_of", "other"), "requires_code cannot be false beside codes_of"),
        (without_code.with("issue", json!({})), "requires_code cannot be false beside issue"),
        (without_code.with("per_code", true), "requires_code cannot be false beside per_code"),
    ]
}

#[test]
fn the_error_names_the_key() {
    let db = shop();
    for (definition, words) in
        [broken_rewards(), broken_conditions(), broken_cart_conditions(), keys_that_clash()].concat()
    {
        let drafts = jsonb(json!({"r": definition}));
        db.fails(&format!("create_price_rule('r', {})", jsonb(&definition))).assert("22023", words);
        db.fails(&format!("define_price_rule('r', {})", jsonb(&definition))).assert("22023", words);
        db.fails(&format!("preview_cart({}, {drafts})", jsonb(cart(&[])))).assert("22023", words);
    }
    assert_eq!(db.int("SELECT count(*) FROM loyalty.price_rules"), 0);
}

#[test]
fn lists_of_attributes_have_a_limit() {
    let db = shop();
    let names = Value::from_iter((0..101).map(|name| (name.to_string(), "x")));
    let values = json!({"store": Vec::from_iter(0..1001)});
    for (key, value) in [("when", names), ("target", json!({"exclude_attributes": values}))] {
        db.fails(&format!("create_price_rule('r', {})", jsonb(fixed_off(1).with(key, value))))
            .assert("54000", key);
    }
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
