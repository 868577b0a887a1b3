//! The applications of a reservation, which are kept with it until confirming writes them as an order's.

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::counting::{ApplicationCounters, ClaimedPricing};
use super::miss::Miss;
use crate::counters::{Counter, CounterKey};
use crate::money::Cents;

/// All of an application but its shares. A reservation stores it as JSON with these field names.
#[derive(Serialize, Deserialize)]
pub struct ReservedApplication {
    pub rule_id: i64,
    pub rule_version: i32,
    pub rule_name: String,
    /// The version has a `per_member_limit`.
    pub limits_member: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    pub amount: Cents,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub points: Option<i64>,
    #[serde(serialize_with = "write_counters", deserialize_with = "read_counters")]
    pub counters: ApplicationCounters,
}

/// A rule whose use cannot be taken again.
pub struct RefusedRule {
    pub name: String,
    pub miss: Miss,
}

impl ReservedApplication {
    pub fn all_of(claimed: &ClaimedPricing) -> Vec<Self> {
        let reserved = claimed.applications().map(|new| Self {
            rule_id: new.rule_id,
            rule_version: new.rule_version,
            rule_name: new.rule_name.to_owned(),
            limits_member: new.limits_member,
            code: new.code.map(str::to_owned),
            amount: new.amount,
            points: new.points,
            counters: new.counters.clone(),
        });
        reserved.collect()
    }

    /// Gives each of the application's counters the limits that `current` has under the same key. A scoped counter
    /// that is not among them is dropped, since the rule no longer has its limit.
    pub fn update_limits(&mut self, current: &[Counter]) {
        self.counters.retain(|counter| match current.iter().find(|current| current.key == counter.key) {
            Some(current) => {
                *counter = current.clone();
                true
            }
            None => !counter.key.is_scoped(),
        });
    }

    pub fn refused(&self, miss: Miss) -> RefusedRule {
        RefusedRule { name: self.rule_name.clone(), miss }
    }
}

/// What `Counter::recorded` needs, as JSON.
#[derive(Serialize, Deserialize)]
struct CounterDocument<'a> {
    owner: i64,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    holder: Option<&'a str>,
    /// The period's first day, counted from the start of the year 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    period: Option<i32>,
    is_limited: bool,
}

fn write_counters<S: Serializer>(counters: &ApplicationCounters, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(counters.iter().map(|counter| CounterDocument {
        owner: counter.key.owner,
        holder: counter.key.holder.as_deref(),
        period: counter.key.period.map(|day| day.num_days_from_ce()),
        is_limited: counter.is_limited(),
    }))
}

fn read_counters<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ApplicationCounters, D::Error> {
    let counter = |CounterDocument { owner, holder, period, is_limited }| {
        let period = period.and_then(NaiveDate::from_num_days_from_ce_opt);
        Counter::recorded(CounterKey { owner, holder: holder.map(Into::into), period }, is_limited)
    };
    Ok(Vec::deserialize(deserializer)?.into_iter().map(counter).collect())
}
