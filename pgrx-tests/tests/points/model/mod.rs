//! Long random sequences of every call, compared with a naive ledger that shares no code with the real one.
//! Each runs in two programs: `swept` has `expire_points` called whenever the clock moves, `unswept` never.

mod book;
mod calls;
mod order;
mod purchases;
mod reports;
mod rewards;
mod status;
mod steps;

use std::collections::BTreeSet;

use chrono::{Days, NaiveDate, NaiveTime, TimeDelta};
use loyalty_tests::shop::{With, fixed_off};
use loyalty_tests::{Rng, TestDb, at_once, json, jsonb};

use book::{Book, Time};
use calls::{Model, Terms};
use order::{DISCOUNT_CENTS, DISCOUNT_UNITS};
use purchases::{ANNUAL_LIMIT, MAX_POINTS, OFFERS};
use rewards::Reward;
use status::{GOLD_BONUS_BP, GOLD_POINTS};

const MEMBERS: usize = 3;
const PROGRAMS: [&str; 2] = ["swept", "unswept"];

const OUTCOMES: &str = "\
    buy_points, buy_points too small, buy_points limit, refund_purchase, refund_purchase too small, \
    buy_points too large, purchase_points, purchase_points price_changed, for gold, for all, no offer, \
    gave an offer's use back, \
    refund_purchase over_refund, refund_purchase spent, earn_points, redeem_points, redeem_points insufficient, \
    transfer_points, transfer_points insufficient, hold_points, hold_points insufficient, capture_hold, \
    capture_hold over_capture, capture_hold released, capture_hold expired, release_hold, \
    release_hold captured, release_hold expired, reverse_points, reverse_points over_refund, \
    reverse_points not_captured, adjust_points, import_member, place_order, place_order 23514, refund_order, \
    cancel_order, repricing took a discount away, \
    issue_code, issue_code insufficient, return_code, return_code used, return_code expired, \
    a returned code gave nothing, \
    replayed, left a debt, paid a debt, a timed-out hold paid a debt, took pending points, \
    a hold that outlasted its lot paid a debt, came back to a lapsed lot, counted lapsed points as taken, earned a status bonus";

#[test]
fn random_histories_agree_with_a_naive_ledger_whether_or_not_points_are_swept() {
    let reached: BTreeSet<String> =
        at_once(1..=4, |_, seed| Run::new(seed).play(780)).into_iter().flatten().collect();
    let missed: Vec<&str> = OUTCOMES.split(", ").filter(|outcome| !reached.contains(*outcome)).collect();
    assert_eq!(missed, [""; 0]);
}

struct Run {
    db: TestDb,
    rng: Rng,
    seed: u64,
    model: Model,
    rewards: Vec<Reward>,
    started_at: Time,
    /// Each accepted call's SQL, up to its program, and its answer.
    accepted: Vec<(String, String)>,
    reached: BTreeSet<String>,
}

impl Run {
    fn new(seed: u64) -> Self {
        let started_at = NaiveDate::from_ymd_opt(2027, 10, 29).unwrap().and_time(NaiveTime::MIN);
        let (db, rng, model) =
            (TestDb::new(), Rng::with_seed(seed), Model::new(Book::new(MEMBERS, started_at)));
        db.set_now(&started_at.to_string());
        Self {
            db,
            rng,
            seed,
            model,
            rewards: Vec::new(),
            started_at,
            accepted: Vec::new(),
            reached: BTreeSet::new(),
        }
    }

    fn play(mut self, steps: usize) -> BTreeSet<String> {
        self.configure();
        let rule = jsonb(fixed_off(DISCOUNT_CENTS).with("min_quantity", DISCOUNT_UNITS));
        for program in PROGRAMS {
            self.db.run(&format!("SELECT loyalty.create_price_rule('r', {rule}, '{program}')"));
            self.db.run(&format!(
                "SELECT loyalty.create_price_rule('reward', {}, '{program}')",
                jsonb(rewards::rule())
            ));
        }
        self.db.run("CREATE TABLE issued (program text, key int, code text)");
        for step in 0..steps {
            self.next_call();
            self.step();
            if step % 20 == 0 {
                self.compare_reports();
            }
        }
        self.compare_ledgers();
        self.reached.extend(self.model.book.events.iter().map(|event| (*event).to_owned()));
        self.reached
    }

