//! The calls that move points directly, with no purchase, order or hold: earning, redeeming, transferring, reversing
//! and adjusting.

use super::keys::{find_original, find_repeat, points_undone, wrong_kind};
use super::receipt::{INSUFFICIENT, OVER_REFUND, Receipt};
use crate::error::{Error, Result};
use crate::points::account::Account;
use crate::points::entry::EntryRequest;
use crate::points::kind::EntryKind;
use crate::points::lot::{PointsBySource, by_expiry};
use crate::points::policy::PointsPolicy;
use crate::time::Timestamp;

pub fn earn(
    account: &mut Account,
    policy: PointsPolicy,
    points: i64,
    key: &str,
    note: Option<&str>,
    expires_at: Option<Timestamp>,
) -> Result<Receipt> {
    let arguments = expires_at.map(|instant| instant.0.to_string());
    let request =
        EntryRequest { arguments, ..EntryRequest::keyed(EntryKind::Earn, points, key).with_note(note) };
    if let Some(entry) = find_repeat(account, &request)? {
        return Ok(Receipt::replayed(&entry));
    }
    let now = account.now();
    let expires_at = expires_at.map_or_else(|| policy.expiry(now), Ok)?;
    if expires_at <= now {
        return Err(Error::invalid(format!("expires_at must be after {now}, found {expires_at}")));
    }
    account.credit(PointsBySource::earned(points), expires_at, None)?;
    Receipt::post(account, request)
}

pub fn redeem(account: &mut Account, points: i64, key: &str, note: Option<&str>) -> Result<Receipt> {
    let request = EntryRequest::keyed(EntryKind::Redeem, points, key).with_note(note);
    if let Some(entry) = find_repeat(account, &request)? {
        return Ok(Receipt::replayed(&entry));
    }
    if account.balance() < points {
        return Ok(Receipt::refused(account, INSUFFICIENT));
    }
    account.debit(points)?;
    Receipt::post(account, request)
}

/// Moves points to another member. The points keep their expiry and their source.
pub fn transfer(sender: &mut Account, recipient: &mut Account, points: i64, key: &str) -> Result<Receipt> {
    let request =
        EntryRequest::keyed(EntryKind::TransferOut, points, key).with_counterparty(recipient.member());
    if let Some(entry) = find_repeat(sender, &request)? {
        return Ok(Receipt::replayed(&entry));
    }
    recipient.store().require_unmerged()?;
    // Both entries take effect at one instant, so that no report sees half of a transfer.
    sender.advance(recipient.clock())?;
    recipient.advance(sender.clock())?;
    if sender.balance() < points {
        return Ok(Receipt::refused(sender, INSUFFICIENT));
    }
    let parts = sender.debit(points)?.into_iter().inspect(|_| sender.store().check_interrupts());
    recipient.credit_lots(by_expiry(parts))?;
    let arrival = EntryRequest::new(EntryKind::TransferIn, points).with_other_key(key);
    recipient.post(arrival.with_counterparty(sender.member()))?;
    Receipt::post(sender, request)
}

/// Undoes part or all of an earning, a redemption or a captured hold.
pub fn reverse(account: &mut Account, original_key: &str, key: &str, points: i64) -> Result<Receipt> {
    let request = EntryRequest::keyed(EntryKind::Reverse, points, key).with_parent(original_key);
    if let Some(entry) = find_repeat(account, &request)? {
        return Ok(Receipt::replayed(&entry));
    }
    let mut target = find_original(account, "original_key", original_key).or_else(|missing| {
        // The ledger shows a key for a reward and a referral too, though it is not the member's own.
        account
            .store()
            .children(original_key, &[EntryKind::Reward, EntryKind::Referral])?
            .pop()
            .ok_or(missing)
    })?;
    if target.request.kind == EntryKind::Hold {
        match account.store().children(original_key, &[EntryKind::Capture])?.pop() {
            Some(capture) => target = capture,
            None => return Ok(Receipt::refused(account, "not_captured")),
        }
    } else if !matches!(target.request.kind, EntryKind::Earn | EntryKind::Redeem) {
        return Err(wrong_kind("original_key", original_key, &target, "an earning, a redemption or a hold")
            .hint(
                "Undo a purchase with loyalty.refund_purchase, a reward with loyalty.return_code, and others \
                 with loyalty.adjust_points.",
            ));
    }
    let reversed = points_undone(&account.store().children(original_key, &[EntryKind::Reverse])?);
    if points > target.request.points - reversed {
        return Ok(Receipt::refused(account, OVER_REFUND));
    }
    if target.request.kind == EntryKind::Earn {
        account.undo_credit(&target, PointsBySource::earned(points))?;
    } else {
        account.undo_debit(&target, reversed, points)?;
    }
    Receipt::post(account, request)
}

/// Adds points or, when `points` is negative, takes them away even into debt.
pub fn adjust(
    account: &mut Account,
    policy: PointsPolicy,
    points: i64,
    key: &str,
    note: &str,
) -> Result<Receipt> {
    let request = EntryRequest::keyed(EntryKind::Adjust, points, key).with_note(Some(note));
    if let Some(entry) = find_repeat(account, &request)? {
        return Ok(Receipt::replayed(&entry));
    }
    if points > 0 {
        account.credit(PointsBySource::other(points), policy.expiry(account.now())?, None)?;
    } else {
        account.charge(-points)?;
    }
    Receipt::post(account, request)
}
