//! Offers on bought points, gifts, and a status that lasts.

mod gifts;
mod grants;
mod offers;
mod races;
mod status;
mod status_histories;
mod verify;

use loyalty_tests::shop::{Shop, With, cart};
use loyalty_tests::{Conn, TestDb, Value, json, jsonb};

const START: &str = "2027-03-10 12:00Z";

/// A program that sells 1,000 points for 1250, with 10% from 5,000. An order earns a point a cent, and half as much
/// again for gold. `settings` are added.
fn program(settings: Value) -> TestDb {
    let db = TestDb::new();
    db.run("SET timezone = 'UTC'");
    db.set_now(START);
    db.configure(json!({
        "buy": {"price_per_1000": 1250, "tiers": [[5000, 1000]], "annual_limit": 20000},
        "earn": {"points": 1, "per_cents": 1},
        "status": [
            {"name": "silver", "min_points": 400},
            {"name": "gold", "min_points": 1000, "earn_bonus_bp": 5000},
            {"name": "platinum", "min_points": 5000},
        ],
    }));
    db.configure(settings);
    db
}

/// Member `m`'s cart of units at 100 cents.
fn cart_of(units: i64) -> Value {
    cart(&[(units, 100)]).with("member", "m")
}

/// The call that buys points with these options.
fn purchase(member: &str, points: i64, key: &str, options: Value) -> String {
    format!("purchase_points('{member}', {points}, '{key}', {})", jsonb(options))
}

/// The name of the offer that is open to a member, or `NULL`.
fn offer_for(db: &Conn, member: &str) -> String {
    db.text(&format!("SELECT offer FROM loyalty.buy_terms('{member}')"))
}

/// Member `m`'s status and its end, once everything else that shows the status has agreed.
#[track_caller]
fn status(db: &Conn) -> String {
    let name = db.text("SELECT status FROM loyalty.member_status('m')");
    assert_eq!(db.text("SELECT status FROM loyalty.member_summary('m')"), name);
    for in_view in db.rows("SELECT status FROM loyalty.balances WHERE member = 'm'") {
        assert_eq!(in_view, name);
    }
    assert_eq!(db.price("points_earned", &cart_of(1)), if name == "gold" { "150" } else { "100" });
    db.text("SELECT status, until FROM loyalty.member_status('m')")
}
