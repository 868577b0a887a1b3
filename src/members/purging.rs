//! Deletes personal data that is no longer needed. Whatever another transaction has locked is left for the next call.

use super::store::{locks, purging as store};
use crate::audit::{self, About, NOTHING, details};
use crate::counters::{Counters, reserved};
use crate::document::Id;
use crate::error::{Error, Result};
use crate::pg::check_interrupts;
use crate::points;
use crate::program::Program;
use crate::time::Timestamp;

/// Gives how many rows it purged.
pub fn purge(program: &Program, what: &Id, before: Timestamp, max_rows: i64) -> Result<i64> {
    let rows = match &**what {
        "decisions" => store::delete_decisions(program, before, max_rows)?,
        "reservations" => purge_reservations(program, before, max_rows)?,
        "facts" => purge_facts(program, before, max_rows)?,
        _ => {
            return Err(Error::invalid(format!(
                "what must be decisions, reservations or facts, found {what}"
            )));
        }
    };
    if rows > 0 {
        let after = details! { "before": before.to_string(), "rows": rows };
        audit::record(program, "purge", About::Name(what), NOTHING, after)?;
    }
    Ok(rows.cast_signed())
}

/// A reservation that has lapsed may still have points and claims to its name. It goes only once those are back.
fn purge_reservations(program: &Program, before: Timestamp, max_rows: i64) -> Result<u64> {
    let order_ids = store::lock_ended_reservations(program, before, max_rows)?;
    for member in store::lock_members_with_reserved_points(program, &order_ids)? {
        check_interrupts();
        points::reservations::advance_clock(program, &member)?;
    }
    // Under the short `lock_timeout` below, PostgreSQL can report a cancel as that timeout. So any wait for the whole
    // table must come first.
    locks::wait_for_table_of_claims(program)?;
    locks::unless_it_would_wait(program, || {
        Counters::new(program).give_back(reserved::delete_all(program, &order_ids)?)
    })?;
    store::delete_reservations(program, &order_ids)
}

/// The digest stays, so a repeat of the order is still recognised.
fn purge_facts(program: &Program, before: Timestamp, max_rows: i64) -> Result<u64> {
    let mut purged = 0;
    for order_id in store::lock_carts_with_facts(program, before, max_rows)? {
        check_interrupts();
        if let Some(facts) = store::facts(program, &order_id)? {
            purged += store::replace_facts(program, &order_id, &facts.as_json().digest())?;
        }
    }
    Ok(purged)
}
