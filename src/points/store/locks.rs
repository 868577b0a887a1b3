//! Locking a member, by updating their row.

use super::members::{StoredMember, remember_location, remembered_location};
use crate::error::Result;
use crate::pg::{Tid, check_interrupts, sql};
use crate::program::Program;
use crate::time::Timestamp;

/// What a caller learns of a member by locking them.
#[derive(Clone, Copy)]
pub struct MemberLock {
    /// The member's clock: the instant up to which lapses and ends of waits are stored.
    pub clock: Timestamp,
    /// How many times a reservation has been made or extended for the member.
    pub reservation_count: i64,
}

/// Locks a member by creating or updating their row. Above READ COMMITTED, `FOR UPDATE` would not do: a transaction
/// that waited for the lock would go on to read sums from its older snapshot. It is an error if the member has been
/// merged.
pub fn lock_member(program: &Program, name: &str) -> Result<MemberLock> {
    lock_and_count(program, name, 0)
}

/// As `lock_member`, and cheaper for a member who has a row, as the member of an order or a reservation does. For a
/// member who has been merged, it locks the member that they are now.
pub fn lock_known_member(program: &Program, name: &str) -> Result<MemberLock> {
    if let Some(lock) = lock_if_present(program, name)? {
        return Ok(lock);
    }
    check_interrupts();
    match StoredMember::load(program, name)?.heirs()?.last() {
        Some(heir) => lock_known_member(program, heir),
        None => lock_member(program, name),
    }
}

/// Locks a member who has a row and has not been merged. For any other it writes nothing, and gives `None`.
pub fn lock_if_present(program: &Program, name: &str) -> Result<Option<MemberLock>> {
    if let Some(lock) = lock_where_remembered(program, name, 0)? {
        return Ok(Some(lock));
    }
    let query = sql!(
        "UPDATE loyalty._members SET reservations = reservations
         WHERE program = $1 AND member = $2 AND merged_into IS NULL RETURNING ctid, clock, reservations"
    );
    let locked = program.db.write_one(query, (program.name(), name))?;
    Ok(locked.map(|locked| remember_lock(program, name, locked)))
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
    if let Some(lock) = lock_where_remembered(program, name, new_reservations)? {
        return Ok(lock);
    }
    let query = sql!(
        "INSERT INTO loyalty._members AS m (program, member, reservations) VALUES ($1, $2, nullif($3, 0))
         ON CONFLICT (program, member) DO UPDATE SET reservations = nullif(coalesce(m.reservations, 0) + $3, 0)
         WHERE m.merged_into IS NULL
         RETURNING ctid, clock, reservations"
    );
    match program.db.write_one(query, (program.name(), name, new_reservations))? {
        Some(locked) => Ok(remember_lock(program, name, locked)),
        None => Err(StoredMember::load(program, name)?.merged_error()?),
    }
}

fn lock_where_remembered(program: &Program, name: &str, new_reservations: i64) -> Result<Option<MemberLock>> {
    let Some(known) = remembered_location(program, name) else { return Ok(None) };
    let query = sql!(
        "UPDATE loyalty._members SET reservations = nullif(coalesce(reservations, 0) + $3, 0)
         WHERE program = $1 AND member = $2 AND ctid = $4 AND merged_into IS NULL RETURNING ctid, clock, reservations"
    );
    let locked = program.db.write_one(query, (program.name(), name, new_reservations, known))?;
    Ok(locked.map(|locked| remember_lock(program, name, locked)))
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