    fn step(&mut self) {
        let member = self.rng.usize(..MEMBERS);
        match self.rng.u8(..112) {
            0..2 => self.configure(),
            2..22 => self.move_clock(),
            22..27 => self.replay(),
            27..45 => self.credit(member),
            45..67 => self.debit(member),
            67..72 => self.place_order(member),
            72..76 => self.refund_order(),
            76 => self.overdraw_behind_a_hold(member),
            77 => self.grant_gold(member),
            78..82 => self.issue_reward(member),
            82..89 => self.follow_up_reward(),
            _ => self.undo(),
        }
    }

    fn configure(&mut self) {
        let rng = &mut self.rng;
        let terms = Terms {
            price_per_1000: rng.i64(900..1500),
            bonus_bp: rng.i64(0..3000),
            earn_per_cents: rng.i64(1..7),
            pending_days: rng.u64(..3) * 10,
            redeem_points: rng.i64(1..8),
            redeem_cents: rng.i64(1..8),
            per_member_limit: rng.usize(..6),
            is_status_by_year: rng.bool(),
            keep_months: rng.u32(..3) * 2,
        };
        let offer = |index: usize| {
            let Terms { price_per_1000, bonus_bp, per_member_limit, .. } = terms.on_offer(Some(index));
            json!({"name": OFFERS[index], "price_per_1000": price_per_1000, "per_member_limit": per_member_limit,
                   "tiers": [[2000, bonus_bp], [5000, 2 * bonus_bp]]})
        };
        let period = if terms.is_status_by_year { "calendar_year" } else { "rolling" };
        let months = Some(rng.u32(..4)).filter(|&months| months > 0);
        let settings = jsonb(json!({
            "buy": {"price_per_1000": terms.price_per_1000, "annual_limit": ANNUAL_LIMIT, "max_points": MAX_POINTS,
                    "tiers": [[2000, terms.bonus_bp], [5000, 2 * terms.bonus_bp]]},
            "buy_offers": [offer(0).with("statuses", ["gold"]), offer(1)],
            "status_terms": {"period": period, "keep_months": terms.keep_months},
            "earn": {"points": 1, "per_cents": terms.earn_per_cents, "pending_days": terms.pending_days},
            "redeem": {"points": terms.redeem_points, "cents": terms.redeem_cents},
            "expiry": months.map(|months| json!({"months": months})),
            "status": [{"name": "gold", "min_points": GOLD_POINTS, "earn_bonus_bp": GOLD_BONUS_BP}],
        }));
        for program in PROGRAMS {
            self.db.run(&format!("SELECT loyalty.configure_program({settings}, program => '{program}')"));
        }
        (self.model.terms, self.model.book.expiry_months) = (terms, months);
        self.model.history.push((self.model.book.now, terms));
    }

    /// Every instant is a multiple of six hours, so that calls often fall exactly on an expiry or a deadline.
    fn hours(&mut self, longest: i64) -> i64 {
        let longest = if self.rng.bool() { longest } else { 24 };
        6 * self.rng.i64(1..=longest / 6)
    }

    fn move_clock(&mut self) {
        let instant = self.model.book.now + TimeDelta::hours(self.hours(400));
        while self.model.book.now < instant {
            self.model.book.wait_until(instant.min(self.model.book.now + Days::new(1)));
            self.db.set_now(&self.model.book.now.to_string());
            self.db.run("SELECT loyalty.expire_points(program => 'swept')");
        }
        for member in 0..MEMBERS {
            self.expect(
                &format!("SELECT loyalty.balance('{member}', {{}})"),
                &[self.model.book.balance(member).to_string()],
            );
        }
    }

    fn call(&mut self, function: &str, arguments: &str, answer: String) {
        self.select("*", function, arguments, answer);
    }

    fn select(&mut self, columns: &str, function: &str, arguments: &str, answer: String) {
        let sql = format!("SELECT {columns} FROM loyalty.{function}({arguments}, {{}})");
        self.check(function, sql, answer);
    }

