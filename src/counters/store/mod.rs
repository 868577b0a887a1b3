//! The queries on counters. An order reaches a row by its whole key, so that under SERIALIZABLE it conflicts
//! only with the orders that share the row.

pub mod reserved;

use chrono::NaiveDate;

use super::claim::Claim;
use super::counter::{Bounds, Counter, CounterKey, FIRST_LIMITS_VERSION, Slot};
use super::survey::{Deal, SlotState, Survey};
use crate::error::Result;
use crate::pg::row::{FromRow, Joined, RowReader, ToRow};
use crate::pg::{Query, Tid, row, sql};
use crate::program::Program;

/// A row of `_counters`.
#[derive(Clone, Copy)]
pub struct CounterRow {
    /// Where this version of the row lies in the table.
    place: Tid,
    pub state: SlotState,
}

impl FromRow for CounterRow {
    fn read(columns: &mut RowReader) -> Result<Self> {
        let (place, slot, uses, cents, limits_version, is_overdrawn) = FromRow::read(columns)?;
        let (quota, limits) = (Bounds::read(columns)?, Bounds::read(columns)?);
        Ok(Self {
            place,
            state: SlotState { slot, uses, cents, quota, limits, limits_version, is_overdrawn },
        })
    }
}

row!(Bounds { uses, cents });

impl FromRow for CounterKey {
    fn read(columns: &mut RowReader) -> Result<Self> {
        let (owner, holder, period): (i64, Option<String>, Option<NaiveDate>) = FromRow::read(columns)?;
        Ok(Self { owner, holder: holder.map(Into::into), period })
    }
}

pub fn survey_of(rows: &[CounterRow]) -> Survey {
    Survey { slots: rows.iter().map(|row| row.state).collect() }
}

/// The columns that `CounterRow` reads.
macro_rules! row_columns {
    () => {
        " ctid, slot, uses, cents, limits_version, is_overdrawn, uses_left, cents_left, uses_limit, cents_limit "
    };
}

/// The condition that picks the rows of the counter whose key `keyed` has put in `$1` to `$4`.
macro_rules! of_counter {
    () => {
        " program = $1 AND counter = $2 AND holder = $3 AND period = coalesce($4, '-infinity') "
    };
}
use of_counter;

/// A query's parameters: the counter's whole key as `$1` to `$4`, and then `others`.
fn keyed(program: &Program, key: &CounterKey, others: impl ToRow) -> impl ToRow {
    Joined((program.name(), key.owner, stored_holder(key), key.period), others)
}

/// A primary key cannot hold NULL, so "everyone" is stored as an empty text, and "all time" as `-infinity`.
fn stored_holder(key: &CounterKey) -> &str {
    key.holder.as_deref().unwrap_or("")
}

/// An UPDATE that takes a claim from the row that `$which` picks, if `SlotState::has_room` would say yes.
/// Its parameters are those of `claim_parameters`.
macro_rules! take_from {
    ($($which:expr),+) => {
        sql!(concat!(
            "UPDATE loyalty._counters
             SET uses = uses + $6, cents = cents + $7, uses_left = uses_left - $6, cents_left = cents_left - $7
             WHERE limits_version >= $8 AND NOT is_overdrawn
               AND (uses_left >= $6) IS NOT FALSE AND (cents_left >= $7) IS NOT FALSE AND ",
            $($which,)+
            " RETURNING",
            row_columns!()
        ))
    };
}

/// The key as `$1` to `$4`, and then the slot, the uses, the cents and the version of the limits.
fn claim_parameters(program: &Program, claim: &Claim, slot: Slot) -> impl ToRow {
    keyed(program, &claim.counter.key, (slot, claim.uses, claim.cents, claim.counter.limits_version))
}

/// Takes a claim from a row that this transaction holds. It goes to the row's place, because the index would lead
/// through every version of the row that the transaction has written.
pub fn take_held(program: &Program, claim: &Claim, row: &CounterRow) -> Result<Option<CounterRow>> {
    let query = take_from!(
        "ctid = $9 AND (program, counter, holder, period, slot)
                       IS NOT DISTINCT FROM ($1, $2, $3, coalesce($4, '-infinity'), $5)"
    );
    let slot = row.state.slot;
    match program.db.write_one(query, Joined(claim_parameters(program, claim, slot), (row.place,)))? {
        // The row has moved, since the transaction itself has rewritten the table.
        None => take_waiting(program, claim, slot),
        taken => Ok(taken),
    }
}

/// Takes a claim from a slot, unless the slot is locked or has no room.
pub fn take_if_free(program: &Program, claim: &Claim, slot: Slot) -> Result<Option<CounterRow>> {
    let query = take_from!(
        of_counter!(),
        "AND slot = (SELECT slot FROM loyalty._counters WHERE",
        of_counter!(),
        "AND slot = $5 FOR NO KEY UPDATE SKIP LOCKED)"
    );
    program.db.write_one(query, claim_parameters(program, claim, slot))
}

/// Waits for a slot, and takes a claim from it if it then has room.
pub fn take_waiting(program: &Program, claim: &Claim, slot: Slot) -> Result<Option<CounterRow>> {
    program.db.write_one(take_from!(of_counter!(), "AND slot = $5"), claim_parameters(program, claim, slot))
}

