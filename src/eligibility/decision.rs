//! From requests to decisions: admit them all, answer them together, then explain, record and cache each.

use std::rc::Rc;

use chrono::NaiveDate;

use super::access::{self, Admission};
use super::evaluator::{Answer, Question};
use super::explain::Explainer;
use super::facts::Claims;
use super::outcome::Policy;
use super::registry::Bound;
use super::request::{Consistency, Level, Request};
use super::store::{self, Record};
use super::{cache, providers};
use crate::document::{Json, JsonBuf};
use crate::error::Result;
use crate::pg::{random_token, record};
use crate::program::Program;
use crate::time::Calendar;

const DEFAULT_MESSAGE: &str = "You are not eligible.";
const DEFAULT_UNCERTAIN_MESSAGE: &str = "We could not confirm that you are eligible.";

#[derive(Clone)]
pub struct Decision {
    pub binding: Option<String>,
    pub subject: Option<String>,
    pub state: &'static str,
    pub eligible: Option<bool>,
    pub needs_review: bool,
    pub reasons: Vec<&'static str>,
    pub message: Option<String>,
    pub explanation: Option<JsonBuf>,
    pub rule_version: Option<i32>,
    pub as_of: NaiveDate,
    pub decision_id: Option<i64>,
    pub cached: bool,
}

record!(Decision {
    binding,
    subject,
    state,
    eligible,
    needs_review,
    reasons,
    message,
    explanation,
    rule_version,
    as_of,
    decision_id,
    cached,
});

impl Decision {
    /// With no binding and no record.
    pub fn new(
        subject: Option<&str>,
        question: &Question,
        answer: &Answer,
        policy: Policy,
        level: Level,
    ) -> Result<Self> {
        let (evaluator, outcome) = (question.evaluator, answer.outcome);
        let message = match outcome.truth {
            Some(true) => None,
            Some(false) => Some(evaluator.options.message.as_deref().unwrap_or(DEFAULT_MESSAGE)),
            None => Some(evaluator.options.uncertain_message.as_deref().unwrap_or(DEFAULT_UNCERTAIN_MESSAGE)),
        };
        let explainer = Explainer {
            subject: &evaluator.subject,
            expression: &evaluator.expression,
            shows_everything: level == Level::Full,
        };
        Ok(Self {
            binding: None,
            subject: subject.map(str::to_owned),
            state: outcome.state(),
            eligible: policy.eligible(outcome),
            needs_review: policy.needs_review(outcome),
            reasons: if level >= Level::Reasons { outcome.reasons.names() } else { Vec::new() },
            message: message.filter(|_| level >= Level::Portal).map(str::to_owned),
            explanation: (level >= Level::Admin).then(|| explainer.explain(answer)).transpose()?,
            rule_version: None,
            as_of: question.as_of,
            decision_id: None,
            cached: false,
        })
    }
}

pub fn day_asked_about(program: &Program, as_of: Option<NaiveDate>) -> Result<NaiveDate> {
    as_of.map_or_else(|| Ok(program.zone().local(program.now())?.date()), Ok)
}

/// A request that its caller may make, of a binding that is not suspended.
pub struct Admitted<'a> {
    request: &'a Request<'a>,
    pub bound: Rc<Bound>,
    admission: Admission,
}

impl<'a> Admitted<'a> {
    pub fn new(program: &Program, request: &'a Request) -> Result<Self> {
        let bound = Bound::find(program, &request.binding)?;
        let admission = access::admit(program, &bound, request)?;
        bound.require_active()?;
        if admission.consistency != Consistency::Display {
            program.db.require_writable();
        }
        Ok(Self { request, bound, admission })
    }

    /// `place` is what errors call its facts.
    pub fn question(&self, program: &Program, place: &str) -> Result<Question<'_>> {
        let Self { request, bound, admission } = self;
        let facts = request.facts.unwrap_or(Json::EMPTY_OBJECT);
        let claims =
            Claims { facts, ceiling: access::trust_of(Some(admission.kind)), is_shared: false, place };
        let as_of = day_asked_about(program, request.as_of)?;
        let question =
            bound.evaluator.question(request.subject(), admission.actor.as_deref(), claims, as_of)?;
        Ok(Question { is_traced: request.explanation >= Level::Admin, ..question })
    }

    /// None if the answer is not one for the cache.
    fn cache_key(&self, program: &Program, question: &Question) -> Option<cache::Key> {
        let Self { request, bound, admission } = self;
        if admission.consistency != Consistency::Display || bound.binding.options.cache_seconds.0 == 0 {
            return None;
        }
        Some(cache::Key {
            program: program.name().to_owned(),
            token: program.token(),
            caller: (program.db.caller(), admission.kind, admission.login.clone()),
            claims: program.db.jwt_claims(),
            binding: bound.name.clone(),
            subject: request.subject.as_deref().map(str::to_owned),
            actor: admission.actor.clone(),
            facts: request.facts.unwrap_or(Json::EMPTY_OBJECT).bytes().to_vec(),
            as_of: question.as_of,
            explanation: request.explanation,
        })
    }

    fn conclude(&self, program: &Program, question: &Question, answer: &Answer) -> Result<Decision> {
        let Self { request, bound, admission } = self;
        let options = &bound.binding.options;
        let is_recorded = admission.consistency != Consistency::Display
            || (!program.db.is_read_only()
                && options.sample_rate.takes(|| random_token().map(i64::cast_unsigned))?);
        let record = Record {
            bound,
            subject: question.id.as_deref().ok().or(request.subject()),
            actor: admission.actor.as_deref(),
            order_id: None,
            as_of: question.as_of,
            outcome: answer.outcome,
            consistency: admission.consistency,
            kind: admission.kind,
        };
        Ok(Decision {
            binding: Some(bound.name.clone()),
            rule_version: Some(bound.rule_version),
            decision_id: is_recorded.then(|| store::record(program, &record)).transpose()?,
            ..Decision::new(
                request.subject.as_deref(),
                question,
                answer,
                options.on_uncertain,
                request.explanation,
            )?
        })
    }
}

/// `place` gives what errors call the facts of the request with this index.
pub fn decide(
    program: &Program,
    requests: &[Request],
    place: impl Fn(usize) -> String,
) -> Result<Vec<Decision>> {
    let admitted: Vec<Admitted> =
        requests.iter().map(|request| Admitted::new(program, request)).collect::<Result<_>>()?;
    let (mut decisions, mut questions, mut misses) = (Vec::new(), Vec::new(), Vec::new());
    for (index, admitted) in admitted.iter().enumerate() {
        let question = admitted.question(program, &place(index))?;
        let key = admitted.cache_key(program, &question);
        match key.as_ref().and_then(|key| cache::get(key, program.now())) {
            Some(decision) => decisions.push((index, decision)),
            None => {
                questions.push(question);
                misses.push((index, admitted, key));
            }
        }
    }

    let answers = providers::answer(program, &mut questions)?;
    for ((index, admitted, key), (question, answer)) in misses.into_iter().zip(questions.iter().zip(&answers))
    {
        let decision = admitted.conclude(program, question, answer)?;
        if let Some(key) = key.filter(|_| !answer.outcome.is_outage()) {
            cache::put(key, &decision, program.now(), admitted.bound.binding.options.cache_seconds.0);
        }
        decisions.push((index, decision));
    }
    decisions.sort_by_key(|(index, _)| *index);
    Ok(decisions.into_iter().map(|(_, decision)| decision).collect())
}
