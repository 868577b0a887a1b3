//! Random carts and rules, drawn from so few names and prices that they often meet and tie.

use chrono::{NaiveDateTime, TimeDelta};
use loyalty_tests::{Rng, Value, json};

use super::fields::{entries, int, items};

/// The first six can be in a pool.
pub const KINDS: [&str; 10] = [
    "percent_off",
    "unit_off",
    "unit_price",
    "buy_x_get_y",
    "bundle_price",
    "set_price",
    "fixed_off",
    "tiered",
    "gift",
    "free_shipping",
];
const SKUS: [&str; 4] = ["a", "b", "c", "d"];
const CATEGORIES: [&str; 3] = ["a", "x", "y"];
const BRANDS: [&str; 2] = ["p", "q"];
const CHANNELS: [&str; 3] = ["app", "web", "till"];
/// The model tries every sharing of a pool, so a cart that may meet one is small.
const MOST_UNITS_IN_A_POOL: i64 = 6;

fn some_of(rng: &mut Rng, names: &[&str]) -> Value {
    let count = rng.usize(1..=2);
    json!(rng.choose_multiple(names, count))
}

/// Sets the key one time in `odds`.
fn maybe(rng: &mut Rng, odds: u32, object: &mut Value, key: &str, value: impl FnOnce(&mut Rng) -> Value) {
    if rng.u32(..odds) == 0 {
        object[key] = value(rng);
    }
}

fn cents(rng: &mut Rng) -> i64 {
    if rng.bool() { rng.i64(1..=4) * 100 } else { rng.i64(1..=500) }
}

fn few(rng: &mut Rng) -> Value {
    json!(rng.i64(1..=3))
}

fn percent(rng: &mut Rng) -> Value {
    if rng.bool() {
        json!(rng.choice([10, 25, 50, 100]))
    } else {
        json!(f64::from(rng.i32(1..=9999)) / 100.0)
    }
}

fn has_a_pool(rules: &Value) -> bool {
    entries(rules).any(|(_, rule)| !rule["pool"].is_null() || rule["kind"] == "set_price")
}

fn line(rng: &mut Rng, rules: &Value, id: String) -> Value {
    let quantity = rng.i64(1..=if has_a_pool(rules) { 3 } else { 6 });
    let price = if rng.u32(..10) == 0 { rng.i64(0..=3) } else { cents(rng) };
    let mut line = json!({"line_id": id, "sku": rng.choice(SKUS), "quantity": quantity});
    maybe(rng, 2, &mut line, "categories", |rng| some_of(rng, &CATEGORIES));
    maybe(rng, 2, &mut line, "attributes", |rng| json!({"brand": rng.choice(BRANDS)}));
    let options = &mut line["options"];
    maybe(rng, 16, options, "discountable", |_| json!(false));
    maybe(rng, 16, options, "earns", |_| json!(false));
    maybe(rng, 10, options, "redeemable", |_| json!(false));
    maybe(rng, 4, options, "list_price_cents", |rng| json!(price + rng.i64(0..=2)));
    maybe(rng, 4, options, "floor_cents", |rng| json!(rng.i64(0..=price)));
    maybe(rng, 16, options, "floor_cents", |rng| json!(price + rng.i64(0..=1)));
    maybe(rng, 5, options, "total_cents", |rng| json!(price * quantity + rng.i64(0..quantity)));
    if options["total_cents"].is_null() {
        line["unit_price_cents"] = json!(price);
    }
    line
}

fn keep_small(lines: &mut Vec<Value>, rules: &Value) {
    while has_a_pool(rules)
        && lines.iter().map(|line| int(&line["quantity"])).sum::<i64>() > MOST_UNITS_IN_A_POOL
    {
        lines.pop();
    }
}

fn codes(rng: &mut Rng, program: &Value) -> Value {
    entries(&program["codes"]).filter(|_| rng.u32(..3) > 0).map(|(code, _)| code.as_str()).collect()
}

