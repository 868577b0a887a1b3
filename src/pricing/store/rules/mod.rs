//! The queries on rules.

mod changes;
mod searches;

pub use changes::{Change, Changes, changes_since, last_change};
pub use searches::{each_active_version, each_borrower, each_followed_by_later_starts, each_version};

use self::changes::next_change;
use crate::document::Json;
use crate::error::{Error, Result, quoted};
use crate::pg::row::{FromRow, RowReader};
use crate::pg::{row, sql};
pub use crate::pricing::rule::RuleRow;
use crate::pricing::rule::{Definition, Rule, StoredVersion};
use crate::program::Program;
use crate::program::ids::skip_taken_ids;
use crate::time::Timestamp;

/// The columns that `RuleRow` reads. The query must call the table `r`.
macro_rules! rule_columns {
    () => {
        "r.id, r.family, r.version, r.limits_version, r.always_limits_members, r.starts_at, r.ends_at, r.retires_at,
         r.name, r.definition, r.limit_counters, r.code"
    };
}
pub(super) use rule_columns;

row!(StoredVersion {
    id,
    family,
    version,
    limits_version,
    always_limits_members,
    starts_at,
    ends_at,
    retires_at
});

impl FromRow for RuleRow {
    fn read(columns: &mut RowReader) -> Result<Self> {
        let stored = StoredVersion::read(columns)?;
        let (name, document, limit_counters, code) = FromRow::read(columns)?;
        Ok(Self { stored, name, document, limit_counters, code })
    }
}

pub fn each_active(program: &Program, each: impl FnMut(RuleRow) -> Result<()>) -> Result<()> {
    let query = sql!(concat!(
        "SELECT ",
        rule_columns!(),
        " FROM loyalty._rules r WHERE r.program = $1 AND r.is_active"
    ));
    program.db.stream(query, (program.name(),), each)
}

/// The highest id of the versions that the program had been given by `until`, or 0.
pub fn last_id(program: &Program, until: Timestamp) -> Result<i64> {
    let query = sql!("SELECT max(id) FROM loyalty._rules WHERE program = $1 AND created_at <= $2");
    Ok(program.db.read_one::<Option<i64>>(query, (program.name(), until))?.flatten().unwrap_or(0))
}

/// Of each active rule that has a version after `last_id`, the version that was in force at `instant`, if one was.
pub fn replaced_since(program: &Program, instant: Timestamp, last_id: i64) -> Result<Vec<Rule>> {
    let query = sql!(concat!(
        "SELECT ",
        rule_columns!(),
        " FROM (SELECT DISTINCT name FROM loyalty._rules WHERE program = $1 AND id > $3 AND is_active) changed,
               LATERAL (SELECT * FROM loyalty._rules
                        WHERE program = $1 AND name = changed.name AND id <= $3 AND starts_at <= $2
                          AND (withdrawn_at IS NULL OR withdrawn_at > $2)
                        ORDER BY version DESC LIMIT 1) r"
    ));
    let mut rules = Vec::new();
    program.db.stream(query, (program.name(), instant, last_id), |row: RuleRow| {
        row.to_rule().map(|rule| rules.push(rule))
    })?;
    Ok(rules)
}

pub fn find(program: &Program, name: &str, version: i32) -> Result<Option<RuleRow>> {
    let query = sql!(concat!(
        "SELECT ",
        rule_columns!(),
        " FROM loyalty._rules r WHERE r.program = $1 AND r.name = $2 AND r.version = $3"
    ));
    program.db.read_one(query, (program.name(), name, version))
}

pub fn latest(program: &Program, name: &str) -> Result<Option<RuleRow>> {
    let query = sql!(concat!(
        "SELECT ",
        rule_columns!(),
        " FROM loyalty._rules r WHERE r.program = $1 AND r.name = $2 ORDER BY r.version DESC LIMIT 1"
    ));
    program.db.read_one(query, (program.name(), name))
}

/// The version of a rule that applies now or, if none does, the latest version.
pub fn in_force(program: &Program, name: &str) -> Result<RuleRow> {
    in_force_at(program, name, program.now())
}

/// As `in_force`, for an `instant` that is not past.
pub fn in_force_at(program: &Program, name: &str, instant: Timestamp) -> Result<RuleRow> {
    let query = sql!(concat!(
        "SELECT ",
        rule_columns!(),
        " FROM loyalty._rules r WHERE r.program = $1 AND r.name = $2
          ORDER BY r.is_active AND r.starts_at <= $3 AND $3 < r.retires_at DESC, r.version DESC LIMIT 1"
    ));
    let version = program.db.read_one(query, (program.name(), name, instant))?;
    version.ok_or_else(|| Error::bug("an application's rule is missing"))
}

