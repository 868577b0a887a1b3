//! What queues cost an order, and what a queue's past costs its worker.

use loyalty_tests::shop::Shop as _;
use loyalty_tests::{TestDb, json};

use crate::measure::{in_turn, time};
use crate::report::{Report, Target};
use crate::shop::{Call, FIRST_ORDERS, ROUNDS, Shop};
use crate::workload::{Engine, standard};

const KINDS: [&str; 7] = [
    "order_placed",
    "order_amended",
    "order_refunded",
    "order_cancelled",
    "points_changed",
    "code_issued",
    "status_reached",
];

pub fn run(report: &mut Report) {
    placing(report);
    taking(report);
}

/// Every order earns points toward a status, so it makes two events and is asked about a third.
fn placing(report: &mut Report) {
    let dbs = [(); 3].map(|()| standard(1_000));
    let shops = dbs.each_ref().map(|db| {
        db.configure(json!({"earn": {"points": 1, "per_cents": 100},
                            "status": [{"name": "gold", "min_points": 10_000}]}));
        db.run("SET synchronous_commit = off");
        Shop::open(db, Engine::Loyalty)
    });
    let [queued, beside, alone] = &dbs;
    let queues = json!({"queues": {"crm": KINDS}});
    queued.configure(&queues);
    beside.call(&format!("configure_program('{queues}', 'other')"));

    let [with_queue, without, never] =
        in_turn(2 * ROUNDS + 1, shops, |shop, _| shop.time_per_checkout(&[Call::Place]));
    let work = "`place_order`, one client, `synchronous_commit = off`";
    let no_queue = format!("{work}, with no queue while another program has one, against none at all");
    report.ratio(&no_queue, without, never, Target::AtMost(1.05));
    report.ratio(
        &format!("{work}, with a queue of every kind, against none"),
        with_queue,
        never,
        Target::AtMost(1.25),
    );

    let orders = queued.int("SELECT count(*) FROM loyalty.orders") - FIRST_ORDERS as i64;
    assert_eq!(queued.int("SELECT waiting FROM loyalty.queues"), 2 * orders);
    for db in [beside, alone] {
        assert_eq!(db.text("SELECT pg_sequence_last_value('loyalty._event_ids')"), "NULL");
    }
}

fn taking(report: &mut Report) {
    let dbs = [1_000_000, 1_000].map(after_events_have_passed);
    let [long, short] = in_turn(101, dbs.each_ref(), |db, round| {
        db.run(&format!("SELECT loyalty.earn_points('m' || n, 1, '{round}') FROM generate_series(1, 10) n"));
        time(db, "SELECT count(data) FROM loyalty.take_events('crm')")
    });
    let work = "`take_events` of 10, after 1,000,000 have passed with no vacuum, against 1,000";
    report.ratio(work, long, short, Target::AtMost(2.0));
    for db in &dbs {
        assert_eq!(db.int("SELECT waiting FROM loyalty.queues"), 0);
    }
}

/// The events are inserted directly, since a million calls would take minutes. `take_events` takes them all.
fn after_events_have_passed(count: i64) -> TestDb {
    let db = TestDb::new();
    db.configure(json!({"queues": {"crm": KINDS}}));
    db.run("SET synchronous_commit = off");
    db.run(&format!(
        "INSERT INTO loyalty._events (event_id, occurred_at, program, queue, kind, data)
         SELECT nextval('loyalty._event_ids'), now(), 'default', 'crm', 'order_placed', '{{}}'
         FROM generate_series(1, {count})"
    ));
    let batches = std::iter::repeat_with(|| db.int("SELECT count(*) FROM loyalty.take_events('crm', 10000)"));
    assert_eq!(batches.take_while(|&taken| taken > 0).sum::<i64>(), count);
    db
}
