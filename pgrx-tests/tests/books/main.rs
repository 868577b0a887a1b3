//! A backend parses only the rules that it needs, and reads again only those that change. Neither may show in an answer.

mod changes;
mod damage;
mod random;

use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{Conn, Value, json};

/// A rule for one SKU.
fn off_sku(cents: i64, sku: &str) -> Value {
    fixed_off(cents).with("target", json!({"skus": [sku]}))
}

/// What a cart with only the SKU `s1` gets.
#[track_caller]
fn discount(conn: &Conn) -> i64 {
    conn.discount(&cart(&[(1, 100_000)]))
}
