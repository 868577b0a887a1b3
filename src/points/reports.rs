//! A member's summary and statement, and the program's liability.

use std::ops::Range;

use super::ledger::Ledger;
use super::store::{Member, reports as store};
use crate::error::Result;
use crate::money::Cents;
use crate::time::Timestamp;

/// A row of `loyalty.balances`.
#[derive(Default)]
pub struct MemberSummary {
    pub member: String,
    pub available: i64,
    pub pending: i64,
    pub held: i64,
    pub debt: i64,
    pub bought_ytd: i64,
    pub status: Option<String>,
    pub next_expiry_at: Option<Timestamp>,
    pub next_expiry_points: i64,
    pub program: String,
}

/// `loyalty.statement_line`
pub struct StatementLine {
    pub effective_at: Timestamp,
    pub kind: String,
    pub points: i64,
    pub balance: i64,
    pub key: Option<String>,
    pub order_id: Option<String>,
    pub note: Option<String>,
}

impl StatementLine {
    fn new(effective_at: Timestamp, kind: &str, points: i64) -> Self {
        Self {
            effective_at,
            kind: kind.to_owned(),
            points,
            balance: 0,
            key: None,
            order_id: None,
            note: None,
        }
    }
}

/// `loyalty.liability_line`
pub struct LiabilityLine {
    pub source: String,
    pub outstanding: i64,
    pub value_cents: Option<Cents>,
    pub issued: i64,
    pub redeemed: i64,
    pub lapsed: i64,
    pub revoked: i64,
    pub debt: i64,
}

impl Ledger<'_> {
    pub fn summary(&self, member: &str) -> Result<MemberSummary> {
        Ok(store::summary(self.program, member)?.unwrap_or_else(|| MemberSummary {
            member: member.to_owned(),
            status: self.settings.status.reached_by(0).map(|status| status.name.clone()),
            program: self.program.name().to_owned(),
            ..MemberSummary::default()
        }))
    }

    /// The lapses that are due and unwritten come after the journal's lines, as they will in the journal.
    pub fn statement(
        &self,
        name: &str,
        period: Range<Timestamp>,
        mut emit: impl FnMut(StatementLine) -> Result<()>,
    ) -> Result<()> {
        let member = Member::load(self.program, name)?;
        let account = self.account(&member)?;
        let unwritten =
            account.postings().iter().map(|posting| &posting.entry).filter(|entry| entry.points != 0);

        let earlier = unwritten.clone().filter(|entry| entry.effective_at < period.start);
        let mut balance = store::total_before(self.program, name, period.start)?;
        balance += earlier.map(|entry| entry.points).sum::<i64>();
        let mut add = |line: StatementLine| {
            balance += line.points;
            emit(StatementLine { balance, ..line })
        };

        add(StatementLine::new(period.start, "opening", 0))?;
        store::statement_lines(self.program, name, &period, &mut add)?;
        for entry in unwritten.filter(|entry| period.contains(&entry.effective_at)) {
            add(StatementLine::new(entry.effective_at, &entry.request.kind, entry.points))?;
        }
        add(StatementLine::new(period.end, "closing", 0))
    }

    pub fn liability(
        &self,
        as_of: Option<Timestamp>,
        mut emit: impl FnMut(LiabilityLine) -> Result<()>,
    ) -> Result<()> {
        let settings = store::settings_for_valuing(self.program, as_of.unwrap_or(Timestamp::MAX))?;
        let rate = settings.and_then(|settings| settings.redeem);
        store::liability(self.program, as_of.unwrap_or(self.program.now()), |line| {
            let value_cents = rate.map(|rate| rate.value(line.outstanding)).transpose()?;
            emit(LiabilityLine { value_cents, ..line })
        })
    }
}
