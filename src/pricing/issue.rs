//! A rule's `issue`: the terms on which the rule's codes are issued.

use chrono::Days;
use serde::Deserialize;

use super::code::Code;
use crate::document::Ranged;
use crate::error::{Error, Result};
use crate::time::{Calendar, Timestamp, out_of_range};

const MAX_VALID_DAYS: i64 = 36_500;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenIssue<'a> {
    prefix: Option<&'a str>,
    usage_limit: Option<Ranged<0>>,
    valid_days: Option<Ranged<0, MAX_VALID_DAYS>>,
    points: Option<Ranged<1>>,
    referral_points: Option<Ranged<1>>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Issue {
    pub prefix: Code,
    /// The limit of each code, with the default filled in. `None` is no limit.
    pub usage_limit: Option<i64>,
    valid_days: Option<u64>,
    /// What the member pays for a reward.
    pub points: Option<i64>,
    /// What the owner of a referral code earns for each member who uses the code.
    pub referral_points: Option<i64>,
}

impl Issue {
    pub fn new(written: WrittenIssue) -> Result<Self> {
        let WrittenIssue { prefix, usage_limit, valid_days, points, referral_points } = written;
        let prefix = Code::or_blank(prefix.unwrap_or_default()).map_err(|error| error.at("issue.prefix"))?;
        prefix.check_as_prefix().map_err(|error| error.at("a code with this issue.prefix"))?;
        if points.is_some() && referral_points.is_some() {
            return Err(Error::invalid("issue.points cannot stand beside issue.referral_points")
                .hint("A code is either a reward or a referral."));
        }
        if points.is_some() && usage_limit == Some(Ranged(0)) {
            return Err(Error::invalid("issue.usage_limit must be at least 1 beside issue.points, found 0"));
        }
        Ok(Self {
            prefix,
            usage_limit: usage_limit.map(|limit| limit.0).or(referral_points.is_none().then_some(1)),
            valid_days: valid_days.map(|days| days.0.unsigned_abs()),
            points: points.map(|points| points.0),
            referral_points: referral_points.map(|points| points.0),
        })
    }

    /// Whether the codes are rewards or referrals, which only a member can ask for.
    pub fn needs_member(&self) -> bool {
        self.points.is_some() || self.referral_points.is_some()
    }

    /// The first instant at which a code that is issued `now` no longer works, or `None` if it has no end.
    pub fn expiry(&self, now: Timestamp, calendar: &impl Calendar) -> Result<Option<Timestamp>> {
        let Some(days) = self.valid_days else { return Ok(None) };
        let last_day = calendar.local(now)?.date().checked_add_days(Days::new(days));
        calendar.end_of(last_day.ok_or_else(out_of_range)?).map(Some)
    }
}
