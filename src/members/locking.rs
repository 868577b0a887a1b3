//! Holds off every call on a member and their orders.

use super::store::locks;
use crate::error::Result;
use crate::pg::{Ending, check_interrupts};
use crate::points::orders::lock_member;
use crate::program::Program;

/// Runs `work` with `member`, all their orders and reservations, and any `other` member locked. Of `other`'s
/// orders it locks those that have no stored terms.
///
/// A checkout locks an order before its member, so this does too. An order can be placed between the two steps, and a
/// call that has locked that order may be waiting for the member. Waiting for that call would deadlock, so this lets
/// go and starts again.
pub fn with_orders_locked<T>(
    program: &Program,
    member: &str,
    other: Option<&str>,
    work: impl Fn() -> Result<Ending<T>>,
) -> Result<T> {
    let mut names = Vec::from_iter(other.into_iter().chain([member]));
    names.sort_unstable();
    loop {
        check_interrupts();
        let outcome = program.db.subtransaction(|| {
            locks::wait_for_other_rewrites(program)?;
            locks::wait_for_orders(program, member)?;
            other.map_or(Ok(()), |other| locks::wait_for_orders_without_terms(program, other))?;
            names.iter().try_for_each(|name| lock_member(program, name).map(drop))?;
            if !locks::try_orders(program, member)? {
                return Ok(Ending::Undo(None));
            }
            Ok(match work()? {
                Ending::Keep(value) => Ending::Keep(Some(value)),
                Ending::Undo(value) => Ending::Undo(Some(value)),
            })
        })?;
        if let Some(value) = outcome {
            return Ok(value);
        }
    }
}
