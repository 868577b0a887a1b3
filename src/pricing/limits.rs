//! A rule's `limits`: those that count by period, by member or by one of the cart's identifiers.

use serde::Deserialize;

use crate::document::{Id, Ranged};
use crate::error::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenLimit<'a> {
    uses: Option<Ranged<0>>,
    cents: Option<Ranged<0>>,
    #[serde(borrow)]
    per: Option<Id<'a>>,
    period: Option<Period>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Day,
    Week,
    Month,
    Year,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScopedLimit {
    pub uses: Option<i64>,
    pub cents: Option<i64>,
    pub per: Option<Box<str>>,
    pub period: Option<Period>,
}

impl ScopedLimit {
    pub fn parse_all(written: Option<Vec<WrittenLimit>>) -> Result<Box<[Self]>> {
        let parse = |limit: WrittenLimit| Self {
            uses: limit.uses.map(|uses| uses.0),
            cents: limit.cents.map(|cents| cents.0),
            per: limit.per.as_deref().map(Box::from),
            period: limit.period,
        };
        Ok(written.into_iter().flatten().map(parse).collect())
    }
}
