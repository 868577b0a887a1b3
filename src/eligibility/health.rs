//! What `health` reports of bindings and providers.

use super::compiled::CompiledBinding;
use super::deciding::day_asked_about;
use super::facts::{GivenFacts, Trust, Undeclared};
use super::question::Question;
use super::reading::failure_for_everyone;
use super::{providers, store};
use crate::document::Json;
use crate::error::{Result, quoted};
use crate::program::Program;
use crate::time::Timestamp;

/// Gives `report` the name of each check that fails, with its subject and its detail.
pub fn check(
    program: &Program,
    report: &mut dyn FnMut(&'static str, &str, String) -> Result<()>,
) -> Result<()> {
    for name in store::binding_names(program)? {
        let compiled = CompiledBinding::find(program, &name)?;
        if compiled.binding.is_suspended {
            report(
                "binding_suspended",
                &name,
                "It is suspended, and checkouts skip its price rules.".to_owned(),
            )?;
        }
        if let Some(detail) = why_broken(program, &compiled)? {
            report("binding_broken", &name, detail)?;
        }
    }
    let now = program.db.wall_clock()?.0;
    for (name, provider) in store::providers(program)? {
        let circuit = providers::circuit_of(provider.circuit_key)?;
        if circuit.is_open() && now < circuit.retry_at {
            let (failures, retry_at) = (circuit.consecutive_failures, Timestamp(circuit.retry_at));
            let detail =
                format!("It has failed {failures} times in a row, and is not called until {retry_at}.");
            report("circuit_open", &name, detail)?;
        }
    }
    Ok(())
}

/// Runs the binding's query for nobody, which tries its tables, columns and rights and finds no row.
fn why_broken(program: &Program, compiled: &CompiledBinding) -> Result<Option<String>> {
    let (rule, evaluator) = (quoted(&compiled.binding.rule), &compiled.evaluator);
    if let Some(error) = &evaluator.check_error {
        return Ok(Some(format!("Rule {rule} no longer fits its subject or providers: {error}.")));
    }
    let no_facts = GivenFacts {
        facts: Json::EMPTY_OBJECT,
        max_trust: Trust::Asserted,
        undeclared: Undeclared::Ignored,
        place: "facts",
    };
    let question = Question::new(evaluator, None, None, no_facts, day_asked_about(program, None)?)?;
    let failure = failure_for_everyone(program, &question);
    Ok(failure.map(|failure| {
        format!("Reading the sources of rule {rule} fails with SQLSTATE {}.", failure.sqlstate())
    }))
}
