//! The accounts of erased and merged members, which keep nothing. `README.md` explains how a merge is undone in part.

use std::mem;

use super::state::{Account, Heir};
use crate::error::Result;
use crate::money;
use crate::points::entry::{EntryRequest, LedgerEntry, PurchaseDetails, StatusPoints};
use crate::points::kind::EntryKind;
use crate::points::lot::{LotId, LotPoints, PointsBySource, WaitId, WaitingPoints, by_expiry};
use crate::time::Timestamp;

/// All that an account had before it was emptied.
struct Holdings {
    spendable: Vec<LotPoints>,
    pending: Vec<WaitingPoints>,
    debt: i64,
}

impl<'a> Account<'a> {
    /// From here on, whatever this account gains or owes goes to `heir`. Their clocks must be at one instant, so that
    /// no report sees half of a move.
    pub fn leave_to(&mut self, heir: Self) {
        self.heir = Some(Box::new(Heir { account: heir, status_points: Vec::new() }));
    }

    pub fn heir(&self) -> Option<&Self> {
        self.heir.as_ref().map(|heir| &heir.account)
    }

    /// Whether any points are in a hold or a reservation.
    pub fn has_held_points(&mut self) -> Result<bool> {
        Ok(!self.held_waits()?.is_empty())
    }

    pub fn held_waits(&mut self) -> Result<Vec<WaitId>> {
        let rows = self.lots.waiting_rows(WaitId::first_at(self.clock), WaitId::last_at(Timestamp::MAX))?;
        let mut waits = Vec::from_iter(rows.iter().filter(|row| !row.is_pending()).map(|row| row.wait));
        waits.dedup();
        Ok(waits)
    }

    /// Writes off all the points or the debt, and gives the entry's points. No points may be held.
    pub fn forfeit(&mut self) -> Result<i64> {
        if !self.has_points_or_debt() {
            return Ok(0);
        }
        self.empty_out()?;
        Ok(self.push_entry(EntryRequest::new(EntryKind::Forfeit, 0)).points)
    }

    /// Merges the account into its heir's, with these status points, and gives the entry that has `key`.
    pub fn merge(&mut self, key: &str, status_points: Vec<StatusPoints>) -> Result<Option<LedgerEntry>> {
        if let Some(heir) = &mut self.heir {
            heir.status_points = status_points;
        }
        self.hand_over(Some(key))
    }

