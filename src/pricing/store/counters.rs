//! The queries on counters. An order reaches a row by its whole key, so that under SERIALIZABLE it conflicts
//! only with those that share the row.

use crate::error::Result;
use crate::pg::row::{FromRow, Joined, RowReader};
use crate::pg::{Query, Tid, row, sql};
use crate::pricing::counter::{Claim, Counter, Deal, Share, Slot};
use crate::pricing::rule::Limits;
use crate::program::Program;

#[derive(Clone, Copy)]
pub struct Row {
    pub place: Tid,
    pub share: Share,
}

impl FromRow for Row {
    fn read(columns: &mut RowReader) -> Result<Self> {
        let (place, slot, uses, cents, limits_version, is_overdrawn) = FromRow::read(columns)?;
        let (left, limits) = (Limits::read(columns)?, Limits::read(columns)?);
        Ok(Self { place, share: Share { slot, uses, cents, left, limits, limits_version, is_overdrawn } })
    }
}

row!(Limits { uses, cents });

/// A query that gives the columns of a `Row`.
macro_rules! rows {
    ($before:expr $(, $after:literal)?) => {
        sql!(concat!(
            $before,
            " ctid, slot, uses, cents, limits_version, is_overdrawn, uses_left, cents_left, uses_limit, cents_limit ",
            $($after)?
        ))
    };
}

/// An UPDATE that takes the claim `$4, $5` from the row that `$which` picks, if that row has room for it.
/// The condition is that of `Share::has_room`.
macro_rules! take_from {
    ($which:literal) => {
        rows!(concat!(
            "UPDATE loyalty._counters
             SET uses = uses + $4, cents = cents + $5, uses_left = uses_left - $4, cents_left = cents_left - $5
             WHERE limits_version >= $6 AND NOT is_overdrawn
               AND (uses_left >= $4) IS NOT FALSE AND (cents_left >= $5) IS NOT FALSE AND ",
            $which,
            " RETURNING"
        ))
    };
}

fn take(program: &Program, query: &Query, claim: &Claim, slot: Slot) -> Result<Option<Row>> {
    let Claim { counter, uses, cents } = claim;
    program.db.write_one(query, (program.name(), counter.id, slot, uses, cents, counter.limits_version))
}

/// From a row that this transaction holds. Its key would lead through every version that it has written.
pub fn take_held(program: &Program, claim: &Claim, row: &Row) -> Result<Option<Row>> {
    let query = take_from!("ctid = $7 AND (program, counter, slot) IS NOT DISTINCT FROM ($1, $2, $3)");
    let (Claim { counter, uses, cents }, slot) = (claim, row.share.slot);
    let parameters = (program.name(), counter.id, slot, uses, cents, counter.limits_version, row.place);
    match program.db.write_one(query, parameters)? {
        // The transaction itself has rewritten the table.
        None => take_waiting(program, claim, slot),
        taken => Ok(taken),
    }
}

pub fn take_if_free(program: &Program, claim: &Claim, slot: Slot) -> Result<Option<Row>> {
    let query = take_from!(
        "program = $1 AND counter = $2 AND slot = (
             SELECT slot FROM loyalty._counters WHERE program = $1 AND counter = $2 AND slot = $3
             FOR NO KEY UPDATE SKIP LOCKED)"
    );
    take(program, query, claim, slot)
}

pub fn take_waiting(program: &Program, claim: &Claim, slot: Slot) -> Result<Option<Row>> {
    take(program, take_from!("program = $1 AND counter = $2 AND slot = $3"), claim, slot)
}

