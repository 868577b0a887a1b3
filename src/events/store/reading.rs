//! Takes events, and reports on those that wait.

use crate::document::JsonBuf;
use crate::error::{Error, Result};
use crate::events::head::Sighting;
use crate::pg::row::FromRow;
use crate::pg::{lane, row, sql};
use crate::program::Program;
use crate::time::Timestamp;

/// More workers than this share rows of `_taken_event_ids`, and so wait for each other.
const LANES: i16 = 64;

/// A row of `take_events`.
pub struct Event {
    pub event_id: i64,
    pub occurred_at: Timestamp,
    pub kind: String,
    pub member: Option<String>,
    pub order_id: Option<String>,
    pub data: Option<JsonBuf>,
}

row!(Event { event_id, occurred_at, kind, member, order_id, data });
row!(Sighting { transaction, oldest_running, last_drawn_id, first_waiting_id });

/// Reads what `Head::after` needs. `first_id` is where the queue is known to begin.
pub fn sight(program: &Program, queue: &str, first_id: i64) -> Result<Sighting> {
    let query = sql!(
        "SELECT pg_current_xact_id()::text::bigint, pg_snapshot_xmin(pg_current_snapshot())::text::bigint,
                coalesce(pg_sequence_last_value('loyalty._event_ids'), 0),
                (SELECT event_id FROM loyalty._events WHERE program = $1 AND queue = $2 AND event_id >= $3
                 ORDER BY event_id LIMIT 1)"
    );
    let seen = program.db.write_one(query, (program.name(), queue, first_id))?;
    seen.ok_or_else(|| Error::bug("a look at a queue gave no row"))
}

pub fn has_events(program: &Program, queue: &str) -> Result<bool> {
    let query = sql!("SELECT true FROM loyalty._events WHERE program = $1 AND queue = $2 LIMIT 1");
    Ok(program.db.read_one(query, (program.name(), queue))?.unwrap_or(false))
}

/// Locks the oldest events from `first_id` on that no other transaction has locked, and gives their ids in order.
pub fn lock_oldest(program: &Program, queue: &str, first_id: i64, count: i64) -> Result<Vec<i64>> {
    let query = sql!(
        "SELECT event_id FROM loyalty._events WHERE program = $1 AND queue = $2 AND event_id >= $3
         ORDER BY event_id LIMIT $4 FOR UPDATE SKIP LOCKED"
    );
    program.db.write_returning(query, (program.name(), queue, first_id, count))
}

/// Deletes locked events, and gives them in order. This is a statement of its own so that its snapshot has any change
/// that was made to an event's member, and to the member's entries, before the event was locked.
pub fn remove(program: &Program, queue: &str, ids: &[i64]) -> Result<Vec<Event>> {
    let query = sql!(
        "WITH taken AS (
             DELETE FROM loyalty._events WHERE program = $1 AND queue = $2 AND event_id = ANY ($3) RETURNING *)
         SELECT t.event_id, t.occurred_at, t.kind, t.member, coalesce(t.order_id, e.order_id), coalesce(t.data, e.data)
         FROM taken t LEFT JOIN LATERAL (
             SELECT l.order_id, to_jsonb(l) FROM loyalty._ledger l
             WHERE t.entry IS NOT NULL AND (l.program, l.member, l.sequence) = ($1, t.member, t.entry) OFFSET 0
         ) e (order_id, data) ON true
         ORDER BY t.event_id"
    );
    program.db.write_returning(query, (program.name(), queue, ids))
}

pub fn remember_taken(program: &Program, event_id: i64) -> Result<()> {
    let query = sql!(
        "INSERT INTO loyalty._taken_event_ids AS stored (program, lane, event_id) VALUES ($1, $2, $3)
         ON CONFLICT (program, lane) DO UPDATE SET event_id = greatest(stored.event_id, $3)"
    );
    program.db.write(query, (program.name(), lane::choose(LANES), event_id)).map(drop)
}

/// Each queue that has events, and when the first of them occurred. It reads one event of each.
pub fn oldest_of_each_queue(program: &Program) -> Result<Vec<(String, Timestamp)>> {
    let query = sql!(
        "WITH RECURSIVE oldest AS (
             (SELECT queue, occurred_at FROM loyalty._events WHERE program = $1 ORDER BY queue, event_id LIMIT 1)
             UNION ALL
             SELECT following.* FROM oldest, LATERAL (
                 SELECT queue, occurred_at FROM loyalty._events WHERE program = $1 AND queue > oldest.queue
                 ORDER BY queue, event_id LIMIT 1) following)
         SELECT * FROM oldest"
    );
    program.db.read(query, (program.name(),))
}

/// Gives `each` the rows of `verify`: the events whose ledger entry or order is missing.
pub fn each_fault<T: FromRow>(program: &Program, each: impl FnMut(T) -> Result<()>) -> Result<()> {
    let query = sql!(
        "SELECT 'event', v.queue, format('event %s names a ledger entry or an order that does not exist', v.event_id)
         FROM loyalty._events v
         WHERE v.program = $1
           AND (v.data IS NULL AND (SELECT true FROM loyalty._entries e
                                    WHERE (e.program, e.member, e.sequence) = ($1, v.member, v.entry)) IS NULL
                OR v.order_id IS NOT NULL AND (SELECT true FROM loyalty._orders o
                                               WHERE (o.program, o.order_id) = ($1, v.order_id)) IS NULL)"
    );
    program.db.stream(query, (program.name(),), each)
}
