//! Ways to take a measurement.

use std::fs;
use std::thread;
use std::time::{Duration, Instant};

use loyalty_tests::Conn;

use crate::report::Figure;
use crate::server::proc_bytes;

/// Runs `measure(side, round)` for every side in each round, and returns each side's median.
/// Another side goes first in each round, so that a drift in the machine's speed favours none.
pub fn in_turn<S, const N: usize>(
    rounds: usize,
    sides: [S; N],
    mut measure: impl FnMut(&S, usize) -> Figure,
) -> [Figure; N] {
    let mut figures = [const { Vec::new() }; N];
    for round in 0..rounds {
        for side in (0..N).map(|turn| (round + turn) % N) {
            figures[side].push(measure(&sides[side], round));
        }
    }
    figures.map(Figure::median)
}

/// The time that `sql` takes. It must return one row: aggregate the results, so that each is really made.
#[track_caller]
pub fn time(conn: &Conn, sql: &str) -> Figure {
    let started = Instant::now();
    conn.text(sql);
    Figure::time(started.elapsed())
}

/// The processor time that the process `pid` uses while `work` runs.
pub fn processor_time(pid: i64, work: impl FnOnce()) -> Figure {
    let so_far = || {
        let statistics = fs::read_to_string(format!("/proc/{pid}/schedstat")).expect("the backend runs");
        let nanoseconds = statistics.split(' ').next().and_then(|first| first.parse().ok());
        Duration::from_nanos(nanoseconds.expect("schedstat starts with a time"))
    };
    let before = so_far();
    work();
    Figure::time(so_far() - before)
}

/// The most private memory that the connection's backend holds while `work` runs. Shared buffers are left out.
pub fn peak_memory(conn: &Conn, work: impl FnOnce() + Send) -> Figure {
    let status = format!("/proc/{}/status", conn.pid());
    let sample = || proc_bytes(&status, "RssAnon");
    thread::scope(|scope| {
        let working = scope.spawn(work);
        let mut peak = sample();
        while !working.is_finished() {
            thread::sleep(Duration::from_millis(2));
            peak = peak.max(sample());
        }
        Figure::bytes(peak)
    })
}

/// How much the tables of `schema` grow, with their indexes and TOAST, while `work` runs.
pub fn growth_on_disk(conn: &Conn, schema: &str, work: impl FnOnce()) -> Figure {
    let size = format!(
        "SELECT sum(pg_total_relation_size(oid)) FROM pg_class
         WHERE relnamespace = '{schema}'::regnamespace AND relkind = 'r'"
    );
    let before = conn.int(&size);
    work();
    Figure::bytes(u64::try_from(conn.int(&size) - before).expect("tables do not shrink"))
}
