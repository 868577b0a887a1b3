//! `price_cart`: against the baseline, and as the rules and the cart grow.

use loyalty_tests::TestDb;

use crate::measure::{in_turn, time};
use crate::report::{Report, Target};
use crate::workload::{Engine, assert_same_discounts, price_all, standard, time_per_cart};

const ROUNDS: usize = 11;

pub fn run(report: &mut Report) {
    let [hundred, thousand, ten_thousand] = [100, 1_000, 10_000].map(standard);
    for db in [&hundred, &thousand, &ten_thousand] {
        assert_same_discounts(db, "workload.carts");
    }

    let [ours, theirs] = in_turn(ROUNDS, Engine::BOTH, |engine, round| {
        time_per_cart(&thousand, *engine, "workload.carts", round)
    });
    report.ratio(
        "`price_cart`, 1,000 rules, ten lines, against the baseline",
        ours,
        theirs,
        Target::FasterBy(8.0),
    );

    let [many, few] = in_turn(ROUNDS, [&ten_thousand, &hundred], |db, round| {
        time_per_cart(db, Engine::Loyalty, "workload.carts", round)
    });
    report.ratio("`price_cart` at 10,000 rules, against 100", many, few, Target::AtMost(1.5));

    long_carts(report, &thousand);
}

/// A result holds a share for every line under every rule applied, so its size is lines times rules.
/// The target is about the lines: its two carts hold the same products, and so meet the same rules.
fn long_carts(report: &mut Report, db: &TestDb) {
    for (table, carts, copies) in [("short", 100, 1), ("long", 100, 10), ("varied", 1_000, 1)] {
        db.run(&format!(
            "CREATE TABLE workload.{table} AS
             SELECT jsonb_build_object('lines', jsonb_agg(line ORDER BY copy, id, position)) AS cart
             FROM workload.carts, jsonb_array_elements(cart -> 'lines') WITH ORDINALITY l (line, position),
                  generate_series(1, {copies}) copy
             WHERE id <= {carts}"
        ));
    }
    assert_same_discounts(db, "workload.short");

    let [short, long, varied] = in_turn(ROUNDS, ["short", "long", "varied"], |table, _| {
        time(db, &price_all(Engine::Loyalty, &format!("workload.{table}")))
    });
    let applied = |table| {
        db.int(&format!("SELECT cardinality(applications) FROM workload.{table}, loyalty.price_cart(cart)"))
    };
    let work = "`price_cart` at 10,000 lines, against 1,000 lines of the same products";
    report.ratio(work, long, short, Target::AtMost(13.0));
    let work = format!(
        "`price_cart` at 10,000 lines that meet {} rules, against 1,000 that meet {}",
        applied("varied"),
        applied("short")
    );
    report.ratio(&work, varied, short, Target::None);
}
