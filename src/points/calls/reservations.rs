//! Setting an order's points aside, and spending them when the order is confirmed.

use super::orders::{self, EarnedPoints, insufficient};
use crate::error::Result;
use crate::points::account::Account;
use crate::points::entry::EntryRequest;
use crate::points::kind::EntryKind;
use crate::points::lot::WaitId;
use crate::points::policy::PointsPolicy;

/// Makes `points` wait in `wait`. They come first from `replaced`, which ends.
pub fn reserve(account: &mut Account, replaced: Option<WaitId>, points: i64, wait: WaitId) -> Result<()> {
    require_points(account, replaced, points)?;
    account.reserve(replaced, points, wait)
}

/// Does what `orders::settle` does, but redeems first the points of `reserved`, which ends.
pub fn settle(
    account: &mut Account,
    policy: PointsPolicy,
    order_id: &str,
    reserved: WaitId,
    redeemed: i64,
    earned: EarnedPoints,
) -> Result<()> {
    if redeemed > 0 {
        require_points(account, Some(reserved), redeemed)?;
        account.debit_reserved(reserved, redeemed)?;
        account.post(EntryRequest::new(EntryKind::OrderRedeem, redeemed).with_parent(order_id))?;
    } else {
        account.unreserve(reserved)?;
    }
    orders::settle(account, policy, order_id, 0, earned)
}

fn require_points(account: &mut Account, reserved: Option<WaitId>, needed: i64) -> Result<()> {
    let spendable = account.spendable_with(reserved)?;
    if spendable < needed { Err(insufficient(needed, spendable)) } else { Ok(()) }
}
