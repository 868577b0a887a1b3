//! Answers a question from the tables and the inputs that it already has. No provider is called here.

use super::evaluator::{QueryVariant, Selection};
use super::explain::Trace;
use super::finding::{Finding, Reason};
use super::logic::Truth;
use super::question::Question;
use super::sources::read_options;
use crate::document::JsonBuf;
use crate::error::{Error, Result};
use crate::pg::ReadFailure;
use crate::program::Program;

/// A finding, with what an explanation needs to know of how it came about.
pub struct Answer {
    pub finding: Finding,
    /// Whether the subject's row was found and read.
    pub was_read: bool,
    /// None unless the question selects values and the subject was read.
    pub trace: Option<Trace>,
    /// A read or a provider's call that failed on the way, even if the finding is definite.
    pub failure: Option<ReadFailure>,
}

impl Answer {
    fn unread(reason: Reason, failure: Option<ReadFailure>) -> Self {
        Self { finding: Finding::unknown(reason), was_read: false, trace: None, failure }
    }
}

/// What the query for one subject returns.
struct SubjectRow {
    /// The truth of each condition.
    truths: Vec<Truth>,
    /// Whether the rule reads the actor and no row has the actor's id.
    lacks_actor: bool,
    shown_values: Option<JsonBuf>,
}

/// An input that turns out to be unusable is made absent in `question`, which is then read again.
pub fn read(program: &Program, question: &mut Question) -> Answer {
    if let Err(reason) = question.id {
        return Answer::unread(reason, None);
    }
    let selects_values = question.selection == Selection::TruthsAndValues;
    let (mut row, mut values_failure) = (look_up(program, question, question.selection), None);
    // The values for an explanation are more to read. If that fails, it must not change the decision.
    if selects_values && let Err(failure) = row {
        values_failure = Some(failure);
        row = look_up(program, question, Selection::Truths);
    }
    let SubjectRow { truths, lacks_actor, shown_values } = match row {
        Ok(Some(row)) => row,
        Ok(None) => return Answer::unread(Reason::SubjectNotFound, None),
        Err(failure) if withdraw_suspect_facts(question, failure) => {
            return Answer { failure: Some(failure), ..read(program, question) };
        }
        Err(failure) => return Answer::unread(Reason::ReadFailed, Some(failure)),
    };
    let actor = question.evaluator.expression.actor_input().and_then(|index| question.inputs.get_mut(index));
    if let Some(actor) = actor.filter(|actor| lacks_actor && actor.is_ok()) {
        *actor = Err(Reason::SubjectNotFound);
        return read(program, question);
    }
    let reasons_if_unknown = question.reasons_if_unknown();
    Answer {
        finding: question.evaluator.fold(&truths, &reasons_if_unknown),
        was_read: true,
        trace: selects_values.then_some(Trace { truths, reasons_if_unknown, shown_values }),
        failure: values_failure,
    }
}

/// Withdraws the facts that may have caused `failure`, and says whether there were any. A fact that
/// overflows must gain a caller no more than leaving it out.
fn withdraw_suspect_facts(question: &mut Question, failure: ReadFailure) -> bool {
    // The caller's facts alone passed this check when the question was made.
    if question.evaluator.check_size(&question.inputs).is_err() {
        return question.withdraw_providers_facts();
    }
    failure.is_about_data() && question.withdraw_facts()
}

/// The failure of the query with no row and no facts, which every subject would meet too.
pub fn failure_for_everyone(program: &Program, question: &Question) -> Option<ReadFailure> {
    let mut bare = Question { id: Err(Reason::SubjectMissing), ..question.clone() };
    bare.withdraw_facts();
    look_up(program, &bare, Selection::Truths).err()
}

/// Runs the query for one subject. Gives None if no row has the subject's id.
fn look_up(
    program: &Program,
    question: &Question,
    selection: Selection,
) -> Result<Option<SubjectRow>, ReadFailure> {
    let evaluator = question.evaluator;
    let scan = evaluator.scan_for_one(QueryVariant { absent: question.absent(), selection });
    let conditions = evaluator.expression.conditions.len();
    let has_actor = evaluator.expression.actor_input().is_some();
    let values_column =
        (selection == Selection::TruthsAndValues).then_some(conditions + usize::from(has_actor));
    program.db.as_reader(&read_options(program, None), |reader| {
        let mut found = None;
        evaluator.require_checked()?;
        evaluator.check_size(&question.inputs).map_err(|error| error.at("the facts with the providers'"))?;
        question.run(reader, &scan, &mut |row| {
            let row = SubjectRow {
                truths: (0..conditions).map(|column| row.get(column)).collect::<Result<_>>()?,
                lacks_actor: has_actor && !row.get::<bool>(conditions)?,
                shown_values: values_column.map(|column| row.get(column)).transpose()?,
            };
            if found.replace(row).is_some() {
                return Err(Error::conflict(format!(
                    "{} has two rows with one id",
                    evaluator.subject.source
                )));
            }
            Ok(())
        })?;
        scan.on_new_plan(|| evaluator.verify(program))?;
        Ok(found)
    })
}
