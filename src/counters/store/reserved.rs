//! The queries on reserved claims: the rows that say which part of a count is held only until a deadline.

use super::{keyed, of_counter};
use crate::counters::claim::{Claim, net};
use crate::counters::counter::{Counter, CounterKey};
use crate::error::Result;
use crate::pg::row::{FromRow, Joined, RowReader};
use crate::pg::{check_interrupts, sql};
use crate::program::Program;
use crate::time::Timestamp;

/// A place in the order of one counter's reserved claims.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::counters) struct ClaimCursor {
    deadline: Timestamp,
    order_id: String,
}

impl ClaimCursor {
    pub fn first() -> Self {
        Self { deadline: Timestamp::MIN, order_id: String::new() }
    }

    /// The least cursor that comes after this cursor. A text cannot hold a zero byte.
    pub fn next(&self) -> Self {
        Self { deadline: self.deadline, order_id: format!("{}\u{1}", self.order_id) }
    }
}

pub(in crate::counters) struct LapsedClaim {
    pub cursor: ClaimCursor,
    pub claim: Claim,
}

/// The columns that `Claim` reads.
macro_rules! claim_columns {
    () => {
        " counter, nullif(holder, ''), nullif(period, '-infinity'), is_limited, uses, cents "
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
        Ok(Self { cursor: ClaimCursor { deadline, order_id }, claim })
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

/// Up to `count` lapsed claims from `start` on.
///
/// An index scan checks every entry in its range on a page before it returns the first. The claim at `start` is usually
/// enough, so this and `delete_lapsed` begin with a range of that one deadline.
pub(in crate::counters) fn read_lapsed(
    program: &Program,
    key: &CounterKey,
    start: &ClaimCursor,
    count: i64,
    except_order: Option<&str>,
) -> Result<Vec<LapsedClaim>> {
    let query = sql!(concat!(
        "SELECT expires_at, order_id,",
        claim_columns!(),
        "FROM loyalty._reserved_claims WHERE",
        of_counter!(),
        "AND expires_at >= $5 AND expires_at <= $6 AND order_id >= $7 AND order_id IS DISTINCT FROM $8
         ORDER BY expires_at, order_id LIMIT $9"
    ));
    let read = |earliest: Timestamp, latest: Timestamp, first_order_id: &str, count: i64| {
        program.db.read(query, keyed(program, key, (earliest, latest, first_order_id, except_order, count)))
    };
    let (deadline, now) = (start.deadline, program.now());
    if deadline == Timestamp::MIN {
        return read(deadline, now, "", count);
    }
    let mut claims = read(deadline, deadline.min(now), &start.order_id, count)?;
    let missing = count - claims.len() as i64;
    if missing > 0 && deadline < now {
        claims.extend(read(Timestamp(deadline.0 + 1), now, "", missing)?);
    }
    Ok(claims)
}

/// Deletes up to `count` lapsed claims from `start` on, passing over locked ones, and gives them in no order.
/// It may give fewer while more remain. It gives none only when no unlocked lapsed claim is left.
pub(in crate::counters) fn delete_lapsed(
    program: &Program,
    key: &CounterKey,
    start: &ClaimCursor,
    count: i64,
) -> Result<Vec<LapsedClaim>> {
    let query = sql!(concat!(
        "DELETE FROM loyalty._reserved_claims WHERE ctid = ANY (ARRAY(
             SELECT ctid FROM loyalty._reserved_claims WHERE",
        of_counter!(),
        "AND (expires_at, order_id) >= ($5, $6) AND expires_at <= $7
             ORDER BY expires_at, order_id LIMIT $8 FOR UPDATE SKIP LOCKED))
         RETURNING expires_at, order_id,",
        claim_columns!()
    ));
    let delete_until = |latest: Timestamp| {
        program
            .db
            .write_returning(query, keyed(program, key, (start.deadline, &start.order_id, latest, count)))
    };
    let claims = delete_until(start.deadline.min(program.now()))?;
    if claims.is_empty() { delete_until(program.now()) } else { Ok(claims) }
}

pub(in crate::counters) fn lock(program: &Program, key: &CounterKey, cursor: &ClaimCursor) -> Result<()> {
    let query = sql!(concat!(
        "SELECT FROM loyalty._reserved_claims WHERE",
        of_counter!(),
        "AND order_id = $5 FOR UPDATE"
    ));
    program.db.write(query, keyed(program, key, (&cursor.order_id,))).map(drop)
}
