//! Reserving, confirming and releasing orders, through the public functions.

mod costs;
mod lapsing;
mod life;
mod points;
mod races;
mod verify;

use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{Conn, TestDb, Value, json, jsonb, quote};

/// Of `usual_cart`, with and without the 500 off that `shop_with` gives.
const REDUCED: i64 = 1500;
const FULL: i64 = 2000;

/// A reservation that is made at `START` has its deadline at `DEADLINE`.
const START: &str = "2027-03-01 12:00Z";
const JUST_IN_TIME: &str = "2027-03-01 12:29:59.999999Z";
const DEADLINE: &str = "2027-03-01 12:30Z";

/// A member's cart, with the code that `limited_shops` may ask for.
fn usual_cart() -> Value {
    cart(&[(2, 1000)]).with("member", "m").with("codes", json!(["A"]))
}

/// The same total as `usual_cart`, but not a repeat of it.
fn other_cart() -> Value {
    usual_cart().with("lines", cart(&[(1, 2000)])["lines"].clone())
}

/// A shop at `START`, whose rule `r` gives 500 off and has this key too.
fn shop_with(key: &str, value: impl Into<Value>) -> TestDb {
    with_rule(TestDb::new(), key, value)
}

fn with_rule(db: TestDb, key: &str, value: impl Into<Value>) -> TestDb {
    db.set_now(START);
    db.create_rule("r", &fixed_off(500).with(key, value));
    db
}

/// A shop for each kind of limit. In each, `usual_cart` is reduced once.
fn limited_shops() -> impl Iterator<Item = TestDb> {
    let limits = [
        ("usage_limit", json!(1)),
        ("budget_cents", json!(999)),
        ("per_member_limit", json!(1)),
        ("first_order", json!(true)),
        ("requires_code", json!(true)),
    ];
    limits.into_iter().map(|(key, value)| {
        println!("The limit is {key}.");
        let db = shop_with(key, value);
        if key == "requires_code" {
            db.call("add_codes('r', '{A}', 1)");
        }
        db
    })
}

fn reserving(order_id: &str, cart: &Value) -> String {
    format!("SELECT total_cents FROM loyalty.reserve_order({}, {})", quote(order_id), jsonb(cart))
}

fn confirming(order_id: &str) -> String {
    format!("SELECT total_cents FROM loyalty.confirm_order({})", quote(order_id))
}

fn confirming_late(order_id: &str) -> String {
    format!(
        r#"SELECT total_cents FROM loyalty.confirm_order({}, options => '{{"late": true}}')"#,
        quote(order_id)
    )
}

#[track_caller]
fn quoted(db: &Conn, cart: &Value) -> i64 {
    db.price("total_cents", cart).parse().unwrap()
}

#[track_caller]
fn status(db: &Conn, order_id: &str) -> String {
    db.text(&format!("SELECT status FROM loyalty.reservations WHERE order_id = {}", quote(order_id)))
}

/// Asserts a 23514 whose DETAIL starts with `reason`.
#[track_caller]
fn assert_refused(db: &Conn, sql: &str, reason: &str) {
    let error = db.error(sql);
    assert!(error.code == "23514" && error.detail.starts_with(reason), "expected {reason}, found {error}");
}
