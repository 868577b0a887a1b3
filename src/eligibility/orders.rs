//! What a checkout asks of eligibility.

use super::access::{caller_kind, max_trust};
use super::answering::answer_one;
use super::compiled::CompiledBinding;
use super::decision::kept_explanation;
use super::definitions::{CallerKind, Purpose};
use super::evaluator::Selection;
use super::facts::{GivenFacts, Undeclared};
use super::question::Question;
use super::request::Consistency;
use super::store::{self, DecisionRecord};
use crate::document::Json;
use crate::error::{Error, Result, quoted};
use crate::program::Program;
use crate::time::{Calendar, Timestamp};

/// What a binding says of a cart's member, under the binding's policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CartEligibility {
    Eligible,
    NotEligible,
    Suspended,
}

/// Fails unless a price rule may name this binding.
pub fn check_binding(program: &Program, name: &str) -> Result<()> {
    let binding = store::binding(program, name)?;
    check_purpose(name, &store::purpose(program, binding.options.purpose.as_deref())?)
}

/// Fails unless a checkout may ask the binding `name`, which has this purpose.
pub(super) fn check_purpose(name: &str, purpose: &Purpose) -> Result<()> {
    if !purpose.admits(CallerKind::System) {
        return Err(Error::invalid(format!("binding {} does not admit system callers", quoted(name)))
            .hint("A checkout asks as one: add \"system\" to the callers of the binding's purpose."));
    }
    Ok(())
}

/// Decides whether the cart's member is eligible. With an `order_id`, the decision is recorded with that
/// order.
///
/// Nothing about a binding stops a checkout: if the binding has since been closed to system callers, nobody
/// is eligible.
pub fn judge(
    program: &Program,
    binding: &str,
    member: &str,
    facts: Option<Json>,
    at: Timestamp,
    order_id: Option<&str>,
) -> Result<CartEligibility> {
    let compiled = &CompiledBinding::find(program, binding)?;
    if compiled.binding.is_suspended {
        return Ok(CartEligibility::Suspended);
    }
    if !compiled.purpose.admits(CallerKind::System) {
        return Ok(CartEligibility::NotEligible);
    }

    let facts = GivenFacts {
        facts: facts.unwrap_or(Json::EMPTY_OBJECT),
        max_trust: max_trust(caller_kind(program.db)),
        undeclared: Undeclared::Ignored,
        place: "cart facts",
    };
    let (subject, as_of) = (Some(member), program.zone().local(at)?.date());
    let mut question = Question::new(&compiled.evaluator, subject, None, facts, as_of)?;
    question.this_order = order_id.unwrap_or_default();
    if order_id.is_some() && compiled.binding.options.keep_explanation {
        question.selection = Selection::TruthsAndValues;
    }
    let answer = answer_one(program, &mut question)?;
    let finding = answer.finding;

    if order_id.is_some() {
        let record = DecisionRecord {
            binding_name: &compiled.name,
            binding: &compiled.binding,
            rule_version: compiled.rule_version,
            subject,
            actor: None,
            order_id,
            as_of,
            finding,
            consistency: Consistency::Transactional,
            caller_kind: CallerKind::System,
            explanation: kept_explanation(&compiled.binding, &question, &answer)?,
        };
        store::record_decision(program, &record)?;
    }
    Ok(match compiled.binding.options.on_uncertain.eligible(finding) {
        Some(true) => CartEligibility::Eligible,
        _ => CartEligibility::NotEligible,
    })
}
