//! A backend's private memory: over many calls in one statement, and with many rules.

use loyalty_tests::TestDb;

use crate::measure::peak_memory;
use crate::report::{Figure, Report, Target};
use crate::shop::Shop;
use crate::workload::{CARTS, Engine, price_all, standard};

/// A backend holds a few megabytes, so this much catches a leak of a byte in each of a million calls.
const FLAT: Target = Target::AtMost(1.1);

pub fn run(report: &mut Report) {
    let db = standard(1_000);
    let [many, few] = [1_000_000, 100_000].map(|calls| peak_of(&db, &price_carts(calls)));
    report.ratio("peak over 1,000,000 `price_cart` calls in one statement, against 100,000", many, few, FLAT);

    let shop = Shop::open(&db, Engine::Loyalty);
    let [many, few] = [100_000, 20_000].map(|orders| peak_of(&db, &shop.place_batch(orders)));
    report.ratio("peak over 100,000 `place_order` calls in one statement, against 20,000", many, few, FLAT);

    // PostgreSQL frees its own record of rewritten rows at each commit, so what grows here would be the extension's.
    let [many, few] = [100_000, 20_000].map(|orders| peak_of(&db, &shop.place_committing(orders, 1_000)));
    report.ratio("the same in one `DO` block that commits after every 1,000", many, few, FLAT);

    let peak = peak_of(&standard(10_000), &price_carts(CARTS));
    report.figure("peak while compiling and using 10,000 rules", peak, Some(Figure::bytes(50_000_000)));
}

/// On a new connection, so that nothing is left of earlier work.
fn peak_of(db: &TestDb, sql: &str) -> Figure {
    let conn = db.connect();
    // The JIT compiler takes tens of megabytes for the benchmark's own query, and more for a longer one.
    conn.run("SET jit = off");
    peak_memory(&conn, || conn.run(sql))
}

/// The series is in a select list, where PostgreSQL does not store it.
fn price_carts(calls: usize) -> String {
    let repeated =
        format!("(SELECT cart, generate_series(1, {}) FROM workload.carts) repeated", calls / CARTS);
    price_all(Engine::Loyalty, &repeated)
}
