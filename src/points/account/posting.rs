//! Turning what has moved into ledger entries, and adding the `repay` and `expire` entries that follow.

use std::mem;

use super::state::Account;
use crate::error::Result;
use crate::points::entry::{EntryRequest, LedgerEntry, UnsavedEntry};
use crate::points::kind::EntryKind;

/// Which points may pay a debt, after any overdue points.
#[derive(Clone, Copy)]
pub(super) enum RepayFrom {
    Spendable,
    SpendableThenPending,
}

impl Account<'_> {
    /// Makes an entry of all that has moved since the last entry, and then the entries that follow from it.
    pub fn post(&mut self, request: EntryRequest) -> Result<LedgerEntry> {
        let mut unsaved = self.close_draft(request);
        let position = self.unsaved_entries.len();
        if let Some(heir) = &mut self.heir {
            heir.status_points.extend(&unsaved.status_points);
        }
        self.post_consequences()?;
        // The caller is told the balance after the entries that follow from the request.
        unsaved.entry.balance = self.balance();
        let entry = unsaved.entry.clone();
        self.unsaved_entries.insert(position, unsaved);
        Ok(entry)
    }

    /// Makes the `repay` and `expire` entries that follow from a caller's change, and marks the account for storing.
    pub fn post_consequences(&mut self) -> Result<()> {
        self.repay_debt(RepayFrom::SpendableThenPending)?;
        self.post_lapse();
        self.has_posted = true;
        self.pass_on()
    }

    /// As `post`, for an entry from which nothing follows.
    pub(super) fn push_entry(&mut self, request: EntryRequest) -> LedgerEntry {
        let unsaved = self.close_draft(request);
        let entry = unsaved.entry.clone();
        self.unsaved_entries.push(unsaved);
        self.has_posted = true;
        entry
    }

    /// Pays as much of any debt as the member's points cover. Overdue points that are not needed lapse.
    pub(super) fn repay_debt(&mut self, from: RepayFrom) -> Result<()> {
        let mut paid = self.take_overdue(self.debt)?;
        if paid < self.debt {
            paid += match from {
                RepayFrom::Spendable => self.take_spendable(self.debt - paid)?,
                RepayFrom::SpendableThenPending => self.take_spendable_then_pending(self.debt - paid)?,
            };
        }
        if paid > 0 {
            self.debt -= paid;
            self.draft.debt_change = -paid;
            self.post_unrequested(EntryKind::Repay);
        }
        Ok(())
    }

    /// Makes an `expire` entry for the points that have lapsed since the last such entry, if there are any.
    pub(super) fn post_lapse(&mut self) {
        if !self.lapsing.is_empty() {
            self.draft.change = -mem::take(&mut self.lapsing);
            self.post_unrequested(EntryKind::Expire);
        }
    }

    fn post_unrequested(&mut self, kind: EntryKind) {
        let unsaved = self.close_draft(EntryRequest::new(kind, 0));
        self.unsaved_entries.push(unsaved);
    }

    fn close_draft(&mut self, request: EntryRequest) -> UnsavedEntry {
        let draft = mem::take(&mut self.draft);
        self.sequence += 1;
        let entry = LedgerEntry {
            request,
            sequence: self.sequence,
            points: draft.change.total() - draft.debt_change,
            change: draft.change,
            balance: self.balance(),
            effective_at: self.clock,
            created_at: self.now,
            expires_at: draft.expires_at,
            available_at: draft.available_at,
            purchase: draft.purchase,
            rule_points: draft.rule_points,
        };
        UnsavedEntry {
            entry,
            moves: draft.moves,
            status_points: draft.status_points,
            offer_use: draft.offer_use,
        }
    }
}
