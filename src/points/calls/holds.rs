//! Holding points, and capturing or releasing a hold.

use super::keys::{find_original, find_repeat, wrong_kind};
use super::receipt::{INSUFFICIENT, Receipt};
use crate::error::{Error, Result, quoted};
use crate::points::account::Account;
use crate::points::entry::{EntryRequest, LedgerEntry};
use crate::points::kind::EntryKind;
use crate::points::policy::PointsPolicy;
use crate::time::Interval;

pub fn hold(
    account: &mut Account,
    policy: PointsPolicy,
    points: i64,
    key: &str,
    ttl: Interval,
) -> Result<Receipt> {
    let arguments = Some(format!("{} {} {}", ttl.months, ttl.days, ttl.micros));
    let request = EntryRequest { arguments, ..EntryRequest::keyed(EntryKind::Hold, points, key) };
    if let Some(entry) = find_repeat(account, &request)? {
        return Ok(Receipt::replayed(&entry));
    }
    let deadline = policy
        .calendar
        .add_interval(account.clock(), ttl)
        .map_err(|error| error.at("ttl is out of range:"))?;
    if deadline <= account.clock() {
        return Err(Error::invalid(format!("ttl must be positive, found one that ends at {deadline}")));
    }
    if account.balance() < points {
        return Ok(Receipt::refused(account, INSUFFICIENT));
    }
    account.hold(points, deadline)?;
    Receipt::post(account, request)
}

/// Spends `points` of a hold, and releases the rest.
pub fn capture(account: &mut Account, hold_key: &str, points: i64) -> Result<Receipt> {
    end(account, hold_key, Some(points))
}

pub fn release(account: &mut Account, hold_key: &str) -> Result<Receipt> {
    end(account, hold_key, None)
}

/// Ends a hold. A hold ends once, so the hold's key is what makes this call safe to repeat.
fn end(account: &mut Account, hold_key: &str, captured: Option<i64>) -> Result<Receipt> {
    let hold = find_original(account, "hold_key", hold_key)
        .or_else(|missing| account.store().require_unmerged().and(Err(missing)))?;
    let wait = hold.wait().ok_or_else(|| wrong_kind("hold_key", hold_key, &hold, "a hold"))?;
    let request = match captured {
        Some(points) => EntryRequest::new(EntryKind::Capture, points),
        None => EntryRequest::new(EntryKind::Release, hold.request.points),
    };
    let request = request.with_parent(hold_key).with_other_key(hold_key);

    if let Some(ending) = account.store().children(hold_key, &[EntryKind::Capture, EntryKind::Release])?.pop()
    {
        return already_ended(account, hold_key, &ending, &request);
    }
    account.store().require_unmerged()?;
    if wait.ends_at <= account.clock() {
        return Ok(Receipt::refused(account, "expired"));
    }
    if request.points > hold.request.points {
        return Ok(Receipt::refused(account, "over_capture"));
    }
    account.end_hold(wait, captured.unwrap_or(0))?;
    Receipt::post(account, request)
}

/// Answers a request to end a hold that the entry `ending` has ended.
fn already_ended(
    account: &Account,
    hold_key: &str,
    ending: &LedgerEntry,
    request: &EntryRequest,
) -> Result<Receipt> {
    if ending.request == *request {
        Ok(Receipt::replayed(ending))
    } else if ending.request.kind == EntryKind::Release {
        Ok(Receipt::refused(account, "released"))
    } else if request.kind == EntryKind::Release {
        Ok(Receipt::refused(account, "captured"))
    } else {
        let (hold, first, second) = (quoted(hold_key), ending.request.points, request.points);
        Err(Error::conflict(format!("hold {hold} was already captured for {first} points, not {second}"))
            .hint("A hold is captured once. Use loyalty.reverse_points to give some of it back."))
    }
}
