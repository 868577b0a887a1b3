//! The queries of `purge`. None waits for a row that is locked.

use crate::document::JsonBuf;
use crate::error::Result;
use crate::pg::sql;
use crate::program::Program;
use crate::time::Timestamp;

pub fn delete_decisions(program: &Program, before: Timestamp, count: i64) -> Result<u64> {
    let query = sql!(
        "DELETE FROM loyalty._decisions
         WHERE program = $1 AND decision_id = ANY (ARRAY(
             SELECT decision_id FROM loyalty._decisions WHERE program = $1 AND decided_at < $2
             ORDER BY decided_at LIMIT $3 FOR UPDATE SKIP LOCKED))"
    );
    program.db.write(query, (program.name(), before, count))
}

/// A lapsed reservation counts as ended, whether or not `expire_reservations` has marked it.
pub fn lock_ended_reservations(program: &Program, before: Timestamp, count: i64) -> Result<Vec<String>> {
    let query = sql!(
        "SELECT order_id FROM loyalty._reservations
         WHERE program = $1 AND (ended_at < $2 OR ended_at IS NULL AND expires_at < $2 AND expires_at <= $4)
         LIMIT $3 FOR UPDATE SKIP LOCKED"
    );
    program.db.write_returning(query, (program.name(), before, count, program.now()))
}

/// The members whose points still wait in one of these reservations, since their clock is before its deadline.
pub fn lock_members_with_reserved_points(program: &Program, order_ids: &[String]) -> Result<Vec<String>> {
    let query = sql!(
        "SELECT m.member
         FROM (SELECT member, max(expires_at) AS deadline FROM loyalty._reservations
               WHERE program = $1 AND order_id = ANY ($2) AND points IS NOT NULL GROUP BY member) r
         JOIN loyalty._members m ON m.program = $1 AND m.member = r.member AND m.clock < r.deadline
         FOR NO KEY UPDATE OF m SKIP LOCKED"
    );
    program.db.write_returning(query, (program.name(), order_ids))
}

/// Deletes those of the locked reservations that hold nothing, and their carts unless an order has the id.
pub fn delete_reservations(program: &Program, order_ids: &[String]) -> Result<u64> {
    let query = sql!(
        "WITH deleted AS (
             DELETE FROM loyalty._reservations r
             WHERE program = $1 AND order_id = ANY ($2)
               AND NOT EXISTS (SELECT FROM loyalty._reserved_claims c WHERE (c.program, c.order_id) = ($1, r.order_id))
               AND (points IS NULL OR expires_at <= (SELECT m.clock FROM loyalty._members m
                                                     WHERE (m.program, m.member) = ($1, r.member)))
             RETURNING order_id
         ), carts AS (
             DELETE FROM loyalty._carts c
             WHERE program = $1 AND order_id = ANY (ARRAY(TABLE deleted))
               AND NOT EXISTS (SELECT FROM loyalty._orders o WHERE (o.program, o.order_id) = ($1, c.order_id))
         )
         TABLE deleted"
    );
    program.db.write(query, (program.name(), order_ids))
}

/// Only 0.1.0 stored a cart's facts in place of their digest, and it made only first revisions.
pub fn lock_carts_with_facts(program: &Program, before: Timestamp, count: i64) -> Result<Vec<String>> {
    let query = sql!(
        "SELECT order_id FROM loyalty._orders o JOIN loyalty._carts c USING (program, order_id)
         WHERE program = $1 AND o.placed_at < $2 AND c.revision = 1 AND jsonb_typeof(c.cart -> 'facts') = 'object'
         LIMIT $3 FOR NO KEY UPDATE OF c SKIP LOCKED"
    );
    program.db.write_returning(query, (program.name(), before, count))
}

pub fn facts(program: &Program, order_id: &str) -> Result<Option<JsonBuf>> {
    let query = sql!(
        "SELECT cart -> 'facts' FROM loyalty._carts WHERE program = $1 AND order_id = $2 AND revision = 1"
    );
    program.db.read_one(query, (program.name(), order_id))
}

pub fn replace_facts(program: &Program, order_id: &str, digest: &str) -> Result<u64> {
    let query = sql!(
        "UPDATE loyalty._carts SET cart = cart || jsonb_build_object('facts', $3)
         WHERE program = $1 AND order_id = $2 AND revision = 1"
    );
    program.db.write(query, (program.name(), order_id, digest))
}
