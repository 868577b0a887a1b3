//! Reports read about as much as they return, whatever the planner's statistics say.

use loyalty_tests::history::repeat_orders;
use loyalty_tests::shop::{Shop, fixed_off, percent_off};
use loyalty_tests::{Conn, TestDb, Value, json};

const FIRST_DAY: &str = "2027-01-01 12:00Z";

/// Orders `o1` and on, ten to a member, in a program that gives two discounts and points.
fn place_orders(db: &Conn, program: &str, count: usize) {
    db.call(&format!(
        r#"configure_program('{{"earn": {{"points": 1, "per_cents": 100}}, "buy": {{"price_per_1000": 1}}}}', '{program}')"#
    ));
    for (name, definition) in [("a", percent_off(5)), ("b", fixed_off(100))] {
        db.call(&format!("create_price_rule('{name}', '{definition}', '{program}')"));
    }
    let lines = json!([
        {"sku": "tea", "quantity": 2, "unit_price_cents": 1200},
        {"sku": "pot", "quantity": 1, "unit_price_cents": 3000},
    ]);
    db.run(&format!(
        "SELECT count(loyalty.place_order('o' || n, jsonb_build_object('member', 'm' || n / 10, 'lines', '{lines}'::jsonb),
                                          program => '{program}'))
         FROM generate_series(1, {count}) n"
    ));
}

/// What running a query took, on a connection that has run it before.
fn plan_of(conn: &Conn, query: &str) -> Value {
    conn.run(query);
    conn.json(&format!("EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) {query}"))[0]["Plan"].take()
}

fn buffers(plan: &Value) -> i64 {
    ["Shared Hit Blocks", "Shared Read Blocks"].iter().map(|key| plan[key].as_i64().unwrap()).sum()
}

/// The rows that all the steps of a plan gave or threw away.
fn rows_handled(plan: &Value) -> f64 {
    let figure = |key: &str| plan[key].as_f64().unwrap_or(0.0);
    let own =
        figure("Actual Rows") + figure("Rows Removed by Filter") + figure("Rows Removed by Join Filter");
    let below: f64 = plan["Plans"].as_array().into_iter().flatten().map(rows_handled).sum();
    own * figure("Actual Loops") + below
}

#[test]
fn at_100_000_orders_the_views_plan_like_tables() {
    let db = TestDb::watched();
    db.set_now(FIRST_DAY);
    place_orders(&db, "default", 500);
    db.run(
        "SELECT loyalty.refund_order('o' || n, 'r', '[{\"line_id\": 1, \"quantity\": 1}]') FROM generate_series(1, 100) n;
         SELECT loyalty.buy_points('m' || n, 1000, 'b'), loyalty.buy_points('m' || n, 1000, 'again'),
                loyalty.hold_points('m' || n, 1, 'h')
         FROM generate_series(1, 50) n",
    );
    repeat_orders(&db, 199);
    // A shop's ids are seldom text.
    db.run(
        "CREATE TABLE own AS SELECT 'o7-' || n AS order_id, 'm7-' || n AS member, n FROM generate_series(1, 20) n;
         ANALYZE own; GRANT SELECT ON own TO PUBLIC",
    );
    let reporter = db.connect_as(&["loyalty_report"]);
    // Workers would trade more buffers for less time, as they do on any table.
    reporter.run("SET max_parallel_workers_per_gather = 0; SET jit = off; SET statement_timeout = '2 min'");
    for _ in ["before ANALYZE", "after it"] {
        for program in ["true", "v.program = 'default'"] {
            assert_look_ups_are_cheap(&reporter, program);
            assert_a_day_costs_a_day(&reporter, program);
            assert_joins_are_linear(&reporter, program);
            assert_movements_cost_what_they_show(&reporter, program);
        }
        // A sample this large takes every row, so that the plans do not depend on chance.
        db.run("SET default_statistics_target = 1000; ANALYZE");
    }
}

#[track_caller]
fn assert_reads_few(conn: &Conn, query: &str, most_buffers: i64) {
    let plan = plan_of(conn, query);
    assert!(plan["Actual Rows"].as_f64() > Some(0.0), "{query} finds nothing");
    let steps = || conn.rows(&format!("EXPLAIN (ANALYZE, BUFFERS, TIMING OFF) {query}")).join("\n");
    assert!(buffers(&plan) < most_buffers, "{query} reads {} buffers:\n{}", buffers(&plan), steps());
}

