//! The checks that `verify` makes on the counters of `limits` and on codes' balances.

use crate::error::Result;
use crate::pg::row::FromRow;
use crate::pg::sql;
use crate::program::Program;

/// Each row is the name of a check, what it is about, and what is wrong.
pub fn find<Fault: FromRow>(program: &Program, each: impl FnMut(Fault) -> Result<()>) -> Result<()> {
    program.db.stream(sql!(include_str!("limit_faults.sql")), (program.name(),), each)
}
