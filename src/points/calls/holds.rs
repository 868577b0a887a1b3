//! Reserving points, and ending the reservation.

use super::{INSUFFICIENT, Receipt, earlier, original, wrong_kind};
use crate::error::{Error, Result, quoted};
use crate::points::account::Account;
use crate::points::entry::{Entry, Kind, Request};
use crate::points::policy::Policy;
use crate::time::Interval;

pub fn hold(account: &mut Account, policy: Policy, points: i64, key: &str, ttl: Interval) -> Result<Receipt> {
    let arguments = Some(format!("{} {} {}", ttl.months, ttl.days, ttl.micros));
    let request = Request { arguments, ..Request::keyed(Kind::Hold, points, key) };
    if let Some(entry) = earlier(account, &request)? {
        return Ok(Receipt::of(&entry, true));
    }
    let deadline = policy.after(account.clock(), ttl).map_err(|error| error.at("ttl is out of range:"))?;
    if deadline <= account.clock() {
        return Err(Error::invalid(format!("ttl must be positive, found one that ends at {deadline}")));
    }
    if account.balance() < points {
        return Ok(Receipt::refused(account, INSUFFICIENT));
    }
    account.hold(points, deadline)?;
    Receipt::posted(account, request)
}

/// Captures so many of a hold's points, or releases it when there are none to capture.
pub fn end(account: &mut Account, hold_key: &str, captured: Option<i64>) -> Result<Receipt> {
    let hold = original(account, "hold_key", hold_key)?;
    let wait = hold.wait().ok_or_else(|| wrong_kind("hold_key", hold_key, &hold, "a hold"))?;
    let request = match captured {
        Some(points) => Request::new(Kind::Capture, points),
        None => Request::new(Kind::Release, hold.request.points),
    };
    let request = request.with_parent(hold_key).with_other_key(hold_key);

    if let Some(ending) = account.records().children(hold_key, &[Kind::Capture, Kind::Release])?.pop() {
        return already_ended(account, hold_key, &ending, &request);
    }
    if wait.ends_at <= account.clock() {
        return Ok(Receipt::refused(account, "expired"));
    }
    if request.points > hold.request.points {
        return Ok(Receipt::refused(account, "over_capture"));
    }
    account.end_hold(wait, captured.unwrap_or(0))?;
    Receipt::posted(account, request)
}

fn already_ended(account: &Account, hold_key: &str, ending: &Entry, request: &Request) -> Result<Receipt> {
    if ending.request == *request {
        Ok(Receipt::of(ending, true))
    } else if ending.request.is(Kind::Release) {
        Ok(Receipt::refused(account, "released"))
    } else if request.is(Kind::Release) {
        Ok(Receipt::refused(account, "captured"))
    } else {
        let (hold, first, second) = (quoted(hold_key), ending.request.points, request.points);
        Err(Error::conflict(format!("hold {hold} was already captured for {first} points, not {second}"))
            .hint("A hold is captured once. Use loyalty.reverse_points to give some of it back."))
    }
}
