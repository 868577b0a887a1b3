//! The `admin` and `full` explanations: every condition, with what it found.

use std::collections::BTreeMap;

use serde::Serialize;

use super::definitions::{Field, Subject};
use super::evaluator::{Answer, Trace};
use super::expression::{Condition, Expression, Row, Spelled, Term, Test, Value, Wording};
use super::logic::Truth;
use crate::document::{Json, JsonBuf, View, decode, encode};
use crate::error::Result;
use crate::pg::Failure;

#[derive(Serialize)]
struct Explanation<'a> {
    conditions: Vec<Line<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sqlstate: Option<&'a str>,
}

#[derive(Serialize)]
struct Line<'a> {
    condition: String,
    label: String,
    result: Truth,
    decisive: bool,
    sensitive: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasons: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    operator: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    held: Option<Shown<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    required: Option<Shown<'a>>,
    /// What was read, as it is stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<BTreeMap<String, Json<'a>>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Shown<'a> {
    Name(&'a str),
    Value(Json<'a>),
    List(Vec<Shown<'a>>),
}

/// The terms whose values a trace holds, in order: each condition's operands, then its readings.
pub fn shown_terms(expression: &Expression) -> Vec<&Term> {
    expression
        .conditions
        .iter()
        .flat_map(|condition| condition.operands().chain(readings(condition)))
        .collect()
}

/// What a condition reads that has one value for the subject.
fn readings(condition: &Condition) -> Vec<&Term> {
    let is_reading = |term: &&Term| {
        matches!(
            term.value,
            Value::Column(Row::Subject | Row::Actor(_), _) | Value::Input(_) | Value::Subquery(_)
        )
    };
    condition.terms().into_iter().filter(is_reading).collect()
}

pub struct Explainer<'a> {
    pub subject: &'a Subject,
    pub expression: &'a Expression,
    pub shows_everything: bool,
}

impl<'a> Explainer<'a> {
    pub fn explain(&self, answer: &'a Answer) -> Result<JsonBuf> {
        let conditions = answer.trace.as_ref().map(|trace| self.lines(trace)).transpose()?;
        encode(&Explanation {
            conditions: conditions.unwrap_or_default(),
            sqlstate: answer.failure.as_ref().map(Failure::sqlstate),
        })
    }

    fn lines(&self, trace: &'a Trace) -> Result<Vec<Line<'a>>> {
        let mut values = decode::<Vec<Json>>(trace.values.as_json(), "trace")?.into_iter();
        let mut lines: Vec<Line> = Vec::new();
        for ((condition, truth), gaps) in
            self.expression.conditions.iter().zip(&trace.truths).zip(&trace.gaps)
        {
            let reasons = if truth.is_none() { gaps.names() } else { Vec::new() };
            lines.push(Line { result: *truth, reasons, ..self.line(condition, &mut values) });
        }
        self.expression.logic.deciders(&trace.truths, &mut |index| {
            lines.get_mut(index).into_iter().for_each(|line| line.decisive = true);
        });
        Ok(lines)
    }

    /// Takes the condition's own from the front of `values`.
    fn line(&self, condition: &Condition, values: &mut impl Iterator<Item = Json<'a>>) -> Line<'a> {
        let sensitive =
            condition.terms().into_iter().any(|term| self.field(term).is_some_and(|field| field.sensitive));
        let is_hidden = sensitive && !self.shows_everything;
        let wording = Wording { inputs: &self.expression.inputs, hides_literals: is_hidden };

        let mut operands: Vec<(&Term, Json)> = condition.operands().zip(values.by_ref()).collect();
        let readings = readings(condition).into_iter().map(|term| wording.term(term)).zip(values).collect();
        // In `18 <= age(born_on)` and `'vip' = ANY (tags)`, what is held comes second.
        let is_reversed =
            operands.len() == 2 && condition.tested.is_literal() && condition.test.reversed().is_some();
        if is_reversed {
            operands.reverse();
        }
        let test = condition.test.reversed().filter(|_| is_reversed).unwrap_or(condition.test);

        let held = operands.first().map_or(&condition.tested, |(term, _)| term);
        let field = held.terms().into_iter().find_map(|term| self.field(term));
        let names = field.filter(|_| held.keeps_codes()).map(|field| &field.values);
        let mut shown = operands.iter().filter(|_| !is_hidden).map(|(_, value)| named(*value, names));
        Line {
            condition: wording.condition(condition),
            label: field.and_then(|field| field.label.clone()).unwrap_or_else(|| wording.label(held)),
            result: None,
            decisive: false,
            sensitive,
            reasons: Vec::new(),
            operator: (test != Test::IsTrue).then(|| test.spelling()),
            held: shown.next(),
            required: match test {
                Test::In | Test::NotIn | Test::Between | Test::NotBetween if !is_hidden => {
                    Some(Shown::List(shown.collect()))
                }
                _ => shown.next(),
            },
            values: self.shows_everything.then_some(readings),
        }
    }

    fn field(&self, term: &Term) -> Option<&'a Field> {
        let Value::Column(row, name) = &term.value else { return None };
        self.subject.field(row.collection(), name)
    }
}

fn named<'a>(value: Json<'a>, names: Option<&'a BTreeMap<String, String>>) -> Shown<'a> {
    let code = match value.view() {
        View::Array(elements) => return Shown::List(elements.map(|element| named(element, names)).collect()),
        View::String(text) => text.trim_end().to_owned(),
        _ => value.to_string(),
    };
    names.and_then(|names| names.get(&code)).map_or(Shown::Value(value), |name| Shown::Name(name))
}
