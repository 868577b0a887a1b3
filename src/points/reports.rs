//! A member's summary and statement, and the program's liability.

use std::ops::Range;

use super::ledger::Ledger;
use super::report_rows::{LiabilityLine, MemberSummary, StatementLine};
use super::store::{self, StoredMember};
use crate::error::Result;
use crate::time::Timestamp;

impl Ledger<'_> {
    pub fn summary(&self, member: &str) -> Result<MemberSummary> {
        let mut summary = store::reports::summary(self.program, member)?.unwrap_or_else(|| MemberSummary {
            member: member.to_owned(),
            program: self.program.name().to_owned(),
            ..MemberSummary::default()
        });
        // A member can have a status before their first entry, and so before they have a row in the view.
        if !self.settings.status.is_empty() {
            let status = self.status(&StoredMember::load(self.program, member)?)?;
            summary.status = status.map(|status| status.name.clone());
        }
        Ok(summary)
    }

    /// Emits the lines of a statement. Lapses that are due but unwritten follow the stored entries, where they
    /// will be once they are written.
    pub fn statement(
        &self,
        name: &str,
        period: Range<Timestamp>,
        mut emit: impl FnMut(StatementLine) -> Result<()>,
    ) -> Result<()> {
        let member = StoredMember::load(self.program, name)?;
        let account = self.account(&member)?;
        let unwritten =
            account.unsaved_entries().iter().map(|unsaved| &unsaved.entry).filter(|entry| entry.points != 0);

        let earlier = unwritten.clone().filter(|entry| entry.effective_at < period.start);
        let mut balance = store::reports::total_before(self.program, name, period.start)?;
        balance += earlier.map(|entry| entry.points).sum::<i64>();
        let mut add = |line: StatementLine| {
            balance += line.points;
            emit(StatementLine { balance, ..line })
        };

        add(StatementLine::new(period.start, "opening", 0))?;
        store::reports::statement_lines(self.program, name, &period, &mut add)?;
        for entry in unwritten.filter(|entry| period.contains(&entry.effective_at)) {
            add(StatementLine::new(entry.effective_at, entry.request.kind.name(), entry.points))?;
        }
        add(StatementLine::new(period.end, "closing", 0))
    }

    /// Emits a line for each source of points, valued at the redemption rate of `as_of`.
    pub fn liability(
        &self,
        as_of: Option<Timestamp>,
        mut emit: impl FnMut(LiabilityLine) -> Result<()>,
    ) -> Result<()> {
        let settings = store::settings::for_valuing_points(self.program, as_of.unwrap_or(Timestamp::MAX))?;
        let rate = settings.and_then(|settings| settings.redeem);
        store::reports::liability(self.program, as_of.unwrap_or(self.program.now()), |line| {
            let value_cents = rate.map(|rate| rate.value(line.outstanding)).transpose()?;
            emit(LiabilityLine { value_cents, ..line })
        })
    }
}
