//! Calls that meet, on real connections and at every isolation level.

use std::sync::atomic::{AtomicUsize, Ordering};

use loyalty_tests::{Conn, Isolation, Rng, TestDb, at_once};

use crate::{Points, SELLING, START, program};
use loyalty_tests::shop::Shop;

/// Makes `second` while `first` is not yet committed, and returns its answer, after a retry if it needs one.
fn overtaken(db: &TestDb, isolation: Isolation, first: &str, second: &str) -> String {
    let (other, second) = (db.connect(), format!("SELECT * FROM loyalty.{second}"));
    other.set_now(START);
    db.begin(isolation);
    other.begin(isolation);
    db.given(&[first]);
    let answer = db.blocks(&other, &second, "COMMIT");
    other.run("COMMIT");
    if isolation == Isolation::ReadCommitted {
        return answer.unwrap().remove(0);
    }
    assert!(answer.unwrap_err().is_serialization_failure());
    other.retry(isolation, |conn| conn.try_text(&second)).unwrap()
}

#[test]
fn of_two_purchases_that_together_pass_the_limit_one_is_sold() {
    let db = program(SELLING);
    for (n, isolation) in Isolation::ALL.into_iter().enumerate() {
        db.given(&[&format!("adjust_points('known{n}', 90000, 'a', 'a member with a row')")]);
        for (member, balance) in [(format!("new{n}"), 90_000), (format!("known{n}"), 180_000)] {
            let [first, second] = ["p", "q"].map(|key| format!("buy_points('{member}', 60000, '{key}')"));
            assert_eq!(
                overtaken(&db, isolation, &first, &second),
                format!("f|limit|0|0|0|60000|{balance}|f")
            );
        }
    }
    db.assert_sound();
}

#[test]
fn of_two_spends_that_together_pass_the_balance_one_is_accepted() {
    let db = program("{}");
    let spends =
        ["redeem_points('{}', 70, 'b')", "hold_points('{}', 70, 'b')", "transfer_points('{}', 'n', 70, 'b')"];
    for isolation in Isolation::ALL {
        for (n, second) in spends.iter().enumerate() {
            let member = format!("{isolation} {n}");
            db.given(&[&format!("earn_points('{member}', 100, 'e')")]);
            let first = format!("redeem_points('{member}', 70, 'a')");
            assert_eq!(
                overtaken(&db, isolation, &first, &second.replace("{}", &member)),
                "f|insufficient|0|30|f"
            );
        }
    }
    assert_eq!(db.balance("n"), 0);
    db.assert_sound();
}

#[test]
fn a_retry_that_overtakes_its_first_try_is_a_replay() {
    let db = program("{}");
    for isolation in Isolation::ALL {
        for (call, answer) in [
            (format!("earn_points('{isolation}', 30, 'e')"), "t|NULL|30|30|t"),
            (format!("transfer_points('{isolation}', 'n', 10, 't')"), "t|NULL|10|20|t"),
            (format!("reverse_points('{isolation}', 'e', 'v', 5)"), "t|NULL|5|15|t"),
        ] {
            assert_eq!(overtaken(&db, isolation, &call, &call), answer);
        }
    }
    assert_eq!(db.balance("n"), 30);
}

#[test]
fn a_hold_that_is_captured_and_released_at_once_ends_once() {
    let db = program("{}");
    for isolation in Isolation::ALL {
        db.given(&[
            &format!("earn_points('{isolation}', 30, 'e')"),
            &format!("hold_points('{isolation}', 30, 'h')"),
        ]);
        let (capture, release) =
            (format!("capture_hold('{isolation}', 'h', 30)"), format!("release_hold('{isolation}', 'h')"));
        assert_eq!(overtaken(&db, isolation, &capture, &release), "f|captured|0|0|f");
    }
}

