//! What the unit tests of pricing share: carts and rules are written as JSON, and priced as drafts.

use serde_json::{Value, json};

use super::cart::Cart;
use super::definition::parse_drafts;
use super::draft::{FirstPricing, price_again};
use super::miss::Miss;
use super::rule::Definition;
use crate::document::encode;
use crate::error::Result;
use crate::money::Cents;

/// A `Pricing` that owns its data.
#[derive(Debug, PartialEq)]
pub struct PricedDraft {
    pub line_discounts: Vec<Cents>,
    pub shipping_discount: Cents,
    pub applied: Vec<AppliedDraft>,
    pub missed: Vec<(String, Miss)>,
    /// The detail of each rule that applied.
    pub details: Vec<Option<String>>,
}

#[derive(Debug, PartialEq)]
pub struct AppliedDraft {
    pub name: String,
    pub amount: Cents,
    pub shares: Vec<Cents>,
}

impl PricedDraft {
    /// The name and the amount of each rule that applied, in the order of applying.
    pub fn amounts(&self) -> Vec<(&str, Cents)> {
        self.applied.iter().map(|applied| (applied.name.as_str(), applied.amount)).collect()
    }

    pub fn miss_of(&self, name: &str) -> Option<Miss> {
        self.missed.iter().find(|(missed, _)| missed == name).map(|(_, miss)| miss.clone())
    }
}

/// A cart with a line for each quantity and unit price. The SKUs are "a", "b", "c" and so on.
pub fn cart_of(lines: &[(i64, Cents)]) -> Value {
    let line = |(&(quantity, price), sku): (&(i64, Cents), char)| json!({"sku": sku, "quantity": quantity, "unit_price_cents": price});
    json!({"lines": Vec::from_iter(lines.iter().zip('a'..).map(line))})
}

/// `rules` is `{name: definition}`.
pub fn priced(cart: &Value, rules: &Value) -> PricedDraft {
    priced_under_cap(cart, rules, None)
}

pub fn priced_under_cap(cart: &Value, rules: &Value, max_discount_basis_points: Option<i64>) -> PricedDraft {
    let cart = encode(cart).unwrap();
    let cart = Cart::parse(cart.as_json()).unwrap();
    let rules = parse_drafts(encode(rules).unwrap().as_json(), || ()).unwrap();
    let first_pricing = FirstPricing { max_discount_basis_points, ..FirstPricing::default() };
    let pricing = price_again(&cart, &rules, &first_pricing, &mut |_, amount| amount, || ()).unwrap();
    let applied = pricing.applied.iter().map(|applied| AppliedDraft {
        name: applied.rule.name.to_string(),
        amount: applied.amount,
        shares: applied.shares.by_line(cart.lines.len()).into_owned(),
    });
    PricedDraft {
        applied: applied.collect(),
        details: pricing.applied_rules(&cart).map(|rule| rule.detail).collect(),
        missed: pricing.missed.into_iter().map(|(rule, miss)| (rule.name.to_string(), miss)).collect(),
        line_discounts: pricing.line_discounts,
        shipping_discount: pricing.shipping_discount,
    }
}

/// What one rule takes off each line of `cart_of(lines)`, or why the rule gives nothing.
pub fn shares_of(definition: &Value, lines: &[(i64, Cents)]) -> Result<Vec<Cents>, Miss> {
    let priced = priced(&cart_of(lines), &json!({"only": definition}));
    priced.miss_of("only").map_or(Ok(priced.line_discounts), Err)
}

pub fn parse(definition: Value) -> Result<Definition> {
    Definition::parse(encode(&definition).unwrap().as_json(), "rule")
}

/// The message with which a definition is refused.
pub fn refusal(definition: Value) -> String {
    parse(definition).unwrap_err().to_string()
}
