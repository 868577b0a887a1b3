//! Pools and `set_price`, through the public functions. The solver's own tests are in src/pricing/pool.

mod examples;
mod orders;
mod running;

use loyalty_tests::shop::{Shop, With};
use loyalty_tests::{Conn, TestDb, Value, json, jsonb};

fn bundle(quantity: i64, price_cents: i64) -> Value {
    json!({"kind": "bundle_price", "quantity": quantity, "price_cents": price_cents})
}

fn skus(skus: &[&str]) -> Value {
    json!({"skus": skus})
}

/// A set of one unit of each of these SKUs.
fn set_of(slots: &[&str], price_cents: i64) -> Value {
    let slots = Vec::from_iter(slots.iter().map(|sku| json!({"target": skus(&[sku])})));
    json!({"kind": "set_price", "slots": slots, "price_cents": price_cents})
}

fn pooled(rule: Value) -> Value {
    rule.with("pool", "p")
}

/// The rules are named `a`, `b` and so on.
fn named(rules: &[Value]) -> impl Iterator<Item = (String, Value)> {
    ('a'..).map(String::from).zip(rules.iter().cloned())
}

fn shop_with(rules: &[Value]) -> TestDb {
    let db = TestDb::new();
    for (name, definition) in named(rules) {
        db.create_rule(&name, &definition);
    }
    db
}

/// What each rule takes off each line in `call`, in the order in which they ran: `a {500,0}, b {0,450}`.
#[track_caller]
fn shares_in(db: &Conn, call: &str) -> String {
    let sql = format!("SELECT a.rule_name, a.line_discounts FROM loyalty.{call} p, unnest(p.applications) a");
    db.rows(&sql).join(", ").replace('|', " ")
}

#[track_caller]
fn shares(db: &Conn, cart: &Value) -> String {
    shares_in(db, &format!("price_cart({})", jsonb(cart)))
}

/// As `shares`, under drafts.
#[track_caller]
fn previewed(db: &Conn, rules: &[Value], cart: &Value) -> String {
    shares_in(db, &format!("preview_cart({}, {})", jsonb(cart), jsonb(Value::from_iter(named(rules)))))
}

/// Each rule's amount or reason: `a 500, b lost_in_pool`.
#[track_caller]
fn fates(db: &Conn, cart: &Value) -> String {
    let columns = "rule_name, coalesce(reason, discount_amount::text)";
    let sql = format!("SELECT {columns} FROM loyalty.explain_cart({}) ORDER BY 1", jsonb(cart));
    db.rows(&sql).join(", ").replace('|', " ")
}

#[track_caller]
fn explained(db: &Conn, cart: &Value) -> Vec<String> {
    db.rows(&format!("SELECT pool, discount_cents, is_best FROM loyalty.explain_pools({})", jsonb(cart)))
}

fn with_floor(mut cart: Value, line: usize, floor_cents: i64) -> Value {
    cart["lines"][line]["options"] = json!({"floor_cents": floor_cents});
    cart
}