#[test]
fn a_call_that_waited_cannot_spend_what_lapsed_meanwhile() {
    let db = program("{}");
    db.given(&["earn_points('m', 100, 'e', NULL, '2027-01-15 12:00:01Z')"]);
    let early = db.connect();
    early.set_now(START);
    db.set_now("2027-01-15 12:00:02Z");
    db.run("BEGIN; SELECT loyalty.expire_points()");
    let answer = db.blocks(&early, "SELECT * FROM loyalty.redeem_points('m', 70, 'r')", "COMMIT");
    assert_eq!(answer.unwrap(), ["f|insufficient|0|0|f"]);
    db.assert_sound();
}

#[test]
fn members_transfer_both_ways_at_once_and_readers_always_see_the_same_total() {
    for isolation in Isolation::ALL {
        Bank::open(isolation).run();
    }
}

/// Each member has 1,000 points to pass around, and 7 whose lapse nobody has written yet.
struct Bank {
    db: TestDb,
    isolation: Isolation,
    tellers_at_work: AtomicUsize,
}

impl Bank {
    const MEMBERS: usize = 5;
    const TELLERS: usize = 6;

    fn open(isolation: Isolation) -> Self {
        let db = TestDb::new();
        db.set_now("2020-01-01Z");
        db.run(&format!(
            "SELECT loyalty.earn_points('m' || n, 1000, 'opening'),
                    loyalty.earn_points('m' || n, 7, 'lapsed', expires_at => '2021-01-01Z')
             FROM generate_series(1, {}) n",
            Self::MEMBERS
        ));
        db.run("RESET loyalty.now");
        Self { db, isolation, tellers_at_work: AtomicUsize::new(Self::TELLERS) }
    }

    fn run(&self) {
        let accepted = at_once(self.db.connections(Self::TELLERS + 2), |index, conn| match index {
            0 | 1 => self.audit(&conn),
            _ => self.transfer(&conn, index),
        });
        let accepted: i64 = accepted.iter().sum();
        assert!(accepted > 100, "only {accepted} transfers at {}", self.isolation);
        assert_eq!(self.db.int("SELECT count(*) FROM loyalty.ledger WHERE kind = 'transfer_in'"), accepted);
        assert_eq!(self.db.int("SELECT sum(points) FROM loyalty.ledger"), 5000);
        self.db.assert_sound();
    }

    /// A deadlock is not retried, and so fails the test.
    fn transfer(&self, conn: &Conn, teller: usize) -> i64 {
        let mut rng = Rng::with_seed(teller as u64);
        let transfer = |key| {
            let from = rng.usize(..Self::MEMBERS);
            let to = (from + rng.usize(1..Self::MEMBERS)) % Self::MEMBERS;
            let sql = format!(
                "SELECT accepted, balance >= 0 FROM loyalty.transfer_points('m{}', 'm{}', {}, '{teller}-{key}')",
                from + 1,
                to + 1,
                rng.i64(1..600)
            );
            conn.retry(self.isolation, |conn| conn.try_text(&sql))
        };
        let answers: Vec<_> = (0..60).map(transfer).collect();
        self.tellers_at_work.fetch_sub(1, Ordering::Relaxed);
        let count = |answer: &str| answers.iter().filter(|found| found.as_deref() == Ok(answer)).count();
        assert_eq!(count("t|t") + count("f|t"), answers.len(), "{answers:?}");
        count("t|t") as i64
    }

    fn audit(&self, conn: &Conn) -> i64 {
        loop {
            conn.retry(self.isolation, |conn| conn.try_run("SELECT loyalty.expire_points(1)")).unwrap();
            for total in [
                "SELECT sum(available), min(available) >= 0 AND sum(debt) = 0 FROM loyalty.balances",
                "SELECT sum(remaining), min(remaining) >= 0 FROM loyalty.lots",
                "SELECT sum(outstanding), sum(lapsed) = 35 FROM loyalty.liability()",
            ] {
                assert_eq!(
                    conn.retry(self.isolation, |conn| conn.try_text(total)).unwrap(),
                    "5000|t",
                    "{total}"
                );
            }
            if self.tellers_at_work.load(Ordering::Relaxed) == 0 {
                return 0;
            }
        }
    }
}
