//! Answers one question for every subject of a binding, in one pass over its tables.

use super::answering::{answer_with_providers, awaits_providers};
use super::expression::{IdCollation, query_for_all, query_for_ids};
use super::finding::{Finding, Reason, UncertaintyPolicy};
use super::providers::CallableProvider;
use super::question::Question;
use super::reading::{failure_for_everyone, read};
use super::sources::{self, read_options};
use super::values::{Layout, Type};
use crate::error::{Error, Result};
use crate::pg::{Planning, ReadFailure, Rows, ScannedRow, record};
use crate::program::Program;

/// About this many subjects wait for their providers' facts at a time.
const WAITING_SUBJECTS: usize = 1000;

pub struct PopulationRow {
    subject: String,
    state: &'static str,
    eligible: Option<bool>,
    needs_review: bool,
    reasons: Vec<&'static str>,
}

record!(PopulationRow { subject, state, eligible, needs_review, reasons });

/// Puts the question `template`, which has no id, to every subject.
pub fn population<'call>(
    program: &Program<'call>,
    template: &Question,
    policy: UncertaintyPolicy,
) -> Result<Rows<'call, PopulationRow>> {
    let batch_sizes = template.evaluator.providers.values().map(CallableProvider::batch_size);
    let max_waiting = WAITING_SUBJECTS.next_multiple_of(batch_sizes.max().unwrap_or(1));
    let mut population =
        Population { program, template, policy, rows: program.db.rows(), waiting: Vec::new(), max_waiting };
    // The failure may have been one subject's alone, which must not cost the others their answers.
    if population.read_all_at_once().is_err() {
        population.read_one_by_one().map_err(|failure| {
            let source = &template.evaluator.subject.source;
            Error::not_ready("read_failed", format!("the subjects in {source} cannot be listed"))
                .detail(format!("SQLSTATE {}", failure.sqlstate()))
                .hint("The server's log has PostgreSQL's own message.")
        })?;
    }
    Ok(population.rows)
}

/// A population that is being worked out.
struct Population<'a, 'call> {
    program: &'a Program<'a>,
    template: &'a Question<'a>,
    policy: UncertaintyPolicy,
    rows: Rows<'call, PopulationRow>,
    /// The questions that need providers' facts. They are answered together once there are `max_waiting`.
    waiting: Vec<Question<'a>>,
    max_waiting: usize,
}

impl Population<'_, '_> {
    fn read_all_at_once(&mut self) -> Result<(), ReadFailure> {
        let (program, template, evaluator) = (self.program, self.template, self.template.evaluator);
        let (subject, expression) = (&evaluator.subject, &evaluator.expression);
        let (absent, reasons_if_unknown) = (template.absent(), template.reasons_if_unknown());
        // A provider is called in a subtransaction, which cannot start during a parallel query.
        let has_providers = !evaluator.providers.is_empty();
        let planning = if has_providers { Planning::EachTime } else { Planning::InParallel };
        let mut truths = vec![None; expression.conditions.len()];
        let mut ids = IdColumn::new(template, truths.len());
        // The scan outlives the closure, so that its plan is freed only after a failed read has been rolled back.
        let mut scan = None;
        program.db.as_reader(&read_options(program, None), |reader| {
            self.start_afresh()?;
            evaluator.verify(program)?;
            // A collation can change under a compiled binding. `verify` has locked the source against that.
            let collation =
                if program.db.has_nondeterministic_collation(&subject.source, &subject.options.id)? {
                    IdCollation::Nondeterministic
                } else {
                    IdCollation::Deterministic
                };
            let text = query_for_all(subject, expression, &absent, collation);
            template.run(reader, scan.insert(evaluator.scan(text, planning)), &mut |row| {
                for (column, truth) in truths.iter_mut().enumerate() {
                    *truth = row.get(column)?;
                }
                let (id, finding) = (ids.read(row)?, evaluator.fold(&truths, &reasons_if_unknown));
                if has_providers && finding.truth.is_none() {
                    self.wait_for_providers(id)
                } else {
                    self.add_row(id, finding)
                }
            })?;
            self.answer_waiting()
        })
    }

    fn read_one_by_one(&mut self) -> Result<(), ReadFailure> {
        let (program, template, evaluator) = (self.program, self.template, self.template.evaluator);
        let is_unreadable = failure_for_everyone(program, template).is_some();
        let scan = evaluator.scan(query_for_ids(&evaluator.subject), Planning::EachTime);
        let mut ids = IdColumn::new(template, 0);
        program.db.as_reader(&read_options(program, None), |reader| {
            self.start_afresh()?;
            sources::verify(program.db, &evaluator.subject, &Layout::new())?;
            template.run(reader, &scan, &mut |row| {
                let id = ids.read(row)?;
                if is_unreadable {
                    return self.add_row(id, Finding::unknown(Reason::ReadFailed));
                }
                let mut question = template.about(id);
                let answer = read(program, &mut question);
                if awaits_providers(&question, &answer) {
                    self.wait_for_providers(id)
                } else {
                    self.add_row(id, answer.finding)
                }
            })?;
            self.answer_waiting()
        })
    }

    /// Drops the rows that an earlier pass added before it failed, or before it met a reloaded table.
    fn start_afresh(&mut self) -> Result<()> {
        self.waiting.clear();
        self.rows.clear()
    }

    fn wait_for_providers(&mut self, id: &str) -> Result<()> {
        self.waiting.push(self.template.about(id));
        if self.waiting.len() == self.max_waiting { self.answer_waiting() } else { Ok(()) }
    }

    fn answer_waiting(&mut self) -> Result<()> {
        let mut waiting = std::mem::take(&mut self.waiting);
        let answers = answer_with_providers(self.program, &mut waiting.iter_mut().collect::<Vec<_>>())?;
        for (question, answer) in waiting.iter().zip(answers) {
            self.add_row(question.id.as_deref().unwrap_or_default(), answer.finding)?;
        }
        Ok(())
    }

    fn add_row(&mut self, id: &str, finding: Finding) -> Result<()> {
        self.rows.push(PopulationRow {
            subject: id.to_owned(),
            state: finding.state(),
            eligible: self.policy.eligible(finding),
            needs_review: self.policy.needs_review(finding),
            reasons: finding.reasons.names(),
        })
    }
}

/// Reads the id from each row of a query for all subjects, as text and without allocating.
struct IdColumn {
    index: usize,
    is_number: bool,
    digits: itoa::Buffer,
}

impl IdColumn {
    fn new(question: &Question, index: usize) -> Self {
        Self { index, is_number: question.evaluator.id_type == Type::BigInt, digits: itoa::Buffer::new() }
    }

    fn read<'a>(&'a mut self, row: &'a ScannedRow) -> Result<&'a str> {
        if !self.is_number {
            return row.get(self.index);
        }
        Ok(self.digits.format(row.get::<i64>(self.index)?))
    }
}
