//! `place_order`: alone, in a crowd and in bulk.

use crate::measure::{growth_on_disk, in_turn};
use crate::report::{Report, Target};
use crate::shop::{Call, ROUNDS, Shop, USAGE_LIMIT};
use crate::workload::{CARTS, Engine, standard};

pub fn run(report: &mut Report) {
    let db = standard(1_000);
    let shops = Engine::BOTH.map(|engine| Shop::open(&db, engine));
    let [ours, theirs] = &shops;
    let differing = db.int(
        "SELECT count(*) FROM loyalty.orders ours FULL JOIN baseline.orders theirs USING (order_id)
         WHERE ours.discount_cents IS DISTINCT FROM theirs.discount_cents",
    );
    assert_eq!(differing, 0, "orders whose discount differs from the baseline's");

    // Waiting for the disk hides much of the work, so the second row leaves that wait out on both sides.
    for (synchronous_commit, label) in [("on", ""), ("off", ", `synchronous_commit = off`")] {
        db.run(&format!("SET synchronous_commit = {synchronous_commit}"));
        let [measured, against] =
            in_turn(2 * ROUNDS + 1, [ours, theirs], |shop, _| shop.time_per_checkout(&[Call::Place]));
        let work = format!("`place_order`, one client{label}, against the baseline");
        report.ratio(&work, measured, against, Target::AtMost(1.0));
        db.run("RESET synchronous_commit");
    }

    let [measured, against] = in_turn(ROUNDS, [ours, theirs], |shop, _| shop.crowd_rate(Call::Place));
    let work = "`place_order`, 16 clients, 5 ms before COMMIT, against the baseline";
    report.ratio(work, measured, against, Target::AtLeast(10.0));
    with_a_limit(report);

    for (shop, rounds, whose, target) in
        [(ours, ROUNDS, "", Target::AtMost(13.0)), (theirs, 1, "the baseline's ", Target::None)]
    {
        let [many, few] = in_turn(rounds, [10_000, 1_000], |orders, _| shop.time_in_one_transaction(*orders));
        report.ratio(&format!("{whose}10,000 orders in one transaction, against 1,000"), many, few, target);
    }
    bytes_per_order(report);
}

fn with_a_limit(report: &mut Report) {
    let db = standard(1_000);
    let shops = Engine::BOTH.map(|engine| Shop::open(&db, engine).with_usage_limit(USAGE_LIMIT));
    let [ours, theirs] = in_turn(ROUNDS, shops, |shop, _| shop.crowd_rate(Call::Place));
    let work = "the same with a `usage_limit` on the site-wide rule, against the baseline";
    report.ratio(work, ours, theirs, Target::AtLeast(8.0));
}

/// In batches with a vacuum between, so that dead versions of a counter are not taken for stored data.
fn bytes_per_order(report: &mut Report) {
    const BATCH: usize = 500;
    let db = standard(1_000);
    let [ours, theirs] = Engine::BOTH.map(|engine| {
        let shop = Shop::open(&db, engine);
        growth_on_disk(&db, engine.schema(), || {
            for _ in 0..CARTS / BATCH {
                db.run(&shop.place_batch(BATCH));
                db.run("VACUUM");
            }
        })
        .per(CARTS)
    });
    report.ratio(
        "stored per ten-line order, with indexes, against the baseline",
        ours,
        theirs,
        Target::AtMost(1.0),
    );
}