    /// Expects the answer, notes the outcome, and keeps an accepted call for a later replay.
    fn check(&mut self, function: &str, sql: String, answer: String) {
        self.expect(&sql, std::slice::from_ref(&answer));
        let refusal = match answer.split('|').collect::<Vec<_>>()[..] {
            [reason] | ["f", reason, ..] => Some(format!("{function} {reason}")),
            _ => None,
        };
        // An order that has since been cancelled cannot be repeated.
        if refusal.is_none() && function != "place_order" {
            self.accepted.push((sql, answer));
        }
        self.reached.insert(refusal.unwrap_or(function.to_owned()));
    }

    fn replay(&mut self) {
        let Some((sql, answer)) = self.rng.choice(&self.accepted) else { return };
        self.expect(sql, &[format!("{}t", answer.strip_suffix('f').unwrap())]);
        self.reached.insert("replayed".to_owned());
    }

    /// Runs `sql` in both programs, with the program's argument or condition in place of its last `{}`.
    /// An error counts as one row with its SQLSTATE.
    fn expect(&self, sql: &str, expected: &[String]) {
        let (before, after) = sql.rsplit_once("{}").unwrap();
        for program in PROGRAMS {
            let operator = if after.starts_with(')') { "=>" } else { "=" };
            let sql = format!("{before}program {operator} '{program}'{after}");
            let result = self.db.try_rows(&sql);
            let rows = result.clone().unwrap_or_else(|error| vec![error.code]);
            let (seed, book) = (self.seed, &self.model.book);
            assert_eq!(
                rows,
                expected,
                "seed {seed}, step {}, at {}: {sql}\n{:?}",
                book.call,
                book.now,
                result.err()
            );
        }
    }

    fn past_instant(&mut self) -> Time {
        let steps = (self.model.book.now - self.started_at).num_hours() / 6;
        self.started_at + TimeDelta::hours(6 * self.rng.i64(0..=steps))
    }

    fn compare_reports(&mut self) {
        let (past, now) = (self.past_instant(), self.model.book.now);
        let until = if self.rng.bool() { now + TimeDelta::seconds(1) } else { self.past_instant().max(past) };
        let book = &self.model.book;
        for member in 0..MEMBERS {
            let columns =
                "available, pending, held, debt, bought_ytd, status, next_expiry_at, next_expiry_points";
            let sql = format!("SELECT {columns} FROM loyalty.member_summary('{member}', {{}})");
            self.expect(&sql, &[self.model.summary(member)]);
            let offer = self.model.offer(member).map_or("NULL", |index| OFFERS[index]);
            self.expect(
                &format!("SELECT offer FROM loyalty.buy_terms('{member}', {{}})"),
                &[offer.to_owned()],
            );
            let sql = format!(
                "SELECT source, expires_at, sum(points), sum(remaining), sum(held) FROM loyalty.lots
                 WHERE member = '{member}' AND {{}} GROUP BY 1, 2 ORDER BY source COLLATE \"C\", 2"
            );
            self.expect(&sql, &book.lot_totals(member));
            let columns = "effective_at, kind, points, balance";
            let sql =
                format!("SELECT {columns} FROM loyalty.statement('{member}', '{past}', '{until}', {{}})");
            self.expect(&sql, &book.statement(member, past, until));
        }
        for as_of in [past, now] {
            let columns = "source, outstanding, value_cents, issued, redeemed, lapsed, revoked, debt";
            self.expect(
                &format!("SELECT {columns} FROM loyalty.liability('{as_of}', {{}})"),
                &self.model.liability(as_of),
            );
        }
        let mut holds: Vec<_> =
            book.holds.iter().map(|h| format!("{}|{}|{}", h.member, h.deadline, h.status)).collect();
        holds.sort();
        let row = "concat_ws('|', member, expires_at::timestamp, status) COLLATE \"C\"";
        self.expect(&format!("SELECT {row} FROM loyalty.holds WHERE {{}} ORDER BY 1"), &holds);
        self.expect("SELECT * FROM loyalty.verify({})", &[]);
    }

    /// One late sweep writes the very entries that the daily ones did.
    fn compare_ledgers(&self) {
        let [swept, unswept] = PROGRAMS.map(|program| {
            self.db.run(&format!("SELECT loyalty.expire_points(program => '{program}')"));
            self.db.rows(&format!(
                "SELECT member, sequence, kind, points, key, order_id, effective_at FROM loyalty.ledger
                 WHERE program = '{program}' ORDER BY member, sequence"
            ))
        });
        assert_eq!(swept, unswept);
    }
}
