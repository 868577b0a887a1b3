//! Finds the referrers of an order, and locks them.
//!
//! A referrer is a member too. So a call finds the referrers first, and locks them together with the order's member.
//! A merge or an erasure can rename a referrer until that lock is held, so the code's owner is read again under the lock.

use crate::checkout::perks::ReferralUse;
use crate::error::Result;
use crate::pg::{Ending, check_interrupts};
use crate::points::orders::{MemberLock, lock_if_present, lock_known_member};
use crate::pricing::cart::Cart;
use crate::pricing::store::codes;
use crate::program::Program;

/// The owners of the referral codes that the cart has. A guest can use none.
pub fn referrers_in_cart(program: &Program, cart: &Cart) -> Result<Vec<String>> {
    let mut referrers = Vec::new();
    for typed in cart.codes.iter().filter(|_| cart.member.is_some()) {
        referrers.extend(codes::find_typed(program, typed)?.and_then(|code| code.referrer));
    }
    Ok(referrers)
}

pub fn referrers_of(program: &Program, referrals: &[ReferralUse]) -> Result<Vec<String>> {
    referrals.iter().filter_map(|referral| referrer_of(program, referral).transpose()).collect()
}

pub fn referrer_of(program: &Program, referral: &ReferralUse) -> Result<Option<String>> {
    Ok(codes::find(program, &referral.code)?.and_then(|code| code.referrer))
}

/// As `lock_in_order`, for one member. With no referrers it does nothing, and leaves the member to the caller's own lock.
pub fn lock_with_referrers(
    program: &Program,
    member: Option<&str>,
    referrers: Vec<String>,
    read_again: impl Fn() -> Result<Vec<String>>,
) -> Result<()> {
    if referrers.is_empty() {
        return Ok(());
    }
    lock_in_order(program, [member, None], referrers, read_again).map(drop)
}

/// Locks `members` and `referrers` in the order of their names, so that two friends who refer each other cannot
/// deadlock. Gives the first member's lock.
///
/// A referrer who has been merged or erased since they were read has another name, with another place in that order. So
/// this lets go of the locks, and starts over with the referrers that `read_again` gives.
pub fn lock_in_order(
    program: &Program,
    members: [Option<&str>; 2],
    mut referrers: Vec<String>,
    read_again: impl Fn() -> Result<Vec<String>>,
) -> Result<Option<MemberLock>> {
    if referrers.is_empty() {
        return lock_each(program, members, &[]);
    }
    loop {
        check_interrupts();
        let (lock, is_settled) = program.db.subtransaction(|| {
            let lock = lock_each(program, members, &referrers)?;
            let present = read_again()?;
            if present == referrers {
                return Ok(Ending::Keep((lock, true)));
            }
            referrers = present;
            Ok(Ending::Undo((lock, false)))
        })?;
        if is_settled {
            return Ok(lock);
        }
    }
}

/// Gives the first member's lock. It makes no row for a referrer, since that would bring an erased id back.
fn lock_each(
    program: &Program,
    members: [Option<&str>; 2],
    referrers: &[String],
) -> Result<Option<MemberLock>> {
    let mut names = Vec::from_iter(referrers.iter().map(String::as_str).chain(members.into_iter().flatten()));
    names.sort_unstable();
    names.dedup();
    let ([first, _], mut first_lock) = (members, None);
    for name in names {
        if first == Some(name) {
            first_lock = Some(lock_known_member(program, name)?);
        } else if members.contains(&Some(name)) {
            lock_known_member(program, name)?;
        } else {
            lock_if_present(program, name)?;
        }
    }
    Ok(first_lock)
}
