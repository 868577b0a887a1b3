//! Queues of events.

mod delivery;
mod kinds;
mod queues;
mod taking;

use loyalty_tests::shop::{Shop, With, cart};
use loyalty_tests::{Conn, TestDb, Value, json};

const NOW: &str = "2027-03-10 12:00Z";

const KINDS: [&str; 7] = [
    "order_placed",
    "order_amended",
    "order_refunded",
    "order_cancelled",
    "points_changed",
    "code_issued",
    "status_reached",
];

/// A point for each 100 cents, silver from 100 points and gold from 1000. The queue `crm` wants every kind.
fn settings() -> Value {
    json!({
        "earn": {"points": 1, "per_cents": 100},
        "redeem": {"points": 1, "cents": 1},
        "status": [{"name": "silver", "min_points": 100}, {"name": "gold", "min_points": 1000}],
        "queues": {"crm": KINDS},
    })
}

fn shop() -> TestDb {
    let db = TestDb::new();
    db.run(&format!("ALTER DATABASE {} SET loyalty.now = '{NOW}'", db.name()));
    db.set_now(NOW);
    db.configure(settings());
    db
}

/// Two units at `unit_cents`.
fn cart_of(member: &str, unit_cents: i64) -> Value {
    cart(&[(2, unit_cents)]).with("member", member)
}

/// Makes one `points_changed`, whose data has this key.
#[track_caller]
fn earn(conn: &Conn, member: &str, key: &str) {
    conn.call(&format!("earn_points('{member}', 1, '{key}')"));
}

/// Takes up to `count` events of `crm`, and gives the keys in their data.
#[track_caller]
fn take_keys(conn: &Conn, count: usize) -> Vec<String> {
    conn.rows(&format!("SELECT data ->> 'key' FROM loyalty.take_events('crm', {count})"))
}
