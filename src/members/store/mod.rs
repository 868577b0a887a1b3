//! The queries that find and rewrite a member's rows, in every area's tables.

pub mod erasing;
pub mod locks;
pub mod merging;
pub mod orders;
pub mod purging;
pub mod reservations;

use crate::document::JsonBuf;
use crate::eligibility::is_uuid;
use crate::error::{Error, Result};
use crate::pg::sql;
use crate::program::Program;

/// Everything that is stored under any of `ids`.
pub fn export(program: &Program, ids: &[String]) -> Result<JsonBuf> {
    let subject_ids = with_subject_ids(ids);
    let document =
        program.db.read_one(sql!(include_str!("export.sql")), (program.name(), ids, subject_ids))?;
    document.ok_or_else(|| Error::bug("an export gave no row"))
}

/// `ids`, and then each of them as decisions and logins may have it: a uuid subject's id is stored in lower case.
fn with_subject_ids(ids: &[String]) -> Vec<String> {
    let as_subject_id = |id: &String| if is_uuid(id) { id.to_ascii_lowercase() } else { id.clone() };
    ids.iter().cloned().chain(ids.iter().map(as_subject_id)).collect()
}
