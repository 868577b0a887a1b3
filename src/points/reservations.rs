//! What a reservation needs of points. The caller has locked the member.

use super::account::Account;
use super::calls::{self, orders::EarnedPoints};
use super::ledger::Ledger;
use super::lot::WaitId;
use super::store::StoredMember;
use crate::error::Result;
use crate::program::Program;
use crate::time::Timestamp;

/// The points that a reservation has set aside. They return to the member by themselves at the deadline.
#[derive(Clone, Copy)]
pub struct ReservedPoints {
    pub points: i64,
    pub deadline: Timestamp,
    /// The member's `reservation_count` when the points were set aside, which tells them from other reservations'.
    pub number: i64,
}

impl ReservedPoints {
    fn wait(self) -> WaitId {
        WaitId { ends_at: self.deadline, sequence: -self.number }
    }
}

/// Sets the points of `wanted` aside, and frees those of `replaced`, in one step.
pub fn replace(
    program: &Program,
    member: &str,
    replaced: Option<ReservedPoints>,
    wanted: Option<ReservedPoints>,
) -> Result<()> {
    let replaced = replaced.map(ReservedPoints::wait);
    match (replaced, wanted) {
        (_, Some(wanted)) => change(program, member, |account| {
            calls::reservations::reserve(account, replaced, wanted.points, wanted.wait())
        }),
        (Some(replaced), None) => change(program, member, |account| account.unreserve(replaced)),
        (None, None) => Ok(()),
    }
}

/// Does what `orders::settle` does, for an order that takes the place of a reservation with these points.
pub fn settle(
    program: &Program,
    member: &str,
    order_id: &str,
    reserved: ReservedPoints,
    redeemed: i64,
    earned: EarnedPoints,
) -> Result<()> {
    Ledger::of(program)?.change(member, |account, policy| {
        calls::reservations::settle(account, policy, order_id, reserved.wait(), redeemed, earned)
    })
}

/// How many points the member has for an order that takes the place of a reservation with these points.
pub fn spendable_with(program: &Program, member: &str, reserved: ReservedPoints) -> Result<i64> {
    let member = StoredMember::load(program, member)?;
    Ledger::of(program)?.account(&member)?.spendable_with(Some(reserved.wait()))
}

/// Moves the member's clock to now. A reservation whose deadline that clock has passed is over for every caller,
/// even for a caller whose own clock is behind.
pub fn advance_clock(program: &Program, member: &str) -> Result<()> {
    change(program, member, |account| account.post_consequences())
}

fn change(program: &Program, member: &str, decide: impl Fn(&mut Account) -> Result<()>) -> Result<()> {
    Ledger::of(program)?.change(member, |account, _| decide(account))
}
