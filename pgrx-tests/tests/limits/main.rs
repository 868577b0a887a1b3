//! A rule's `limits`, and the keys that share, stack and keep codes.

mod amendments;
mod balances;
mod changes;
mod codes;
mod races;
mod scopes;
mod verify;

use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{Conn, TestDb, Value, json, jsonb};

/// A Friday.
const START: &str = "2027-01-15 12:00Z";

fn shop() -> TestDb {
    let db = TestDb::new();
    db.set_now(START);
    db
}

/// A shop whose rule `r` takes 500 off, under these limits.
fn shop_with(limits: Value) -> TestDb {
    let db = shop();
    db.create_rule("r", &fixed_off(500).with("limits", limits));
    db
}

/// A guest's cart of one unit.
fn of(cents: i64) -> Value {
    cart(&[(1, cents)])
}

fn by_card(card: &str) -> Value {
    of(2000).with("identifiers", json!({"card": card}))
}

fn with_codes(cents: i64, codes: &[&str]) -> Value {
    of(cents).with("codes", codes)
}

/// `applied`, or the reason why the rule gave nothing.
#[track_caller]
fn fate(db: &Conn, rule: &str, cart: &Value) -> String {
    db.text(&format!(
        "SELECT DISTINCT coalesce(reason, 'applied') FROM loyalty.explain_cart({}) WHERE rule_name = '{rule}'",
        jsonb(cart)
    ))
}

/// `applied` or the reason, for each of the cart's codes.
#[track_caller]
fn code_fates(db: &Conn, cart: &Value) -> String {
    db.price("array_to_string(ARRAY(SELECT coalesce(reason, 'applied') FROM unnest(codes)), ' ')", cart)
}

/// Reserves for half an hour, and gives the discount.
#[track_caller]
fn reserve(db: &Conn, order_id: &str, cart: &Value) -> i64 {
    db.int(&format!("SELECT discount_cents FROM loyalty.reserve_order('{order_id}', {})", jsonb(cart)))
}

/// The order's new discount, which the amendment's quote must have foretold.
#[track_caller]
fn amend(db: &Conn, order_id: &str, cart: &Value) -> i64 {
    let (cart, key) = (jsonb(cart), db.text("SELECT gen_random_uuid()"));
    let quoted = db.call(&format!("quote_amendment('{order_id}', {cart})"));
    assert_eq!(db.call(&format!("amend_order('{order_id}', '{key}', {cart})")), quoted);
    db.int(&format!("SELECT discount_cents FROM loyalty.get_order('{order_id}')"))
}

fn confirming_late(order_id: &str) -> String {
    format!(r#"confirm_order('{order_id}', options => '{{"late": true}}')"#)
}
