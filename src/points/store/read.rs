//! Reading one member's lots and ledger.

use super::columns::{unknown_kind, zero_if_null};
use super::members::StoredMember;
use crate::error::Result;
use crate::pg::row::{FromRow, Joined, RowReader};
use crate::pg::{check_interrupts, sql};
use crate::points::account::AccountStore;
use crate::points::entry::{EntryRequest, LedgerEntry, PurchaseDetails};
use crate::points::kind::EntryKind;
use crate::points::lot::{LotId, LotPoints, PointsBySource, WaitId, WaitingPoints};
use crate::time::Timestamp;

/// The query for the member's entries that meet a condition.
macro_rules! select_entries {
    ($condition:literal) => {
        sql!(concat!(
            "SELECT kind, asked, key, other_key, parent, counterparty, note, arguments,
                    sequence, points, bought, bonus, earned, other, balance, effective_at, created_at,
                    expires_at, available_at, year, allowance, price_cents, refunded_bonus, bought_ytd,
                    settings_version, offer, rule_points
             FROM loyalty._entries WHERE program = $1 AND member = $2 AND ",
            $condition
        ))
    };
}

impl AccountStore for StoredMember<'_> {
    fn member(&self) -> &str {
        self.name
    }

    fn is_erased(&self) -> bool {
        self.marks.is_erased
    }

    fn require_unmerged(&self) -> Result<()> {
        if self.is_merged() { Err(self.merged_error()?) } else { Ok(()) }
    }

    fn check_interrupts(&self) {
        check_interrupts();
    }

    fn lots_from(&self, first: LotId, count: i64) -> Result<Vec<LotPoints>> {
        let query = sql!(
            "SELECT expires_at, lot, bought, bonus, earned, other FROM loyalty._lots
             WHERE program = $1 AND member = $2 AND (expires_at, lot) >= ($3, $4)
             ORDER BY expires_at, lot LIMIT $5"
        );
        self.program.db.read(query, self.parameters((first.expires_at, first.sequence, count)))
    }

    fn lot(&self, id: LotId) -> Result<PointsBySource> {
        let query = sql!(
            "SELECT bought, bonus, earned, other FROM loyalty._lots
             WHERE program = $1 AND member = $2 AND expires_at = $3 AND lot = $4"
        );
        Ok(self
            .program
            .db
            .read_one(query, self.parameters((id.expires_at, id.sequence)))?
            .unwrap_or_default())
    }

    fn waiting(&self, first: WaitId, last: WaitId) -> Result<Vec<WaitingPoints>> {
        let query = sql!(
            "SELECT available_at, sequence, expires_at, lot, bought, bonus, earned, other
             FROM loyalty._waiting_lots
             WHERE program = $1 AND member = $2 AND available_at BETWEEN $3 AND $4 AND sequence BETWEEN $5 AND $6"
        );
        let range = (first.ends_at, last.ends_at, first.sequence, last.sequence);
        let rows = self.program.db.read(query, self.parameters(range))?.into_iter();
        Ok(rows
            .map(|Joined((ends_at, sequence), part)| WaitingPoints {
                wait: WaitId { ends_at, sequence },
                part,
            })
            .collect())
    }

    fn next_wait_end(&self, instant: Timestamp) -> Result<Option<Timestamp>> {
        let query = sql!(
            "SELECT available_at FROM loyalty._waiting_lots
             WHERE program = $1 AND member = $2 AND available_at > $3 ORDER BY available_at LIMIT 1"
        );
        self.program.db.read_one(query, self.parameters((instant,)))
    }

    fn has_key(&self, key: &str) -> Result<bool> {
        // With a column that the index lacks, the plan is an ordinary index scan, and so runs directly.
        let query =
            sql!("SELECT points FROM loyalty._entries WHERE program = $1 AND member = $2 AND key = $3");
        Ok(self.row.sequence > 0
            && self.program.db.read_one::<i64>(query, self.parameters((key,)))?.is_some())
    }

    fn entry(&self, key: &str) -> Result<Option<LedgerEntry>> {
        self.program.db.read_one(select_entries!("key = $3"), self.parameters((key,)))
    }

    fn children(&self, parent: &str, kinds: &[EntryKind]) -> Result<Vec<LedgerEntry>> {
        let kinds: Vec<&str> = kinds.iter().map(|kind| kind.name()).collect();
        self.program
            .db
            .read(select_entries!("parent = $3 AND kind = ANY ($4)"), self.parameters((parent, kinds)))
    }

    fn taken_by(&self, sequence: i64) -> Result<Vec<LotPoints>> {
        let query = sql!(
            "SELECT expires_at, lot, -bought, -bonus, -earned, -other FROM loyalty._lot_moves
             WHERE program = $1 AND member = $2 AND sequence = $3 ORDER BY expires_at, lot"
        );
        self.program.db.read(query, self.parameters((sequence,)))
    }

    fn bought_in(&self, year: i32) -> Result<i64> {
        let query = sql!(
            "SELECT coalesce(sum(allowance), 0)::bigint FROM loyalty._entries
             WHERE program = $1 AND member = $2 AND year = $3"
        );
        Ok(self.program.db.read_one(query, self.parameters((year,)))?.unwrap_or(0))
    }
}

impl StoredMember<'_> {
    pub fn key_of(&self, sequence: i64) -> Result<Option<String>> {
        let query =
            sql!("SELECT key FROM loyalty._entries WHERE program = $1 AND member = $2 AND sequence = $3");
        self.program.db.read_one(query, self.parameters((sequence,)))
    }

    /// How many of the purchases that the member has paid for count toward an offer's `per_member_limit`.
    pub fn offer_uses(&self, offer: &str) -> Result<i64> {
        if self.marks.has_merged_ids {
            return self.offer_uses_of_all_ids(offer);
        }
        let query =
            sql!("SELECT uses FROM loyalty._offer_uses WHERE program = $1 AND member = $2 AND offer = $3");
        Ok(self.program.db.read_one(query, self.parameters((offer,)))?.unwrap_or(0))
    }

    /// The balance as the `balances` view works it out, from every live lot.
    pub fn balance_from_lots(&self) -> Result<i64> {
        let query = sql!("SELECT available - debt FROM loyalty._holdings WHERE program = $1 AND member = $2");
        Ok(self.program.db.read_one(query, self.parameters(()))?.unwrap_or(0))
    }
}

impl FromRow for LedgerEntry {
    fn read(columns: &mut RowReader) -> Result<Self> {
        let kind: String = columns.take()?;
        Ok(Self {
            request: EntryRequest {
                kind: EntryKind::from_name(&kind).ok_or_else(|| unknown_kind(&kind))?,
                points: zero_if_null(columns)?,
                key: columns.take()?,
                other_key: columns.take()?,
                parent: columns.take()?,
                counterparty: columns.take()?,
                note: columns.take()?,
                arguments: columns.take()?,
            },
            sequence: columns.take()?,
            points: columns.take()?,
            change: PointsBySource::read(columns)?,
            balance: columns.take()?,
            effective_at: columns.take()?,
            created_at: columns.take()?,
            expires_at: columns.take()?,
            available_at: columns.take()?,
            purchase: PurchaseDetails {
                year: columns.take::<Option<i32>>()?.unwrap_or(0),
                bought_change: zero_if_null(columns)?,
                price_cents: zero_if_null(columns)?,
                refunded_bonus: zero_if_null(columns)?,
                bought_ytd: zero_if_null(columns)?,
                settings_version: columns.take::<Option<i32>>()?.unwrap_or(0),
                offer: columns.take()?,
            },
            rule_points: zero_if_null(columns)?,
        })
    }
}
