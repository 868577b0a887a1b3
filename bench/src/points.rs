//! The points ledger: what a purchase costs, and that no cost grows with a history.

use std::time::Instant;

use loyalty_tests::history::copy_rows;
use loyalty_tests::{Conn, TestDb};

use crate::measure::{growth_on_disk, in_turn, time};
use crate::report::{Figure, Report, Target};
use crate::server::settle;
use crate::workload::{Engine, with_baseline};

/// The baseline's fixed terms, and an expiry besides.
const SETTINGS: &str = r#"{"buy": {"price_per_1000": 1250, "tiers": [[0, 0], [5000, 1000], [20000, 2500]],
    "annual_limit": 1000000000}, "expiry": {"months": 24}, "redeem": {"points": 100, "cents": 100}}"#;

const BUYERS: usize = 10_000;
const ROUNDS: usize = 9;

/// For ten times the work.
const LINEAR: Target = Target::AtMost(13.0);

pub fn run(report: &mut Report) {
    purchases(report, "returning members", |_| 0);
    purchases(report, "new members", |round| round * BUYERS);
    one_transaction(report);
    histories(report);
    unwritten_lapses(report);
    reports(report);
}

pub fn program() -> TestDb {
    let db = with_baseline();
    db.set_now("2027-01-15Z");
    db.run(&format!("SELECT loyalty.configure_program('{SETTINGS}')"));
    db
}

/// Runs `calls`, in terms of `n`, for each `n` from 1 to `count`, in one statement.
fn for_each(count: usize, calls: &str) -> String {
    format!("SELECT count(ROW({calls})) FROM generate_series(1, {count}) n")
}

/// In each round, `BUYERS` members after `skipped(round)` others buy from 1,000 to 30,000 points each.
fn purchases(report: &mut Report, buyers: &str, skipped: fn(usize) -> usize) {
    let db = program();
    let buy = |engine: Engine, round| {
        let arguments =
            format!("'member-' || n + {}, 1000 * (1 + n % 30), 'key-{round}-' || n", skipped(round));
        let taken = time(&db, &for_each(BUYERS, &format!("{}.buy_points({arguments})", engine.schema())));
        settle(&db);
        taken.per(BUYERS)
    };
    let stored = growth_on_disk(&db, "loyalty", || {
        for engine in Engine::BOTH {
            buy(engine, 0);
        }
        let [ours, theirs] = in_turn(ROUNDS, Engine::BOTH, |&engine, round| buy(engine, round + 1));
        let work = format!("`buy_points` by {buyers}, against the baseline's two writes");
        report.ratio(&work, ours, theirs, Target::AtMost(4.0));
    });
    let work = format!("stored per purchase by {buyers}, with indexes and the members' rows");
    report.figure(&work, stored.per(BUYERS * (ROUNDS + 1)), Some(Figure::bytes(600)));

    let differing = db.int(
        "SELECT count(*) FROM loyalty.balances ours FULL JOIN baseline.members theirs USING (member)
         WHERE (ours.available, ours.bought_ytd) IS DISTINCT FROM (theirs.balance, theirs.bought_ytd)",
    );
    assert_eq!(differing, 0, "members whose balance differs from the baseline's");
}

fn one_transaction(report: &mut Report) {
    let db = program();
    let [many, few] = in_turn(5, [10_000, 1_000], |&count, round| {
        time(&db, &for_each(count, &format!("loyalty.buy_points('{count}-{round}', 5000, 'key-' || n)")))
    });
    report.ratio("10,000 purchases by one member in one transaction, against 1,000", many, few, LINEAR);
}

/// Half of each history is earnings that were then spent. A quarter has lapsed, and a quarter is still there.
fn write_history(conn: &Conn, member: &str, entries: usize) {
    let earn =
        |key, expiry| format!("loyalty.earn_points('{member}', 1000, '{key}' || n, expires_at => {expiry})");
    let spend = format!("loyalty.redeem_points('{member}', 1000, 'spent' || n)");
    conn.run(&for_each(entries / 4, &format!("{}, {spend}", earn("earned", "NULL"))));
    conn.run(&for_each(
        entries / 4,
        &format!("{}, {}", earn("lapses", "'2027-02-01Z'"), earn("kept", "NULL")),
    ));
}

