//! How an application's row records the counters that it took, so that giving back needs no second calculation.

use std::rc::Rc;

use chrono::NaiveDate;

use crate::counters::{Counter, CounterKey};
use crate::pg::row;
use crate::pricing::counting::ApplicationCounters;

/// The counters of several applications, laid end to end.
pub struct CounterArrays {
    /// Application `n`, from 0, has the elements from `ends[n]` up to `ends[n + 1]`.
    pub ends: Vec<i32>,
    /// For each application, how many of its counters had a limit. Those counters come first.
    pub limited_counts: Vec<i16>,
    pub owners: Vec<i64>,
    /// `None` if no counter has a holder, so that the column takes no space.
    pub holders: Option<Vec<Option<Rc<str>>>>,
    /// `None` if no counter has a period.
    pub periods: Option<Vec<Option<NaiveDate>>>,
}

impl CounterArrays {
    pub fn new<'a>(applications: impl ExactSizeIterator<Item = &'a ApplicationCounters>) -> Self {
        let (mut ends, mut limited_counts) = (vec![0], Vec::with_capacity(applications.len()));
        let mut keys: Vec<&CounterKey> = Vec::new();
        for counters in applications {
            let limited = || counters.iter().filter(|counter| counter.is_limited());
            let unlimited = counters.iter().filter(|counter| !counter.is_limited());
            keys.extend(limited().chain(unlimited).map(|counter| &counter.key));
            limited_counts.push(limited().count() as i16);
            ends.push(keys.len() as i32);
        }
        let has_holders = keys.iter().any(|key| key.holder.is_some());
        let has_periods = keys.iter().any(|key| key.period.is_some());
        Self {
            ends,
            limited_counts,
            owners: keys.iter().map(|key| key.owner).collect(),
            holders: has_holders.then(|| keys.iter().map(|key| key.holder.clone()).collect()),
            periods: has_periods.then(|| keys.iter().map(|key| key.period).collect()),
        }
    }
}

/// The counters of one application, as its row has them. Every column is NULL in a row that 0.1.0 wrote.
pub struct RecordedCounters {
    limited_count: Option<i16>,
    owners: Option<Vec<i64>>,
    holders: Option<Vec<Option<String>>>,
    periods: Option<Vec<Option<NaiveDate>>>,
}

row!(RecordedCounters { limited_count, owners, holders, periods });

impl RecordedCounters {
    /// Gives `None` if the row has no record.
    pub fn into_counters(self) -> Option<ApplicationCounters> {
        let limited_count = self.limited_count?;
        let mut holders = self.holders.into_iter().flatten();
        let mut periods = self.periods.into_iter().flatten();
        let counter = |(index, owner)| {
            let (holder, period) = (holders.next().flatten().map(Rc::from), periods.next().flatten());
            let was_limited = index < limited_count;
            Counter::recorded(CounterKey { owner, holder, period }, was_limited)
        };
        Some((0..).zip(self.owners?).map(counter).collect())
    }
}