fn assert_look_ups_are_cheap(conn: &Conn, program: &str) {
    for view in ["orders", "order_lines", "rule_applications", "refunds", "ledger"] {
        for query in [
            format!("SELECT v.* FROM loyalty.{view} v WHERE order_id = 'o7-50' AND {program}"),
            format!("SELECT v.* FROM own JOIN loyalty.{view} v USING (order_id) WHERE {program}"),
            format!(
                "SELECT v.* FROM own JOIN loyalty.{view} v ON v.order_id = 'o7-' || own.n::text WHERE {program}"
            ),
        ] {
            assert_reads_few(conn, &query, 500);
        }
    }
    for view in ["orders", "rule_applications", "ledger", "balances", "lots", "purchases", "holds"] {
        assert_reads_few(
            conn,
            &format!("SELECT v.* FROM loyalty.{view} v WHERE member = 'm7-50' AND {program}"),
            500,
        );
        let query =
            format!("SELECT v.* FROM loyalty.{view} v WHERE member IN ('m7-50', 'm8-50') AND {program}");
        assert_reads_few(conn, &query, 250);
        // Each of the 20 members has ten orders.
        let query = format!("SELECT v.* FROM own JOIN loyalty.{view} v USING (member) WHERE {program}");
        assert_reads_few(conn, &query, 500);
    }
}

fn assert_a_day_costs_a_day(conn: &Conn, program: &str) {
    for (view, time, value) in [
        ("orders", "placed_at", "total_cents"),
        ("rule_applications", "applied_at", "discount_amount"),
        ("refunds", "refunded_at", "refund_cents"),
        ("ledger", "effective_at", "points"),
        ("purchases", "bought_at", "price_cents"),
    ] {
        for day in ["timestamptz '2027-03-01'", "date '2027-03-01'"] {
            let is_in_day = format!("{time} >= {day} AND {time} < {day} + interval '1 day'");
            assert_reads_few(
                conn,
                &format!("SELECT {value} FROM loyalty.{view} v WHERE {is_in_day} AND {program}"),
                250,
            );
        }
    }
    let sales_by_sku = format!(
        "SELECT sku, sum(quantity) FROM loyalty.orders v JOIN loyalty.order_lines USING (program, order_id)
         WHERE placed_at >= '2027-03-01' AND placed_at < '2027-03-02' AND {program} GROUP BY sku"
    );
    assert_reads_few(conn, &sales_by_sku, 500 * 10);
}

/// A change's rows are put together from several tables, each read by its key.
fn assert_movements_cost_what_they_show(conn: &Conn, program: &str) {
    const BUFFERS_PER_ORDER: i64 = 50;
    for view in ["loyalty.order_movements v", "loyalty.discount_movements v"] {
        for (rows, orders) in [
            (format!("{view} WHERE order_id = 'o7-50'"), 1),
            (format!("own JOIN {view} USING (order_id) WHERE true"), 20),
            (format!("{view} WHERE occurred_at >= '2027-03-01' AND occurred_at < '2027-03-02'"), 500),
        ] {
            assert_reads_few(
                conn,
                &format!("SELECT v.* FROM {rows} AND {program}"),
                50 + orders * BUFFERS_PER_ORDER,
            );
        }
    }
    let of_member = format!("SELECT * FROM loyalty.order_movements v WHERE member = 'm7-50' AND {program}");
    assert_reads_few(conn, &of_member, 500);
}

fn assert_joins_are_linear(conn: &Conn, program: &str) {
    for (view, rows) in [("order_lines", 200_000.0), ("rule_applications", 200_000.0), ("ledger", 120_000.0)]
    {
        let query = format!(
            "SELECT count(*) FROM loyalty.orders v JOIN loyalty.{view} USING (program, order_id) WHERE {program}"
        );
        let plan =
            conn.json(&format!("EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) {query}"))[0]["Plan"].take();
        assert!(rows_handled(&plan) < 10.0 * rows, "{query}: {plan:#}");
    }
}

#[test]
fn the_reports_of_a_program_that_the_statistics_do_not_know_are_linear() {
    let db = TestDb::watched();
    place_orders(&db, "default", 2000);
    db.run("ANALYZE");
    for (program, orders) in [("small", 100), ("twice", 200)] {
        place_orders(&db, program, orders);
        for report in [
            "verify(",
            "liability(",
            "rule_report('-infinity', 'infinity', ",
            "backtest('{}', '-infinity', 'infinity', ",
        ] {
            let read =
                buffers(&plan_of(&db, &format!("SELECT * FROM loyalty.{report}program => '{program}')")));
            assert!(read < 500 + 12 * orders as i64, "{report}{program}) reads {read} buffers");
        }
    }
}
