//! From requests to decisions: admit them all, answer them together, then explain, record and cache each.

use std::rc::Rc;

use chrono::NaiveDate;

use super::access::{self, Admission};
use super::answering::answer_all;
use super::cache::{self, DecisionKey};
use super::compiled::CompiledBinding;
use super::decision::{Decision, kept_explanation};
use super::evaluator::Selection;
use super::facts::{GivenFacts, Undeclared};
use super::question::Question;
use super::reading::Answer;
use super::request::{Consistency, DecisionRequest, ExplanationLevel};
use super::store::{self, DecisionRecord};
use crate::document::Json;
use crate::error::Result;
use crate::program::Program;
use crate::random::random_i64;
use crate::time::Calendar;

/// Gives the decisions in the order of the requests. `facts_place` gives what an error calls the facts of the
/// request with a given index.
pub fn decide(
    program: &Program,
    requests: &[DecisionRequest],
    facts_place: impl Fn(usize) -> String,
) -> Result<Vec<Decision>> {
    let admitted: Vec<AdmittedRequest> =
        requests.iter().map(|request| AdmittedRequest::new(program, request)).collect::<Result<_>>()?;
    let (mut decisions, mut questions, mut uncached) = (Vec::new(), Vec::new(), Vec::new());
    for (index, admitted) in admitted.iter().enumerate() {
        let mut question = admitted.question(program, &facts_place(index))?;
        if admitted.may_keep_explanation() {
            question.selection = Selection::TruthsAndValues;
        }
        let key = admitted.cache_key(program, &question);
        match key.as_ref().and_then(|key| cache::get(key, program.now())) {
            Some(decision) => decisions.push((index, decision)),
            None => {
                questions.push(question);
                uncached.push(UncachedRequest { index, admitted, key });
            }
        }
    }

    let answers = answer_all(program, &mut questions)?;
    for ((request, question), answer) in uncached.into_iter().zip(&questions).zip(&answers) {
        let UncachedRequest { index, admitted, key } = request;
        let decision = admitted.conclude(program, question, answer)?;
        if let Some(key) = key.filter(|_| !answer.finding.is_outage()) {
            cache::put(key, &decision, program.now(), admitted.compiled.binding.options.cache_seconds.0);
        }
        decisions.push((index, decision));
    }
    decisions.sort_by_key(|(index, _)| *index);
    Ok(decisions.into_iter().map(|(_, decision)| decision).collect())
}

/// The caller's `as_of`, or else today in the program's zone.
pub fn day_asked_about(program: &Program, as_of: Option<NaiveDate>) -> Result<NaiveDate> {
    as_of.map_or_else(|| Ok(program.zone().local(program.now())?.date()), Ok)
}

/// A request for which the cache had no decision.
struct UncachedRequest<'a> {
    /// The request's position in its batch.
    index: usize,
    admitted: &'a AdmittedRequest<'a>,
    key: Option<DecisionKey>,
}

/// A request that its caller may make, to a binding that is not suspended.
pub struct AdmittedRequest<'a> {
    request: &'a DecisionRequest<'a>,
    pub compiled: Rc<CompiledBinding>,
    admission: Admission,
}

impl<'a> AdmittedRequest<'a> {
    pub fn new(program: &Program, request: &'a DecisionRequest) -> Result<Self> {
        let compiled = CompiledBinding::find(program, &request.binding)?;
        let admission = access::admit(program, &compiled, request)?;
        compiled.require_active()?;
        if admission.consistency != Consistency::Display {
            program.db.require_writable();
        }
        Ok(Self { request, compiled, admission })
    }

    /// `facts_place` is what an error calls the request's facts.
    pub fn question(&self, program: &Program, facts_place: &str) -> Result<Question<'_>> {
        let Self { request, compiled, admission } = self;
        let facts = GivenFacts {
            facts: request.facts.unwrap_or(Json::EMPTY_OBJECT),
            max_trust: access::max_trust(Some(admission.kind)),
            undeclared: Undeclared::Refused,
            place: facts_place,
        };
        let (actor, as_of) = (admission.actor.as_deref(), day_asked_about(program, request.as_of)?);
        let mut question = Question::new(&compiled.evaluator, request.subject(), actor, facts, as_of)?;
        if request.explanation >= ExplanationLevel::Admin {
            question.selection = Selection::TruthsAndValues;
        }
        Ok(question)
    }

    fn may_keep_explanation(&self) -> bool {
        let options = &self.compiled.binding.options;
        options.keep_explanation
            && (self.admission.consistency != Consistency::Display || !options.sample_rate.is_zero())
    }

    /// Gives None if the request's decision must not be cached.
    fn cache_key(&self, program: &Program, question: &Question) -> Option<DecisionKey> {
        let Self { request, compiled, admission } = self;
        if admission.consistency != Consistency::Display || compiled.binding.options.cache_seconds.0 == 0 {
            return None;
        }
        Some(DecisionKey {
            program: program.name().to_owned(),
            token: program.token(),
            caller: program.db.caller(),
            caller_kind: admission.kind,
            login: admission.login.clone(),
            jwt_claims: program.db.original_jwt_claims(),
            binding: compiled.name.clone(),
            subject: request.subject.as_deref().map(str::to_owned),
            actor: admission.actor.clone(),
            facts: request.facts.unwrap_or(Json::EMPTY_OBJECT).bytes().to_vec(),
            as_of: question.as_of,
            explanation: request.explanation,
        })
    }

    /// Makes the decision from the answer, and records it if the consistency or the sample rate says so.
    fn conclude(&self, program: &Program, question: &Question, answer: &Answer) -> Result<Decision> {
        let Self { request, compiled, admission } = self;
        let options = &compiled.binding.options;
        let is_recorded = admission.consistency != Consistency::Display
            || (!program.db.is_read_only()
                && options.sample_rate.picks(|| random_i64().map(i64::cast_unsigned))?);
        let record = DecisionRecord {
            binding_name: &compiled.name,
            binding: &compiled.binding,
            rule_version: compiled.rule_version,
            subject: question.id.as_deref().ok().or(request.subject()),
            actor: admission.actor.as_deref(),
            order_id: None,
            as_of: question.as_of,
            finding: answer.finding,
            consistency: admission.consistency,
            caller_kind: admission.kind,
            explanation: if is_recorded {
                kept_explanation(&compiled.binding, question, answer)?
            } else {
                None
            },
        };
        let decision_id = is_recorded.then(|| store::record_decision(program, &record)).transpose()?;
        let subject = request.subject.as_deref();
        Ok(Decision {
            binding: Some(compiled.name.clone()),
            rule_version: Some(compiled.rule_version),
            decision_id,
            ..Decision::new(subject, question, answer, options.on_uncertain, request.explanation)?
        })
    }
}
