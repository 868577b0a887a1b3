//! A program's settings together with its calendar: when points lapse and mature.

use chrono::Datelike;

use super::entry::LedgerEntry;
use super::settings::PointsSettings;
use crate::error::Result;
use crate::time::{Calendar, Timestamp, add_months, out_of_range};

/// The points settings that a call works under, with their version and the program's calendar.
#[derive(Clone, Copy)]
pub struct PointsPolicy<'a> {
    pub settings: &'a PointsSettings,
    pub settings_version: i32,
    pub calendar: &'a dyn Calendar,
}

impl PointsPolicy<'_> {
    /// The year of an instant in the program's time zone.
    pub fn year(&self, now: Timestamp) -> Result<i32> {
        Ok(self.calendar.local(now)?.year())
    }

    /// When a lot that is made `now` lapses: at the end of the same day of the month, `expiry.months` later.
    pub fn expiry(&self, now: Timestamp) -> Result<Timestamp> {
        let Some(expiry) = &self.settings.expiry else { return Ok(Timestamp::MAX) };
        let last_day = add_months(self.calendar.local(now)?, expiry.months.0).ok_or_else(out_of_range)?;
        self.calendar.end_of(last_day.date())
    }

    /// When the points that an order earns `now` become spendable, or `None` if they are spendable at once.
    pub fn end_of_pending(&self, now: Timestamp) -> Result<Option<Timestamp>> {
        let days = self.settings.earn.as_ref().map(|earn| earn.pending_days.0).filter(|&days| days > 0);
        days.map(|days| self.calendar.add_months_and_days(now, 0, days)).transpose()
    }

    /// The expiry and the end of pending for the points of an order of `placed_at`. Points that are credited again
    /// keep their dates, from the first of the `earlier` entries that has any.
    pub fn dates_of_earning<'e>(
        &self,
        mut earlier: impl Iterator<Item = &'e LedgerEntry>,
        placed_at: Timestamp,
    ) -> Result<(Timestamp, Option<Timestamp>)> {
        match earlier.find_map(|entry| Some((entry.expires_at?, entry.available_at))) {
            Some(dates) => Ok(dates),
            None => Ok((self.expiry(placed_at)?, self.end_of_pending(placed_at)?)),
        }
    }
}
