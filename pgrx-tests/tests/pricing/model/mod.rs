//! Seeded random rules and carts, against a naive model.

mod naive;
mod random;
mod refunds;

use std::collections::BTreeSet;

use loyalty_tests::shop::{Shop, With};
use loyalty_tests::{Conn, Rng, Value, json, jsonb};

use crate::shop;
use naive::{Application, int, items};

/// Runs `body` with these rules stored, checks the books, and takes everything back.
fn under(db: &Conn, rules: &Value, body: impl FnOnce()) {
    db.run(&format!("BEGIN; SELECT loyalty.create_price_rule(key, value) FROM jsonb_each({})", jsonb(rules)));
    body();
    db.assert_sound();
    db.run("ROLLBACK");
}

fn record(db: &Conn, call: &str) -> Value {
    db.record(&format!("SELECT * FROM loyalty.{call}"))
}

/// The result has the model's applications, and its sums hold.
#[track_caller]
fn assert_priced(priced: &Value, cart: &Value, rules: &Value, expected: &[Application]) {
    let found = items(&priced["applications"]).iter();
    assert_eq!(
        Value::from_iter(found.map(|a| json!([a["rule_name"], a["discount_amount"], a["line_discounts"]])))
            .to_string(),
        Value::from_iter(expected.iter().map(|a| json!([a.rule, a.cents, a.by_line]))).to_string(),
        "\ncart {cart}\nrules {rules}"
    );
    let (shipping, off_shipping) = (int(&cart["shipping_cents"]), int(&priced["shipping_discount_cents"]));
    let mut discount = off_shipping;
    for (index, line) in items(&cart["lines"]).iter().enumerate() {
        let share = int(&priced["line_discounts"][index]);
        assert_eq!(share, expected.iter().map(|a| a.by_line[index]).sum::<i64>());
        assert!((0..=int(&line["quantity"]) * int(&line["unit_price_cents"])).contains(&share));
        discount += share;
    }
    assert!((0..=shipping).contains(&off_shipping));
    assert_eq!(discount, expected.iter().map(|a| a.cents).sum::<i64>());
    assert_eq!(priced["discount_cents"], discount);
    assert_eq!(priced["total_cents"], naive::subtotal(cart) + shipping - discount);
}

#[test]
fn previews_match_the_model() {
    let (db, mut rng) = (shop(), Rng::with_seed(1));
    let mut pairs = BTreeSet::new();
    for _ in 0..6000 {
        let (cart, rules) = (random::cart(&mut rng), random::rules(&mut rng));
        let expected = naive::price(&cart, &rules, |_, _| true);
        assert_priced(
            &record(&db, &format!("preview_cart({}, {})", jsonb(&cart), jsonb(&rules))),
            &cart,
            &rules,
            &expected,
        );
        let kind = |application: &Application| rules[&application.rule]["kind"].to_string();
        pairs.extend(expected.windows(2).map(|pair| (kind(&pair[0]), kind(&pair[1]))));
    }
    assert_eq!(pairs.len(), random::KINDS.len().pow(2), "each kind should have followed each kind");
}

/// An order that has not been cancelled.
struct Standing {
    id: usize,
    member: Value,
    applications: Vec<Application>,
}

fn is_within_limits(orders: &[Standing], member: &Value, name: &str, rule: &Value, cents: i64) -> bool {
    let uses = || {
        orders.iter().flat_map(|o| o.applications.iter().map(move |a| (o, a))).filter(|(_, a)| a.rule == name)
    };
    let fits = |key: &str, wanted: i64| rule[key].as_i64().is_none_or(|limit| wanted <= limit);
    fits("usage_limit", uses().count() as i64 + 1)
        && fits("budget_cents", uses().map(|(_, a)| a.cents).sum::<i64>() + cents)
        && fits("per_member_limit", uses().filter(|(o, _)| o.member == *member).count() as i64 + 1)
        && (rule["first_order"].is_null() || orders.iter().all(|o| o.member != *member))
        && (!member.is_null() || rule["first_order"].is_null() && rule["per_member_limit"].is_null())
}

/// Checks the explanation against the quote, and returns its reasons.
fn explain(db: &Conn, cart: &Value, rules: &Value, expected: &[Application]) -> Vec<String> {
    let rows = db.json(&format!("SELECT jsonb_agg(e) FROM loyalty.explain_cart({}) e", jsonb(cart)));
    assert_eq!(items(&rows).len(), rules.as_object().unwrap().len());
    for row in items(&rows) {
        let cents = expected.iter().find(|a| row["rule_name"] == a.rule).map_or(0, |a| a.cents);
        let found = (int(&row["discount_amount"]), row["applied"] == true, row["reason"].is_null());
        assert_eq!(found, (cents, cents > 0, cents > 0), "{row}\ncart {cart}\nrules {rules}");
    }
    items(&rows).iter().filter_map(|row| row["reason"].as_str().map(String::from)).collect()
}

#[test]
fn quotes_explanations_and_orders_match_the_model_while_limits_run_out() {
    let (db, mut rng) = (shop(), Rng::with_seed(2));
    let mut reasons = BTreeSet::new();
    for _ in 0..80 {
        let mut rules = random::rules(&mut rng);
        random::add_limits(&mut rng, &mut rules);
        let mut orders: Vec<Standing> = Vec::new();
        under(&db, &rules, || {
            for id in 0..12 {
                let member = json!(rng.choice([Some("m"), Some("n"), None]));
                let cart = random::cart(&mut rng).with("member", member.clone());
                let applications = naive::price(&cart, &rules, |name, cents| {
                    is_within_limits(&orders, &member, name, &rules[name], cents)
                });
                let quote = record(&db, &format!("price_cart({})", jsonb(&cart)));
                assert_priced(&quote, &cart, &rules, &applications);
                reasons.extend(explain(&db, &cart, &rules, &applications));
                let place = format!("place_order('{id}', {})", jsonb(&cart));
                assert_eq!(record(&db, &place), quote, "\ncart {cart}\nrules {rules}");
                assert_eq!(record(&db, &place), quote.with("replayed", true));
                assert_eq!(record(&db, &format!("get_order('{id}')")), quote);
                orders.push(Standing { id, member, applications });
                if rng.u32(..3) == 0 {
                    db.call(&format!("cancel_order('{}', 'k')", orders.remove(rng.usize(..orders.len())).id));
                }
            }
        });
    }
    assert_eq!(
        Vec::from_iter(reasons).join(" "),
        "budget code_required first_order lost_in_group member_required min_quantity min_subtotal min_tier \
         no_matching_lines nothing_to_discount per_member_limit stopped usage_limit"
    );
}
