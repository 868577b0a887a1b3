//! Parses a trigger's arguments, which are always text.

use pgrx::pg_sys;

use crate::document::{Json, JsonBuf};
use crate::error::{Error, Result, quoted};
use crate::pg::call::db::Db;
use crate::pg::ffi::text::c_string;
use crate::pg::value::convert::FromSql;
use crate::pg::value::input::{ParsedType, try_parse};
use crate::time::Interval;

impl Db {
    /// The caller adds the error's subject with `Error::at`.
    pub fn parse_json(&self, text: &str) -> Result<JsonBuf> {
        let Some(datum) = try_parse(ParsedType::Jsonb, &c_string(text)?) else {
            return Err(Error::invalid(format!("must be JSON, found {}", quoted(text))));
        };
        // SAFETY: the datum is a new `jsonb`, and is copied at once.
        unsafe { Json::from_datum(datum, pg_sys::JSONBOID) }.map(Json::to_buf)
    }

    /// The caller adds the error's subject with `Error::at`.
    pub fn parse_interval(&self, text: &str) -> Result<Interval> {
        let Some(datum) = try_parse(ParsedType::Interval, &c_string(text)?) else {
            return Err(Error::invalid(format!(
                "must be an interval such as \"30 min\", found {}",
                quoted(text)
            )));
        };
        // SAFETY: the datum is a new `interval`, and is copied at once.
        unsafe { Interval::from_datum(datum, pg_sys::INTERVALOID) }
    }
}
