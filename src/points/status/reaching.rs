//! Announces a status that an order's points have taken a member to.

use crate::audit::details;
use crate::document::encode;
use crate::error::Result;
use crate::events::{self, EventKind};
use crate::points::account::Account;
use crate::points::entry::StatusPoints;
use crate::points::kind::EntryKind;
use crate::points::ledger::Ledger;
use crate::points::settings::Status;
use crate::points::store::StoredMember;
use crate::time::Timestamp;

impl Ledger<'_> {
    /// As `StoredMember::save`, with the event `status_reached` if an order in the account raises the member's status.
    pub(in crate::points) fn save_and_announce(
        &self,
        member: &StoredMember,
        account: &Account,
    ) -> Result<bool> {
        let Some((order_id, earning)) = order_earning(account) else { return member.save(account) };
        if !events::is_wanted(self.program, EventKind::StatusReached)? {
            return member.save(account);
        }
        let program = self.program.as_of_today();
        let today = Ledger::of(&program)?;
        if !today.may_raise_status(member, earning)? {
            return member.save(account);
        }
        let rank = |status: Option<&Status>| status.map(|status| status.min_points);
        let before = rank(today.status(member)?);
        if !member.save(account)? {
            return Ok(false);
        }
        let after = today.member_status(member, None)?;
        if rank(after.status.as_deref().and_then(|name| today.settings.status.named(name))) > before {
            let standing = encode(&details! {
                "status": after.status,
                "until": after.until.map(|until| until.to_string()),
                "points": after.points,
                "next_status": after.next_status,
                "points_to_next": after.points_to_next,
            })?;
            events::status_reached(&program, account.member(), order_id, standing.as_json())?;
        }
        Ok(true)
    }

    /// Rules out, with one query, the usual order that passes no status's `min_points`.
    fn may_raise_status(&self, member: &StoredMember, earning: StatusPoints) -> Result<bool> {
        let (statuses, now) = (&self.settings.status, self.program.now());
        if statuses.is_empty() {
            return Ok(false);
        }
        // Points that are dated earlier also add to the earlier periods, from which a status may be kept.
        if earning.earned_at != now {
            return Ok(true);
        }
        let points = member.status_points(self.status_calendar().period_start(now)?, Timestamp::MAX)?;
        let rank = |points| statuses.reached_by(points).map(|status| status.min_points);
        Ok(rank(points.saturating_add(earning.points)) > rank(points))
    }
}

/// The order whose unsaved entry adds status points, and those points.
fn order_earning<'a>(account: &'a Account) -> Option<(&'a str, StatusPoints)> {
    account.unsaved_entries().iter().find_map(|unsaved| {
        let request = &unsaved.entry.request;
        let earning = unsaved.status_points.iter().find(|earning| earning.points > 0)?;
        let is_of_order = matches!(request.kind, EntryKind::OrderEarn | EntryKind::OrderRevoke);
        Some((request.parent.as_deref().filter(|_| is_of_order)?, *earning))
    })
}
