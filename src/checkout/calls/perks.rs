//! Gives the codes and the referrers' points of an order, and takes them back.
//!
//! Paying reads the referrer from the code: a reservation keeps only the code, and may be confirmed after a merge or an
//! erasure has renamed its owner.

use super::referrers::referrer_of;
use crate::checkout::perks::{PerkCode, Perks, Revocable};
use crate::checkout::store::orders;
use crate::error::Result;
use crate::pg::check_interrupts;
use crate::points::rewards::Referral;
use crate::pricing::issuing::issue_for_order;
use crate::pricing::store::issued;
use crate::program::Program;
use crate::time::Timestamp;

/// Issues the order's codes and pays its referrers, but for what has been given already. The order is stored, and its
/// member and referrers are locked.
pub fn give(
    program: &Program,
    order_id: &str,
    member: Option<&str>,
    placed_at: Timestamp,
    perks: &Perks,
) -> Result<()> {
    for PerkCode { given_by, rule_name } in &perks.codes {
        check_interrupts();
        issue_for_order(program, order_id, member, given_by, rule_name)?;
    }
    let Some(member) = member else { return Ok(()) };
    for referral in &perks.referrals {
        let (rule_name, points) = (&referral.rule_name, referral.points);
        if let Some(referrer) = referrer_of(program, referral)?.filter(|referrer| referrer != member)
            && !orders::has_paid_referrer(program, member, &referrer, rule_name)?
        {
            Referral { referrer: &referrer, order_id, rule_name }.credit(program, points, placed_at)?;
        }
    }
    Ok(())
}

/// Disables the `lost` codes, and takes back the points of the `lost` referrals, whose referrers are locked.
pub fn take_back(program: &Program, order_id: &str, lost: &Revocable) -> Result<()> {
    if !lost.givers.is_empty() {
        for given in issued::given_by_order(program, order_id)? {
            if lost.givers.contains(&given.given_by) {
                issued::disable(program, &given.code)?;
            }
        }
    }
    for referral in &lost.referrals {
        if let Some(referrer) = referrer_of(program, referral)? {
            Referral { referrer: &referrer, order_id, rule_name: &referral.rule_name }.revoke(program)?;
        }
    }
    Ok(())
}
