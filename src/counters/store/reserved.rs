//! The queries on reserved claims: the rows that say which part of a count is held only until a deadline.

use super::{keyed, of_counter};
use crate::counters::claim::{Claim, net};
use crate::counters::counter::{Bounds, Counter, CounterKey, Slot};
use crate::counters::headroom::Headroom;
use crate::error::Result;
use crate::money::Cents;
use crate::pg::row::{FromRow, Joined, RowReader};
use crate::pg::{check_interrupts, sql};
use crate::program::Program;
use crate::time::Timestamp;

/// A place in the order of one counter's reserved claims.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::counters) struct ClaimPosition {
    deadline: Timestamp,
    order_id: String,
}

impl ClaimPosition {
    pub fn first() -> Self {
        Self { deadline: Timestamp::MIN, order_id: String::new() }
    }

    /// The least position that comes after this position. A text cannot hold a zero byte.
    pub fn next(&self) -> Self {
        Self { deadline: self.deadline, order_id: format!("{}\u{1}", self.order_id) }
    }
}

pub(in crate::counters) struct LapsedClaim {
    pub position: ClaimPosition,
    pub claim: Claim,
}

/// The columns that `Claim` reads.
macro_rules! claim_columns {
    () => {
        " counter, nullif(holder, ''), nullif(period, '-infinity'), is_limited, uses, cents "
    };
}

/// The rest of a query for up to `$8` claims on a counter that lapsed by `$7`, from the position in `$5` and `$6` on.
macro_rules! lapsed_claims {
    ($condition:literal) => {
        concat!(
            " FROM loyalty._reserved_claims WHERE",
            of_counter!(),
            "AND (expires_at, order_id) >= ($5, $6) AND expires_at <= $7 ",
            $condition,
            " ORDER BY expires_at, order_id LIMIT $8 "
        )
    };
}

impl FromRow for Claim {
    fn read(columns: &mut RowReader) -> Result<Self> {
        check_interrupts();
        let Joined(key, (was_limited, uses, cents)) = FromRow::read(columns)?;
        Ok(Self { counter: Counter::recorded(key, was_limited), uses, cents })
    }
}

impl FromRow for LapsedClaim {
    fn read(columns: &mut RowReader) -> Result<Self> {
        let Joined((deadline, order_id), claim) = FromRow::read(columns)?;
        Ok(Self { position: ClaimPosition { deadline, order_id }, claim })
    }
}

/// Records that claims which were just taken are held only until `deadline`. Gives the number of rows.
pub fn insert(program: &Program, order_id: &str, claims: Vec<Claim>, deadline: Timestamp) -> Result<u64> {
    let query = sql!(
        "INSERT INTO loyalty._reserved_claims (
             program, counter, holder, period, order_id, expires_at, is_limited, uses, cents)
         VALUES ($1, $2, $3, coalesce($4, '-infinity'), $5, $6, $7, $8, $9)"
    );
    let insert = |Claim { counter, uses, cents }: &Claim| {
        let values = (order_id, deadline, counter.is_limited(), uses, cents);
        program.db.write(query, keyed(program, &counter.key, values))
    };
    net(claims)?.iter().map(insert).sum()
}

/// Lets a reservation's claims stand for good. Gives how many of them were still there.
pub fn make_lasting(program: &Program, order_id: &str) -> Result<u64> {
    let query = sql!("DELETE FROM loyalty._reserved_claims WHERE program = $1 AND order_id = $2");
    program.db.write(query, (program.name(), order_id))
}

/// Gives how many of the reservation's claims were still there.
pub fn set_deadline(program: &Program, order_id: &str, deadline: Timestamp) -> Result<u64> {
    let query =
        sql!("UPDATE loyalty._reserved_claims SET expires_at = $3 WHERE program = $1 AND order_id = $2");
    program.db.write(query, (program.name(), order_id, deadline))
}

/// Deletes what is left of a reservation's claims. The caller must give them back to the counters.
pub fn delete(program: &Program, order_id: &str) -> Result<Vec<Claim>> {
    let query = sql!(concat!(
        "DELETE FROM loyalty._reserved_claims WHERE program = $1 AND order_id = $2 RETURNING",
        claim_columns!()
    ));
    program.db.write_returning(query, (program.name(), order_id))
}