pub fn cart(rng: &mut Rng, program: &Value) -> Value {
    let rules = &program["rules"];
    let mut lines = Vec::from_iter((1..=rng.usize(1..=5)).map(|id| line(rng, rules, id.to_string())));
    keep_small(&mut lines, rules);
    let mut cart = json!({"lines": lines, "codes": codes(rng, program), "member": rng.choice([Some("m"), Some("n"), None])});
    maybe(rng, 2, &mut cart, "shipping_cents", |rng| json!(cents(rng)));
    maybe(
        rng,
        2,
        &mut cart,
        "attributes",
        |rng| json!({"channel": some_of(rng, &CHANNELS), "store": rng.choice(BRANDS)}),
    );
    // The cards have the members' names, to show that the two are counted apart.
    if let Some(card) = rng.choice(["m", "m", "n", "n", ""]).filter(|card| !card.is_empty()) {
        cart["identifiers"] = json!({"card": card});
    }
    cart
}

/// Drops, adds and changes some of the cart's lines, and now and then its other keys.
pub fn amended(rng: &mut Rng, program: &Value, cart: &Value) -> Value {
    let mut lines = items(&cart["lines"]).to_vec();
    lines.retain(|_| rng.u32(..5) > 0);
    for line in &mut lines {
        maybe(rng, 3, line, "quantity", |rng| json!(rng.i64(1..=5)));
    }
    if lines.is_empty() || rng.bool() {
        let id = rng.u64(..).to_string();
        lines.push(line(rng, &program["rules"], id));
    }
    rng.shuffle(&mut lines);
    keep_small(&mut lines, &program["rules"]);
    let (mut amended, other) = (cart.clone(), self::cart(rng, program));
    amended["lines"] = json!(lines);
    for key in ["codes", "shipping_cents", "attributes"] {
        maybe(rng, 3, &mut amended, key, |_| other[key].clone());
    }
    amended
}

fn target(rng: &mut Rng) -> Value {
    let mut target = json!({});
    while target == json!({}) {
        maybe(rng, 3, &mut target, "skus", |rng| some_of(rng, &SKUS));
        maybe(rng, 3, &mut target, "categories", |rng| some_of(rng, &CATEGORIES));
        maybe(rng, 10, &mut target, "attributes", |rng| json!({"brand": some_of(rng, &BRANDS)}));
        for (list, names) in [("skus", &SKUS[..]), ("categories", &CATEGORIES)] {
            let excluded = some_of(rng, names);
            if target[list].is_null()
                || items(&target[list]).iter().any(|name| !items(&excluded).contains(name))
            {
                maybe(rng, 8, &mut target, &format!("exclude_{list}"), |_| excluded);
            }
        }
        if target["attributes"].is_null() {
            maybe(rng, 8, &mut target, "exclude_attributes", |rng| json!({"brand": some_of(rng, &BRANDS)}));
        }
        maybe(rng, 8, &mut target, "min_unit_price_cents", |rng| json!(rng.choice([1, 100, 200])));
        maybe(rng, 8, &mut target, "max_unit_price_cents", |rng| json!(rng.choice([200, 300])));
        maybe(rng, 8, &mut target, "reduced", |rng| json!(rng.u32(..3) == 0));
        maybe(rng, 8, &mut target, "discounted", |rng| json!(rng.u32(..3) == 0));
    }
    target
}

fn slot(rng: &mut Rng) -> Value {
    let mut slot = json!({"target": target(rng)});
    maybe(rng, 2, &mut slot, "target", |rng| json!({"exclude_skus": [rng.choice(SKUS)]}));
    maybe(rng, 4, &mut slot, "quantity", |_| json!(2));
    slot
}