fn histories(report: &mut Report) {
    const ROUNDS: usize = 41;
    const CALLS: usize = 50;
    let db = program();
    write_history(&db, "long", 100_000);
    // Each round adds to a history, so each has a short one of its own.
    (0..ROUNDS).for_each(|round| write_history(&db, &format!("short-{round}"), 100));
    db.set_now("2027-03-01Z");
    assert_eq!(db.int("SELECT loyalty.expire_points()"), ROUNDS as i64 + 1);
    settle(&db);

    for (function, arguments, calls) in
        [("balance", "", 40 * CALLS), ("redeem_points", ", 300, 'key-{}-' || n", CALLS)]
    {
        let [long, short] = in_turn(ROUNDS, [true, false], |&is_long, round| {
            let member = if is_long { "long".to_owned() } else { format!("short-{round}") };
            let call =
                format!("loyalty.{function}('{member}'{})", arguments.replace("{}", &round.to_string()));
            time(&db, &for_each(calls, &call)).per(calls)
        });
        report.ratio(
            &format!("`{function}` after 100,000 entries, against 100"),
            long,
            short,
            Target::AtMost(1.5),
        );
    }
    let expected = format!("{}|{}", 25_000_000 - 300 * CALLS * ROUNDS, 25_000 - 300 * CALLS);
    assert_eq!(db.text("SELECT loyalty.balance('long'), loyalty.balance('short-0')"), expected);
}

fn unwritten_lapses(report: &mut Report) {
    const CALLS: usize = 200;
    let db = program();
    for count in [100_000, 100] {
        db.run(&for_each(
            count,
            &format!("loyalty.earn_points('{count}', 10, 'key-' || n, NULL, '2027-02-01Z')"),
        ));
        db.run(&format!("SELECT loyalty.earn_points('{count}', 7, 'kept')"));
    }
    db.set_now("2027-03-01Z");
    settle(&db);
    assert_eq!(db.text("SELECT loyalty.balance('100000'), loyalty.balance('100')"), "7|7");
    let [many, few] = in_turn(ROUNDS, [100_000, 100], |count, _| {
        time(&db, &for_each(CALLS, &format!("loyalty.balance('{count}')"))).per(CALLS)
    });
    report.ratio(
        "`balance` after 100,000 lapses that are not written yet, against 100",
        many,
        few,
        Target::AtMost(1.5),
    );
}

/// Ten entries for each member, and a lapse that nobody has written.
fn ledger_of(entries: usize) -> TestDb {
    const ORIGINALS: usize = 1_000;
    let (db, members) = (program(), entries / 10);
    for call in [
        "buy_points(m, 5000, 'a')",
        "earn_points(m, 700, 'b')",
        "redeem_points(m, 900, 'c')",
        "reverse_points(m, 'c', 'd', 100)",
        "transfer_points(m, 'member-' || n % {} + 1, 50, 'e')",
        "hold_points(m, 300, 'f')",
        "capture_hold(m, 'f', 200)",
        "adjust_points(m, 10, 'g', 'goodwill')",
        "earn_points(m, 40, 'h', NULL, '2027-02-01Z')",
    ] {
        let call = call.replace("(m,", "('member-' || n,").replace("{}", &ORIGINALS.to_string());
        db.run(&for_each(ORIGINALS, &format!("loyalty.{call}")));
    }
    copy_members(&db, members / ORIGINALS - 1);
    db.set_now("2027-03-01Z");
    settle(&db);
    assert_eq!(db.int("SELECT count(*) FROM loyalty.ledger"), entries as i64);
    assert_eq!(db.int("SELECT sum(outstanding) FROM loyalty.liability()"), 5210 * members as i64);
    db
}

/// Copies every member's rows under new names, which is ten times quicker than making the calls again.
fn copy_members(conn: &Conn, copies: usize) {
    for table in ["_members", "_entries", "_lot_moves", "_lots"] {
        copy_rows(conn, table, copies, &[("member", "member || -n"), ("counterparty", "counterparty || -n")]);
    }
}

fn reports(report: &mut Report) {
    let ledgers = [1_000_000, 100_000].map(ledger_of);
    for (function, rows, target) in [("liability", 4, LINEAR), ("verify", 0, Target::AtMost(12.0))] {
        let sql = format!("SELECT count(*) FROM loyalty.{function}()");
        let [large, small] = in_turn(3, ledgers.each_ref(), |db, _| {
            let started = Instant::now();
            assert_eq!(db.int(&sql), rows, "rows of {function}");
            Figure::time(started.elapsed())
        });
        report.ratio(&format!("`{function}` over 1,000,000 entries, against 100,000"), large, small, target);
    }
}
