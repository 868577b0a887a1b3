//! A rule's `issue`: the terms on which the application makes the rule's codes.

use serde::Deserialize;

use crate::document::Ranged;
use crate::error::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenIssue<'a> {
    prefix: Option<&'a str>,
    usage_limit: Option<Ranged<0>>,
    valid_days: Option<Ranged<0>>,
    points: Option<Ranged<1>>,
    referral_points: Option<Ranged<1>>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Issue {
    pub prefix: Box<str>,
    pub usage_limit: Option<i64>,
    pub valid_days: Option<i64>,
    pub points: Option<i64>,
    pub referral_points: Option<i64>,
}

impl Issue {
    pub fn new(written: WrittenIssue) -> Result<Self> {
        Ok(Self {
            prefix: written.prefix.unwrap_or_default().into(),
            usage_limit: written.usage_limit.map(|limit| limit.0),
            valid_days: written.valid_days.map(|days| days.0),
            points: written.points.map(|points| points.0),
            referral_points: written.referral_points.map(|points| points.0),
        })
    }
}
