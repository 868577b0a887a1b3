//! Merges one member into another.

use super::locking::with_orders_locked;
use super::store::{merging as store, orders, reservations};
use crate::audit::{self, About, details};
use crate::checkout::store_missing_terms;
use crate::error::Result;
use crate::pg::Ending;
use crate::points::Receipt;
use crate::points::succession::Merge;
use crate::program::Program;

pub fn merge(program: &Program, member: &str, heir: &str, key: &str) -> Result<Receipt> {
    let merge = Merge { member, heir, key };
    if let Some(first) = merge.find_repeat(program)? {
        return Ok(first);
    }
    let outcome = with_orders_locked(program, member, Some(heir), || {
        // An order without terms takes its status from its member's status points, which are about to be added up.
        store_missing_terms(program, member)?;
        store_missing_terms(program, heir)?;
        let receipt = merge.move_points(program, reservations::has_live(program, member)?)?;
        if !receipt.accepted {
            return Ok(Ending::Undo(receipt));
        }
        store::move_codes(program, member, heir)?;
        orders::give_to(program, member, heir)?;
        let after =
            details! { "member": heir, "key": key, "points": receipt.points, "balance": receipt.balance };
        audit::record(program, "merge_members", About::Member(member), details! { "member": member }, after)?;
        Ok(Ending::Keep(receipt))
    });
    match outcome {
        // The member may be merged because this call waited for the call that it repeats.
        Err(error) => {
            store::renew_snapshot(program)?;
            merge.find_repeat(program)?.ok_or(error)
        }
        receipt => receipt,
    }
}
