//! What a checkout asks of eligibility.

use super::access::{caller_kind, trust_of};
use super::definitions::CallerKind;
use super::facts::Claims;
use super::providers;
use super::registry::Bound;
use super::request::Consistency;
use super::store::{self, Record};
use crate::document::Json;
use crate::error::{Error, Result, quoted};
use crate::program::Program;
use crate::time::{Calendar, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Eligible,
    NotEligible,
    Suspended,
}

/// Whether a price rule may name this binding.
pub fn check_binding(program: &Program, name: &str) -> Result<()> {
    let binding = store::binding(program, name)?;
    if !store::purpose(program, binding.options.purpose.as_deref())?.admits(CallerKind::System) {
        return Err(Error::invalid(format!("binding {} does not admit system callers", quoted(name)))
            .hint("A checkout asks as one: add \"system\" to the callers of the binding's purpose."));
    }
    Ok(())
}

/// A verdict for each binding. With an `order_id` the decisions are recorded with that order.
///
/// Nothing about a binding stops a checkout. A guest, and anyone whose binding has since been closed to system
/// callers, is not eligible, and nothing is read or recorded for them.
pub fn judge(
    program: &Program,
    bindings: &[&str],
    member: Option<&str>,
    facts: Option<Json>,
    at: Timestamp,
    order_id: Option<&str>,
) -> Result<Vec<Verdict>> {
    if bindings.is_empty() {
        return Ok(Vec::new());
    }
    let bound: Vec<_> = bindings.iter().map(|name| Bound::find(program, name)).collect::<Result<_>>()?;
    let unasked =
        |bound: &Bound| if bound.binding.is_suspended { Verdict::Suspended } else { Verdict::NotEligible };
    let mut verdicts: Vec<Verdict> = bound.iter().map(|bound| unasked(bound)).collect();
    let is_asked = |bound: &Bound| {
        member.is_some() && !bound.binding.is_suspended && bound.purpose.admits(CallerKind::System)
    };
    let asked: Vec<_> = bound.iter().zip(&mut verdicts).filter(|(bound, _)| is_asked(bound)).collect();

    let (facts, ceiling) = (facts.unwrap_or(Json::EMPTY_OBJECT), trust_of(caller_kind(program.db)));
    let claims = Claims { facts, ceiling, is_shared: true, place: "cart facts" };
    let (as_of, mut questions) = (program.zone().local(at)?.date(), Vec::new());
    for (bound, _) in &asked {
        let mut question = bound.evaluator.question(member, None, claims, as_of)?;
        question.this_order = order_id.unwrap_or_default();
        questions.push(question);
    }

    for ((bound, verdict), answer) in asked.into_iter().zip(providers::answer(program, &mut questions)?) {
        let outcome = answer.outcome;
        if bound.binding.options.on_uncertain.eligible(outcome) == Some(true) {
            *verdict = Verdict::Eligible;
        }
        if order_id.is_some() {
            let (consistency, kind) = (Consistency::Transactional, CallerKind::System);
            store::record(
                program,
                &Record { bound, subject: member, actor: None, order_id, as_of, outcome, consistency, kind },
            )?;
        }
    }
    Ok(verdicts)
}
