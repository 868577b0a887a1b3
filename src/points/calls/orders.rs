//! The entries of an order, its refunds and its amendments. They have no key of their own: `checkout` makes sure that
//! each happens once.

use std::mem;

use super::receipt::INSUFFICIENT;
use crate::error::{Error, Result};
use crate::money;
use crate::points::account::{Account, inconsistent};
use crate::points::entry::{EntryRequest, LedgerEntry};
use crate::points::kind::EntryKind;
use crate::points::lot::PointsBySource;
use crate::points::policy::PointsPolicy;
use crate::time::Timestamp;

/// The error for an order that redeems more points than its member has.
pub fn insufficient(needed: i64, balance: i64) -> Error {
    Error::refused(INSUFFICIENT, format!("the order needs {needed} points, and the member has {balance}"))
        .hint("Lower the cart's redeem_points.")
}

/// What an order earns, or a change in that, in its two parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EarnedPoints {
    /// Earned at the program's rate, with the status's bonus.
    pub for_status: i64,
    /// Given by rules. These points are pending and lapse with the others, but do not count toward status.
    pub from_rules: i64,
}

impl EarnedPoints {
    pub fn is_zero(self) -> bool {
        self == Self::default()
    }

    fn total(self) -> Result<i64> {
        money::add(self.for_status, self.from_rules, "the points earned")
    }
}

#[cfg(test)]
impl From<i64> for EarnedPoints {
    fn from(for_status: i64) -> Self {
        Self { for_status, from_rules: 0 }
    }
}

/// Takes the points that a new order redeems, and then credits the points that the order earns.
pub fn settle(
    account: &mut Account,
    policy: PointsPolicy,
    order_id: &str,
    redeemed: i64,
    earned: EarnedPoints,
) -> Result<()> {
    if redeemed > 0 {
        redeem(account, EntryRequest::new(EntryKind::OrderRedeem, redeemed).with_parent(order_id))?;
    }
    let total = earned.total()?;
    if total > 0 {
        let now = account.now();
        account.credit(PointsBySource::earned(total), policy.expiry(now)?, policy.end_of_pending(now)?)?;
        account.record_order_earning(now, total, earned.from_rules);
        account.post(EntryRequest::new(EntryKind::OrderEarn, total).with_parent(order_id))?;
    }
    Ok(())
}

/// What a refund or an amendment does to an order's points. A negative number undoes what the order did.
pub struct OrderChange<'a> {
    pub order_id: &'a str,
    pub key: &'a str,
    /// The order's earnings count toward status from this instant, whenever they are added.
    pub placed_at: Timestamp,
    pub redeemed: i64,
    /// The two parts may differ in sign.
    pub earned: EarnedPoints,
}

impl OrderChange<'_> {
    fn request(&self, kind: EntryKind, points: i64) -> EntryRequest {
        EntryRequest::new(kind, points).with_parent(self.order_id).with_other_key(self.key)
    }
}

/// Moves the redeemed points and then the earned points. In the other order, one refund could both cause a debt
/// and pay it. `policy` is the one under which the order was priced.
pub fn revise(account: &mut Account, policy: PointsPolicy, change: &OrderChange) -> Result<()> {
    let &OrderChange { order_id, redeemed, .. } = change;
    if redeemed > 0 {
        redeem(account, change.request(EntryKind::OrderRedeem, redeemed))?;
    }
    for part in parts_to_undo(account, order_id, [EntryKind::OrderRedeem, EntryKind::OrderReturn], -redeemed)?
    {
        account.undo_debit(&part.entry, part.undone_before, part.points)?;
        account.post(change.request(EntryKind::OrderReturn, part.points))?;
    }
    revise_earning(account, policy, change)
}

/// Only the sum of the two parts moves, so that trading one part for the other takes no points from the member.
fn revise_earning(account: &mut Account, policy: PointsPolicy, change: &OrderChange) -> Result<()> {
    let &OrderChange { order_id, placed_at, earned, .. } = change;
    let (total, mut rule_points) = (earned.total()?, earned.from_rules);
    if total > 0 {
        let earlier = account.store().children(order_id, &[EntryKind::OrderEarn])?;
        let (expires_at, available_at) = policy.dates_of_earning(earlier.iter().rev(), placed_at)?;
        account.credit(PointsBySource::earned(total), expires_at, available_at)?;
    }
    // A trade of equal parts makes an entry of 0 points, to which the change in status points belongs.
    if total >= 0 && !earned.is_zero() {
        account.record_order_earning(placed_at, total, rule_points);
        account.post(change.request(EntryKind::OrderEarn, total))?;
    }
    for part in parts_to_undo(account, order_id, [EntryKind::OrderEarn, EntryKind::OrderRevoke], -total)? {
        account.undo_credit(&part.entry, PointsBySource::earned(part.points))?;
        account.record_order_earning(placed_at, -part.points, mem::take(&mut rule_points));
        account.post(change.request(EntryKind::OrderRevoke, part.points))?;
    }
    Ok(())
}

fn redeem(account: &mut Account, request: EntryRequest) -> Result<()> {
    if account.balance() < request.points {
        return Err(insufficient(request.points, account.balance()));
    }
    account.debit(request.points)?;
    account.post(request).map(drop)
}

/// So many `points` of an entry, of which earlier calls undid `undone_before`.
struct Part {
    entry: LedgerEntry,
    undone_before: i64,
    points: i64,
}

/// An amended order can have several entries of one kind. The latest is undone first. `kinds` are that kind, and the
/// kind that undoes it.
fn parts_to_undo(account: &Account, order_id: &str, kinds: [EntryKind; 2], points: i64) -> Result<Vec<Part>> {
    if points <= 0 {
        return Ok(Vec::new());
    }
    let mut entries = account.store().children(order_id, &kinds)?;
    entries.sort_unstable_by_key(|entry| entry.sequence);
    let (mut wanted, mut undone_later, mut parts) = (points, 0, Vec::new());
    for entry in entries.into_iter().rev() {
        if entry.request.kind != kinds[0] {
            undone_later += entry.request.points;
            continue;
        }
        let undone_before = undone_later.min(entry.request.points);
        let points = wanted.min(entry.request.points - undone_before);
        undone_later -= undone_before;
        wanted -= points;
        if points > 0 {
            parts.push(Part { entry, undone_before, points });
        }
    }
    if wanted > 0 { Err(inconsistent("an order's entry is missing")) } else { Ok(parts) }
}
