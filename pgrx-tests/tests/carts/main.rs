//! A cart's attributes, identifiers and facts, and its lines' options, through an order's whole life.

mod attributes;
mod cap;
mod identifiers;
mod lives;
mod redeemable;
mod stored;
mod totals;

use loyalty_tests::shop::{Shop, returning};
use loyalty_tests::{Conn, TestDb, Value, json, jsonb};

const PLAIN: &str = "{}";
const REPRICE: &str = r#"{"reprice": true}"#;

/// The member `m`'s cart of quantities and options, in which `total_cents` is the price.
fn cart_of(lines: &[(i64, Value)]) -> Value {
    let line = |((quantity, options), n): (&(i64, Value), i32)| json!({"sku": format!("s{n}"), "quantity": quantity, "options": options});
    json!({"member": "m", "lines": Vec::from_iter(lines.iter().zip(1..).map(line))})
}

/// A shop in which a point is worth a cent, and `m` has this many.
fn shop_with_points(points: i64) -> TestDb {
    let db = TestDb::new();
    db.configure(json!({"redeem": {"points": 1, "cents": 1}}));
    db.call(&format!("earn_points('m', {points}, 'welcome')"));
    db
}

/// Returns units of an order, and gives the money and the points that come back.
#[track_caller]
fn refund(db: &Conn, order_id: &str, lines: &[(usize, i64)], options: &str) -> String {
    db.text(&format!(
        "SELECT refund_cents, points_returned
         FROM loyalty.refund_order('{order_id}', gen_random_uuid()::text, {}, '{options}')",
        returning(lines)
    ))
}

/// A call of `place_order` or `reserve_order` that gives `replayed`.
fn replaying(function: &str, order_id: &str, cart: &Value) -> String {
    format!("SELECT replayed FROM loyalty.{function}('{order_id}', {})", jsonb(cart))
}

/// An amendment that gives its difference.
fn amending(order_id: &str, key: &str, cart: &Value) -> String {
    format!("SELECT difference_cents FROM loyalty.amend_order('{order_id}', '{key}', {})", jsonb(cart))
}

#[track_caller]
fn assert_unreadable(db: &Conn, cart: &Value, code: &str, words: &str) {
    db.fails(&format!("price_cart({})", jsonb(cart))).assert(code, words);
}
