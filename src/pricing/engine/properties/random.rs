//! Random carts and rules.

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use crate::money::Cents;

const SKUS: &[&str] = &["a", "b", "c"];

/// Tiny amounts make ties and spare cents common. Huge amounts take products past 64 bits.
fn cents() -> impl Strategy<Value = Cents> {
    prop_oneof![3 => 1..10_i64, 6 => 1..3000_i64, 1 => 1..1_000_000_000_i64]
}

fn line() -> impl Strategy<Value = Value> {
    let quantity = prop_oneof![9 => 1..7_i64, 1 => 1..1_000_000_000_i64];
    let options = (weighted(0.1, Just(false)), weighted(0.3, 0..120_i64), weighted(0.2, 0..7_i64));
    (select(SKUS), quantity, cents(), options).prop_map(
        |(sku, quantity, cents, (discountable, floor_percent, spare_cents))| {
            let price = cents - 1;
            let options = json!({
                "discountable": discountable,
                "floor_cents": floor_percent.map(|percent| cents * percent / 100),
                "total_cents": spare_cents.map(|spare| quantity * price + spare % quantity),
            });
            json!({"sku": sku, "quantity": quantity, "unit_price_cents": price, "options": options})
        },
    )
}

pub fn cart() -> impl Strategy<Value = Value> {
    (vec(line(), 1..6), 0..600_i64)
        .prop_map(|(lines, shipping)| json!({"lines": lines, "shipping_cents": shipping}))
}

fn target() -> impl Strategy<Value = Value> {
    let keys = (weighted(0.8, subsequence(SKUS, 1..3)), weighted(0.2, cents()), weighted(0.2, any::<bool>()));
    weighted(0.4, keys).prop_map(|keys| {
        json!(keys.map(|(skus, maximum, discounted)| {
            json!({"skus": skus, "max_unit_price_cents": maximum, "discounted": discounted})
        }))
    })
}

/// A slot of `set_price`. It needs a target, and `{}` matches any unit.
fn slot() -> impl Strategy<Value = Value> {
    (target(), 1..3_i64).prop_map(|(target, quantity)| {
        let target = if target.is_null() { json!({}) } else { target };
        json!({"target": target, "quantity": quantity})
    })
}

/// `max_units` and `pick`.
fn picking() -> impl Strategy<Value = (Option<i64>, Option<&'static str>)> {
    weighted(0.4, (1..5_i64, select(&["dearest", "cheapest"][..]))).prop_map(Option::unzip)
}

fn kind() -> impl Strategy<Value = Value> {
    let maximum = || weighted(0.3, 1..5_i64);
    let percent = || weighted(0.5, 1..=100);
    prop_oneof![
        (1..=100, weighted(0.3, cents()), picking()).prop_map(|(percent, maximum, (units, pick))| {
            json!({
                "kind": "percent_off", "percent": percent, "max_discount_cents": maximum,
                "max_units": units, "pick": pick,
            })
        }),
        (cents(), any::<bool>())
            .prop_map(|(amount, per_code)| json!({"kind": "fixed_off", "amount_cents": amount, "per_code": per_code})),
        (1..4, 1..3, percent(), target(), maximum(), any::<bool>()).prop_map(
            |(buy, get, percent, target, maximum, spread)| {
                json!({
                    "kind": "buy_x_get_y", "buy_x": buy, "get_y": get, "percent": percent, "get_target": target,
                    "max_applications": maximum, "spread": spread,
                })
            }
        ),
        (cents(), picking()).prop_map(|(amount, (units, pick))| {
            json!({"kind": "unit_off", "amount_cents": amount, "max_units": units, "pick": pick})
        }),
        (cents(), picking()).prop_map(|(price, (units, pick))| {
            json!({"kind": "unit_price", "price_cents": price, "max_units": units, "pick": pick})
        }),
        (subsequence(SKUS, 1..3), maximum())
            .prop_map(|(skus, quantity)| json!({"kind": "gift", "get_target": {"skus": skus}, "quantity": quantity})),
        (1..5, cents(), maximum()).prop_map(|(quantity, price, maximum)| {
            json!({"kind": "bundle_price", "quantity": quantity, "price_cents": price, "max_applications": maximum})
        }),
        (vec(slot(), 2), cents(), maximum()).prop_map(|(slots, price, maximum)| {
            json!({"kind": "set_price", "slots": slots, "price_cents": price, "max_applications": maximum})
        }),
        (cents(), cents(), 1..=100).prop_map(|(minimum, amount, percent)| {
            let lower = json!({"min_cents": minimum, "amount_cents": amount});
            json!({"kind": "tiered", "tiers": [lower, {"min_cents": minimum * 3, "percent": percent}]})
        }),
        (percent(), weighted(0.5, cents())).prop_map(|(percent, maximum)| {
            json!({"kind": "free_shipping", "percent": percent, "max_discount_cents": maximum})
        }),
    ]
}

/// A rule with conditions, but with no `priority`, `group` or `stop`.
pub fn lone_rule() -> impl Strategy<Value = Value> {
    let requires = weighted(0.2, (target(), weighted(0.5, cents())));
    let minimums = weighted(0.3, Just("after_discounts"));
    (kind(), target(), weighted(0.2, cents()), weighted(0.2, 1..9), requires, minimums).prop_map(
        |(mut rule, target, min_subtotal, min_quantity, requires, minimums)| {
            rule["target"] = target;
            rule["min_subtotal_cents"] = json!(min_subtotal);
            rule["min_quantity"] = json!(min_quantity);
            rule["requires"] =
                json!(requires.map(|(target, cents)| json!([{"target": target, "min_cents": cents}])));
            rule["minimums"] = json!(minimums);
            rule
        },
    )
}

pub fn rules() -> impl Strategy<Value = Value> {
    let group = weighted(0.3, select(&["x", "y"][..]));
    let rule = (lone_rule(), 0..4, group, weighted(0.1, Just(true))).prop_map(
        |(mut rule, priority, group, stop)| {
            rule["priority"] = json!(priority);
            rule["group"] = json!(group);
            rule["stop"] = json!(stop);
            rule
        },
    );
    vec(rule, 1..7).prop_map(named)
}

/// Names the rules "0", "1" and so on.
pub fn named(rules: Vec<Value>) -> Value {
    rules.into_iter().enumerate().map(|(index, rule)| (index.to_string(), rule)).collect()
}
