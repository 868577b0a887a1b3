//! The ways in which a call moves points into, out of and within an account. Each adds to the next entry.

use std::collections::BTreeMap;

use super::state::Account;
use super::stored::inconsistent;
use crate::error::Result;
use crate::money;
use crate::points::entry::LedgerEntry;
use crate::points::lot::{LotId, LotPoints, PointsBySource, WaitId};
use crate::time::Timestamp;

impl Account<'_> {
    /// Makes a new lot, which must be all that the next entry moves. The lot is pending until `available_at`,
    /// if that instant is still to come.
    pub fn credit(
        &mut self,
        points: PointsBySource,
        expires_at: Timestamp,
        available_at: Option<Timestamp>,
    ) -> Result<()> {
        let new_lot = LotPoints { lot: self.new_lot_id(expires_at), points };
        self.check_total_fits(points)?;
        self.draft.change = points;
        self.draft.expires_at = Some(expires_at);
        match available_at.map(|instant| instant.min(expires_at)) {
            Some(ends_at) if ends_at > self.clock => self.start_waiting(new_lot, ends_at),
            _ => self.add_to_lot(new_lot)?,
        }
        Ok(())
    }

    /// Makes a new lot for each expiry.
    pub fn credit_lots(&mut self, by_expiry: BTreeMap<Timestamp, PointsBySource>) -> Result<()> {
        for (expires_at, points) in by_expiry {
            self.credit_to_lot(LotPoints { lot: self.new_lot_id(expires_at), points })?;
        }
        Ok(())
    }

    /// Takes points, the earliest to expire first, and returns what each lot gave. The balance must cover them.
    pub fn debit(&mut self, points: i64) -> Result<Vec<LotPoints>> {
        self.draw_from_heir(points)?;
        self.debit_from_lots(points)
    }

    /// Gives `points` of a debit back to their lots, the last taken first. `returned_before` is how many points
    /// of the debit earlier calls gave back.
    pub fn undo_debit(&mut self, debit: &LedgerEntry, returned_before: i64, points: i64) -> Result<()> {
        let (mut to_skip, mut to_return) = (returned_before, points);
        let mut returning = Vec::new();
        for mut taken in self.store.taken_by(debit.sequence)?.into_iter().rev() {
            self.store.check_interrupts();
            to_skip -= taken.points.take_last(to_skip).total();
            let points = taken.points.take_last(to_return);
            to_return -= points.total();
            if !points.is_empty() {
                returning.push(LotPoints { lot: taken.lot, points });
            }
        }
        if to_return > 0 {
            return Err(inconsistent("a debit's lots do not add up to it"));
        }
        self.lots.read_ahead(returning.iter().map(|part| part.lot))?;
        returning.into_iter().try_for_each(|part| self.credit_to_lot(part))
    }

    /// How many points can still be spent of the lot that a credit made.
    pub fn spendable_of(&mut self, credit: &LedgerEntry) -> Result<i64> {
        let lot = lot_made_by(credit)?;
        if self.has_lapsed(lot) { Ok(0) } else { self.unspent_in(lot) }
    }

    /// Takes back part of a credit: first from the lot that the credit made, and the rest as a charge.
    pub fn undo_credit(&mut self, credit: &LedgerEntry, wanted: PointsBySource) -> Result<()> {
        let taken = self.take_from_lot(lot_made_by(credit)?, credit.wait(), wanted)?;
        self.charge(wanted.total() - taken.total())
    }

    /// Takes up to `wanted` from one lot, which was made pending in `wait`, and returns what it took.
    pub(super) fn take_from_lot(
        &mut self,
        lot: LotId,
        wait: Option<WaitId>,
        wanted: PointsBySource,
    ) -> Result<PointsBySource> {
        self.reclaim(lot, wanted)?;
        let mut taken = PointsBySource::default();
        // Points that come back from an heir do not wait again.
        if let Some(wait) = wait.filter(|wait| wait.ends_at > self.clock && self.heir.is_none()) {
            for pending in self.lots.waiting_rows(wait, wait)? {
                taken = pending.points.take_preferring(wanted);
            }
            self.waiting -= taken.total();
            self.record_debit(LotPoints { lot, points: taken });
        } else if self.has_lapsed(lot) {
            // The member has lost the lapsed points already, so they count as taken and change no total.
            taken = self.lots.points_in(lot)?.take_preferring(wanted);
            self.record_move(LotPoints { lot, points: -taken });
        } else {
            taken = self.lots.points_in(lot)?.take_preferring(wanted);
            self.spendable -= taken.total();
            self.record_debit(LotPoints { lot, points: taken });
        }
        Ok(taken)
    }

    /// Takes points whether or not the member has them. The missing points become a debt.
    pub fn charge(&mut self, points: i64) -> Result<()> {
        self.draft.debt_change = points - self.take_spendable_then_pending(points)?;
        self.debt = money::add(self.debt, self.draft.debt_change, "the member's debt")?;
        Ok(())
    }

    /// Sets points aside until `deadline`. The balance must cover them. Points do not lapse while they are held.
    pub fn hold(&mut self, points: i64, deadline: Timestamp) -> Result<()> {
        for part in self.remove_from_lots(points)? {
            self.start_waiting(part, deadline);
        }
        Ok(())
    }

    /// Spends `to_capture` of a hold's points, and returns the rest to their lots.
    pub fn end_hold(&mut self, hold: WaitId, mut to_capture: i64) -> Result<()> {
        let held = self.lots.take_waiting(hold, hold)?;
        let held_points: i64 = held.iter().map(|waiting| waiting.part.points.total()).sum();
        if held_points < to_capture {
            return Err(inconsistent("a hold's lots do not add up to it"));
        }
        if held_points > to_capture {
            self.lots.read_ahead(held.iter().map(|waiting| waiting.part.lot))?;
        }
        for mut part in held.into_iter().map(|waiting| waiting.part) {
            let captured = part.points.take(to_capture);
            to_capture -= captured.total();
            self.waiting -= captured.total();
            self.record_debit(LotPoints { lot: part.lot, points: captured });
            self.stop_waiting(part)?;
        }
        Ok(())
    }

    pub(super) fn credit_to_lot(&mut self, part: LotPoints) -> Result<()> {
        self.check_total_fits(part.points)?;
        self.draft.change += part.points;
        self.record_move(part);
        self.add_to_lot(part)
    }

    /// Refuses a credit that would take the member's total past `i64`. Every other sum of the member's points
    /// is a part of that total, and so needs no check.
    fn check_total_fits(&self, credit: PointsBySource) -> Result<()> {
        let total = self.spendable + self.waiting + self.lapsing.total();
        money::add(total, credit.total(), "the member's total of points").map(drop)
    }

    fn new_lot_id(&self, expires_at: Timestamp) -> LotId {
        LotId { expires_at, sequence: self.sequence + 1 }
    }
}

fn lot_made_by(credit: &LedgerEntry) -> Result<LotId> {
    let expires_at = credit.expires_at.ok_or_else(|| inconsistent("a credit has no lot"))?;
    Ok(LotId { expires_at, sequence: credit.sequence })
}
