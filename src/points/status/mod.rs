//! A member's status: the highest that their present points reach, that an order's points keep, or that is granted.

mod earnings;
mod granting;
mod reaching;

use self::earnings::{Earnings, StatusCalendar};
use super::ledger::Ledger;
use super::report_rows::MemberStatus;
use super::settings::Status;
use super::store::{StatusGrant, StoredMember};
use crate::error::Result;
use crate::pg::check_interrupts;
use crate::time::Timestamp;

/// The instant for which a status is asked.
#[derive(Clone, Copy)]
struct Viewpoint {
    at: Timestamp,
    /// Earnings and grants from this instant on are left out. The present leaves out none: a call that waited for a
    /// lock can find an order that is dated after its own clock.
    before: Timestamp,
}

impl Ledger<'_> {
    pub fn status(&self, member: &StoredMember) -> Result<Option<&Status>> {
        self.status_from(member, self.present())
    }

    /// The status that the member had just before `instant`.
    pub fn status_before(&self, member: &StoredMember, instant: Timestamp) -> Result<Option<&Status>> {
        self.status_from(member, Viewpoint { at: instant, before: instant })
    }

    /// The member's status at `at`, or now, with its end and the way to the next status.
    pub fn member_status(&self, member: &StoredMember, at: Option<Timestamp>) -> Result<MemberStatus> {
        let viewpoint = at.map_or(self.present(), |at| Viewpoint { at, before: Timestamp(at.0 + 1) });
        let earnings = self.earnings(member, viewpoint)?;
        let grant = live_grant(member, viewpoint);
        let status = self.highest(earnings.best_points(), grant);
        let mut until = None;
        if let Some(status) = status {
            let granted_until = grant.filter(|grant| grant.status == status.name).map(|grant| grant.until);
            until = earnings.reach_until(status.min_points)?.max(granted_until);
        }
        let (points, next) = (earnings.present_points(), self.settings.status.next_after(status));
        Ok(MemberStatus {
            status: status.map(|status| status.name.clone()),
            until: until.filter(|&until| until != Timestamp::MAX),
            points,
            next_status: next.map(|next| next.name.clone()),
            points_to_next: next.map(|next| next.min_points - points),
        })
    }

    fn status_from(&self, member: &StoredMember, viewpoint: Viewpoint) -> Result<Option<&Status>> {
        if self.settings.status.is_empty() {
            return Ok(None);
        }
        let points = if self.settings.status_terms.keeps_statuses() {
            self.earnings(member, viewpoint)?.best_points()
        } else {
            member.status_points(self.status_calendar().period_start(viewpoint.at)?, viewpoint.before)?
        };
        Ok(self.highest(points, live_grant(member, viewpoint)))
    }

    /// A grant of a status that the settings no longer have gives nothing.
    fn highest(&self, points: i64, grant: Option<&StatusGrant>) -> Option<&Status> {
        let granted = grant.and_then(|grant| self.settings.status.named(&grant.status));
        self.settings.status.reached_by(points.max(granted.map_or(i64::MIN, |status| status.min_points)))
    }

    fn earnings(&self, member: &StoredMember, viewpoint: Viewpoint) -> Result<Earnings<'_>> {
        let calendar = self.status_calendar();
        let earnings = member.earnings(calendar.horizon(viewpoint.at)?, viewpoint.before)?;
        Earnings::new(calendar, viewpoint.at, earnings, check_interrupts)
    }

    fn status_calendar(&self) -> StatusCalendar<'_> {
        StatusCalendar { terms: self.settings.status_terms, calendar: self.policy().calendar }
    }

    fn present(&self) -> Viewpoint {
        Viewpoint { at: self.program.now(), before: Timestamp::MAX }
    }
}

fn live_grant<'a>(member: &'a StoredMember, viewpoint: Viewpoint) -> Option<&'a StatusGrant> {
    member.grant.as_ref().filter(|grant| grant.granted_at < viewpoint.before && grant.until > viewpoint.at)
}