/// Makes the row of a scoped counter's slot, which starts out as `first`, and takes a claim from it. Gives `None` if
/// the row exists, or if another transaction is making it.
pub fn take_from_new_row(program: &Program, claim: &Claim, first: &SlotState) -> Result<Option<CounterRow>> {
    // An INSERT cannot skip a row that is not committed yet, so an advisory lock stands in for SKIP LOCKED.
    // A holder has no other slot to go to, and waits.
    let query = sql!(concat!(
        "INSERT INTO loyalty._counters (program, counter, holder, period, slot, uses, cents, uses_left, cents_left,
                                        uses_limit, cents_limit, limits_version)
         SELECT $1, $2, $3, coalesce($4, '-infinity'), $5, $6, $7, $8 - $6, $9 - $7, $10, $11, $12
         WHERE CASE WHEN $3 <> '' THEN true
                    ELSE pg_try_advisory_xact_lock(hashint8extended($2, ($4 - date '2000-01-01') * 64 + $5)) END
         ON CONFLICT DO NOTHING RETURNING",
        row_columns!()
    ));
    let &SlotState { slot, quota, limits, limits_version, .. } = first;
    let values =
        (slot, claim.uses, claim.cents, quota.uses, quota.cents, limits.uses, limits.cents, limits_version);
    program.db.write_one(query, keyed(program, &claim.counter.key, values))
}

/// Adds a claim to a slot, and makes the row if it is missing. This fails, and leaves the row locked, if the counter
/// has been given a limit meanwhile.
pub fn take_unlimited(program: &Program, claim: &Claim, slot: Slot) -> Result<Option<CounterRow>> {
    program.db.write_one(add_unlimited(), unlimited_parameters(program, claim, slot))
}

/// As `take_unlimited`, but it leaves nothing to undo when it fails. It also fails if anything else is in the way.
pub fn try_unlimited(program: &Program, claim: &Claim, slot: Slot) -> Result<Option<CounterRow>> {
    program.db.write_directly(add_unlimited(), unlimited_parameters(program, claim, slot))
}

fn add_unlimited() -> &'static Query {
    sql!(concat!(
        "INSERT INTO loyalty._counters AS c (program, counter, holder, period, slot, uses, cents, limits_version)
         VALUES ($1, $2, $3, coalesce($4, '-infinity'), $5, $6, $7, $8)
         ON CONFLICT (program, counter, holder, period, slot) DO UPDATE SET uses = c.uses + $6, cents = c.cents + $7
         WHERE c.uses_left IS NULL AND c.cents_left IS NULL RETURNING",
        row_columns!()
    ))
}

fn unlimited_parameters(program: &Program, claim: &Claim, slot: Slot) -> impl ToRow {
    let limits_version = claim.counter.limits_version.max(FIRST_LIMITS_VERSION);
    keyed(program, &claim.counter.key, (slot, claim.uses, claim.cents, limits_version))
}

pub fn read_slot(program: &Program, key: &CounterKey, slot: Slot) -> Result<Option<CounterRow>> {
    let query = sql!(concat!(
        "SELECT",
        row_columns!(),
        "FROM loyalty._counters WHERE",
        of_counter!(),
        "AND slot = $5"
    ));
    program.db.read_one(query, keyed(program, key, (slot,)))
}

pub fn read_all(program: &Program, key: &CounterKey) -> Result<Vec<CounterRow>> {
    let query = sql!(concat!("SELECT", row_columns!(), "FROM loyalty._counters WHERE", of_counter!()));
    program.db.read(query, keyed(program, key, ()))
}

pub fn read_slots(program: &Program, key: &CounterKey, slots: &[Slot]) -> Result<Vec<CounterRow>> {
    // OFFSET 0 makes each row be looked up by its whole key, so the slots that were left out are never visited.
    let query = sql!(concat!(
        "SELECT found.* FROM unnest($5) wanted, LATERAL (SELECT",
        row_columns!(),
        "FROM loyalty._counters WHERE",
        of_counter!(),
        "AND slot = wanted OFFSET 0) found"
    ));
    program.db.read(query, keyed(program, key, (slots,)))
}

/// Makes the counter's missing rows, and locks all of its rows in the order of their slots.
pub fn lock_all(program: &Program, counter: &Counter) -> Result<Vec<CounterRow>> {
    // Anyone else who would add rows waits for slot 0 from here on, so the next snapshot has all the rows.
    let query = sql!(
        "INSERT INTO loyalty._counters (program, counter, holder, period, slot, limits_version, uses_left, cents_left)
         SELECT $1, $2, $3, coalesce($4, '-infinity'), slot, 0, 0, 0 FROM generate_series(0, $5 - 1) slot
         ON CONFLICT (program, counter, holder, period, slot) DO UPDATE SET uses = 0 WHERE false"
    );
    program.db.write(query, keyed(program, &counter.key, (counter.slot_count,)))?;
    let query = sql!(concat!(
        "SELECT",
        row_columns!(),
        "FROM loyalty._counters WHERE",
        of_counter!(),
        "ORDER BY slot FOR NO KEY UPDATE"
    ));
    program.db.write_returning(query, keyed(program, &counter.key, ()))
}

/// Counts the claim in slot 0, and gives every slot its new quota. The caller has locked all the rows.
pub fn deal(program: &Program, claim: &Claim, deal: &Deal) -> Result<Vec<CounterRow>> {
    let query = sql!(concat!(
        "UPDATE loyalty._counters
         SET uses = uses + CASE slot WHEN 0 THEN $5 ELSE 0 END, cents = cents + CASE slot WHEN 0 THEN $6 ELSE 0 END,
             uses_left = $7[slot + 1], cents_left = $8[slot + 1], uses_limit = $9, cents_limit = $10,
             limits_version = $11, is_overdrawn = $12
         WHERE",
        of_counter!(),
        "RETURNING",
        row_columns!()
    ));
    let Deal { use_quotas, cent_quotas, limits, limits_version, is_overdrawn } = deal;
    let values = (
        claim.uses,
        claim.cents,
        use_quotas,
        cent_quotas,
        limits.uses,
        limits.cents,
        limits_version,
        is_overdrawn,
    );
    program.db.write_returning(query, keyed(program, &claim.counter.key, values))
}
