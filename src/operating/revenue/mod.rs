//! The money behind bought points, month by month. Nothing is stored: each call works it out from the first purchase.

mod sharing;
mod store;

use std::iter::successors;
use std::ops::Range;

use chrono::{Datelike, Months, NaiveDate};
use sharing::Deferred;
pub use sharing::MonthRevenue;

use crate::error::Result;
use crate::pg::{Zone, check_interrupts};
use crate::program::Program;
use crate::time::{Calendar, Timestamp, out_of_range};

/// Gives `each` the months that start within `days`.
pub fn by_month(
    program: &Program,
    days: Range<NaiveDate>,
    mut each: impl FnMut(MonthRevenue) -> Result<()>,
) -> Result<()> {
    let (first_day, first_version) = match store::first_purchase(program)? {
        // The day before the purchase's day in UTC is early enough for any time zone.
        Some((at, version)) => {
            (days.start.min(at.to_utc()?.date().pred_opt().ok_or_else(out_of_range)?), version)
        }
        None => (days.start, program.version()),
    };
    let next = |month: &NaiveDate| month.checked_add_months(Months::new(1)).filter(|_| *month < days.end);
    // The last of these only ends the month before it.
    let months = Vec::from_iter(successors(first_day.with_day(1), next));
    let starts = starts_of(program, &months, first_version)?;

    let (totals, mut deferred) = (store::totals_by_month(program, &starts)?, Deferred::default());
    // The first of the totals is for all the time before, in which points can have been imported and none sold.
    deferred.close(NaiveDate::MIN, totals.get(&0).copied().unwrap_or_default())?;
    for (number, &month) in (1..).zip(&months).filter(|(_, month)| **month < days.end) {
        let revenue = deferred.close(month, totals.get(&number).copied().unwrap_or_default())?;
        if month >= days.start {
            each(revenue)?;
        }
    }
    Ok(())
}

/// The instant at which each month starts. A new time zone moves only the starts that were still to come when it was
/// set, so that it changes no closed month. `first_version` is the version of the settings to begin with.
fn starts_of(program: &Program, months: &[NaiveDate], first_version: i32) -> Result<Vec<Timestamp>> {
    let known = |name: &str| Zone::find(name).unwrap_or(program.zone());
    let mut zones = store::zones_since(program, first_version)?.into_iter().peekable();
    let mut zone = zones.next().map_or(program.zone(), |(_, name)| known(&name));
    let start_of = |&month: &NaiveDate| {
        check_interrupts();
        let mut start = zone.start_of(month)?;
        while let Some((_, name)) = zones.next_if(|(set_at, _)| *set_at < start) {
            zone = known(&name);
            start = zone.start_of(month)?;
        }
        Ok(start)
    };
    months.iter().map(start_of).collect()
}
