//! Queues of what has happened, for other systems to follow.
//!
//! A call announces an event with a function of this file, once it has written the event's row and while it holds the
//! member's lock. The lock gives a member's events rising ids in the order of their commits. `queues` is the setting,
//! `api` takes events, and `head` keeps taking quick.

mod api;
mod head;
mod kind;
mod queues;
mod store;

pub use kind::EventKind;
pub use queues::Queues;
pub use store::reading::{each_fault, oldest_of_each_queue};

use self::store::columns::{self, Details};
use self::store::writing;
use crate::document::{Json, JsonBuf};
use crate::error::Result;
use crate::program::Program;

pub fn is_wanted(program: &Program, kind: EventKind) -> Result<bool> {
    Ok(Queues::of(program)?.wanting(kind).next().is_some())
}

/// `row` is the order's row of the view `orders`.
pub fn order_placed(program: &Program, order_id: &str, member: Option<&str>, row: &JsonBuf) -> Result<()> {
    announce(program, EventKind::OrderPlaced, Details::NewOrder { order_id, member, row })
}

pub fn order_amended(program: &Program, order_id: &str) -> Result<()> {
    announce(program, EventKind::OrderAmended, Details::Order { order_id })
}

pub fn order_refunded(program: &Program, order_id: &str, key: &str) -> Result<()> {
    announce(program, EventKind::OrderRefunded, Details::Refund { order_id, key })
}

/// `key` is that of the cancellation, or of the refund that left nothing of the order.
pub fn order_cancelled(program: &Program, order_id: &str, key: &str) -> Result<()> {
    announce(program, EventKind::OrderCancelled, Details::Refund { order_id, key })
}

/// `sequence` is the number of the member's ledger entry.
pub fn points_changed(program: &Program, member: &str, sequence: i64) -> Result<()> {
    announce(program, EventKind::PointsChanged, Details::Entry { member, sequence })
}

pub fn code_issued(program: &Program, code: &str) -> Result<()> {
    announce(program, EventKind::CodeIssued, Details::Code { code })
}

/// `standing` is the member's row of `member_status`.
pub fn status_reached(program: &Program, member: &str, order_id: &str, standing: Json) -> Result<()> {
    announce(program, EventKind::StatusReached, Details::Status { member, order_id, standing })
}

fn announce(program: &Program, kind: EventKind, details: Details) -> Result<()> {
    let queues = Queues::of(program)?;
    if queues.wanting(kind).next().is_none() {
        return Ok(());
    }
    let Some(columns) = columns::read(program, details)? else { return Ok(()) };
    let id = next_id(program, &queues)?;
    queues.wanting(kind).try_for_each(|queue| writing::insert(program, queue, id, kind, &columns))
}

fn next_id(program: &Program, queues: &Queues) -> Result<i64> {
    if let Some(last_id) = queues.last_id.get() {
        let id = writing::draw_id(program)?;
        if id > last_id {
            queues.last_id.set(Some(id));
            return Ok(id);
        }
    }
    // This is the backend's first event, or the sequence has gone back since its last.
    writing::skip_used_ids(program, &queues.names())?;
    let id = writing::draw_id(program)?;
    queues.last_id.set(Some(id));
    Ok(id)
}
