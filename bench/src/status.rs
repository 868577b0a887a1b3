//! That a member's status costs no more for a long history behind its period.

use loyalty_tests::shop::Shop;
use loyalty_tests::{TestDb, json, jsonb};

use crate::measure::{in_turn, time};
use crate::report::{Report, Target};
use crate::server::settle;

const CALLS: usize = 5000;
const ROUNDS: usize = 9;
/// Each member's name, and how many old orders they have.
const MEMBERS: [(&str, usize); 2] = [("long", 100_000), ("short", 100)];
const RECENT_ORDERS: usize = 12;

pub fn run(report: &mut Report) {
    let db = TestDb::new();
    db.configure(json!({"earn": {"points": 1, "per_cents": 1}}));
    for (member, old_orders) in MEMBERS {
        db.set_now("2024-06-01Z");
        place_orders(&db, member, "old", old_orders);
        for month in 1..=RECENT_ORDERS {
            db.set_now(&format!("2027-{month}-01Z"));
            place_orders(&db, member, &month.to_string(), 1);
        }
    }
    settle(&db);
    for (name, terms) in [
        ("with no `status_terms`", json!(null)),
        ("rolling and kept 12 months", json!({"period": "rolling", "keep_months": 12})),
        ("by calendar year and kept 12 months", json!({"period": "calendar_year", "keep_months": 12})),
    ] {
        db.configure(json!({"status": [{"name": "gold", "min_points": 1000}], "status_terms": terms}));
        let [long, short] = in_turn(ROUNDS, MEMBERS, |(member, _), _| {
            let found = db.text(&format!("SELECT status, points FROM loyalty.member_status('{member}')"));
            assert_eq!(found, format!("gold|{}", RECENT_ORDERS * 100));
            let calls =
                format!("SELECT count(loyalty.member_status('{member}')) FROM generate_series(1, {CALLS})");
            time(&db, &calls).per(CALLS)
        });
        let work = format!("`member_status` {name}, after 100,000 older entries, against 100");
        report.ratio(&work, long, short, Target::AtMost(1.5));
    }
}

/// Each order earns 100 points.
fn place_orders(db: &TestDb, member: &str, batch: &str, count: usize) {
    let cart =
        jsonb(json!({"member": member, "lines": [{"sku": "tea", "quantity": 1, "unit_price_cents": 100}]}));
    for first in (1..=count).step_by(1000) {
        let last = count.min(first + 999);
        db.run(&format!(
            "SELECT count(loyalty.place_order('{member}/{batch}/' || n, {cart})) FROM generate_series({first}, {last}) n"
        ));
    }
}
