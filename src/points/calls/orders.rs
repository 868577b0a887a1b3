//! The entries of an order and of its refunds. The order's own id is what makes them happen once.

use super::{INSUFFICIENT, asked};
use crate::error::{Error, Result};
use crate::points::account::{Account, damaged};
use crate::points::entry::{Entry, Kind, Request};
use crate::points::lot::Mix;
use crate::points::policy::Policy;

pub fn insufficient(needed: i64, balance: i64) -> Error {
    Error::refused(INSUFFICIENT, format!("the order needs {needed} points, and the member has {balance}"))
        .hint("Lower the cart's redeem_points.")
}

pub fn settle(
    account: &mut Account,
    policy: Policy,
    order_id: &str,
    redeemed: i64,
    earned: i64,
) -> Result<()> {
    if redeemed > 0 {
        if account.balance() < redeemed {
            return Err(insufficient(redeemed, account.balance()));
        }
        account.debit(redeemed)?;
        account.post(Request::new(Kind::OrderRedeem, redeemed).with_parent(order_id))?;
    }
    if earned > 0 {
        let now = account.now();
        account.credit(Mix::earned(earned), policy.expiry(now)?, policy.end_of_pending(now)?)?;
        account.record_status_points(now, earned);
        account.post(Request::new(Kind::OrderEarn, earned).with_parent(order_id))?;
    }
    Ok(())
}

/// Returns before it revokes, so that one refund does not both cause a debt and pay it.
pub fn refund(account: &mut Account, order_id: &str, key: &str, returned: i64, revoked: i64) -> Result<()> {
    let request = |kind, points| Request::new(kind, points).with_parent(order_id).with_other_key(key);
    if returned > 0 {
        let redemption = order_entry(account, order_id, Kind::OrderRedeem)?;
        let returned_before = asked(&account.records().children(order_id, &[Kind::OrderReturn])?);
        account.undo_debit(&redemption, returned_before, returned)?;
        account.post(request(Kind::OrderReturn, returned))?;
    }
    if revoked > 0 {
        let earning = order_entry(account, order_id, Kind::OrderEarn)?;
        account.undo_credit(&earning, Mix::earned(revoked))?;
        account.record_status_points(earning.created_at, -revoked);
        account.post(request(Kind::OrderRevoke, revoked))?;
    }
    Ok(())
}

fn order_entry(account: &Account, order_id: &str, kind: Kind) -> Result<Entry> {
    account.records().children(order_id, &[kind])?.pop().ok_or_else(|| damaged("an order's entry is missing"))
}
