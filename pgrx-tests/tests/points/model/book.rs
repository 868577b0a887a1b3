//! A naive ledger. It keeps every lot for ever, sums them for each answer and applies time as it passes.

use chrono::{Days, Months, NaiveDateTime, NaiveTime};

pub type Time = NaiveDateTime;
pub const NEVER: Time = Time::MAX;

pub const SOURCES: [&str; 4] = ["bought", "bonus", "earned", "other"];
pub const BOUGHT: usize = 0;
pub const BONUS: usize = 1;
pub const EARNED: usize = 2;
pub const OTHER: usize = 3;

#[derive(Clone)]
pub struct Lot {
    pub member: usize,
    /// The number of the call that made it.
    pub call: usize,
    pub source: usize,
    pub points: i64,
    pub left: i64,
    pub lapsed: i64,
    pub held: i64,
    pub available_at: Time,
    pub expires_at: Time,
}

/// So many points of the lot with this index.
pub type Share = (usize, i64);

#[derive(Clone)]
pub struct Hold {
    pub member: usize,
    pub shares: Vec<Share>,
    pub deadline: Time,
    pub status: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Issued,
    Redeemed,
    Lapsed,
    Revoked,
    Debt,
}

#[derive(Clone)]
pub struct Line {
    pub member: usize,
    pub at: Time,
    pub kind: &'static str,
    pub points: i64,
}

#[derive(Clone)]
pub struct Book {
    pub now: Time,
    pub call: usize,
    pub expiry_months: Option<u32>,
    pub lots: Vec<Lot>,
    pub holds: Vec<Hold>,
    pub debts: Vec<i64>,
    pub lines: Vec<Line>,
    pub flows: Vec<(Time, usize, Flow, i64)>,
    /// The rarer things that have happened, so that a test can tell that it got that far.
    pub events: Vec<&'static str>,
}

impl Book {
    pub fn new(members: usize, now: Time) -> Self {
        let (lots, holds, lines, flows, events) = Default::default();
        Self { now, call: 0, expiry_months: None, lots, holds, debts: vec![0; members], lines, flows, events }
    }

    pub fn usual_expiry(&self) -> Time {
        let day_after = |months| self.now.date() + Months::new(months) + Days::new(1);
        self.expiry_months.map_or(NEVER, |months| day_after(months).and_time(NaiveTime::MIN))
    }

    pub fn sum(&self, member: usize, figure: impl Fn(&Lot) -> i64) -> i64 {
        self.lots.iter().filter(|lot| lot.member == member).map(figure).sum()
    }

    pub fn available(&self, member: usize) -> i64 {
        self.sum(member, |lot| if lot.available_at <= self.now { lot.left } else { 0 })
    }

    pub fn balance(&self, member: usize) -> i64 {
        self.available(member) - self.debts[member]
    }

    fn worth(&self, member: usize) -> i64 {
        self.sum(member, |lot| lot.left + lot.held) - self.debts[member]
    }

    /// Runs a change, gives it a line of the member's statement, and then applies what follows from it.
    pub fn entry<T>(&mut self, member: usize, kind: &'static str, change: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.worth(member);
        let result = change(self);
        let points = self.worth(member) - before;
        self.lines.push(Line { member, at: self.now, kind, points });
        if ["capture", "release", "timeout"].contains(&kind) {
            self.pay_debt(member, kind);
        }
        if self.lapse(member) {
            self.events.push("came back to a lapsed lot");
        }
        self.pay_debt(member, kind);
        result
    }

    pub fn add_lot(&mut self, member: usize, source: usize, points: i64, expires_at: Time) -> usize {
        let (call, available_at) = (self.call, self.now);
        let lot =
            Lot { member, call, source, points, left: points, lapsed: 0, held: 0, available_at, expires_at };
        self.lots.push(lot);
        self.flows.push((self.now, source, Flow::Issued, points));
        self.lots.len() - 1
    }

    /// Takes up to `points`: from spendable lots by expiry, and then from pending ones as they mature.
    pub fn take(&mut self, member: usize, mut points: i64) -> Vec<Share> {
        let mut order: Vec<usize> = (0..self.lots.len()).filter(|&i| self.lots[i].member == member).collect();
        order.sort_by_key(|&index| {
            let lot = &self.lots[index];
            let pending = (lot.available_at > self.now).then_some((lot.available_at, lot.call));
            (pending, lot.expires_at, lot.call, lot.source)
        });
        let mut shares = Vec::new();
        for index in order {
            let share = points.min(self.lots[index].left);
            if share > 0 {
                self.lots[index].left -= share;
                points -= share;
                shares.push((index, share));
                if self.lots[index].available_at > self.now {
                    self.events.push("took pending points");
                }
            }
        }
        shares
    }

