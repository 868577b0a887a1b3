//! Transactions, threads and waiting, for tests of races.

use std::fmt;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use crate::{Conn, SqlError, citus, is_on_citus};

/// Far longer than anything should take, so that only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(120);

/// Displays as its SQL name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

impl Isolation {
    pub const ALL: [Self; 3] = [Self::ReadCommitted, Self::RepeatableRead, Self::Serializable];
}

impl fmt::Display for Isolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReadCommitted => "READ COMMITTED",
            Self::RepeatableRead => "REPEATABLE READ",
            Self::Serializable => "SERIALIZABLE",
        })
    }
}

impl Conn {
    #[track_caller]
    pub fn begin(&self, isolation: Isolation) {
        self.run(&format!("BEGIN ISOLATION LEVEL {isolation}"));
    }

    /// Makes the open transaction take its snapshot. On Citus each node takes its own, when it is first used.
    #[track_caller]
    pub fn take_snapshot(&self) {
        self.run(if is_on_citus() { "SELECT loyalty.balance('nobody')" } else { "SELECT 1" });
    }

    /// Runs `body` in a transaction and commits it, starting again after each 40001.
    /// Any other error, a deadlock included, is rolled back and returned.
    #[track_caller]
    pub fn retry<T>(
        &self,
        isolation: Isolation,
        mut body: impl FnMut(&Self) -> Result<T, SqlError>,
    ) -> Result<T, SqlError> {
        let started = Instant::now();
        loop {
            self.try_run(&format!("BEGIN ISOLATION LEVEL {isolation}"))?;
            let error = match body(self).and_then(|value| self.try_run("COMMIT").map(|()| value)) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            self.try_run("ROLLBACK")?;
            // Citus gives a worker's 40001 at COMMIT as a warning, and then raises an error of its own.
            let was_refused_at_commit = isolation == Isolation::Serializable
                && error.message.starts_with("could not commit transaction")
                && self.take_notices().iter().any(|notice| notice.starts_with("could not serialize"));
            if !error.is_serialization_failure() && !was_refused_at_commit {
                return Err(error);
            }
            assert!(started.elapsed() < PATIENCE, "still failing after {PATIENCE:?}: {error}");
        }
    }

    /// Returns once `other`, busy on another thread, is waiting for a lock.
    #[track_caller]
    pub fn wait_until_blocked(&self, other: &Self) {
        wait_until("the other connection waits for a lock", || !self.blockers_of(other).is_empty());
    }

    /// The process ids of the connections for whose locks `waiter` is waiting.
    #[track_caller]
    pub fn blockers_of(&self, waiter: &Self) -> Vec<i64> {
        let pids = if is_on_citus() {
            citus::blockers_of(waiter.pid())
        } else {
            self.rows(&format!("SELECT unnest(pg_blocking_pids({}))", waiter.pid()))
        };
        pids.iter().map(|pid| pid.parse().expect("a process id is a number")).collect()
    }

    /// Starts `sql` on `waiter`, sees it wait for a lock, runs `release` here (COMMIT, say), and returns
    /// the rows that `sql` then gives.
    #[track_caller]
    pub fn blocks(&self, waiter: &Self, sql: &str, release: &str) -> Result<Vec<String>, SqlError> {
        let is_blocked = || self.blockers_of(waiter).contains(&self.pid());
        thread::scope(|scope| {
            let waiting = scope.spawn(|| waiter.try_rows(sql));
            wait_until("the statement waits or ends", || waiting.is_finished() || is_blocked());
            let waited = !waiting.is_finished();
            self.run(release);
            let result = join(waiting);
            assert!(waited, "expected a wait for a lock, found {result:?}\nfrom: {sql}");
            result
        })
    }
}

/// Runs `work(index, item)` for every item, each on a thread of its own, all released together.
/// The results are in the items' order.
pub fn at_once<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(usize, I) -> T + Sync,
) -> Vec<T> {
    let items: Vec<I> = items.into_iter().collect();
    let (barrier, work) = (&Barrier::new(items.len()), &work);
    thread::scope(|scope| {
        let start = |(index, item)| {
            scope.spawn(move || {
                barrier.wait();
                work(index, item)
            })
        };
        let threads: Vec<_> = items.into_iter().enumerate().map(start).collect();
        threads.into_iter().map(join).collect()
    })
}

/// Polls `condition` until it holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

fn join<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
