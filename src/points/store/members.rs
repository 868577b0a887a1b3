//! A member's row, which is also the lock on all of the member's other rows.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::error::{Error, Result};
use crate::pg::row::{FromRow, Joined, RowReader, RowWriter, ToRow};
use crate::pg::{Tid, TransactionMemo, sql};
use crate::points::account::MemberRow;
use crate::points::lot::LotPoints;
use crate::program::Program;
use crate::time::Timestamp;

/// Members share this many places in `ROW_LOCATIONS`, by their hash, so that a bulk load's memory stays flat.
const MAX_ROW_LOCATIONS: u64 = 4096;

/// Where this transaction last wrote a member's row.
#[derive(Clone, Copy)]
struct RowLocation {
    member_hash: u64,
    ctid: Tid,
}

thread_local! {
    /// Lets a transaction find a member's row without the index, which would lead through every version of the row
    /// that the transaction has written, and make a long transaction quadratic. A location is only a hint: each
    /// query checks that the row there is the member's.
    static ROW_LOCATIONS: TransactionMemo<u64, RowLocation> = TransactionMemo::default();
}

/// The query for the `ctid` and the columns of a member's row, with a further condition.
macro_rules! select_member {
    ($condition:literal) => {
        sql!(concat!(
            "SELECT ctid, reservations, granted_status, granted_until, granted_at,
                    sequence, balance, reserved, clock, wakes_at, year, bought_in_year,
                    head_expires_at, head_lot, head_bought, head_bonus, head_earned, head_other
             FROM loyalty._members WHERE program = $1 AND member = $2 ",
            $condition
        ))
    };
}

/// A status that an admin has given a member. It is in the member's row, so that an order reads it with no query.
pub struct StatusGrant {
    pub status: String,
    pub until: Timestamp,
    pub granted_at: Timestamp,
}

/// A member's row as it was read, and the way to read and write the member's other rows.
pub struct StoredMember<'a> {
    pub(super) program: &'a Program<'a>,
    pub(super) name: &'a str,
    /// Where the row was read, or `None` if the member has no row yet.
    ctid: Option<Tid>,
    /// How many times a reservation has been made or extended for the member, with `None` for 0.
    reservation_count: Option<i64>,
    pub grant: Option<StatusGrant>,
    pub row: MemberRow,
}

impl<'a> StoredMember<'a> {
    pub fn load(program: &'a Program<'a>, name: &'a str) -> Result<Self> {
        let (db, mut found) = (program.db, None);
        if let Some(ctid) = remembered_location(program, name) {
            found = db.read_one(select_member!("AND ctid = $3"), (program.name(), name, ctid))?;
        }
        if found.is_none() {
            found = db.read_one(select_member!(""), (program.name(), name))?;
        }
        let Some(Joined((ctid, reservation_count, status, until, granted_at), row)) = found else {
            let row = MemberRow::UNKNOWN_MEMBER;
            return Ok(Self { program, name, ctid: None, reservation_count: None, grant: None, row });
        };
        let grant = match (status, until, granted_at) {
            (Some(status), Some(until), Some(granted_at)) => Some(StatusGrant { status, until, granted_at }),
            _ => None,
        };
        Ok(Self { program, name, ctid: Some(ctid), reservation_count, grant, row })
    }

    /// Whether the member's points are as they were when `earlier` was read. A reservation makes no entry, and can
    /// move a wait without changing any total, so its count is compared too.
    pub fn is_unchanged_since(&self, earlier: &Self) -> bool {
        (self.row, self.reservation_count) == (earlier.row, earlier.reservation_count)
    }

    /// Replaces the row and keeps it locked. Returns false, and writes nothing, if another transaction has
    /// changed the row since it was read.
    pub(super) fn replace(&self, new_row: MemberRow) -> Result<bool> {
        let (db, parameters) = (self.program.db, self.parameters(new_row));
        // After waiting for a row, older minor versions of PostgreSQL do not check again the `ctid` that they found
        // it by. They do check the second form, which is a filter.
        let ctid = match self.ctid {
            Some(ctid) => db.write_one(
                sql!(
                    "UPDATE loyalty._members
                     SET sequence = $3, balance = $4, reserved = $5, clock = $6, wakes_at = $7, year = $8,
                         bought_in_year = $9, head_expires_at = $10, head_lot = $11, head_bought = $12,
                         head_bonus = $13, head_earned = $14, head_other = $15
                     WHERE program = $1 AND member = $2 AND ctid = $16 AND (ctid = $16) IS TRUE AND sequence = $17
                     RETURNING ctid"
                ),
                Joined(parameters, (ctid, self.row.sequence)),
            )?,
            None => db.write_one(
                sql!(
                    "INSERT INTO loyalty._members (
                         program, member, sequence, balance, reserved, clock, wakes_at, year, bought_in_year,
                         head_expires_at, head_lot, head_bought, head_bonus, head_earned, head_other)
                     VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
                     ON CONFLICT DO NOTHING RETURNING ctid"
                ),
                parameters,
            )?,
        };
        let Some(ctid) = ctid else { return Ok(false) };
        remember_location(self.program, self.name, ctid);
        Ok(true)
    }

    /// The parameters `$1` and `$2` of every query on a member, and then `others`.
    pub(super) fn parameters<T: ToRow>(&self, others: T) -> impl ToRow {
        Joined((self.program.name(), self.name), others)
    }
}

/// What a caller learns of a member by locking them.
#[derive(Clone, Copy)]
pub struct MemberLock {
    /// The member's clock: the instant up to which lapses and ends of waits are stored.
    pub clock: Timestamp,
    /// How many times a reservation has been made or extended for the member.
    pub reservation_count: i64,
}