fn requirement(rng: &mut Rng) -> Value {
    let mut requirement = json!({"target": target(rng)});
    maybe(rng, 3, &mut requirement, "min_quantity", few);
    maybe(rng, 3, &mut requirement, "min_cents", |rng| json!(cents(rng) * 2));
    requirement
}

fn reward(rng: &mut Rng, is_pooled: bool) -> Value {
    let kind = *rng.choice(&KINDS[..if is_pooled { 6 } else { KINDS.len() }]).unwrap();
    let mut rule = match kind {
        "percent_off" => json!({"percent": percent(rng)}),
        "fixed_off" => json!({"amount_cents": cents(rng) * rng.i64(1..=4)}),
        "unit_off" => json!({"amount_cents": cents(rng)}),
        "unit_price" => json!({"price_cents": cents(rng) - 1}),
        "buy_x_get_y" => json!({"buy_x": few(rng), "get_y": rng.i64(1..=2)}),
        "bundle_price" => json!({"quantity": rng.i64(2..=4), "price_cents": cents(rng) * 2}),
        "set_price" if rng.bool() => json!({"price_cents": cents(rng)}),
        "set_price" => json!({"percent": percent(rng)}),
        "gift" => json!({"get_target": target(rng)}),
        "tiered" => {
            let low = json!({"min_cents": cents(rng) * 2 - 2, "amount_cents": cents(rng)});
            json!({"tiers": [low, {"min_cents": 1000 + cents(rng) * 5, "percent": percent(rng)}]})
        }
        _ => json!({}),
    };
    rule["kind"] = json!(kind);
    let mut maybe_for = |kinds: &[&str], odds, key, value: fn(&mut Rng) -> Value| {
        if kinds.contains(&kind) {
            maybe(rng, odds, &mut rule, key, value);
        }
    };
    maybe_for(&["set_price"], 1, "slots", |rng| (0..rng.usize(1..=3)).map(|_| slot(rng)).collect());
    maybe_for(&["percent_off", "unit_off", "unit_price"], 2, "max_units", few);
    maybe_for(&["buy_x_get_y", "bundle_price", "set_price"], 3, "max_applications", few);
    maybe_for(&["buy_x_get_y", "free_shipping"], 3, "percent", percent);
    maybe_for(&["buy_x_get_y"], 2, "get_target", target);
    maybe_for(&["buy_x_get_y"], 3, "spread", |_| json!(true));
    maybe_for(&["gift"], 3, "quantity", few);
    if !is_pooled {
        maybe_for(&["percent_off", "free_shipping"], 3, "max_discount_cents", |rng| json!(cents(rng)));
        if !rule["max_units"].is_null() {
            maybe(rng, 2, &mut rule, "pick", |rng| json!(rng.choice(["cheapest", "cheapest", "dearest"])));
        }
    }
    rule
}

fn rule(rng: &mut Rng, is_pooled: bool) -> Value {
    let mut rule = reward(rng, is_pooled);
    if is_pooled {
        rule["pool"] = json!(rng.choice(["p", "p", "p", "p", "q"]));
    } else {
        maybe(rng, 3, &mut rule, "group", |rng| json!(rng.choice(["g", "h"])));
        maybe(rng, 12, &mut rule, "stop", |_| json!(true));
    }
    maybe(rng, 3, &mut rule, "target", target);
    maybe(rng, 2, &mut rule, "priority", |rng| json!(rng.i64(-1..=4) * 100));
    maybe(rng, 6, &mut rule, "min_subtotal_cents", |rng| json!(cents(rng) * 6));
    maybe(rng, 8, &mut rule, "min_quantity", |rng| json!(rng.i64(1..=8)));
    maybe(rng, 8, &mut rule, "requires", |rng| (0..rng.usize(1..=2)).map(|_| requirement(rng)).collect());
    maybe(rng, 12, &mut rule, "when", |rng| json!({"channel": some_of(rng, &CHANNELS)}));
    if rule["when"].is_null() {
        maybe(rng, 10, &mut rule, "unless", |rng| json!({"channel": [rng.choice(CHANNELS)], "store": ["p"]}));
    }
    maybe(rng, 3, &mut rule, "minimums", |rng| {
        json!(rng.choice(["after_discounts", "after_discounts", "before_discounts"]))
    });
    rule
}

