//! The one status of the naive ledger, worked out from every earning each time.

use chrono::{Datelike, Months, NaiveDate, NaiveTime};

use super::book::Time;
use super::calls::Model;

pub const GOLD_POINTS: i64 = 6000;
pub const GOLD_BONUS_BP: i64 = 5000;

impl Model {
    pub fn is_gold(&self, member: usize) -> bool {
        let now = self.book.now;
        let earnings = || self.status_points.iter().filter(|earning| earning.0 == member);
        let sum = |counts: &dyn Fn(Time) -> bool| -> i64 {
            earnings().filter(|earning| counts(earning.1)).map(|earning| earning.2).sum()
        };
        let reaches_gold = |at: Time| {
            let is_in_period = |earned_at: Time| {
                if self.terms.is_status_by_year {
                    earned_at.year() == at.year()
                } else {
                    earned_at > at - Months::new(12)
                }
            };
            sum(&|earned_at| earned_at <= at && is_in_period(earned_at)) >= GOLD_POINTS
        };
        let keeps_gold = |at: Time| {
            let next_year = NaiveDate::from_yo_opt(at.year() + 1, 1).unwrap().and_time(NaiveTime::MIN);
            let kept_from = if self.terms.is_status_by_year { next_year } else { at };
            kept_from + Months::new(self.terms.keep_months) > now
                && sum(&|earned_at| earned_at == at) > 0
                && reaches_gold(at)
        };
        self.grants.get(&member).is_some_and(|&until| until > now)
            || reaches_gold(now)
            || earnings().any(|earning| keeps_gold(earning.1))
    }
}
