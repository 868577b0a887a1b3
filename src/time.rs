//! Instants, and the calendar that turns them into a program's days.

use std::fmt;

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, TimeDelta};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const UNIX_MICROS_AT_2000: i64 = 946_684_800_000_000;

/// A `timestamptz`, in microseconds since the start of the year 2000 in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// PostgreSQL's `-infinity`.
    pub const MIN: Self = Self(i64::MIN);
    /// PostgreSQL's `infinity`.
    pub const MAX: Self = Self(i64::MAX);

    pub fn from_utc(utc: NaiveDateTime) -> Self {
        Self(utc.and_utc().timestamp_micros() - UNIX_MICROS_AT_2000)
    }

    /// Fails outside the years 1 to 9999, which keeps all calendar arithmetic far from overflow.
    pub fn to_utc(self) -> Result<NaiveDateTime> {
        let utc = self.0.checked_add(UNIX_MICROS_AT_2000).and_then(DateTime::from_timestamp_micros);
        utc.map(|utc| utc.naive_utc()).filter(|utc| (1..=9999).contains(&utc.year())).ok_or_else(out_of_range)
    }

    /// The instant as `to_jsonb` spells it in UTC.
    pub fn to_json_text(self) -> Result<String> {
        let text = self.to_utc()?.and_utc().to_rfc3339_opts(SecondsFormat::Micros, true);
        Ok(format!("{}+00:00", text.trim_end_matches(['Z', '0']).trim_end_matches('.')))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_utc() {
            Ok(utc) => f.write_str(&utc.and_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            Err(_) => f.write_str(if self.0 < 0 { "-infinity" } else { "infinity" }),
        }
    }
}

/// An `interval`, whose months and days have no fixed length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

/// The error for a date or time outside the supported years.
pub fn out_of_range() -> Error {
    Error::invalid("a date or time must lie in the years 1 to 9999")
}

/// Converts between instants and the local times of one time zone.
pub trait Calendar {
    fn local(&self, instant: Timestamp) -> Result<NaiveDateTime>;

    /// Finds the instant of a local time. A time that a clock change skips or repeats is read as PostgreSQL reads
    /// it.
    fn instant(&self, local: NaiveDateTime) -> Result<Timestamp>;

    fn start_of(&self, day: NaiveDate) -> Result<Timestamp> {
        self.instant(day.and_time(NaiveTime::MIN))
    }

    /// The first instant that is no longer in `day`.
    fn end_of(&self, day: NaiveDate) -> Result<Timestamp> {
        self.start_of(day.succ_opt().ok_or_else(out_of_range)?)
    }

    /// `start + interval`, as PostgreSQL works it out in this time zone.
    fn add_interval(&self, start: Timestamp, interval: Interval) -> Result<Timestamp> {
        let day = match interval {
            Interval { months: 0, days: 0, .. } => start,
            Interval { months, days, .. } => self.add_months_and_days(start, months.into(), days.into())?,
        };
        let end = Timestamp(day.0.saturating_add(interval.micros));
        // The conversion refuses an instant outside the years 1 to 9999.
        end.to_utc()?;
        Ok(end)
    }

    fn add_months_and_days(&self, start: Timestamp, months: i64, days: i64) -> Result<Timestamp> {
        let local = add_months(self.local(start)?, months)
            .and_then(|local| local.checked_add_signed(TimeDelta::try_days(days)?));
        self.instant(local.ok_or_else(out_of_range)?)
    }
}

/// Adds or subtracts months. A day that the resulting month lacks becomes that month's last day.
pub fn add_months(local: NaiveDateTime, months: i64) -> Option<NaiveDateTime> {
    let length = Months::new(months.unsigned_abs().try_into().ok()?);
    if months < 0 { local.checked_sub_months(length) } else { local.checked_add_months(length) }
}

/// The calendar to use when there is no program, and so no time zone.
pub struct Utc;

impl Calendar for Utc {
    fn local(&self, instant: Timestamp) -> Result<NaiveDateTime> {
        instant.to_utc()
    }

    fn instant(&self, local: NaiveDateTime) -> Result<Timestamp> {
        Ok(Timestamp::from_utc(local))
    }
}
