//! The clock, and the setting `loyalty.now` that replaces it.

use std::ffi::{CStr, CString};

use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting, pg_sys};

use super::db::Db;
use crate::error::{Error, Result, quoted};
use crate::pg::ffi::settings::is_defined;
use crate::pg::value::input::{ParsedType, try_parse};
use crate::time::Timestamp;

const SETTING: &CStr = c"loyalty.now";

pub fn define_setting() {
    static VALUE: GucSetting<Option<CString>> = GucSetting::<Option<CString>>::new(Some(c""));
    if is_defined(SETTING) {
        return;
    }
    GucRegistry::define_string_guc(
        SETTING,
        c"Replaces the clock of the loyalty extension, for tests and back-fills.",
        c"A timestamptz. When it is empty, the clock is statement_timestamp().",
        &VALUE,
        GucContext::Suset,
        GucFlags::default(),
    );
    // SAFETY: the C function copies the name.
    unsafe { pg_sys::MarkGUCPrefixReserved(c"loyalty".as_ptr()) }
}

/// When the statement began, whatever `loyalty.now` says.
pub fn statement_start() -> pg_sys::TimestampTz {
    // SAFETY: this only reads a global variable.
    unsafe { pg_sys::GetCurrentStatementStartTimestamp() }
}

impl Db {
    /// The start of the statement, or `loyalty.now` if that is set. It is the same instant for the whole call.
    pub fn now(&self) -> Result<Timestamp> {
        if let Some(now) = self.now.get() {
            return Ok(now);
        }
        let now = time_from_setting()?.unwrap_or(Timestamp(statement_start()));
        self.now.set(Some(now));
        Ok(now)
    }

    /// The time of day, which moves during a statement, or `loyalty.now` if that is set.
    pub fn wall_clock(&self) -> Result<Timestamp> {
        // SAFETY: the C function only reads the system's clock.
        Ok(time_from_setting()?.unwrap_or_else(|| Timestamp(unsafe { pg_sys::GetCurrentTimestamp() })))
    }
}

/// The value of `loyalty.now`, if it is set. The setting is read by name and not from its `GucSetting`, since
/// another version of the library may have defined it.
fn time_from_setting() -> Result<Option<Timestamp>> {
    // SAFETY: the setting exists, and its value is a C string that nothing changes while this runs.
    let text = unsafe { CStr::from_ptr(pg_sys::GetConfigOption(SETTING.as_ptr(), false, false)) };
    if text.is_empty() {
        return Ok(None);
    }
    let time = try_parse(ParsedType::Timestamptz, text).map(|datum| Timestamp(datum.value() as i64));
    time.filter(|time| time.to_utc().is_ok()).map(Some).ok_or_else(|| {
        let found = quoted(&text.to_string_lossy());
        Error::invalid(format!("loyalty.now must be a timestamptz in the years 1 to 9999, found {found}"))
            .hint("RESET loyalty.now goes back to the real clock.")
    })
}
