//! Moves a program's definitions from one server to another.
//!
//! Applying has two steps. The first only reads: it compares each wanted definition with the stored one, and checks
//! those that differ. A dry run stops there. The second writes them, each after whatever it can name.

mod outcome;
mod rules;
mod settings;
mod store;

use std::collections::BTreeMap;

use outcome::DefinitionAction;
pub use outcome::DefinitionOutcome;
use rules::{RulesPlan, Surroundings};
use serde::Deserialize;
use settings::SettingsPlan;

use crate::audit::{self, About, NOTHING, details};
use crate::checkout::api::settings::configure_program;
use crate::document::{Id, Json, JsonBuf, encode};
use crate::eligibility::moving::{self as eligibility, DefinitionKind, PlannedDefinition};
use crate::error::{Error, Result};
use crate::pg::Db;
use crate::program::{DEFAULT, Program};

type ByName<'a> = BTreeMap<Id<'a>, Json<'a>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definitions<'a> {
    #[serde(borrow)]
    settings: Option<Json<'a>>,
    rules: Option<ByName<'a>>,
    #[serde(default)]
    subjects: ByName<'a>,
    #[serde(default)]
    providers: ByName<'a>,
    #[serde(default)]
    eligibility: ByName<'a>,
    #[serde(default)]
    purposes: ByName<'a>,
    #[serde(default)]
    bindings: ByName<'a>,
}

impl<'a> Definitions<'a> {
    fn of_kind(&'a self, kind: DefinitionKind) -> Vec<(&'a str, Json<'a>)> {
        let by_name = match kind {
            DefinitionKind::Subject => &self.subjects,
            DefinitionKind::Provider => &self.providers,
            DefinitionKind::Rule => &self.eligibility,
            DefinitionKind::Purpose => &self.purposes,
            DefinitionKind::Binding => &self.bindings,
        };
        by_name.iter().map(|(name, &document)| (&**name, document)).collect()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApplyOptions {
    #[serde(default)]
    dry_run: bool,
    #[serde(default)]
    prune: bool,
}

pub fn export(program: &Program) -> Result<JsonBuf> {
    encode(&details! {
        "settings": settings::export(program)?,
        "rules": rules::export(program)?,
        "subjects": eligibility::export(program, DefinitionKind::Subject)?,
        "providers": eligibility::export(program, DefinitionKind::Provider)?,
        "eligibility": eligibility::export(program, DefinitionKind::Rule)?,
        "purposes": eligibility::export(program, DefinitionKind::Purpose)?,
        "bindings": eligibility::export(program, DefinitionKind::Binding)?,
    })
}

pub fn apply(
    db: &Db,
    name: &Id,
    wanted: &Definitions,
    options: &ApplyOptions,
) -> Result<Vec<DefinitionOutcome>> {
    if options.prune && wanted.rules.is_none() {
        return Err(Error::invalid("options prune needs the key \"rules\" in definitions")
            .hint("To deactivate every rule, pass \"rules\": {}."));
    }
    // The lock comes before the plan, so that no other change can come between the plan and the writes.
    // Only definitions that have settings can create a program.
    let locked = match (options.dry_run, wanted.settings) {
        (true, Some(_)) => None,
        (true, None) => Program::open(db, name).map(|_| None)?,
        (false, Some(_)) => Some(Program::open_to_configure(db, name)?),
        (false, None) => Some(Program::open_for_change(db, name)?),
    };

    let mut settings = SettingsPlan::new(db, name, wanted.settings.unwrap_or(Json::EMPTY_OBJECT))?;
    let preview = &Program::preview(db, name, settings.changes.as_json())?;
    let mut eligibility = eligibility::EligibilityPlan::new(preview, |kind| wanted.of_kind(kind))?;
    settings.check(preview, &eligibility)?;
    let mut rules = match &wanted.rules {
        Some(rules) => {
            RulesPlan::new(&Surroundings { preview, eligibility: &eligibility }, rules, options.prune)?
        }
        None => RulesPlan::default(),
    };
    let mut outcomes = Vec::from_iter(eligibility.definitions().map(outcome_of));
    outcomes.append(&mut settings.outcomes);
    outcomes.append(&mut rules.outcomes);

    let Some(locked) = locked else { return Ok(outcomes) };
    eligibility.apply(&locked)?;
    if settings.has_changes() || (locked.version() == 0 && &**name != DEFAULT) {
        configure_program(db, settings.changes.as_json(), name.clone())?;
    }
    rules.apply(&Program::open_for_change(db, name)?)?;
    record(&locked, &outcomes)?;
    Ok(outcomes)
}

fn outcome_of(PlannedDefinition { kind, name, exists, changes }: PlannedDefinition) -> DefinitionOutcome {
    DefinitionOutcome { kind, name: name.to_owned(), action: DefinitionAction::of(exists, changes) }
}

/// Each definition has been recorded as the function that defines it would. This adds the call itself.
fn record(program: &Program, outcomes: &[DefinitionOutcome]) -> Result<()> {
    let mut counts = BTreeMap::<&str, i64>::new();
    for outcome in outcomes.iter().filter(|outcome| outcome.action != DefinitionAction::Unchanged) {
        *counts.entry(outcome.action.as_str()).or_default() += 1;
    }
    if counts.is_empty() {
        return Ok(());
    }
    audit::record(program, "apply_definitions", About::Name(program.name()), NOTHING, counts)
}
