//! The searches through versions that only the writing of a definition needs.

use super::{RuleRow, rule_columns};
use crate::document::JsonBuf;
use crate::error::Result;
use crate::pg::row::Joined;
use crate::pg::{row, sql};
use crate::program::Program;
use crate::time::Timestamp;

/// The version that was written right after a given version.
pub struct Successor {
    pub document: JsonBuf,
    pub created_at: Timestamp,
}

row!(Successor { document, created_at });

/// Visits the versions that start at about `start` and that were followed only by changes scheduled for later.
/// "About" is within 26 hours, which is how far another time zone can move the same written start.
pub fn each_followed_by_later_starts(
    program: &Program,
    name: &str,
    start: Timestamp,
    mut each: impl FnMut(RuleRow, Successor) -> Result<()>,
) -> Result<()> {
    let query = sql!(concat!(
        "SELECT ",
        rule_columns!(),
        ", r.next_definition, r.next_created_at
         FROM (SELECT *, min(starts_at) OVER later AS next_start, lag(definition) OVER later AS next_definition,
                      lag(created_at) OVER later AS next_created_at
               FROM loyalty._rules WHERE program = $1 AND name = $2
               WINDOW later AS (ORDER BY version DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) r
         WHERE r.starts_at < r.next_start
           AND r.starts_at BETWEEN $3 - interval '26 hours' AND $3 + interval '26 hours'"
    ));
    program.db.stream(query, (program.name(), name, start), |Joined(version, next)| each(version, next))
}

/// Visits a rule's versions in the order in which they were written, each with the instant from which it applied.
/// It passes over a version that was ended before its start.
pub fn each_version(
    program: &Program,
    name: &str,
    mut each: impl FnMut(RuleRow, Timestamp) -> Result<()>,
) -> Result<()> {
    let query = sql!(concat!(
        "SELECT greatest(r.created_at, r.starts_at), ",
        rule_columns!(),
        " FROM loyalty._rules r
          WHERE r.program = $1 AND r.name = $2 AND r.starts_at < least(r.retires_at, r.withdrawn_at) ORDER BY r.version"
    ));
    program.db.stream(query, (program.name(), name), |Joined(since, version)| each(version, since))
}

pub fn each_active_version(
    program: &Program,
    name: &str,
    each: impl FnMut(RuleRow) -> Result<()>,
) -> Result<()> {
    let query = sql!(concat!(
        "SELECT ",
        rule_columns!(),
        " FROM loyalty._rules r WHERE r.program = $1 AND r.name = $2 AND r.is_active AND r.retires_at > $3"
    ));
    program.db.stream(query, (program.name(), name, program.now()), each)
}

/// Visits the versions with a `codes_of` that apply now or later.
pub fn each_borrower(program: &Program, each: impl FnMut(RuleRow) -> Result<()>) -> Result<()> {
    let query = sql!(concat!(
        "SELECT ",
        rule_columns!(),
        " FROM loyalty._rules r
          WHERE r.program = $1 AND r.is_active AND r.retires_at > $2 AND r.definition ? 'codes_of'"
    ));
    program.db.stream(query, (program.name(), program.now()), each)
}
