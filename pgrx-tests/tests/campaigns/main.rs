//! Rules that give points or a code, and referrals, through the life of an order.

mod bonus_changes;
mod bonus_points;
mod lives;
mod next_order;
mod races;
mod referrals;

use loyalty_tests::shop::{Shop, With, cart, fixed_off, returning};
use loyalty_tests::{Conn, TestDb, Value, json, jsonb};

const NOW: &str = "2027-03-10 12:00Z";
const LATER: &str = "2027-03-11 12:00Z";

/// A shop where 100 cents earn a point, and a point pays a cent.
fn shop() -> TestDb {
    let db = TestDb::new();
    db.run(&format!("ALTER DATABASE {} SET loyalty.now = '{NOW}'", db.name()));
    db.set_now(NOW);
    db.configure(json!({"earn": {"points": 1, "per_cents": 100}, "redeem": {"points": 1, "cents": 1}}));
    db
}

fn bonus(key: &str, value: impl Into<Value>) -> Value {
    json!({"kind": "bonus_points"}).with(key, value)
}

fn skus(sku: &str) -> Value {
    json!({"skus": [sku]})
}

fn cart_of(member: &str, lines: &[(i64, i64)]) -> Value {
    cart(lines).with("member", member)
}

/// Makes the rule `friend`: 500 off from 2000, for which the code's owner earns 200.
fn create_referral_rule(conn: &Conn) {
    let rule = fixed_off(500).with("min_subtotal_cents", 2000).with("issue", json!({"referral_points": 200}));
    conn.create_rule("friend", &rule);
}

#[track_caller]
fn issue(conn: &Conn, rule: &str, member: &str) -> String {
    conn.text(&format!("SELECT code FROM loyalty.issue_code('{rule}', '{member}', 'k')"))
}

/// Places an order, and gives the points that it earns, which its quote must have promised.
#[track_caller]
fn earned(conn: &Conn, order_id: &str, cart: &Value) -> i64 {
    let quoted = conn.price("points_earned", cart);
    let points =
        conn.int(&format!("SELECT points_earned FROM loyalty.place_order('{order_id}', {})", jsonb(cart)));
    assert_eq!(quoted, points.to_string());
    points
}

/// Makes a refund, and gives the points that it revokes, which its quote must have promised.
#[track_caller]
fn refund(conn: &Conn, order_id: &str, lines: &str, options: Value) -> i64 {
    let request = format!("{lines}, {}", jsonb(options));
    let quoted =
        conn.int(&format!("SELECT points_revoked FROM loyalty.quote_refund('{order_id}', {request})"));
    let call = format!("refund_order('{order_id}', gen_random_uuid()::text, {request})");
    assert_eq!(conn.int(&format!("SELECT points_revoked FROM loyalty.{call}")), quoted);
    quoted
}

#[track_caller]
fn return_units(conn: &Conn, order_id: &str, lines: &[(usize, i64)]) -> i64 {
    refund(conn, order_id, &returning(lines), json!({}))
}

/// Amends an order, and gives the result, which its quote must have promised.
#[track_caller]
fn amend(conn: &Conn, order_id: &str, cart: &Value) -> Value {
    let cart = jsonb(cart);
    let quoted = conn.record(&format!("SELECT * FROM loyalty.quote_amendment('{order_id}', {cart})"));
    let call = format!("amend_order('{order_id}', gen_random_uuid()::text, {cart})");
    assert_eq!(conn.record(&format!("SELECT * FROM loyalty.{call}")), quoted);
    quoted
}

/// Each rule's name, reason and detail.
#[track_caller]
fn explained(conn: &Conn, cart: &Value) -> Vec<String> {
    conn.rows(&format!("SELECT rule_name, reason, detail FROM loyalty.explain_cart({})", jsonb(cart)))
}

#[track_caller]
fn balance(conn: &Conn, member: &str) -> i64 {
    conn.int(&format!("SELECT loyalty.balance('{member}')"))
}

/// Runs `damage`, and gives the names of the checks of `verify` that then fail. The damage is rolled back.
#[track_caller]
fn faults_after(conn: &Conn, damage: &str) -> Vec<String> {
    conn.run(&format!("BEGIN; {damage}"));
    let checks = conn.rows("SELECT DISTINCT name FROM loyalty.verify() v (name) ORDER BY 1");
    conn.run("ROLLBACK");
    checks
}