    /// Notes where these points went, and returns how many they are.
    pub fn count(&mut self, shares: &[Share], flow: Flow) -> i64 {
        self.flows
            .extend(shares.iter().map(|&(lot, points)| (self.now, self.lots[lot].source, flow, points)));
        shares.iter().map(|share| share.1).sum()
    }

    pub fn spend(&mut self, member: usize, points: i64) -> Vec<Share> {
        let shares = self.take(member, points);
        self.count(&shares, Flow::Redeemed);
        shares
    }

    /// Gives back the last `points` of what was spent.
    pub fn unspend(&mut self, shares: &mut [Share], mut points: i64) {
        for (lot, spent) in shares.iter_mut().rev() {
            let share = points.min(*spent);
            (*spent, points) = (*spent - share, points - share);
            self.lots[*lot].left += share;
            self.count(&[(*lot, -share)], Flow::Redeemed);
        }
    }

    /// Takes back up to `points` of one lot, lapsed ones included, and returns how many are still wanted.
    pub fn revoke(&mut self, index: usize, points: i64) -> i64 {
        let lot = &mut self.lots[index];
        let taken = points.min(lot.left);
        let forgiven = (points - taken).min(lot.lapsed);
        lot.left -= taken;
        lot.lapsed -= forgiven;
        if forgiven > 0 {
            self.events.push("counted lapsed points as taken");
        }
        points - self.count(&[(index, taken)], Flow::Revoked) - forgiven
    }

    pub fn charge(&mut self, member: usize, points: i64) {
        let shares = self.take(member, points);
        let missing = points - self.count(&shares, Flow::Revoked);
        self.debts[member] += missing;
        self.flows.push((self.now, OTHER, Flow::Debt, missing));
        if missing > 0 {
            self.events.push("left a debt");
        }
    }

    /// Ends a hold, and returns the shares that were captured.
    pub fn end_hold(&mut self, hold: usize, status: &'static str, mut captured: i64) -> Vec<Share> {
        self.holds[hold].status = status;
        let mut spent = Vec::new();
        for (lot, held) in self.holds[hold].shares.clone() {
            let share = captured.min(held);
            captured -= share;
            self.lots[lot].held -= held;
            self.lots[lot].left += held - share;
            spent.push((lot, share));
        }
        self.count(&spent, Flow::Redeemed);
        spent
    }

    pub fn wait_until(&mut self, instant: Time) {
        while self.now < instant {
            let deadlines = self.holds.iter().map(|hold| hold.deadline);
            let events = deadlines.chain(self.lots.iter().map(|lot| lot.expires_at)).chain([instant]);
            self.now = events.filter(|&at| at > self.now).min().unwrap();
            for member in 0..self.debts.len() {
                self.lapse(member);
            }
            for hold in 0..self.holds.len() {
                if self.holds[hold].status == "held" && self.holds[hold].deadline <= self.now {
                    self.entry(self.holds[hold].member, "timeout", |book| book.end_hold(hold, "expired", 0));
                }
            }
        }
    }

    fn lapse(&mut self, member: usize) -> bool {
        let mut shares = Vec::new();
        for (index, lot) in self.lots.iter_mut().enumerate() {
            if lot.member == member && lot.expires_at <= self.now && lot.left > 0 {
                lot.lapsed += lot.left;
                shares.push((index, std::mem::take(&mut lot.left)));
            }
        }
        let points = -self.count(&shares, Flow::Lapsed);
        self.lines.push(Line { member, at: self.now, kind: "expire", points });
        points < 0
    }

    fn pay_debt(&mut self, member: usize, cause: &str) {
        let shares = self.take(member, self.debts[member]);
        if shares.iter().any(|&(lot, _)| self.lots[lot].expires_at <= self.now) {
            self.events.push("a hold that outlasted its lot paid a debt");
        }
        let paid = self.count(&shares, Flow::Revoked);
        self.debts[member] -= paid;
        self.flows.push((self.now, OTHER, Flow::Debt, -paid));
        if paid > 0 {
            self.events.push(if cause == "timeout" { "a timed-out hold paid a debt" } else { "paid a debt" });
        }
    }
}
