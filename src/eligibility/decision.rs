//! The row that a caller gets: a finding under a policy, explained as far as the caller asked.

use chrono::NaiveDate;

use super::definitions::Binding;
use super::explain::Explainer;
use super::finding::UncertaintyPolicy;
use super::question::Question;
use super::reading::Answer;
use super::request::ExplanationLevel;
use crate::document::JsonBuf;
use crate::error::Result;
use crate::pg::{ReadFailure, record};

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
    /// Leaves `binding`, `rule_version` and `decision_id` empty, as they are for a draft.
    pub fn new(
        subject: Option<&str>,
        question: &Question,
        answer: &Answer,
        policy: UncertaintyPolicy,
        level: ExplanationLevel,
    ) -> Result<Self> {
        let (evaluator, finding) = (question.evaluator, answer.finding);
        let message = match finding.truth {
            Some(true) => None,
            Some(false) => Some(evaluator.options.message.as_deref().unwrap_or(DEFAULT_MESSAGE)),
            None => Some(evaluator.options.uncertain_message.as_deref().unwrap_or(DEFAULT_UNCERTAIN_MESSAGE)),
        };
        Ok(Self {
            binding: None,
            subject: subject.map(str::to_owned),
            state: finding.state(),
            eligible: policy.eligible(finding),
            needs_review: policy.needs_review(finding),
            reasons: if level >= ExplanationLevel::Reasons { finding.reasons.names() } else { Vec::new() },
            message: message.filter(|_| level >= ExplanationLevel::Portal).map(str::to_owned),
            explanation: (level >= ExplanationLevel::Admin)
                .then(|| explain(question, answer, level))
                .transpose()?,
            rule_version: None,
            as_of: question.as_of,
            decision_id: None,
            cached: false,
        })
    }
}

/// The explanation to store with a recorded decision, if the binding keeps them.
pub fn kept_explanation(binding: &Binding, question: &Question, answer: &Answer) -> Result<Option<JsonBuf>> {
    binding.options.keep_explanation.then(|| explain(question, answer, ExplanationLevel::Admin)).transpose()
}

fn explain(question: &Question, answer: &Answer, level: ExplanationLevel) -> Result<JsonBuf> {
    let evaluator = question.evaluator;
    let explainer = Explainer { subject: &evaluator.subject, expression: &evaluator.expression, level };
    explainer.explain(answer.trace.as_ref(), answer.failure.as_ref().map(ReadFailure::sqlstate))
}
