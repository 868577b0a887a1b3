//! The clock, and the setting `loyalty.now` that replaces it.

use std::ffi::{CStr, c_char};
use std::ptr;

use pgrx::pg_sys;

use super::datum::parse_as;
use super::db::Db;
use crate::error::{Error, Result, quoted};
use crate::time::Timestamp;

static mut SETTING: *mut c_char = ptr::null_mut();

pub(super) fn define_setting() {
    // SAFETY: the texts are static, and PostgreSQL alone writes the variable.
    unsafe {
        pg_sys::DefineCustomStringVariable(
            c"loyalty.now".as_ptr(),
            c"Replaces the clock of the loyalty extension, for tests and back-fills.".as_ptr(),
            c"A timestamptz. When it is empty, the clock is statement_timestamp().".as_ptr(),
            &raw mut SETTING,
            c"".as_ptr(),
            pg_sys::GucContext::PGC_SUSET,
            0,
            None,
            None,
            None,
        );
        pg_sys::MarkGUCPrefixReserved(c"loyalty".as_ptr());
    }
}

impl Db {
    pub fn now(&self) -> Result<Timestamp> {
        let now = self.now.get().map_or_else(read_clock, Ok)?;
        self.now.set(Some(now));
        Ok(now)
    }

    /// Unlike `now` this moves during a statement, unless `loyalty.now` is set.
    pub fn wall_clock(&self) -> Result<Timestamp> {
        // SAFETY: the setting is null or a C string, and the call only reads the system's clock.
        unsafe {
            if SETTING.is_null() || *SETTING == 0 {
                Ok(Timestamp(pg_sys::GetCurrentTimestamp()))
            } else {
                self.now()
            }
        }
    }
}

fn read_clock() -> Result<Timestamp> {
    // SAFETY: the setting is null or a C string, which nothing changes while this runs.
    unsafe {
        if SETTING.is_null() || *SETTING == 0 {
            return Ok(Timestamp(pg_sys::GetCurrentStatementStartTimestamp()));
        }
        let now = parse_as(pg_sys::F_TIMESTAMPTZ_IN, CStr::from_ptr(SETTING))
            .map(|datum| Timestamp(datum.value() as i64));
        now.filter(|now| now.to_utc().is_ok()).ok_or_else(|| {
            let found = quoted(&CStr::from_ptr(SETTING).to_string_lossy());
            Error::invalid(format!("loyalty.now must be a timestamptz in the years 1 to 9999, found {found}"))
                .hint("RESET loyalty.now goes back to the real clock.")
        })
    }
}
