//! The queries that find and rewrite a member's rows, in every area's tables.

pub mod erasing;
pub mod locks;
pub mod merging;
pub mod orders;
pub mod purging;
pub mod reservations;

use crate::document::JsonBuf;
use crate::error::{Error, Result};
use crate::pg::sql;
use crate::program::Program;

/// Everything that is stored under any of `ids`.
pub fn export(program: &Program, ids: &[String]) -> Result<JsonBuf> {
    let document = program.db.read_one(sql!(include_str!("export.sql")), (program.name(), ids))?;
    document.ok_or_else(|| Error::bug("an export gave no row"))
}
