//! The queries with which `verify` checks the points.

use crate::error::Result;
use crate::pg::{record, row, sql};
use crate::program::Program;

/// A row of `verify`'s result.
pub struct Fault {
    check_name: String,
    subject: String,
    detail: String,
}

row!(Fault { check_name, subject, detail });
record!(Fault { check_name, subject, detail });

/// Members are checked in batches small enough to be grouped in `work_mem`, which keeps the whole check linear.
const ENTRIES_PER_BATCH: i64 = 10_000;

pub fn find_faults(program: &Program, mut each: impl FnMut(Fault) -> Result<()>) -> Result<()> {
    let mut next_member = Some(String::new());
    while let Some(first) = next_member {
        next_member = member_after_batch(program, &first)?;
        let query = sql!(include_str!("member_faults.sql"));
        program.db.stream_range(query, (program.name(), &first, &next_member), &mut each)?;
    }
    let uneven_transfers = sql!(
        "SELECT 'transfer', sender, format('the two sides of transfer %L differ by %s points', key, sum(points))
         FROM (SELECT CASE kind WHEN 'transfer_out' THEN member ELSE counterparty END AS sender,
                      CASE kind WHEN 'transfer_out' THEN key ELSE other_key END AS key, points
               FROM loyalty._entries WHERE program = $1 AND kind IN ('transfer_out', 'transfer_in')) both_sides
         GROUP BY sender, key HAVING sum(points) <> 0"
    );
    program.db.stream(uneven_transfers, (program.name(),), &mut each)?;
    program.db.stream(sql!(include_str!("merge_faults.sql")), (program.name(),), &mut each)?;
    program.db.stream(sql!(include_str!("offer_faults.sql")), (program.name(),), each)
}

/// The member who starts the next batch, or `None` if the batch that starts with `first` is the last.
fn member_after_batch(program: &Program, first: &str) -> Result<Option<String>> {
    let query = sql!(
        "SELECT member FROM loyalty._entries WHERE program = $1 AND member > $2 ORDER BY member OFFSET $3 LIMIT 1"
    );
    program.db.read_one(query, (program.name(), first, ENTRIES_PER_BATCH))
}
