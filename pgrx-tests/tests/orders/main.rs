//! Orders, refunds, limits and the trigger, through the public functions.

mod allowances;
mod amendments;
mod giving_back;
mod imports;
mod lanes;
mod limit_changes;
mod limits;
mod lives;
mod movements;
mod placing;
mod races;
mod refunds;
mod repricing_amended;
mod require;
mod stress;
mod transactions;
mod trigger;
mod trigger_actions;
mod trigger_columns;
mod trigger_ids;
mod trigger_programs;
mod trigger_scale;
mod verify;

use loyalty_tests::shop::{Shop, With, cart, fixed_off, placing};
use loyalty_tests::{Conn, Isolation, TestDb, Value, at_once, unique_name};

/// Of `usual_cart`, with and without the 500 off that `shop_with` gives.
const REDUCED: i64 = 1500;
const FULL: i64 = 2000;

fn usual_cart() -> Value {
    cart(&[(2, 1000)])
}

/// A shop whose rule `r` gives 500 off and has this key too.
fn shop_with(key: &str, value: impl Into<Value>) -> TestDb {
    let db = TestDb::new();
    db.create_rule("r", &fixed_off(500).with(key, value));
    db
}

/// Places the cart under new ids until it is no longer reduced, and counts the times that it was.
#[track_caller]
fn use_up(db: &Conn, cart: &Value) -> usize {
    (0..1000).take_while(|_| db.place(&unique_name("order"), cart) == REDUCED).count()
}

/// Each connection places its cart at the same moment, and is slow to commit. Counts the reduced orders.
fn rush(conns: &[Conn], isolation: Isolation, cart_of: impl Fn(usize) -> Value + Sync) -> usize {
    let totals = at_once(conns, |index, conn| {
        let order = placing(&unique_name("order"), &cart_of(index));
        conn.retry(isolation, |conn| conn.try_text(&format!("{order}, pg_sleep(0.005)"))).unwrap()
    });
    totals.iter().filter(|total| **total == REDUCED.to_string()).count()
}

/// Asserts a 23514 whose DETAIL starts with `reason`.
#[track_caller]
fn assert_refused(db: &Conn, call: &str, reason: &str) {
    let error = db.fails(call);
    assert!(error.code == "23514" && error.detail.starts_with(reason), "expected {reason}, found {error}");
}
