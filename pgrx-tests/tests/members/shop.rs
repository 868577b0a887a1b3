//! The program that these tests share, and short ways to ask about it.

use loyalty_tests::shop::{Shop, With, cart};
use loyalty_tests::{Conn, TestDb, Value, json, jsonb, replicate_new_tables};

pub const NO_ROWS: [&str; 0] = [];

/// A point for each 100 cents, pending for 7 days and worth a cent. It is 10 January 2027.
pub fn open() -> TestDb {
    let db = TestDb::new();
    replicate_new_tables(&db, "contacts");
    db.set_now("2027-01-10Z");
    db.configure(json!({
        "buy": {"price_per_1000": 1000, "annual_limit": 10000},
        "earn": {"points": 1, "per_cents": 100, "pending_days": 7},
        "redeem": {"points": 1, "cents": 1},
        "expiry": {"months": 12},
        "status": [{"name": "silver", "min_points": 100}, {"name": "gold", "min_points": 1000}],
    }));
    db
}

/// Two units of 5000.
pub fn cart_of(member: &str) -> Value {
    cart(&[(2, 5000)]).with("member", member)
}

/// Makes calls that must each be accepted.
#[track_caller]
pub fn accept(conn: &Conn, calls: &[&str]) {
    for call in calls {
        assert!(conn.bool(&format!("SELECT accepted FROM loyalty.{call}")), "{call}");
    }
}

#[track_caller]
pub fn reserve(conn: &Conn, order_id: &str, cart: &Value) {
    conn.call(&format!("reserve_order('{order_id}', {})", jsonb(cart)));
}

/// `available|pending|held|debt`.
#[track_caller]
pub fn points(conn: &Conn, member: &str) -> String {
    conn.text(&format!("SELECT available, pending, held, debt FROM loyalty.member_summary('{member}')"))
}

/// What finance reports of the time before `end`.
#[track_caller]
pub fn books(conn: &Conn, end: &str) -> Vec<String> {
    [
        format!("SELECT * FROM loyalty.liability(timestamptz '{end}' - interval '1 microsecond')"),
        format!(
            "SELECT * FROM loyalty.points_revenue('2027-01-01', date_trunc('month', date '{end}')::date)"
        ),
        format!("SELECT rule_name, orders, discount_cents FROM loyalty.rule_report('2020-01-01', '{end}')"),
        format!(
            "SELECT order_id, sequence, kind, line_id, quantity, money_cents FROM loyalty.order_movements
             WHERE occurred_at < '{end}' ORDER BY 1, 2, 4"
        ),
    ]
    .iter()
    .flat_map(|query| conn.rows(query))
    .collect()
}

/// `outstanding|issued|redeemed|lapsed|revoked|debt`, over all sources.
#[track_caller]
pub fn liability(conn: &Conn) -> String {
    conn.text(
        "SELECT sum(outstanding), sum(issued), sum(redeemed), sum(lapsed), sum(revoked), sum(debt)
         FROM loyalty.liability()",
    )
}
