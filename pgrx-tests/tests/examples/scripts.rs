//! The demo, and the reports on the shop that it leaves.

use loyalty_tests::{TestDb, output_of};

use crate::example;

#[test]
fn the_demo_shows_the_amounts_worked_out_by_hand() {
    let (_, printed) = demo();
    assert_rows(
        &printed,
        &[
            "c1|1990-04-01|t|eligible|{}",
            "c2|1985-09-12|f|ineligible|{not_satisfied}",
            "c3||t|indeterminate|{value_null}",
            "assam|1|900|900",
            "2000|200|1800|2200",
            // 900 for the free tea, 10% of the 6900 that is left, and 500 for the code.
            "7800|600|2090|1500|4810|42",
            "1590|6810|WELCOME|per_member_limit",
            "welcome|1|500",
            // The teapot's 4500, less 450 and 326 of discounts, was paid with 2746 cents and 978 points.
            "2746|978|28",
            "1692|t",
        ],
    );
}

#[test]
fn the_reports_need_only_the_reporting_role_and_keep_to_their_month() {
    let (db, _) = demo();
    let reports = |month: &str| {
        let mut psql = db.command("psql");
        psql.env("PGUSER", db.create_role(&["loyalty_report"]));
        output_of(psql.args(["-X", &format!("--set=month={month}"), "--file", &example("reports.sql")]))
    };
    let month = db.text("SELECT to_char(placed_at, 'YYYY-MM') FROM loyalty.orders");
    assert_rows(&reports(&month), &["USD|1|7800|2090|1500|4810|2746", "tea_club|indeterminate|1"]);
    assert!(!reports("2020-01").contains("USD"));
    assert!(db.psql(&["--file", &example("reports.sql")]).starts_with("Sales in "));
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