pub fn require_latest(program: &Program, name: &str) -> Result<RuleRow> {
    latest(program, name)?
        .ok_or_else(|| Error::not_found(format!("price rule {} does not exist", quoted(name))))
}

pub fn is_active(program: &Program, name: &str, version: i32) -> Result<bool> {
    let query =
        sql!("SELECT is_active FROM loyalty._rules WHERE program = $1 AND name = $2 AND version = $3");
    Ok(program.db.read_one(query, (program.name(), name, version))?.unwrap_or(false))
}

/// The active rules need not be counted until a new version's id passes this id. `None` if they were never counted.
pub fn count_after_id(program: &Program) -> Result<Option<i64>> {
    let query = sql!("SELECT count_rules_after_id FROM loyalty._programs WHERE program = $1");
    Ok(program.db.read_one::<Option<i64>>(query, (program.name(),))?.flatten())
}

pub fn set_count_after_id(program: &Program, id: i64) -> Result<()> {
    let query = sql!("UPDATE loyalty._programs SET count_rules_after_id = $2 WHERE program = $1");
    program.db.write(query, (program.name(), id)).map(drop)
}

pub fn count_active(program: &Program) -> Result<i64> {
    let query = sql!("SELECT count(DISTINCT name) FROM loyalty._rules WHERE program = $1 AND is_active");
    Ok(program.db.read_one(query, (program.name(),))?.unwrap_or(0))
}

pub fn next_id(program: &Program) -> Result<i64> {
    let last_taken = program.db.read_one(sql!("SELECT max(id) FROM loyalty._rules"), ())?.flatten();
    skip_taken_ids(program.db, "loyalty._rule_ids", last_taken)?;
    program.db.next_value(c"_rule_ids")
}

pub fn insert(
    program: &Program,
    name: &str,
    stored: &StoredVersion,
    definition: &Definition,
    document: Json,
) -> Result<()> {
    let query = sql!(
        "INSERT INTO loyalty._rules (program, name, version, id, family, limits_version, starts_at, ends_at,
                                     kind, definition, code, created_at, created_by, always_limits_members,
                                     limit_counters, last_change, change_marks)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, nullif($15, '{}'), $16, ARRAY[$17])"
    );
    let &StoredVersion { id, family, version, limits_version, starts_at, ends_at, .. } = stored;
    let (kind, code) = (definition.effect.kind_name(), &definition.code);
    let change = next_change(program)?;
    let row = (
        program.name(),
        name,
        version,
        id,
        family,
        limits_version,
        starts_at,
        ends_at,
        kind,
        document,
        code,
        program.now(),
        program.db.caller_name(),
        stored.always_limits_members,
        Vec::from_iter(definition.scoped_limits.iter().map(|limit| limit.owner)),
        change.number,
        change.mark,
    );
    program.write_definitions(query, row).map(drop)
}

/// Gives whether the rule was active.
pub fn deactivate(program: &Program, name: &str) -> Result<bool> {
    let query = sql!(
        "UPDATE loyalty._rules
         SET is_active = false, withdrawn_at = $3, last_change = $4, change_marks = array_append(change_marks, $5)
         WHERE program = $1 AND name = $2 AND withdrawn_at IS NULL
           AND EXISTS (SELECT FROM loyalty._rules WHERE program = $1 AND name = $2 AND is_active)"
    );
    let Change { number, mark } = next_change(program)?;
    let was_active = program.db.write(query, (program.name(), name, program.now(), number, mark))? > 0;
    if was_active {
        program.renew_token()?;
    }
    Ok(was_active)
}

/// Ends the rule's active versions at `start`, and gives whether any of them still applies before then.
/// `moved` is a scheduled version that the new version replaces outright.
///
/// This adds no mark, since a row could then gather one for each later version. Inserting the new version adds one.
pub fn retire_at(
    program: &Program,
    name: &str,
    start: Timestamp,
    moved: Option<&StoredVersion>,
) -> Result<bool> {
    let query = sql!(
        "UPDATE loyalty._rules
         SET is_active = starts_at < $3 AND retires_at > $4 AND id IS DISTINCT FROM $5,
             retires_at = CASE WHEN retires_at = $6 THEN $3 ELSE least(retires_at, $3) END,
             withdrawn_at = CASE WHEN id = $5 THEN $4 END,
             last_change = $7
         WHERE program = $1 AND name = $2 AND is_active RETURNING is_active"
    );
    let (moved_id, moved_start) = moved.map(|moved| (moved.id, moved.starts_at)).unzip();
    let number = next_change(program)?.number;
    let parameters = (program.name(), name, start, program.now(), moved_id, moved_start, number);
    let still_active: Vec<bool> = program.db.write_returning(query, parameters)?;
    program.renew_token()?;
    Ok(still_active.contains(&true))
}
