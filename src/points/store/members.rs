//! A member's row, which is also the lock on all of the member's other rows.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::error::Result;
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
                    merged_into, has_merged_ids, is_erased,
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

/// What merging and erasing have left in a member's row, where every call finds it with no query.
#[derive(Default)]
pub(super) struct Marks {
    pub merged_into: Option<String>,
    pub has_merged_ids: bool,
    pub is_erased: bool,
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
    pub(super) marks: Marks,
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
        let Some(Joined((ctid, reservation_count, status, until, granted_at), Joined(marks, row))) = found
        else {
            let (marks, row) = (Marks::default(), MemberRow::UNKNOWN_MEMBER);
            return Ok(Self { program, name, ctid: None, reservation_count: None, grant: None, marks, row });
        };
        let grant = match (status, until, granted_at) {
            (Some(status), Some(until), Some(granted_at)) => Some(StatusGrant { status, until, granted_at }),
            _ => None,
        };
        Ok(Self { program, name, ctid: Some(ctid), reservation_count, grant, marks, row })
    }

    pub fn has_row(&self) -> bool {
        self.ctid.is_some()
    }

    pub fn is_merged(&self) -> bool {
        self.marks.merged_into.is_some()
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

    /// Ignores the member's mark of erasure, so that all their holds can be released before a single `forfeit` entry.
    pub fn before_forfeit(mut self) -> Self {
        self.marks.is_erased = false;
        self
    }
}

pub(super) fn remembered_location(program: &Program, name: &str) -> Option<Tid> {
    let member_hash = member_hash(program, name);
    let location = ROW_LOCATIONS.with(|locations| locations.get(&(member_hash % MAX_ROW_LOCATIONS)))?;
    (location.member_hash == member_hash).then_some(location.ctid)
}

pub(super) fn remember_location(program: &Program, name: &str, ctid: Tid) {
    let member_hash = member_hash(program, name);
    let location = RowLocation { member_hash, ctid };
    ROW_LOCATIONS.with(|locations| locations.set(member_hash % MAX_ROW_LOCATIONS, location));
}

fn member_hash(program: &Program, name: &str) -> u64 {
    FixedState::default().hash_one((program.name(), name))
}

impl FromRow for Marks {
    fn read(columns: &mut RowReader) -> Result<Self> {
        let (merged_into, has_merged_ids, is_erased): (_, Option<bool>, Option<bool>) =
            FromRow::read(columns)?;
        Ok(Self {
            merged_into,
            has_merged_ids: has_merged_ids == Some(true),
            is_erased: is_erased == Some(true),
        })
    }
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