/// Takes claims in order from one slot, making its rows if it must, and gives the rows up to the first miss.
/// A claim misses if its counter has been given a limit meanwhile.
pub fn take_unlimited(program: &Program, claims: &[Claim], slot: Slot) -> Result<Vec<Row>> {
    let query = rows!(
        "INSERT INTO loyalty._counters AS c (program, slot, counter, uses, cents, limits_version)
         SELECT $1, $2, unnest($3), unnest($4), unnest($5), unnest($6)
         ON CONFLICT (program, counter, slot) DO UPDATE SET uses = c.uses + excluded.uses, cents = c.cents + excluded.cents
         WHERE c.uses_left IS NULL AND c.cents_left IS NULL RETURNING counter,"
    );
    let column = |value: fn(&Claim) -> i64| Vec::from_iter(claims.iter().map(value));
    let parameters = (
        program.name(),
        slot,
        column(|claim| claim.counter.id),
        column(|claim| claim.uses),
        column(|claim| claim.cents),
        column(|claim| claim.counter.limits_version.into()),
    );
    let taken: Vec<Joined<i64, Row>> = program.db.write_returning(query, parameters)?;
    let in_step = |(Joined(counter, row), claim): (Joined<i64, Row>, &Claim)| {
        (counter == claim.counter.id).then_some(row)
    };
    Ok(taken.into_iter().zip(claims).map_while(in_step).collect())
}

pub fn read_one(program: &Program, counter: i64, slot: Slot) -> Result<Option<Row>> {
    let query = rows!("SELECT", "FROM loyalty._counters WHERE program = $1 AND counter = $2 AND slot = $3");
    program.db.read_one(query, (program.name(), counter, slot))
}

pub fn read_all(program: &Program, counter: i64) -> Result<Vec<Row>> {
    let query = rows!("SELECT", "FROM loyalty._counters WHERE program = $1 AND counter = $2");
    program.db.read(query, (program.name(), counter))
}

pub fn read_slots(program: &Program, counter: i64, slots: &[Slot]) -> Result<Vec<Row>> {
    // OFFSET 0 keeps the look-up of each row by its whole key, clear of the rows that were left out.
    let query = rows!(
        "SELECT found.* FROM unnest($3) wanted, LATERAL (SELECT",
        "FROM loyalty._counters WHERE program = $1 AND counter = $2 AND slot = wanted OFFSET 0) found"
    );
    program.db.read(query, (program.name(), counter, slots))
}

/// Makes the rows that are missing, and locks them all in order.
pub fn lock_all(program: &Program, counter: &Counter) -> Result<Vec<Row>> {
    // Whoever else would add rows now waits for the first, so the next snapshot has them all.
    let query = sql!(
        "INSERT INTO loyalty._counters (program, counter, slot, limits_version, uses_left, cents_left)
         SELECT $1, $2, slot, 0, 0, 0 FROM generate_series(0, $3 - 1) slot
         ON CONFLICT (program, counter, slot) DO UPDATE SET uses = 0 WHERE false"
    );
    program.db.write(query, (program.name(), counter.id, counter.slots))?;
    let query = rows!(
        "SELECT",
        "FROM loyalty._counters WHERE program = $1 AND counter = $2 ORDER BY slot FOR NO KEY UPDATE"
    );
    program.db.write_returning(query, (program.name(), counter.id))
}

/// Counts the claim on the first row, and gives every row its new share.
pub fn deal(program: &Program, claim: &Claim, deal: &Deal) -> Result<Vec<Row>> {
    let query = rows!(
        "UPDATE loyalty._counters
         SET uses = uses + CASE slot WHEN 0 THEN $3 ELSE 0 END, cents = cents + CASE slot WHEN 0 THEN $4 ELSE 0 END,
             uses_left = $5[slot + 1], cents_left = $6[slot + 1], uses_limit = $7, cents_limit = $8,
             limits_version = $9, is_overdrawn = $10
         WHERE program = $1 AND counter = $2 RETURNING"
    );
    let (
        Claim { counter, uses, cents },
        Deal { uses_left, cents_left, limits, limits_version, is_overdrawn },
    ) = (claim, deal);
    let parameters = (
        program.name(),
        counter.id,
        uses,
        cents,
        uses_left,
        cents_left,
        limits.uses,
        limits.cents,
        limits_version,
        is_overdrawn,
    );
    program.db.write_returning(query, parameters)
}
