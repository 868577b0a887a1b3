//! Random carts and rules, drawn from so few names and prices that they often meet and tie.

use loyalty_tests::{Rng, Value, json};

pub const KINDS: [&str; 7] =
    ["percent_off", "fixed_off", "buy_x_get_y", "unit_off", "bundle_price", "tiered", "free_shipping"];
const SKUS: [&str; 4] = ["a", "b", "c", "d"];
const CATEGORIES: [&str; 3] = ["a", "x", "y"];
const BRANDS: [&str; 2] = ["p", "q"];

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

fn percent(rng: &mut Rng) -> Value {
    if rng.bool() {
        json!(rng.choice([10, 25, 50, 100]))
    } else {
        json!(f64::from(rng.i32(1..=9999)) / 100.0)
    }
}

fn line(rng: &mut Rng) -> Value {
    let mut line =
        json!({"sku": rng.choice(SKUS), "quantity": rng.i64(1..=6), "unit_price_cents": cents(rng)});
    maybe(rng, 10, &mut line, "unit_price_cents", |rng| json!(rng.i64(0..=3)));
    maybe(rng, 2, &mut line, "categories", |rng| some_of(rng, &CATEGORIES));
    maybe(rng, 2, &mut line, "attributes", |rng| json!({"brand": rng.choice(BRANDS)}));
    maybe(rng, 8, &mut line, "options", |rng| json!({"discountable": rng.bool(), "earns": rng.bool()}));
    line
}

/// Its codes are among those that `rules` gives out.
pub fn cart(rng: &mut Rng) -> Value {
    let mut cart = json!({"lines": (0..rng.usize(1..=5)).map(|_| line(rng)).collect::<Value>()});
    maybe(rng, 2, &mut cart, "shipping_cents", |rng| json!(cents(rng)));
    maybe(rng, 2, &mut cart, "codes", |rng| some_of(rng, &["R0", "R1", "R2"]));
    cart
}

fn target(rng: &mut Rng) -> Value {
    let mut target = json!({});
    while target == json!({}) {
        maybe(rng, 2, &mut target, "skus", |rng| some_of(rng, &SKUS));
        maybe(rng, 2, &mut target, "categories", |rng| some_of(rng, &CATEGORIES));
        maybe(rng, 6, &mut target, "attributes", |rng| json!({"brand": some_of(rng, &BRANDS)}));
        maybe(rng, 6, &mut target, "exclude_skus", |rng| some_of(rng, &SKUS));
        maybe(rng, 6, &mut target, "exclude_categories", |rng| some_of(rng, &CATEGORIES));
    }
    target
}

fn reward(rng: &mut Rng) -> Value {
    let kind = rng.choice(KINDS).unwrap();
    let few = |rng: &mut Rng| json!(rng.i64(1..=3));
    let (mut rule, cap) = match kind {
        "percent_off" => (json!({"percent": percent(rng)}), Some(("max_discount_cents", json!(cents(rng))))),
        "fixed_off" => (json!({"amount_cents": cents(rng) * rng.i64(1..=4)}), None),
        "unit_off" => (json!({"amount_cents": cents(rng)}), Some(("max_units", few(rng)))),
        "buy_x_get_y" => {
            let mut rule = json!({"buy_x": few(rng), "get_y": rng.i64(1..=2)});
            maybe(rng, 3, &mut rule, "percent", percent);
            maybe(rng, 2, &mut rule, "get_target", target);
            (rule, Some(("max_applications", few(rng))))
        }
        "bundle_price" => {
            let rule = json!({"quantity": rng.i64(2..=4), "price_cents": cents(rng) * 2});
            (rule, Some(("max_applications", few(rng))))
        }
        "tiered" => {
            let low = json!({"min_cents": cents(rng) * 2, "amount_cents": cents(rng)});
            (json!({"tiers": [low, {"min_cents": 1000 + cents(rng) * 5, "percent": percent(rng)}]}), None)
        }
        _ => (json!({}), Some(("max_discount_cents", json!(cents(rng))))),
    };
    if let Some((key, value)) = cap {
        maybe(rng, 3, &mut rule, key, |_| value);
    }
    rule["kind"] = json!(kind);
    rule
}

/// `{name: definition}`.
pub fn rules(rng: &mut Rng) -> Value {
    let mut rules = json!({});
    for name in (0..rng.usize(1..=7)).map(|n| format!("R{n}")) {
        let mut rule = reward(rng);
        maybe(rng, 3, &mut rule, "target", target);
        maybe(rng, 2, &mut rule, "priority", |rng| json!(rng.i64(-1..=4) * 100));
        maybe(rng, 3, &mut rule, "group", |rng| json!(rng.choice(["g", "h"])));
        maybe(rng, 12, &mut rule, "stop", |_| json!(true));
        maybe(rng, 6, &mut rule, "min_subtotal_cents", |rng| json!(cents(rng) * 8));
        maybe(rng, 8, &mut rule, "min_quantity", |rng| json!(rng.i64(1..=8)));
        maybe(rng, 8, &mut rule, "code", |_| json!(name));
        rules[name] = rule;
    }
    rules
}

pub fn add_limits(rng: &mut Rng, rules: &mut Value) {
    for rule in rules.as_object_mut().unwrap().values_mut() {
        maybe(rng, 5, rule, "usage_limit", |rng| json!(rng.i64(0..=4)));
        maybe(rng, 5, rule, "budget_cents", |rng| json!(cents(rng) * 4));
        maybe(rng, 6, rule, "per_member_limit", |rng| json!(rng.i64(1..=2)));
        maybe(rng, 10, rule, "first_order", |_| json!(true));
    }
}
