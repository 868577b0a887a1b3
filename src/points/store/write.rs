//! Writing what a call did to an account.

use super::columns::null_if_zero;
use super::members::StoredMember;
use crate::error::Result;
use crate::events;
use crate::pg::row::{Joined, RowWriter, ToRow};
use crate::pg::sql;
use crate::points::account::{Account, RowChange, inconsistent};
use crate::points::entry::{LedgerEntry, OfferUse, StatusPoints, UnsavedEntry};
use crate::points::kind::EntryKind;
use crate::points::lot::{LotId, LotPoints, WaitId};

impl StoredMember<'_> {
    /// Stores the account. Returns false, and writes nothing, if another transaction has changed the member since
    /// their row was read.
    pub fn save(&self, account: &Account) -> Result<bool> {
        if !self.replace(account.to_row())? {
            return Ok(false);
        }
        for unsaved in account.unsaved_entries() {
            self.append(unsaved)?;
        }
        for (lot, change) in account.lots().changed_lots() {
            self.save_lot(lot, change)?;
        }
        for (&(wait, lot), &change) in account.lots().changed_waits() {
            self.save_waiting(wait, lot, change)?;
        }
        Ok(true)
    }

    fn append(&self, UnsavedEntry { entry, moves, status_points, offer_use }: &UnsavedEntry) -> Result<()> {
        let db = self.program.db;
        let query = sql!(
            "INSERT INTO loyalty._entries (
                 program, member, kind, asked, key, other_key, parent, counterparty, note, arguments,
                 sequence, points, bought, bonus, earned, other, balance, effective_at, created_at,
                 expires_at, available_at, year, allowance, price_cents, refunded_bonus, bought_ytd,
                 settings_version, offer, rule_points, actor)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19,
                     $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, $30)"
        );
        // Nobody asked for a lapse or a repayment, whichever call writes it.
        let is_requested = !matches!(entry.request.kind, EntryKind::Expire | EntryKind::Repay);
        let actor = if is_requested { db.actor()? } else { None };
        db.write(query, self.parameters(Joined(EntryRow(entry), (actor,))))?;
        if entry.points != 0 && entry.request.kind != EntryKind::Import {
            events::points_changed(self.program, self.name, entry.sequence)?;
        }
        for &part in moves {
            let query = sql!(
                "INSERT INTO loyalty._lot_moves (
                     program, member, sequence, expires_at, lot, bought, bonus, earned, other)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"
            );
            db.write(query, self.parameters(Joined((entry.sequence,), part)))?;
        }
        for &StatusPoints { earned_at, points } in status_points {
            let query = sql!(
                "INSERT INTO loyalty._status_points (program, member, earned_at, sequence, points)
                 VALUES ($1, $2, $3, $4, $5)"
            );
            db.write(query, self.parameters((earned_at, entry.sequence, points)))?;
        }
        match offer_use {
            Some(OfferUse { offer, change: ..0, .. }) => {
                self.give_use_back(offer, entry.request.parent.as_deref())
            }
            Some(OfferUse { buyer, offer, change }) => {
                let query = sql!(
                    "INSERT INTO loyalty._offer_uses AS stored (program, member, offer, uses) VALUES ($1, $2, $3, $4)
                     ON CONFLICT (program, member, offer) DO UPDATE SET uses = stored.uses + $4"
                );
                db.write(query, (self.program.name(), buyer, offer, change)).map(drop)
            }
            None => Ok(()),
        }
    }

    /// A refund does not lock a gift's buyer. If the update waits for their erasure it finds no row, and a second one
    /// reads their pseudonym from the purchase.
    fn give_use_back(&self, offer: &str, purchase_key: Option<&str>) -> Result<()> {
        let query = sql!(
            "UPDATE loyalty._offer_uses SET uses = uses - 1
             WHERE program = $1 AND offer = $3
               AND member = (SELECT coalesce(e.counterparty, e.member) FROM loyalty._entries e
                             WHERE e.program = $1 AND e.member = $2 AND e.key = $4)"
        );
        let update = || self.program.db.write(query, self.parameters((offer, purchase_key)));
        if update()? == 0 && update()? == 0 {
            return Err(inconsistent("an offer's use is missing"));
        }
        Ok(())
    }

    fn save_lot(&self, lot: LotId, RowChange { stored, current }: RowChange) -> Result<u64> {
        let query = if current.is_empty() {
            sql!(
                "DELETE FROM loyalty._lots WHERE program = $1 AND member = $2 AND expires_at = $3 AND lot = $4"
            )
        } else if stored.is_empty() {
            sql!(
                "INSERT INTO loyalty._lots (program, member, expires_at, lot, bought, bonus, earned, other)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"
            )
        } else {
            sql!(
                "UPDATE loyalty._lots SET bought = $5, bonus = $6, earned = $7, other = $8
                 WHERE program = $1 AND member = $2 AND expires_at = $3 AND lot = $4"
            )
        };
        self.program.db.write(query, self.parameters(LotPoints { lot, points: current }))
    }

    fn save_waiting(
        &self,
        wait: WaitId,
        lot: LotId,
        RowChange { stored, current }: RowChange,
    ) -> Result<u64> {
        let query = if current.is_empty() {
            sql!(
                "DELETE FROM loyalty._waiting_lots
                 WHERE (program, member, available_at, sequence, expires_at, lot) = ($1, $2, $3, $4, $5, $6)"
            )
        } else if stored.is_empty() {
            sql!(
                "INSERT INTO loyalty._waiting_lots (
                     program, member, available_at, sequence, expires_at, lot, bought, bonus, earned, other)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"
            )
        } else {
            sql!(
                "UPDATE loyalty._waiting_lots SET bought = $7, bonus = $8, earned = $9, other = $10
                 WHERE (program, member, available_at, sequence, expires_at, lot) = ($1, $2, $3, $4, $5, $6)"
            )
        };
        self.program.db.write(
            query,
            self.parameters(Joined((wait.ends_at, wait.sequence), LotPoints { lot, points: current })),
        )
    }
}

/// An entry in the order of the columns that `append` lists.
struct EntryRow<'a>(&'a LedgerEntry);

impl ToRow for EntryRow<'_> {
    fn write(&self, columns: &mut RowWriter) -> Result<()> {
        let Self(entry @ LedgerEntry { request, purchase, .. }) = self;
        (request.kind.name(), null_if_zero(request.points), &request.key, &request.other_key)
            .write(columns)?;
        (&request.parent, &request.counterparty, &request.note, &request.arguments).write(columns)?;
        Joined((entry.sequence, entry.points), entry.change).write(columns)?;
        (entry.balance, entry.effective_at, entry.created_at, entry.expires_at, entry.available_at)
            .write(columns)?;
        (
            null_if_zero(purchase.year),
            null_if_zero(purchase.bought_change),
            null_if_zero(purchase.price_cents),
        )
            .write(columns)?;
        (
            null_if_zero(purchase.refunded_bonus),
            null_if_zero(purchase.bought_ytd),
            null_if_zero(purchase.settings_version),
            &purchase.offer,
            null_if_zero(entry.rule_points),
        )
            .write(columns)
    }
}
