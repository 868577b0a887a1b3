//! That `health` reads no history, that `points_revenue` is linear, and that defining rules stays so.

use loyalty_tests::history::{copy_rows, repeat_orders};
use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{TestDb, json, jsonb};

use crate::measure::{in_turn, time};
use crate::report::{Report, Target};
use crate::server::settle;

const ROUNDS: usize = 9;
const FIRST_ORDERS: usize = 1000;
const POLLS: usize = 100;

pub fn run(report: &mut Report) {
    health(report);
    revenue(report);
    defining(report);
}

fn health(report: &mut Report) {
    let [long, short] = in_turn(ROUNDS, [1_000_000, FIRST_ORDERS].map(shop_with_orders), |db, _| {
        assert_eq!(db.text("SELECT check_name, subject FROM loyalty.health()"), "limit_near|near");
        let polls =
            format!("SELECT count(*) FROM (SELECT loyalty.health() FROM generate_series(1, {POLLS})) polls");
        time(db, &polls).per(POLLS)
    });
    report.ratio("`health` after 1,000,000 orders, against 1,000", long, short, Target::AtMost(2.0));
}

/// The orders are guests', which keeps a million of them quick to copy.
fn shop_with_orders(orders: usize) -> TestDb {
    let db = TestDb::new();
    db.run(
        "CREATE TABLE contacts AS SELECT 1 AS id, 30 AS years; GRANT SELECT ON contacts TO loyalty_reader;
         SELECT loyalty.define_subject('contact', 'contacts');
         SELECT loyalty.define_eligibility('adult', 'contact', 'years >= 18'), loyalty.bind_eligibility('adult', 'adult')",
    );
    db.create_rule("near", &fixed_off(10).with("usage_limit", FIRST_ORDERS));
    db.create_rule("far", &fixed_off(10).with("budget_cents", 1_000_000_000));
    db.run(&format!(
        "SELECT count(loyalty.place_order(n::text, {})) FROM generate_series(1, {FIRST_ORDERS}) n",
        jsonb(cart(&[(1, 1000)]))
    ));
    for table in ["_carts", "_orders"] {
        copy_rows(
            &db,
            table,
            orders / FIRST_ORDERS - 1,
            &[("order_id", "lpad(n::text, 4, '0') || '-' || order_id")],
        );
    }
    settle(&db);
    db
}

fn revenue(report: &mut Report) {
    let [long, short] = in_turn(ROUNDS, [500, 50].map(shop_with_sales), |db, _| {
        time(db, "SELECT sum(redeemed_cents) FROM loyalty.points_revenue('2027-01-01', '2029-01-01')")
    });
    let work = "`points_revenue` over 200,000 entries, against 20,000";
    report.ratio(work, long, short, Target::AtMost(13.0));
}

/// On each day, 100 members buy points, redeem twice and get some back. What they keep lapses, unwritten.
fn shop_with_sales(days: usize) -> TestDb {
    let db = TestDb::new();
    db.set_now("2027-01-01Z");
    db.configure(json!({"buy": {"price_per_1000": 1250}, "expiry": {"months": 6}}));
    db.run(
        "SELECT loyalty.buy_points(n::text, 5000, 'buy'), loyalty.redeem_points(n::text, 1000, 'first'),
                loyalty.redeem_points(n::text, 1000, 'second'), loyalty.reverse_points(n::text, 'second', 'undo', 500)
         FROM generate_series(1, 100) n",
    );
    repeat_orders(&db, days - 1);
    db.set_now("2029-01-01Z");
    settle(&db);
    db
}

fn defining(report: &mut Report) {
    let [many, few] = in_turn(3, [10_000, 1000], |count, _| {
        let define = format!(
            "SELECT count(loyalty.define_price_rule('rule ' || n, {})) FROM generate_series(1, {count}) n",
            jsonb(fixed_off(10))
        );
        time(&TestDb::new(), &define)
    });
    report.ratio("defining and recording 10,000 rules, against 1,000", many, few, Target::AtMost(13.0));
}
