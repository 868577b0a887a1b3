//! What it costs a backend to load a program's rules, and to follow their changes.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use loyalty_tests::shop::Shop as _;
use loyalty_tests::{Conn, TestDb, json};

use crate::crowd;
use crate::measure::{in_turn, time};
use crate::report::{Figure, Report, Target};
use crate::shop::{Call, ROUNDS, Shop};
use crate::workload::{Engine, price_all, standard};

const CONNECTIONS: usize = 21;

pub fn run(report: &mut Report) {
    first_quote(report, &standard(1_000), "1,000", Target::None);
    let db = standard(10_000);
    first_quote(report, &db, "10,000", Target::AtMost(3.0));
    checkouts_beside_changes(report, &db);
}

/// The first call loads the library and the rules.
fn first_quote(report: &mut Report, db: &TestDb, rules: &str, target: Target) {
    let [ours, theirs] = in_turn(CONNECTIONS, Engine::BOTH, |engine, _| {
        time(&db.connect(), &price_all(*engine, "workload.carts WHERE id = 1"))
    });
    let work =
        format!("a new connection's first `price_cart`, per call, {rules} rules, against the baseline");
    report.ratio(&work, ours, theirs, target);
}

/// Only about one checkout in a hundred is its connection's first after a change. The 99th percentile could miss
/// those, so the second row looks further out.
fn checkouts_beside_changes(report: &mut Report, db: &TestDb) {
    let (shop, admin) = (Shop::open(db, Engine::Loyalty), db.connect());
    let mut far_tails = [const { Vec::new() }; 2];
    let [changing, quiet] = in_turn(ROUNDS, [true, false], |&has_changes, round| {
        let script = shop.prepare_crowd(Call::Place);
        let check_out = || crowd::latencies(db, &script);
        let sorted = if has_changes { while_rules_change(&admin, round, check_out) } else { check_out() };
        let per_mille = |rank: usize| Figure::time(sorted[sorted.len() * rank / 1000]);
        far_tails[usize::from(has_changes)].push(per_mille(999));
        per_mille(990)
    });
    let work = "`place_order`, per call, 99th percentile of 16 clients with 5 ms before COMMIT, \
                while one rule of 10,000 changes every second, against no changes";
    report.ratio(work, changing, quiet, Target::AtMost(2.0));
    let [quiet, changing] = far_tails.map(Figure::median);
    report.ratio("the same, per call, 99.9th percentile", changing, quiet, Target::None);
}

fn while_rules_change<T>(admin: &Conn, round: usize, work: impl FnOnce() -> T) -> T {
    let (stop, stopped) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            for rule in 100 * (round + 1).. {
                admin.update_rule(&format!("rule-{rule:06}"), json!({"min_subtotal_cents": rule}));
                if stopped.recv_timeout(Duration::from_secs(1)) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
        });
        // Dropping the sender ends the changes, even if the work panics.
        let _stop = stop;
        work()
    })
}
