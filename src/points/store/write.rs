//! Writing what a call did to an account.

use super::{Joined, Member, sparse};
use crate::error::Result;
use crate::pg::row::{Columns, ToRow};
use crate::pg::sql;
use crate::points::account::{Account, Slot};
use crate::points::entry::{Entry, Posting};
use crate::points::lot::{LotId, Parcel, Wait};

impl Member<'_> {
    /// Writes nothing, and says so, if another transaction has changed the member since their row was read.
    pub fn save(&self, account: &Account) -> Result<bool> {
        if !self.replace(account.summary())? {
            return Ok(false);
        }
        for posting in account.postings() {
            self.append(posting)?;
        }
        for (lot, slot) in account.shelf().changed_lots() {
            self.save_lot(lot, slot)?;
        }
        for (wait, lot, slot) in account.shelf().changed_waits() {
            self.save_waiting(wait, lot, slot)?;
        }
        Ok(true)
    }

    fn append(&self, Posting { entry, moves, status_points }: &Posting) -> Result<()> {
        let db = self.program.db;
        let query = sql!(
            "INSERT INTO loyalty._entries (
                 program, member, kind, asked, key, other_key, parent, counterparty, note, arguments,
                 sequence, points, bought, bonus, earned, other, balance, effective_at, created_at,
                 expires_at, available_at, year, allowance, price_cents, refunded_bonus, bought_ytd,
                 settings_version)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19,
                     $20, $21, $22, $23, $24, $25, $26, $27)"
        );
        db.write(query, self.with(EntryRow(entry)))?;
        for &parcel in moves {
            let query = sql!(
                "INSERT INTO loyalty._lot_moves (
                     program, member, sequence, expires_at, lot, bought, bonus, earned, other)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"
            );
            db.write(query, self.with(Joined((entry.sequence,), parcel)))?;
        }
        for &(earned_at, points) in status_points {
            let query = sql!(
                "INSERT INTO loyalty._status_points (program, member, earned_at, sequence, points)
                 VALUES ($1, $2, $3, $4, $5)"
            );
            db.write(query, self.with((earned_at, entry.sequence, points)))?;
        }
        Ok(())
    }

    fn save_lot(&self, lot: LotId, Slot { stored, current }: Slot) -> Result<u64> {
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
        self.program.db.write(query, self.with(Parcel { lot, mix: current }))
    }

    fn save_waiting(&self, wait: Wait, lot: LotId, Slot { stored, current }: Slot) -> Result<u64> {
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
        self.program
            .db
            .write(query, self.with(Joined((wait.ends_at, wait.sequence), Parcel { lot, mix: current })))
    }
}

struct EntryRow<'a>(&'a Entry);

impl ToRow for EntryRow<'_> {
    fn write(&self, columns: &mut Columns) -> Result<()> {
        let Self(entry @ Entry { request, sale, .. }) = self;
        (&*request.kind, sparse(request.points), &request.key, &request.other_key).write(columns)?;
        (&request.parent, &request.counterparty, &request.note, &request.arguments).write(columns)?;
        Joined((entry.sequence, entry.points), entry.change).write(columns)?;
        (entry.balance, entry.effective_at, entry.created_at, entry.expires_at, entry.available_at)
            .write(columns)?;
        (sparse(sale.year), sparse(sale.allowance), sparse(sale.price_cents)).write(columns)?;
        (sparse(sale.refunded_bonus), sparse(sale.bought_ytd), sparse(sale.settings_version)).write(columns)
    }
}
