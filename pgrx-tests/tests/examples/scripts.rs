//! The demo, and the reports on the shop that it leaves.

use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{TestDb, json, output_of};

use crate::example;

#[test]
fn the_demo_shows_the_expected_amounts() {
    let (_, printed) = demo();
    assert_rows(
        &printed,
        &[
            // The 3 for 2 alone would save 1200, and the club price alone 1800.
            "tea 3 for 2|1200|",
            "club 20% off|1080|",
            "free shipping|0|1000 short of the minimum",
            "shelf|2280|t",
            "9000|600|2780|6820",
            "LUCKY|f|usage_limit",
            "1|6820|62|f",
            "2|6820|62|t",
            // The teapot's 4500, less 900 for the club and 268 of the voucher.
            "3332|34",
            "ann|eligible|joined_club|true",
            "bob|ineligible|joined_club|false",
            "cy|indeterminate|age(born_on) >= 18|unknown",
            "placed|teapot|1|4500|1168|3332",
            "refunded|teapot|-1|-4500|-1168|-3332",
            "3488|28|t",
        ],
    );
}

#[test]
fn the_reports_need_only_the_reporting_role_and_keep_to_their_month() {
    let (db, _) = demo();
    db.update_rule("last voucher", json!({"usage_limit": 10, "budget_cents": 2000}));
    db.configure(json!({"buy": {"price_per_1000": 900}, "redeem": {"points": 1, "cents": 1}}));
    db.call("buy_points('bob', 2000, 'top-up')");
    db.place("order-2", &cart(&[(1, 4000)]).with("member", "bob").with("redeem_points", 1500));
    let month = db.text("SELECT to_char(min(placed_at), 'YYYY-MM') FROM loyalty.orders");
    assert_rows(
        &reports(&db, &month),
        &[
            "USD|2|13000|2780|1500|9320|3332",
            // The revenue is the order's 6820 less its refund.
            "last voucher|USD|1|1|500|3488",
            "last voucher|9|1500",
            "order_redeem|1|-1500",
            "bought|500|500|2000|1500|0|0|0",
            "tea_club|indeterminate|1",
            "check_name|subject|detail",
            "(0 rows)",
        ],
    );
    assert!(!reports(&db, "2020-01").contains("USD"));
    assert!(db.psql(&["--file", &example("reports.sql")]).starts_with("Sales in "));

    db.run("UPDATE loyalty._counters SET uses = 0");
    assert!(reports(&db, &month).lines().any(|row| row.trim_start().starts_with("usage_count ")));
}

#[test]
fn the_first_instant_of_a_month_is_in_none_of_the_reports_of_the_month_before() {
    let db = TestDb::new();
    for (instant, points) in [("2021-01-31 23:59:59.999999Z", 5), ("2021-02-01Z", 70)] {
        db.set_now(instant);
        db.call(&format!("earn_points('m', {points}, '{instant}')"));
    }
    assert_rows(&reports(&db, "2021-01"), &["earn|1|5", "earned|5||5|0|0|0|0"]);
    assert_rows(&reports(&db, "2021-02"), &["earn|1|70", "earned|75||75|0|0|0|0"]);
}

#[test]
fn a_closed_months_sales_stay_the_same_whatever_becomes_of_its_orders() {
    let db = TestDb::new();
    let cart = |teas: i64| {
        json!({"shipping_cents": 500, "lines": [
            {"line_id": "t", "sku": "tea", "quantity": teas, "unit_price_cents": 1000},
            {"line_id": "p", "sku": "pot", "quantity": 1, "unit_price_cents": 3000}]})
    };
    let one_tea = json!([{"line_id": "t", "quantity": 1}]);
    let import = |id: &str| {
        let discounts = json!([{"rule": "sale", "amount_cents": 60}]);
        db.call(&format!("import_order('{id}', '{}', '2021-01-05Z', '{discounts}')", cart(3)));
    };
    let sales = |month: &str| reports(&db, month).split_once("Orders of the month").unwrap().0.to_owned();

    db.set_now("2021-01-10Z");
    db.create_rule("sale", &fixed_off(600).with("min_subtotal_cents", json!(6000)));
    for id in ["returned", "repriced", "amended", "cancelled"] {
        db.call(&format!("place_order('{id}', '{}')", cart(3)));
    }
    import("imported in time");
    db.set_now("2021-01-31 23:59:59.999999Z");
    db.call(&format!("refund_order('returned', 'first', '{one_tea}')"));
    let january = sales("2021-01");
    assert_rows(
        &january,
        &[
            "2021-01-10|USD|26000|0|2400|0|0|0|23600",
            "2021-01-31|USD|0|1000|-100|0|0|0|-900",
            "pot|USD|4|12000|0|1200|0|0|0|10800",
            "tea|USD|11|12000|1000|1100|0|0|0|9900",
            "|USD|0|2000|0|0|0|0|0|2000",
            "sale|USD|2400|100|2300",
        ],
    );

    db.set_now("2021-02-01Z");
    db.call(r#"refund_order('returned', 'late', '[]', '{"amount_cents": 250}')"#);
    db.call(&format!(r#"refund_order('repriced', 'k', '{one_tea}', '{{"reprice": true}}')"#));
    db.call(&format!("amend_order('amended', 'k', '{}')", cart(5)));
    db.call("cancel_order('cancelled', 'k')");
    import("imported late");
    assert_eq!(sales("2021-01"), january);
    // 2000 is collected for the two added teas, and 250, 400 and 5900 are paid out.
    assert_rows(&sales("2021-02"), &["2021-02-01|USD|2000|7500|-1200|250|0|0|-4550"]);
}

#[test]
fn a_rule_with_a_scheduled_version_is_listed_once_with_todays_limit() {
    let db = TestDb::new();
    for (name, todays) in [("limited", json!(3)), ("not yet limited", json!(null))] {
        db.create_rule(name, &fixed_off(1).with("usage_limit", todays));
        db.update_rule(name, json!({"usage_limit": 8, "starts_at": "2999-01-01"}));
    }
    let printed = reports(&db, "2021-01");
    assert_rows(&printed, &["limited|3|"]);
    assert_eq!(printed.matches("limited").count(), 1, "{printed}");
}

fn reports(db: &TestDb, month: &str) -> String {
    let mut psql = db.command("psql");
    psql.env("PGUSER", db.create_role(&["loyalty_report"]));
    output_of(psql.args(["-X", &format!("--set=month={month}"), "--file", &example("reports.sql")]))
}

fn demo() -> (TestDb, String) {
    let db = TestDb::without_extension("");
    let printed = db.psql(&["--file", &example("demo.sql")]);
    (db, printed)
}

/// These rows are among those of psql's tables, in this order.
#[track_caller]
fn assert_rows(printed: &str, expected: &[&str]) {
    let mut rows = printed.lines().map(|line| line.split('|').map(str::trim).collect::<Vec<_>>().join("|"));
    for row in expected {
        assert!(rows.any(|found| found == *row), "no row {row} in:\n{printed}");
    }
}