/// `{"rules": {name: definition}, "codes": {code: {"rule": name}}}`, with nothing that a preview would ignore.
pub fn drafts(rng: &mut Rng) -> Value {
    let (mut program, has_pools) = (json!({"rules": {}, "codes": {}}), rng.u32(..3) == 0);
    for name in (0..rng.usize(1..=7)).map(|n| format!("R{n}")) {
        let is_pooled = has_pools && rng.u32(..3) > 0;
        program["rules"][&name] = rule(rng, is_pooled);
        if rng.u32(..10) == 0 {
            program["rules"][&name]["code"] = json!(name);
            program["codes"][&name] = json!({"rule": name});
        }
    }
    program
}

/// Drafts, and then limits, `max_discount_percent`, and more codes: those have a `usage_limit` and may have `expires_at`.
pub fn program(rng: &mut Rng, opens_at: NaiveDateTime) -> Value {
    let mut program = drafts(rng);
    maybe(rng, 4, &mut program, "max_discount_percent", |rng| json!(f64::from(rng.i32(500..=8000)) / 100.0));
    let (mut rules, mut lenders) = (program["rules"].take(), Vec::new());
    for (name, rule) in rules.as_object_mut().unwrap() {
        add_limits(rng, rule);
        let is_fixed = rule["kind"] == "fixed_off";
        if !rule["code"].is_null() {
            lenders.push(name);
        } else if rng.u32(..8) < if is_fixed { 6 } else { 1 } {
            rule["requires_code"] = json!(true);
            for key in ["per_code", "keep_balance"].into_iter().filter(|_| is_fixed) {
                maybe(rng, 2, rule, key, |_| json!(true));
            }
            lenders.extend(rule["keep_balance"].is_null().then_some(name));
            for code in ["A", "B", "C"].map(|letter| format!("{name}{letter}")) {
                let terms = &mut program["codes"][code];
                *terms = json!({"rule": name, "usage_limit": rng.choice([Some(1), Some(2), None])});
                let end = opens_at + TimeDelta::hours(12 * rng.i64(1..12));
                maybe(rng, 3, terms, "expires_at", |_| json!(format!("{end:?}")));
            }
        } else if !lenders.is_empty() {
            maybe(rng, 3, rule, "codes_of", |rng| json!(rng.choice(&lenders)));
        }
    }
    program["rules"] = rules;
    program
}

fn add_limits(rng: &mut Rng, rule: &mut Value) {
    maybe(rng, 8, rule, "usage_limit", |rng| json!(rng.i64(0..=4)));
    maybe(rng, 6, rule, "budget_cents", |rng| json!(cents(rng) * 4));
    maybe(rng, 10, rule, "per_member_limit", |rng| json!(rng.i64(1..=2)));
    maybe(rng, 12, rule, "first_order", |_| json!(true));
    let periods = [None, Some("day"), Some("week"), Some("month"), Some("year")];
    let scopes =
        periods.into_iter().flat_map(|period| [None, Some("member"), Some("card")].map(|per| (per, period)));
    let count = rng.choice([0, 0, 0, 1, 1, 2]).unwrap();
    let chosen = rng.choose_multiple(scopes.skip(1), count);
    let limit = |(per, period): (Option<&str>, Option<&str>)| {
        if rng.bool() && (per, period) != (Some("member"), None) {
            json!({"uses": rng.i64(1..=2), "per": per, "period": period})
        } else {
            json!({"cents": cents(rng) * 3, "per": per, "period": period})
        }
    };
    if count > 0 {
        rule["limits"] = chosen.into_iter().map(limit).collect();
    }
}