/// Locks a member by creating or updating their row. Above READ COMMITTED, `FOR UPDATE` would not do: a transaction
/// that waited for the lock would go on to read sums from its older snapshot.
pub fn lock_member(program: &Program, name: &str) -> Result<MemberLock> {
    lock_and_count(program, name, 0)
}

/// As `lock_member`, and cheaper for a member who has a row, as the member of an order or a reservation does.
pub fn lock_known_member(program: &Program, name: &str) -> Result<MemberLock> {
    if remembered_location(program, name).is_some() {
        return lock_member(program, name);
    }
    let query = sql!(
        "UPDATE loyalty._members SET reservations = reservations WHERE program = $1 AND member = $2
         RETURNING ctid, clock, reservations"
    );
    match program.db.write_one(query, (program.name(), name))? {
        Some(locked) => Ok(remember_lock(program, name, locked)),
        None => lock_member(program, name),
    }
}

/// Locks two members in the order of their names, so that two opposite calls cannot deadlock.
pub fn lock_both_members(program: &Program, one: &str, other: &str) -> Result<()> {
    lock_member(program, one.min(other))?;
    lock_member(program, one.max(other)).map(drop)
}

/// Locks a member, and counts one more reservation for them.
pub fn lock_member_to_reserve(program: &Program, name: &str) -> Result<MemberLock> {
    lock_and_count(program, name, 1)
}

fn lock_and_count(program: &Program, name: &str, new_reservations: i64) -> Result<MemberLock> {
    let (db, mut locked) = (program.db, None);
    if let Some(known) = remembered_location(program, name) {
        let query = sql!(
            "UPDATE loyalty._members SET reservations = nullif(coalesce(reservations, 0) + $3, 0)
             WHERE program = $1 AND member = $2 AND ctid = $4 RETURNING ctid, clock, reservations"
        );
        locked = db.write_one(query, (program.name(), name, new_reservations, known))?;
    }
    if locked.is_none() {
        let query = sql!(
            "INSERT INTO loyalty._members AS m (program, member, reservations) VALUES ($1, $2, nullif($3, 0))
             ON CONFLICT (program, member) DO UPDATE SET reservations = nullif(coalesce(m.reservations, 0) + $3, 0)
             RETURNING ctid, clock, reservations"
        );
        locked = db.write_one(query, (program.name(), name, new_reservations))?;
    }
    Ok(remember_lock(program, name, locked.ok_or_else(|| Error::bug("a locked member has no row"))?))
}

fn remember_lock(
    program: &Program,
    name: &str,
    (ctid, clock, count): (Tid, Timestamp, Option<i64>),
) -> MemberLock {
    remember_location(program, name, ctid);
    MemberLock { clock, reservation_count: count.unwrap_or(0) }
}

/// Locks up to `count` members who have a lapse to write, or at least `waits` ended waits. Members who are
/// locked already are passed over.
pub fn lock_members_due(program: &Program, count: i64, waits: i64) -> Result<Vec<String>> {
    let query = sql!(
        "SELECT m.member FROM loyalty._members m
         WHERE m.program = $1
           AND (m.head_expires_at <= $2 AND num_nonnulls(head_bought, head_bonus, head_earned, head_other) > 0
                OR m.head_expires_at <= $2 AND (
                    SELECT true FROM loyalty._lots l
                    WHERE l.program = $1 AND l.member = m.member
                      AND l.expires_at BETWEEN m.head_expires_at AND $2
                    LIMIT 1)
                OR m.wakes_at <= $2 AND (
                    SELECT true FROM loyalty._waiting_lots w
                    WHERE w.program = $1 AND w.member = m.member AND w.available_at <= $2 AND w.expires_at <= $2
                    LIMIT 1)
                OR m.wakes_at <= $2 AND (
                    SELECT true FROM loyalty._waiting_lots w
                    WHERE w.program = $1 AND w.member = m.member AND w.available_at <= $2
                    OFFSET $4 - 1 LIMIT 1))
         LIMIT $3 FOR NO KEY UPDATE OF m SKIP LOCKED"
    );
    program.db.write_returning(query, (program.name(), program.now(), count, waits))
}

fn remembered_location(program: &Program, name: &str) -> Option<Tid> {
    let member_hash = member_hash(program, name);
    let location = ROW_LOCATIONS.with(|locations| locations.get(&(member_hash % MAX_ROW_LOCATIONS)))?;
    (location.member_hash == member_hash).then_some(location.ctid)
}

fn remember_location(program: &Program, name: &str, ctid: Tid) {
    let member_hash = member_hash(program, name);
    let location = RowLocation { member_hash, ctid };
    ROW_LOCATIONS.with(|locations| locations.set(member_hash % MAX_ROW_LOCATIONS, location));
}

fn member_hash(program: &Program, name: &str) -> u64 {
    FixedState::default().hash_one((program.name(), name))
}

impl FromRow for MemberRow {
    fn read(columns: &mut RowReader) -> Result<Self> {
        let (sequence, balance, waiting, clock, earliest_wait_end, purchase_year, bought_in_year) =
            FromRow::read(columns)?;
        Ok(Self {
            sequence,
            balance,
            waiting,
            clock,
            earliest_wait_end,
            purchase_year,
            bought_in_year,
            head: LotPoints::read(columns)?,
        })
    }
}

impl ToRow for MemberRow {
    fn write(&self, columns: &mut RowWriter) -> Result<()> {
        let Self {
            sequence,
            balance,
            waiting,
            clock,
            earliest_wait_end,
            purchase_year,
            bought_in_year,
            head,
        } = *self;
        Joined((sequence, balance, waiting, clock, earliest_wait_end, purchase_year, bought_in_year), head)
            .write(columns)
    }
}