    /// Empties the account after a change, if its member has been erased or merged.
    pub(super) fn pass_on(&mut self) -> Result<()> {
        match &self.heir {
            None if self.store.is_erased() => self.forfeit().map(drop),
            Some(heir)
                if self.has_points_or_debt()
                    || self.bought_in_year != 0
                    || !heir.status_points.is_empty() =>
            {
                self.hand_over(None).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn has_points_or_debt(&self) -> bool {
        self.spendable > 0 || self.waiting > 0 || self.debt > 0
    }

    /// Adds the loss of all the points and the debt to the next entry.
    fn empty_out(&mut self) -> Result<Holdings> {
        let spendable = self.debit_from_lots(self.spendable)?;
        let pending =
            self.lots.take_waiting(WaitId::first_at(self.clock), WaitId::last_at(Timestamp::MAX))?;
        for waiting in &pending {
            self.waiting -= waiting.part.points.total();
            self.record_debit(waiting.part);
        }
        let debt = mem::take(&mut self.debt);
        self.draft.debt_change = -debt;
        Ok(Holdings { spendable, pending, debt })
    }

    /// Gives the heir all that the account has. Pending lots get an entry each, since a wait belongs to one entry.
    fn hand_over(&mut self, key: Option<&str>) -> Result<Option<LedgerEntry>> {
        let Some(mut taken) = self.heir.take() else { return Ok(None) };
        let Heir { account: heir, status_points } = &mut *taken;
        let Holdings { spendable, pending, debt } = self.empty_out()?;
        let has_more_than_pending =
            !spendable.is_empty() || debt > 0 || self.bought_in_year != 0 || !status_points.is_empty();
        for StatusPoints { earned_at, points } in mem::take(status_points) {
            self.record_status_points(earned_at, -points);
            heir.record_status_points(earned_at, points);
        }
        if self.bought_in_year != 0 {
            let (year, bought) = (self.purchase_year, self.bought_in_year);
            let purchase =
                |bought_change| PurchaseDetails { year, bought_change, ..PurchaseDetails::default() };
            self.record_purchase(purchase(-bought))?;
            heir.record_purchase(purchase(bought))?;
        }

        let arrival = EntryRequest {
            other_key: key.map(str::to_owned),
            ..merge_request(EntryKind::MergeIn, self.member())
        };
        if has_more_than_pending || pending.is_empty() {
            heir.credit_lots(by_expiry(spendable))?;
            heir.debt = money::add(heir.debt, debt, "the member's debt")?;
            heir.draft.debt_change = debt;
            heir.post(arrival.clone())?;
        }
        for WaitingPoints { wait, part } in pending {
            heir.credit(part.points, part.lot.expires_at, Some(wait.ends_at))?;
            heir.post(EntryRequest { arguments: Some(part.lot.sequence.to_string()), ..arrival.clone() })?;
        }
        let departure =
            EntryRequest { key: key.map(str::to_owned), ..merge_request(EntryKind::MergeOut, heir.member()) };
        self.heir = Some(taken);
        Ok(Some(self.push_entry(departure)))
    }

    /// Brings `points` of the heir's here, for a debit. The heir's balance must cover them.
    pub(super) fn draw_from_heir(&mut self, points: i64) -> Result<()> {
        let member = self.member();
        let Some(Heir { account: heir, .. }) = self.heir.as_deref_mut() else { return Ok(()) };
        let (parts, arrival) = (heir.debit(points)?, merge_request(EntryKind::MergeIn, heir.member()));
        heir.push_entry(merge_request(EntryKind::MergeOut, member));
        self.credit_lots(by_expiry(parts))?;
        self.push_entry(arrival);
        Ok(())
    }

    /// Brings up to `wanted` of a lot's points back from the heir, so that the lot's credit can be undone.
    pub(super) fn reclaim(&mut self, lot: LotId, mut wanted: PointsBySource) -> Result<()> {
        let member = self.member();
        let Some(heir) = self.heir() else { return Ok(()) };
        let (heirs_lots, arrival) =
            (heir.lots_inherited_from(member, lot)?, merge_request(EntryKind::MergeIn, heir.member()));
        let missing = wanted.total() - self.lots.points_in(lot)?.total();
        let mut wanted = wanted.take(missing.min(self.handed_over(lot)?).max(0));
        let mut points = PointsBySource::EMPTY;
        let Some(Heir { account: heir, .. }) = self.heir.as_deref_mut() else { return Ok(()) };
        for (heirs_lot, wait) in heirs_lots {
            let taken = heir.take_from_lot(heirs_lot, wait, wanted)?;
            if !taken.is_empty() {
                heir.push_entry(merge_request(EntryKind::MergeOut, member));
                wanted.take_preferring(taken);
                points += taken;
            }
        }
        if points.is_empty() {
            return Ok(());
        }
        if self.has_lapsed(lot) {
            // The points lapsed in the heir's ledger, so they change no total here.
            *self.lots.points_in(lot)? += points;
            self.record_move(LotPoints { lot, points });
        } else {
            self.credit_to_lot(LotPoints { lot, points })?;
        }
        self.push_entry(arrival);
        Ok(())
    }

    /// What is unspent of a lot that is not pending, here or with the heir.
    pub(super) fn unspent_in(&mut self, lot: LotId) -> Result<i64> {
        let member = self.member();
        let Some(Heir { account: heir, .. }) = self.heir.as_deref_mut() else {
            return Ok(self.lots.points_in(lot)?.total());
        };
        let mut unspent = 0;
        for (heirs_lot, _) in heir.lots_inherited_from(member, lot)? {
            unspent += heir.unspent_in(heirs_lot)?;
        }
        Ok(unspent.min(self.handed_over(lot)?))
    }

    /// The lots of this account that may have points of a merged `member`'s lot, each with its wait.
    fn lots_inherited_from(&self, member: &str, lot: LotId) -> Result<Vec<(LotId, Option<WaitId>)>> {
        let number = lot.sequence.to_string();
        let stored = self.store.children(member, &[EntryKind::MergeIn])?;
        let arrivals = stored.iter().chain(self.unsaved_entries.iter().map(|unsaved| &unsaved.entry));
        let may_have_lot = |LedgerEntry { request, .. }: &&LedgerEntry| {
            request.kind == EntryKind::MergeIn
                && request.parent.as_deref() == Some(member)
                && request.arguments.as_ref().is_none_or(|pending_lot| *pending_lot == number)
        };
        let mut heirs_lots = Vec::from_iter(
            arrivals
                .filter(may_have_lot)
                .map(|entry| (LotId { sequence: entry.sequence, ..lot }, entry.wait())),
        );
        // A lot that arrived pending comes first, since it has only this lot's points. The others mix all the merged
        // member's lots of one expiry.
        heirs_lots.sort_unstable_by_key(|&(heirs_lot, wait)| (wait.is_none(), heirs_lot));
        Ok(heirs_lots)
    }

    /// How many of a lot's points the heir has been given, less those that have been brought back.
    fn handed_over(&self, lot: LotId) -> Result<i64> {
        let Some(heir) = self.heir() else { return Ok(0) };
        let kinds = [EntryKind::MergeOut, EntryKind::MergeIn];
        let in_lot = |parts: &[LotPoints]| -> i64 {
            parts.iter().filter(|part| part.lot == lot).map(|part| part.points.total()).sum()
        };
        let mut points = 0;
        for entry in self.store.children(heir.member(), &kinds)? {
            points += in_lot(&self.store.taken_by(entry.sequence)?);
        }
        for unsaved in &self.unsaved_entries {
            let request = &unsaved.entry.request;
            if kinds.contains(&request.kind) && request.parent.as_deref() == Some(heir.member()) {
                points -= in_lot(&unsaved.moves);
            }
        }
        Ok(points)
    }
}

/// One side of a merge. The other member is also the `parent`, whose index finds the entry again.
pub fn merge_request(kind: EntryKind, other_member: &str) -> EntryRequest {
    EntryRequest::new(kind, 0).with_counterparty(other_member).with_parent(other_member)
}