/// Does what `delete` does for many reservations, and sums the claims on each counter.
pub fn delete_all(program: &Program, order_ids: &[String]) -> Result<Vec<Claim>> {
    let query = sql!(
        "WITH deleted AS (DELETE FROM loyalty._reserved_claims WHERE program = $1 AND order_id = ANY ($2) RETURNING *)
         SELECT counter, nullif(holder, ''), nullif(period, '-infinity'), bool_or(is_limited),
                sum(uses)::bigint, sum(cents)::bigint
         FROM deleted GROUP BY counter, holder, period"
    );
    program.db.write_returning(query, (program.name(), order_ids))
}

pub(in crate::counters) fn of_order(program: &Program, order_id: &str) -> Result<Vec<Claim>> {
    let query = sql!(concat!(
        "SELECT",
        claim_columns!(),
        "FROM loyalty._reserved_claims WHERE program = $1 AND order_id = $2"
    ));
    program.db.read(query, (program.name(), order_id))
}

pub(in crate::counters) fn read_lapsed(
    program: &Program,
    key: &CounterKey,
    start: &ClaimPosition,
    count: i64,
    except_order: Option<&str>,
) -> Result<Vec<LapsedClaim>> {
    let query = sql!(concat!(
        "SELECT expires_at, order_id,",
        claim_columns!(),
        lapsed_claims!("AND order_id IS DISTINCT FROM $9")
    ));
    let range = (start.deadline, &start.order_id, program.now(), count, except_order);
    program.db.read(query, keyed(program, key, range))
}

pub(in crate::counters) struct QuotaAndLapsed {
    pub quota: Headroom,
    /// The quota once the lapsed claim has been given back.
    pub freed: Headroom,
    pub position: ClaimPosition,
}

/// Reads a slot's valid quota and the first lapsed claim from `start` on, in one statement. Gives `None` if either
/// is missing.
pub(in crate::counters) fn quota_with_next_lapsed(
    program: &Program,
    counter: &Counter,
    slot: Slot,
    start: &ClaimPosition,
) -> Result<Option<QuotaAndLapsed>> {
    let query = sql!(concat!(
        "SELECT uses_left, cents_left, l.uses, l.cents, expires_at, order_id
         FROM loyalty._counters, (
             SELECT uses, cents, expires_at, order_id FROM loyalty._reserved_claims WHERE",
        of_counter!(),
        "AND (expires_at, order_id) >= ($5, $6) AND expires_at <= $7 ORDER BY expires_at, order_id LIMIT 1) l
         WHERE",
        of_counter!(),
        "AND slot = $8 AND limits_version >= $9 AND NOT is_overdrawn"
    ));
    let others = (start.deadline, &start.order_id, program.now(), slot, counter.limits_version);
    let found: Option<Joined<Bounds, (i64, Cents, Timestamp, String)>> =
        program.db.read_one(query, keyed(program, &counter.key, others))?;
    Ok(found.map(|Joined(quota, (uses, cents, deadline, order_id))| {
        let (quota, position) = (Headroom::from(quota), ClaimPosition { deadline, order_id });
        QuotaAndLapsed { quota, freed: quota.less(-uses, -cents), position }
    }))
}

/// Passes over the claims that are locked, and gives the deleted claims in no order.
pub(in crate::counters) fn delete_lapsed(
    program: &Program,
    key: &CounterKey,
    start: &ClaimPosition,
    count: i64,
) -> Result<Vec<LapsedClaim>> {
    let query = sql!(concat!(
        "DELETE FROM loyalty._reserved_claims WHERE ctid = ANY (ARRAY(SELECT ctid",
        lapsed_claims!(""),
        "FOR UPDATE SKIP LOCKED)) RETURNING expires_at, order_id,",
        claim_columns!()
    ));
    let range = (start.deadline, &start.order_id, program.now(), count);
    program.db.write_returning(query, keyed(program, key, range))
}

pub(in crate::counters) fn lock(program: &Program, key: &CounterKey, position: &ClaimPosition) -> Result<()> {
    let query = sql!(concat!(
        "SELECT FROM loyalty._reserved_claims WHERE",
        of_counter!(),
        "AND order_id = $5 FOR UPDATE"
    ));
    program.db.write(query, keyed(program, key, (&position.order_id,))).map(drop)
}
