//! What a member's earnings come to under the program's `status_terms`, with no database behind them.
//!
//! Nothing is stored of a status that an order reached. It is worked out from the earnings as refunds have left them,
//! so a refund needs no step of its own. The view `_balances` does the same in SQL, and the
//! test `pgrx-tests/tests/selling/status_histories.rs` holds the two together.

use chrono::{Datelike, NaiveDate};

use crate::error::Result;
use crate::points::entry::StatusPoints;
use crate::points::settings::{StatusPeriod, StatusTerms};
use crate::time::{Calendar, Timestamp, add_months, out_of_range};

const ROLLING_MONTHS: i64 = 12;
/// More than the days by which the ends of months and clock changes can move a date that is months away.
const SLACK_DAYS: i64 = 7;

/// The instants at which earnings start and stop counting.
#[derive(Clone, Copy)]
pub struct StatusCalendar<'a> {
    pub terms: StatusTerms,
    pub calendar: &'a dyn Calendar,
}

impl StatusCalendar<'_> {
    /// The period of `instant` has the earnings after this instant.
    pub fn period_start(self, instant: Timestamp) -> Result<Timestamp> {
        match self.terms.period {
            StatusPeriod::Rolling => self.calendar.add_months_and_days(instant, -ROLLING_MONTHS, 0),
            StatusPeriod::CalendarYear => Ok(Timestamp(self.months_into_year(instant, 0)?.0 - 1)),
        }
    }

    /// No earning up to this instant has a part in the status at `at`.
    pub fn horizon(self, at: Timestamp) -> Result<Timestamp> {
        if !self.terms.keeps_statuses() {
            return self.period_start(at);
        }
        self.period_start(self.calendar.add_months_and_days(at, -self.terms.keep_months.0, -SLACK_DAYS)?)
    }

    /// The end of the status that an order at `earned_at` reached.
    fn kept_until(self, earned_at: Timestamp) -> Result<Timestamp> {
        let months = self.terms.keep_months.0;
        match self.terms.period {
            StatusPeriod::Rolling => self.calendar.add_months_and_days(earned_at, months, 0),
            StatusPeriod::CalendarYear => self.months_into_year(earned_at, 12 + months),
        }
    }

    /// When an earning that is in the rolling period at `at` leaves that period.
    fn counts_until(self, earned_at: Timestamp, at: Timestamp) -> Result<Timestamp> {
        let counts = |instant| self.period_start(instant).map(|start| start < earned_at);
        let anniversary = self.calendar.add_months_and_days(earned_at, ROLLING_MONTHS, 0)?;
        if anniversary > at && counts(Timestamp(anniversary.0 - 1))? && !counts(anniversary)? {
            return Ok(anniversary);
        }
        // A leap day or a clock change has moved the end off the anniversary, so search for it by halves.
        let (mut inside, mut outside) = (at, self.calendar.add_months_and_days(anniversary, 0, SLACK_DAYS)?);
        while outside.0 - inside.0 > 1 {
            let middle = Timestamp(inside.0.midpoint(outside.0));
            if counts(middle)? { inside = middle } else { outside = middle }
        }
        Ok(outside)
    }

    /// The midnight that is `months` after the start of the year of `instant`.
    fn months_into_year(self, instant: Timestamp, months: i64) -> Result<Timestamp> {
        let new_year = NaiveDate::from_yo_opt(self.calendar.local(instant)?.year(), 1);
        let day = new_year.and_then(|day| add_months(day.into(), months));
        self.calendar.instant(day.ok_or_else(out_of_range)?)
    }
}

/// The points in an order's period once the order was placed, and the end of the status that they reach.
struct KeptPoints {
    points: i64,
    until: Timestamp,
}

/// A member's earnings as they stand at one instant.
pub struct Earnings<'a> {
    calendar: StatusCalendar<'a>,
    at: Timestamp,
    /// The earnings in the period of `at`, oldest first.
    present: Vec<StatusPoints>,
    kept: Vec<KeptPoints>,
}

impl<'a> Earnings<'a> {
    /// `earnings` are those after the calendar's `horizon`, oldest first, with one for each instant.
    pub fn new(
        calendar: StatusCalendar<'a>,
        at: Timestamp,
        mut earnings: Vec<StatusPoints>,
        check_interrupts: fn(),
    ) -> Result<Self> {
        let kept = if calendar.terms.keeps_statuses() {
            kept_points(calendar, at, &earnings, check_interrupts)?
        } else {
            Vec::new()
        };
        let start = calendar.period_start(at)?;
        let end = match calendar.terms.period {
            StatusPeriod::Rolling => Timestamp::MAX,
            StatusPeriod::CalendarYear => calendar.months_into_year(at, 12)?,
        };
        earnings.retain(|earning| earning.earned_at > start && earning.earned_at < end);
        Ok(Self { calendar, at, present: earnings, kept })
    }

    pub fn present_points(&self) -> i64 {
        saturate(self.present.iter().map(|earning| i128::from(earning.points)).sum())
    }

    /// The points that decide the status: the present points, or more if an order's status is still kept.
    pub fn best_points(&self) -> i64 {
        self.kept.iter().map(|kept| kept.points).fold(self.present_points(), i64::max)
    }

    /// When `best_points` falls below `min_points` if nothing more is earned, or `None` if it is below already.
    pub fn reach_until(&self, min_points: i64) -> Result<Option<Timestamp>> {
        if min_points == 0 {
            return Ok(Some(Timestamp::MAX));
        }
        let kept_until =
            self.kept.iter().filter(|kept| kept.points >= min_points).map(|kept| kept.until).max();
        // A calendar year's points are kept at least until they stop being present.
        if self.calendar.terms.period == StatusPeriod::CalendarYear {
            return Ok(kept_until);
        }
        let mut newer_points = 0;
        let oldest_needed = self.present.iter().rev().find(|earning| {
            newer_points += i128::from(earning.points);
            newer_points >= min_points.into()
        });
        let present_until =
            oldest_needed.map(|earning| self.calendar.counts_until(earning.earned_at, self.at));
        Ok(kept_until.max(present_until.transpose()?))
    }
}

/// What each order reached whose status is still kept at `at`. An order that has no points left keeps nothing, or a
/// member could prolong a status by ordering and cancelling.
fn kept_points(
    calendar: StatusCalendar,
    at: Timestamp,
    earnings: &[StatusPoints],
    check_interrupts: fn(),
) -> Result<Vec<KeptPoints>> {
    let (mut kept, mut total, mut totals_before) = (Vec::new(), 0, Vec::with_capacity(earnings.len()));
    for &StatusPoints { earned_at, points } in earnings {
        check_interrupts();
        totals_before.push(total);
        total += i128::from(points);
        let until = calendar.kept_until(earned_at)?;
        if points > 0 && until > at {
            let start = calendar.period_start(earned_at)?;
            let first_in_period = earnings.partition_point(|earning| earning.earned_at <= start);
            let before_period = totals_before.get(first_in_period).unwrap_or(&total);
            kept.push(KeptPoints { points: saturate(total - before_period), until });
        }
    }
    Ok(kept)
}

/// The largest `bigint` reaches any status, so a sum can stop there.
fn saturate(points: i128) -> i64 {
    points.max(0).try_into().unwrap_or(i64::MAX)
}
