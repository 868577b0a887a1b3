//! Issued codes, rewards and referral codes.

mod issuing;
mod listing;
mod races;
mod returning;
mod sequences;

use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{Conn, TestDb, Value, json, jsonb};

const NOW: &str = "2027-03-10 12:00Z";

/// A shop where ann has 1000 points, and a code of the rule `reward` costs 400 and takes 500 off.
fn shop() -> TestDb {
    let db = TestDb::new();
    db.run(&format!("ALTER DATABASE {} SET loyalty.now = '{NOW}'", db.name()));
    db.set_now(NOW);
    db.create_rule("reward", &issuing_rule(json!({"points": 400})));
    db.call("earn_points('ann', 1000, 'start')");
    db
}

fn issuing_rule(issue: Value) -> Value {
    fixed_off(500).with("issue", issue)
}

/// Issues a code to ann.
#[track_caller]
fn issue(conn: &Conn, rule: &str, key: &str) -> String {
    let code = conn.text(&format!("SELECT code FROM loyalty.issue_code('{rule}', 'ann', '{key}')"));
    assert_ne!(code, "NULL");
    code
}

/// Ann's cart of 2000, with a code.
fn cart_with(code: &str) -> Value {
    cart(&[(1, 2000)]).with("member", "ann").with("codes", [code])
}

fn reserving(order_id: &str, cart: &Value) -> String {
    format!("SELECT total_cents FROM loyalty.reserve_order('{order_id}', {})", jsonb(cart))
}

fn returning(code: &str) -> String {
    format!("SELECT * FROM loyalty.return_code('{code}')")
}

#[track_caller]
fn balance(conn: &Conn) -> i64 {
    conn.int("SELECT loyalty.balance('ann')")
}
