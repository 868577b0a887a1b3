//! Pools: an ordinary cart against the same rules unpooled, and carts that take the search to its bound.

use std::time::Duration;

use loyalty_tests::shop::{Shop, With, buy_x_get_y, percent_off};
use loyalty_tests::{TestDb, Value, json, jsonb};

use crate::measure::{in_turn, time};
use crate::report::{Figure, Report, Target};
use crate::workload::{Engine, price_all, with_baseline};

const ROUNDS: usize = 11;

pub fn run(report: &mut Report) {
    ordinary_carts(report);
    for quantity in [1, 1_000_000_000] {
        at_the_bound(report, quantity);
    }
}

/// Every line is in one of three ranges of 300 SKUs, and most are in two or three.
fn ordinary_carts(report: &mut Report) {
    const CARTS: usize = 2_000;
    let shops = pooled_and_plain(&[
        buy_x_get_y(2, 1).with("target", skus(0, 300)),
        bundle(4, 12_000).with("target", skus(100, 300)),
        percent_off(25).with("target", skus(200, 300)),
    ]);
    for (most_units, table) in [(4, "retail"), (48, "wholesale")] {
        for db in &shops {
            db.run(&format!(
                "SELECT setseed(0.42);
                 CREATE TABLE {table} AS
                 SELECT jsonb_build_object('lines', jsonb_agg(jsonb_build_object(
                            'sku', 'sku-' || floor(random() * 500)::int,
                            'quantity', 1 + floor(random() * {most_units})::int,
                            'unit_price_cents', 199 + floor(random() * 9800)::int))) AS cart
                 FROM generate_series(1, {CARTS}) c, generate_series(1, 10) l GROUP BY c"
            ));
        }
        assert!(shops[0].bool(&all_are_best(table)), "every ordinary cart is proved best");
        let [pooled, plain] = time_per_cart(&shops, table, CARTS);
        let work = format!(
            "`price_cart`, ten lines of 1 to {most_units} units, three rules pooled, against unpooled"
        );
        report.ratio(&work, pooled, plain, Target::AtMost(3.0));
    }
}

/// The cart has two separate parts, and cannot be proved. At a quantity of 1, the first part takes most of the table's
/// steps. At either quantity, the second takes most of the walk's.
fn at_the_bound(report: &mut Report, quantity: i64) {
    const CARTS: usize = 20;
    let for_the_table =
        (0..6).map(|rule| bundle(2, 100 + rule).with("max_applications", 4).with("target", skus(0, 10)));
    let sizes: &[i64] = if quantity == 1 { &[3, 4, 4, 4, 4, 4] } else { &[2, 4, 5, 7] };
    let for_the_walk = sizes.iter().map(|size| buy_x_get_y(size - 1, 1).with("target", skus(10, 10)));
    let shops = pooled_and_plain(&Vec::from_iter(for_the_table.chain(for_the_walk)));
    let line = |sku: i64| {
        let options = json!({"floor_cents": 100 + sku * 37 % 200});
        json!({"sku": format!("sku-{sku}"), "quantity": quantity, "unit_price_cents": 900 + 7 * sku, "options": options})
    };
    let cart = jsonb(json!({"lines": Vec::from_iter((0..20).map(line))}));
    for db in &shops {
        db.run(&format!(
            "CREATE TABLE carts AS SELECT {cart}::jsonb AS cart FROM generate_series(1, {CARTS})"
        ));
    }
    assert!(!shops[0].bool(&all_are_best("carts")), "the cart reaches the bound");

    let [pooled, plain] = time_per_cart(&shops, "carts", CARTS);
    let work = format!("`price_cart` at a pool's step bound, 20 lines of quantity {quantity}");
    let allowed = plain.times(100).max(Figure::time(Duration::from_millis(5)));
    report.figure(&format!("{work}, which takes {plain} unpooled"), pooled, Some(allowed));
}

/// Two shops with the same rules. In the first, the rules are one pool.
fn pooled_and_plain(rules: &[Value]) -> [TestDb; 2] {
    [json!("deals"), Value::Null].map(|pool| {
        let db = with_baseline();
        for (number, rule) in rules.iter().enumerate() {
            db.create_rule(&format!("rule-{number:02}"), &rule.with("pool", pool.clone()));
        }
        db
    })
}

fn time_per_cart([pooled, plain]: &[TestDb; 2], table: &str, carts: usize) -> [Figure; 2] {
    in_turn(ROUNDS, [pooled, plain], |db, _| time(db, &price_all(Engine::Loyalty, table)).per(carts))
}

fn all_are_best(table: &str) -> String {
    format!("SELECT bool_and(is_best) FROM {table}, loyalty.explain_pools(cart)")
}

fn bundle(quantity: i64, price_cents: i64) -> Value {
    json!({"kind": "bundle_price", "quantity": quantity, "price_cents": price_cents})
}

fn skus(first: i64, count: i64) -> Value {
    json!({"skus": Vec::from_iter((first..first + count).map(|sku| format!("sku-{sku}")))})
}
