//! Numbers and marks the writes to a program's rules, and finds what has been written since one of them.
//! src/pricing/book/README.md has the reasons.

use super::{RuleRow, rule_columns};
use crate::error::Result;
use crate::pg::row::Joined;
use crate::pg::{row, sql};
use crate::program::Program;
use crate::random::random_i64;

/// Bounds the memory for the changed rows, which are read at once.
const MAX_CHANGED_ROWS: i64 = 1000;

/// One write to a program's rules.
#[derive(Clone, Copy)]
pub struct Change {
    pub number: i64,
    /// Random, and so unlike that of a write with the same number in another history.
    pub mark: i64,
}

row!(Change { number, mark });

/// `None` if the program has no rules, or only those that 0.1.0 wrote. The mark is that write's own, unless the caller is
/// in the middle of changing a rule.
pub fn last_change(program: &Program) -> Result<Option<Change>> {
    let query = sql!(
        "SELECT last_change, coalesce(change_marks[cardinality(change_marks)], 0) FROM loyalty._rules
         WHERE program = $1 AND last_change IS NOT NULL ORDER BY last_change DESC LIMIT 1"
    );
    program.db.read_one(query, (program.name(),))
}

/// The program must be open for change.
pub(super) fn next_change(program: &Program) -> Result<Change> {
    Ok(Change { number: last_change(program)?.map_or(0, |last| last.number) + 1, mark: random_i64()? })
}

/// The number of a version's last write, the marks of all its writes, and whether it is active.
type ChangedRow = Joined<(i64, Vec<i64>, bool), RuleRow>;

pub struct Changes {
    /// Each version as it stands, with whether it is active.
    pub versions: Vec<(RuleRow, bool)>,
    pub last: Change,
}

/// What has been written after `known`. `None` if that is too much, or if the call's snapshot does not show `known`.
pub fn changes_since(program: &Program, known: Change) -> Result<Option<Changes>> {
    let query = sql!(concat!(
        "SELECT r.last_change, coalesce(r.change_marks, '{}'), r.is_active, ",
        rule_columns!(),
        " FROM loyalty._rules r WHERE r.program = $1 AND r.last_change >= $2 ORDER BY r.last_change LIMIT $3"
    ));
    let rows: Vec<ChangedRow> =
        program.db.read(query, (program.name(), known.number, MAX_CHANGED_ROWS + 1))?;
    if rows.len() > MAX_CHANGED_ROWS as usize {
        return Ok(None);
    }
    let (mut changes, mut shows_known) = (Changes { versions: Vec::new(), last: known }, false);
    for Joined((number, marks, is_active), row) in rows {
        shows_known |= marks.contains(&known.mark);
        if number > known.number {
            changes.versions.push((row, is_active));
            changes.last = marks.last().map_or(changes.last, |&mark| Change { number, mark });
        }
    }
    Ok(shows_known.then_some(changes))
}
