//! Recorded decisions, and portal sign-ins.

use chrono::NaiveDate;

use crate::document::{JsonBuf, MAX_ID_BYTES};
use crate::eligibility::definitions::{Binding, CallerKind};
use crate::eligibility::finding::Finding;
use crate::eligibility::request::Consistency;
use crate::error::Result;
use crate::pg::sql;
use crate::program::Program;
use crate::program::ids::skip_taken_ids;

/// A decision as it is written to `_decisions`.
pub struct DecisionRecord<'a> {
    pub binding_name: &'a str,
    pub binding: &'a Binding,
    pub rule_version: i32,
    pub subject: Option<&'a str>,
    pub actor: Option<&'a str>,
    pub order_id: Option<&'a str>,
    pub as_of: NaiveDate,
    pub finding: Finding,
    pub consistency: Consistency,
    pub caller_kind: CallerKind,
    pub explanation: Option<JsonBuf>,
}

/// Gives the decision's id.
pub fn record_decision(program: &Program, record: &DecisionRecord) -> Result<i64> {
    let query = sql!(
        "INSERT INTO loyalty._decisions (
             program, decided_at, binding, rule, rule_version, subject, actor, order_id,
             as_of, state, eligible, needs_review, reasons, consistency, caller_kind, caller, explanation)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
         ON CONFLICT DO NOTHING RETURNING decision_id"
    );
    let DecisionRecord { binding, subject, actor, order_id, as_of, finding, consistency, .. } = *record;
    let policy = binding.options.on_uncertain;
    let parameters = (
        program.name(),
        program.now(),
        record.binding_name,
        &binding.rule,
        record.rule_version,
        subject.map(shortened),
        actor.map(shortened),
        order_id,
        as_of,
        finding.state(),
        policy.eligible(finding),
        policy.needs_review(finding),
        finding.reasons.names(),
        consistency.as_str(),
        record.caller_kind.as_str(),
        program.db.caller_name(),
        &record.explanation,
    );
    loop {
        if let Some(id) = program.db.write_one(query, &parameters)? {
            return Ok(id);
        }
        // The id was taken, so the sequence is behind the table.
        let last_taken = program.db.read_one(sql!("SELECT max(decision_id) FROM loyalty._decisions"), ())?;
        skip_taken_ids(program.db, "loyalty._decision_ids", last_taken.flatten())?;
    }
}

/// Cuts a text that is too long for an id, but only so far that it is still too long to name anybody.
fn shortened(id: &str) -> &str {
    id.split_at(id.ceil_char_boundary(MAX_ID_BYTES + 1)).0
}

pub fn linked_id(program: &Program, login: &str, subject: &str) -> Result<Option<String>> {
    let query = sql!("SELECT id FROM loyalty._logins WHERE program = $1 AND login = $2 AND subject = $3");
    program.db.read_one(query, (program.name(), login, subject))
}

/// Ties a sign-in to an id, and says whether that is a change.
pub fn link(program: &Program, login: &str, subject: &str, id: &str) -> Result<bool> {
    let query = sql!(
        "INSERT INTO loyalty._logins AS l (program, login, subject, id) VALUES ($1, $2, $3, $4)
         ON CONFLICT (program, login, subject) DO UPDATE SET id = $4 WHERE l.id <> $4"
    );
    Ok(program.db.write(query, (program.name(), login, subject, id))? > 0)
}

/// Gives the id that the sign-in was tied to, if there was one.
pub fn unlink(program: &Program, login: &str, subject: &str) -> Result<Option<String>> {
    let query =
        sql!("DELETE FROM loyalty._logins WHERE program = $1 AND login = $2 AND subject = $3 RETURNING id");
    program.db.write_one(query, (program.name(), login, subject))
}
