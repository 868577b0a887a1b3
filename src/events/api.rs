//! The SQL function that takes events.

use std::time::Instant;

use super::head::Head;
use super::queues::{Queue, Queues};
use super::store::reading::{self as store, Event};
use crate::document::{Id, Ranged};
use crate::error::{Error, Result};
use crate::pg::{Db, Rows, export, record};
use crate::program::Program;

export!(take_events);

record!(Event { event_id, occurred_at, kind, member, order_id, data });

const MAX_TAKEN: i64 = 10_000;
/// How many events are in memory at once.
const BATCH: usize = 100;

/// A `max_events` above the limit is no error, since the caller can call again.
fn take_events<'a>(db: &'a Db, queue: Id, max_events: Ranged<1>, program: Id) -> Result<Rows<'a, Event>> {
    db.require_writable();
    let (program, mut rows) = (Program::open(db, program)?, db.rows());
    let first_id = match Queues::of(&program)?.named(&queue) {
        Some(named) => move_head(&program, &queue, named)?,
        None if store::has_events(&program, &queue)? => 0,
        None => {
            return Err(Error::not_found(format!("queue {queue} does not exist"))
                .hint("Name it in the program's \"queues\" setting."));
        }
    };
    let ids = store::lock_oldest(&program, &queue, first_id, max_events.0.min(MAX_TAKEN))?;
    for batch in ids.chunks(BATCH) {
        store::remove(&program, &queue, batch)?.into_iter().try_for_each(|event| rows.push(event))?;
    }
    if let Some(&last_id) = ids.last() {
        store::remember_taken(&program, last_id)?;
    }
    Ok(rows)
}

/// Gives the id from which the queue's events are to be looked for.
fn move_head(program: &Program, name: &str, queue: &Queue) -> Result<i64> {
    let head = Head::resume(queue.head.get(), Instant::now());
    let head = head.after(store::sight(program, name, head.first_id)?);
    queue.head.set(Some(head));
    Ok(head.first_id)
}
