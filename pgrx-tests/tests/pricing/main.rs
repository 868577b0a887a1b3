//! Carts, rules and codes, through the public functions.

mod cache;
mod cart_conditions;
mod carts;
mod codes;
mod conditions;
mod explanations;
mod floors;
mod gifts;
mod kinds;
mod model;
mod picking;
mod refusals;
mod reports;
mod sizes;
mod spellings;
mod stacking;
mod versions;

use loyalty_tests::shop::Shop;
use loyalty_tests::{Conn, TestDb, Value, jsonb};

/// A Friday.
const START: &str = "2027-01-15 12:00Z";

fn shop() -> TestDb {
    let db = TestDb::new();
    db.set_now(START);
    db
}

/// A `shop` for a test that watches the backend that does the work.
fn watched_shop() -> TestDb {
    let db = TestDb::watched();
    db.set_now(START);
    db
}

/// What each rule takes off each line, in the order in which they ran: `a {500,1500}, b {450,1350}`.
/// The rules are named `a`, `b` and so on, and exist only for this call. A preview must agree with the quote.
#[track_caller]
fn shares(db: &Conn, rules: &[Value], cart: &Value) -> String {
    let named = || ('a'..).map(String::from).zip(rules.iter().cloned());
    let applications = |call: String| {
        let sql =
            format!("SELECT a.rule_name, a.line_discounts FROM loyalty.{call} p, unnest(p.applications) a");
        db.rows(&sql).join(", ").replace('|', " ")
    };
    db.run("BEGIN");
    for (name, definition) in named() {
        db.create_rule(&name, &definition);
    }
    let quoted = applications(format!("price_cart({})", jsonb(cart)));
    db.run("ROLLBACK");
    let previewed =
        applications(format!("preview_cart({}, {})", jsonb(cart), jsonb(Value::from_iter(named()))));
    assert_eq!(previewed, quoted, "the preview differs from the quote");
    quoted
}

/// `applied`, or why the rule gave nothing.
#[track_caller]
fn fate(db: &Conn, rule: &str, cart: &Value) -> String {
    db.text(&format!(
        "SELECT CASE WHEN applied THEN 'applied' ELSE reason END FROM loyalty.explain_cart({}) WHERE rule_name = '{rule}'",
        jsonb(cart)
    ))
}

/// `reason: detail`, of a rule that gave nothing.
#[track_caller]
fn miss(db: &Conn, rule: &str, cart: &Value) -> String {
    db.text(&format!(
        "SELECT reason || ': ' || detail FROM loyalty.explain_cart({}) WHERE rule_name = '{rule}'",
        jsonb(cart)
    ))
}

/// A copy of `cart` in which the line at `index` has one more option.
fn with_option(cart: &Value, index: usize, key: &str, value: impl Into<Value>) -> Value {
    let mut cart = cart.clone();
    cart["lines"][index]["options"][key] = value.into();
    cart
}
