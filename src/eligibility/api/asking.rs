//! The five SQL functions that ask, and the function behind the view `circuits`.

use chrono::NaiveDate;

use crate::document::{Id, Json, decode};
use crate::eligibility::access::{caller_kind, max_trust, require_read_authority};
use crate::eligibility::answering::answer_one;
use crate::eligibility::compiled::{CompiledBinding, compile_draft};
use crate::eligibility::deciding::{AdmittedRequest, day_asked_about, decide};
use crate::eligibility::decision::Decision;
use crate::eligibility::definitions::RuleText;
use crate::eligibility::evaluator::Selection;
use crate::eligibility::facts::{GivenFacts, Undeclared};
use crate::eligibility::finding::UncertaintyPolicy;
use crate::eligibility::population;
use crate::eligibility::providers;
use crate::eligibility::question::Question;
use crate::eligibility::request::{Consistency, DecisionRequest, ExplanationLevel, parse_keyword};
use crate::error::{Error, Result};
use crate::pg::{Db, Rows, export, record};
use crate::program::Program;
use crate::time::Timestamp;

export!(evaluate, evaluate_batch, is_eligible, population, try_eligibility, circuit);

/// One decision: explained, and recorded or cached as its consistency says.
#[expect(clippy::too_many_arguments, reason = "they are the SQL function's")]
fn evaluate(
    db: &Db,
    binding: Id,
    subject: Option<&str>,
    facts: Option<Json>,
    as_of: Option<NaiveDate>,
    consistency: Option<&str>,
    explanation: Option<&str>,
    actor: Option<&str>,
    program: Id,
) -> Result<Decision> {
    let request = DecisionRequest {
        binding,
        subject: subject.map(Into::into),
        facts,
        as_of,
        consistency: parse_keyword(consistency, "consistency")?,
        explanation: parse_keyword(explanation, "explanation")?.unwrap_or_default(),
        actor: actor.map(Into::into),
    };
    let decision = decide(&Program::open(db, program)?, &[request], |_| "facts".to_owned())?.pop();
    decision.ok_or_else(|| Error::bug("a request got no decision"))
}

/// Gives decisions in the order of their requests. If any request is refused, no subject is read.
fn evaluate_batch<'a>(db: &'a Db, requests: Json, program: Id) -> Result<Rows<'a, Decision>> {
    let requests = DecisionRequest::batch(requests)?;
    let decisions =
        decide(&Program::open(db, program)?, &requests, |index| format!("requests[{index}].facts"))?;
    let mut rows = db.rows();
    decisions.into_iter().try_for_each(|decision| rows.push(decision))?;
    Ok(rows)
}

/// The caller is admitted as for a `display` request, but nothing is recorded or cached.
fn is_eligible(
    db: &Db,
    binding: Id,
    subject: Option<&str>,
    facts: Option<Json>,
    as_of: Option<NaiveDate>,
    program: Id,
) -> Result<bool> {
    let (subject, consistency) = (subject.map(Into::into), Some(Consistency::Display));
    let request = DecisionRequest {
        binding,
        subject,
        facts,
        as_of,
        consistency,
        explanation: ExplanationLevel::None,
        actor: None,
    };
    let program = Program::open(db, program)?;
    let admitted = AdmittedRequest::new(&program, &request)?;
    let answer = answer_one(&program, &mut admitted.question(&program, "facts")?)?;
    Ok(admitted.compiled.binding.options.on_uncertain.eligible(answer.finding) == Some(true))
}

/// Every subject, under the binding's policy. Nothing is recorded.
fn population<'a>(
    db: &'a Db,
    binding: Id,
    as_of: Option<NaiveDate>,
    facts: Option<Json>,
    program: Id,
) -> Result<Rows<'a, population::PopulationRow>> {
    let program = Program::open(db, program)?;
    let facts = facts_from_reporter(db, facts, "population")?;
    let compiled = CompiledBinding::find(&program, &binding)?;
    compiled.require_active()?;
    let template = Question::new(&compiled.evaluator, None, None, facts, day_asked_about(&program, as_of)?)?;
    population::population(&program, &template, compiled.binding.options.on_uncertain)
}

/// A draft's decision, fully explained. With no policy, `eligible` is NULL where the rule cannot tell.
#[expect(clippy::too_many_arguments, reason = "they are the SQL function's")]
fn try_eligibility(
    db: &Db,
    subject: Id,
    expression: &str,
    id: Option<&str>,
    facts: Option<Json>,
    as_of: Option<NaiveDate>,
    options: Json,
    program: Id,
) -> Result<Decision> {
    let program = Program::open(db, program)?;
    let facts = facts_from_reporter(db, facts, "try_eligibility")?;
    let options = decode(options, "options")?;
    let text = RuleText { subject: subject.as_ref().to_owned(), expression: expression.to_owned(), options };
    let evaluator = compile_draft(&program, &text)?;
    let mut question = Question::new(&evaluator, id, None, facts, day_asked_about(&program, as_of)?)?;
    question.selection = Selection::TruthsAndValues;
    let answer = answer_one(&program, &mut question)?;
    Decision::new(id, &question, &answer, UncertaintyPolicy::Defer, ExplanationLevel::Full)
}

/// Takes the facts for `function`, after checking that the caller may see subjects' data.
fn facts_from_reporter<'a>(db: &Db, facts: Option<Json<'a>>, function: &str) -> Result<GivenFacts<'a>> {
    let kind = caller_kind(db);
    require_read_authority(db, kind, function)?;
    Ok(GivenFacts {
        facts: facts.unwrap_or(Json::EMPTY_OBJECT),
        max_trust: max_trust(kind),
        undeclared: Undeclared::Refused,
        place: "facts",
    })
}

struct CircuitRow {
    state: &'static str,
    consecutive_failures: i64,
    total_failures: i64,
    last_failure_at: Option<Timestamp>,
    last_sqlstate: Option<String>,
    opened_at: Option<Timestamp>,
    retry_at: Option<Timestamp>,
}

record!(CircuitRow {
    state,
    consecutive_failures,
    total_failures,
    last_failure_at,
    last_sqlstate,
    opened_at,
    retry_at
});

fn circuit<'a>(db: &'a Db, key: i64) -> Result<Rows<'a, CircuitRow>> {
    let (circuit, mut rows) = (providers::circuit_of(key)?, db.rows());
    let has_failed = circuit.total_failures > 0;
    rows.push(CircuitRow {
        state: circuit.state(db.wall_clock()?.0),
        consecutive_failures: circuit.consecutive_failures,
        total_failures: circuit.total_failures,
        last_failure_at: has_failed.then_some(Timestamp(circuit.last_failure_at)),
        last_sqlstate: has_failed.then(|| String::from_utf8_lossy(&circuit.last_sqlstate).into_owned()),
        opened_at: circuit.is_open().then_some(Timestamp(circuit.opened_at)),
        retry_at: circuit.is_open().then_some(Timestamp(circuit.retry_at)),
    })?;
    Ok(rows)
}
