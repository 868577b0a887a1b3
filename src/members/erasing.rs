//! Erases a member: what stays is under a pseudonym, and is worth nothing.

use super::locking::with_orders_locked;
use super::store::erasing::{self as store, Pseudonyms};
use super::store::{locks, orders, reservations};
use crate::audit::{self, About, NOTHING, details};
use crate::counters::{Counters, reserved};
use crate::document::hex;
use crate::error::Result;
use crate::pg::Ending;
use crate::points::succession;
use crate::program::Program;
use crate::random::fill_random;

/// Gives the pseudonym, or `None` if nothing is stored about the member.
pub fn erase(program: &Program, member: &str) -> Result<Option<String>> {
    // Locking the member makes their row, so ask first whether they had one. Another erasure could change the answer.
    locks::wait_for_other_rewrites(program)?;
    let had_row = succession::has_row(program, member)?;
    with_orders_locked(program, member, None, || {
        let pseudonym = new_pseudonym()?;
        let ids = succession::all_ids(program, member)?;
        let for_id = |id: &String| if id == member { Ok(pseudonym.clone()) } else { new_pseudonym() };
        let names = ids.iter().map(for_id).collect::<Result<_>>()?;
        let pseudonyms = Pseudonyms { ids, names, salt: random_text()? };

        let released = reservations::release_live(program, member)?;
        let rows = store::rewrite(program, &pseudonyms)? + orders::give_to(program, member, &pseudonym)?;
        if rows == 0 && !had_row {
            return Ok(Ending::Undo(None));
        }
        store::rewrite_orders(program, &pseudonym, &pseudonyms.salt)?;
        let forfeited = succession::forfeit(program, &pseudonym)?;
        let after = details! { "forfeited": forfeited, "reservations": released.len() };
        audit::record(program, "erase_member", About::Member(&pseudonym), NOTHING, after)?;
        // Other members' orders share these counters, so they are locked last, when all the scanning is done.
        Counters::new(program).give_back(reserved::delete_all(program, &released)?)?;
        Ok(Ending::Keep(Some(pseudonym)))
    })
}

fn new_pseudonym() -> Result<String> {
    Ok(format!("erased-{}", random_text()?))
}

fn random_text() -> Result<String> {
    let mut bytes = [0; 16];
    fill_random(&mut bytes).map(|()| hex(&bytes))
}
