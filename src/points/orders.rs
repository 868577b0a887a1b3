//! What a checkout needs of points.

use std::rc::Rc;

use super::calls;
pub use super::calls::orders::{EarnedPoints, OrderChange};
use super::kind::EntryKind;
use super::ledger::Ledger;
pub use super::rates::{EarningRate, Redemption};
use super::reservations::ReservedPoints;
use super::settings::PointsSettings;
use super::store::StoredMember;
pub use super::store::{MemberLock, lock_if_present, lock_known_member, lock_member, lock_member_to_reserve};
use crate::error::Result;
use crate::money::Cents;
use crate::program::Program;
use crate::time::Timestamp;

/// What an order needs to know of its member's points.
pub struct MemberStanding {
    pub status: Option<String>,
    pub earning_rate: EarningRate,
    balance: i64,
    settings: Rc<PointsSettings>,
}

impl MemberStanding {
    /// What `offered` points pay of `total`. It is an error if the member lacks the points that are needed.
    pub fn redemption(&self, offered: i64, total: Cents) -> Result<Redemption> {
        if offered == 0 {
            return Ok(Redemption::default());
        }
        let redemption = self.settings.redeem_rate()?.redemption(offered, total)?;
        if redemption.points > self.balance.max(0) {
            return Err(calls::orders::insufficient(redemption.points, self.balance));
        }
        Ok(redemption)
    }
}

/// Reads the member, and counts any `reserved` points as theirs to spend. In a program with neither `redeem` nor
/// `status` it runs no query.
pub fn read_member(
    program: &Program,
    member: &str,
    reserved: Option<ReservedPoints>,
) -> Result<MemberStanding> {
    let ledger = Ledger::of(program)?;
    let (mut status, mut balance) = (None, 0);
    if ledger.settings.redeem.is_some() || !ledger.settings.status.is_empty() {
        let member = StoredMember::load(program, member)?;
        status = ledger.status(&member)?;
        balance = ledger.balance(&member)?;
        // Points whose deadline has passed are in the balance already.
        if let Some(reserved) = reserved
            && reserved.deadline > member.row.clock.max(program.now())
        {
            balance = balance.max(0) + reserved.points;
        }
    }
    Ok(MemberStanding {
        status: status.map(|status| status.name.clone()),
        earning_rate: ledger.settings.earning_rate(status),
        balance,
        settings: Rc::clone(&ledger.settings),
    })
}

/// Takes the points that a new order redeems, and credits the points that the order earns.
pub fn settle(
    program: &Program,
    member: &str,
    order_id: &str,
    redeemed: i64,
    earned: EarnedPoints,
) -> Result<()> {
    if redeemed == 0 && earned.is_zero() {
        return Ok(());
    }
    Ledger::of(program)?
        .change(member, |account, policy| calls::orders::settle(account, policy, order_id, redeemed, earned))
}

/// Moves the points of a refund or an amendment. `program` has the settings under which added earnings lapse.
pub fn revise(program: &Program, member: &str, change: &OrderChange) -> Result<()> {
    if change.redeemed == 0 && change.earned.is_zero() {
        return Ok(());
    }
    let kinds = [EntryKind::OrderEarn, EntryKind::OrderRedeem];
    Ledger::of(program)?.continue_entries(member, change.order_id, &kinds, |account, policy| {
        calls::orders::revise(account, policy, change)
    })
}

/// The member's standing for an amendment: the rates of `program_then` for `status`, and today's balance with the
/// points that the order has `spent`.
pub fn standing_then(
    program_then: &Program,
    member: &str,
    status: Option<&str>,
    spent: i64,
) -> Result<MemberStanding> {
    let ledger = Ledger::of(program_then)?;
    let balance = ledger.balance(&StoredMember::load(program_then, member)?)?;
    Ok(MemberStanding {
        status: status.map(str::to_owned),
        earning_rate: ledger
            .settings
            .earning_rate(status.and_then(|name| ledger.settings.status.named(name))),
        balance: balance.max(0).saturating_add(spent),
        settings: Rc::clone(&ledger.settings),
    })
}

/// The status that the member had just before `instant`.
pub fn status_before(program: &Program, member: &str, instant: Timestamp) -> Result<Option<String>> {
    let ledger = Ledger::of(program)?;
    let status = ledger.status_before(&StoredMember::load(program, member)?, instant)?;
    Ok(status.map(|status| status.name.clone()))
}
