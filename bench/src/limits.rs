//! `place_order` under a rule's `limits`, against the same under `budget_cents`.

use loyalty_tests::TestDb;

use crate::measure::in_turn;
use crate::report::{Report, Target};
use crate::shop::{Call, FIRST_ORDERS, ROUNDS, Shop};
use crate::workload::{Engine, SITE_WIDE_RULE, standard};

/// Never reached, but enforced on every order.
const BUDGET_CENTS: i64 = 1_000_000_000_000;

pub fn run(report: &mut Report) {
    let dbs = [(); 2].map(|()| standard(1_000));
    let shops = dbs.each_ref().map(|db| Shop::open(db, Engine::Loyalty));
    let budgets = [
        format!(r#"{{"limits": [{{"cents": {BUDGET_CENTS}, "period": "day"}}]}}"#),
        format!(r#"{{"budget_cents": {BUDGET_CENTS}}}"#),
    ];
    for (db, budget) in dbs.iter().zip(budgets) {
        db.run(&format!("SELECT loyalty.update_price_rule('{SITE_WIDE_RULE}', '{budget}')"));
    }
    let [daily, overall] = in_turn(ROUNDS, shops, |shop, _| shop.crowd_rate(Call::Place));
    let work = "`place_order`, 16 clients under a daily budget, 5 ms before COMMIT, against `budget_cents`";
    report.ratio(work, daily, overall, Target::AtLeast(0.9));
    assert_every_order_was_counted(&dbs[0]);
}

fn assert_every_order_was_counted(db: &TestDb) {
    let counted = db.int("SELECT sum(uses) FROM loyalty._counters WHERE period <> '-infinity'");
    assert_eq!(counted, db.int("SELECT count(*) FROM loyalty.orders") - FIRST_ORDERS as i64);
}
