//! Adds events to their queues.

use super::columns::EventColumns;
use crate::error::Result;
use crate::events::kind::EventKind;
use crate::pg::sql;
use crate::program::Program;
use crate::program::ids::skip_taken_ids;

pub fn insert(
    program: &Program,
    queue: &str,
    id: i64,
    kind: EventKind,
    columns: &EventColumns,
) -> Result<()> {
    let query = sql!(
        "INSERT INTO loyalty._events (program, queue, event_id, kind, occurred_at, member, order_id, entry, data)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"
    );
    let EventColumns { member, order_id, entry, data } = columns;
    let row = (program.name(), queue, id, kind.name(), program.now(), member, order_id, entry, data);
    program.db.write(query, row).map(drop)
}

pub fn draw_id(program: &Program) -> Result<i64> {
    program.db.next_value(c"_event_ids")
}

/// Moves the sequence past the program's events that have been taken, and those that wait in the `queues`.
pub fn skip_used_ids(program: &Program, queues: &[&str]) -> Result<()> {
    let query = sql!(
        "SELECT greatest((SELECT max(event_id) FROM loyalty._taken_event_ids WHERE program = $1), max(
                    (SELECT max(event_id) FROM loyalty._events
                     WHERE program = $1 AND queue = named.queue
                       AND event_id > (SELECT coalesce(pg_sequence_last_value('loyalty._event_ids'), 0)))))
         FROM unnest($2::text[]) named (queue)"
    );
    let last_used = program.db.read_one(query, (program.name(), queues))?;
    skip_taken_ids(program.db, "loyalty._event_ids", last_used.flatten())
}
