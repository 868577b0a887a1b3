//! The price rules, as they are exported and applied.

use std::collections::{BTreeMap, BTreeSet};

use super::outcome::{DefinitionAction, DefinitionOutcome};
use super::store;
use crate::checkout::api::definitions::{check, check_names};
use crate::document::{Id, Json, JsonBuf, View, decode, encode};
use crate::eligibility::moving::EligibilityPlan;
use crate::error::{Error, Result};
use crate::pg::check_interrupts;
use crate::pricing::rule::Definition;
use crate::pricing::store::rules as stored_rules;
use crate::pricing::versions::{self, Author};
use crate::program::Program;
use crate::time::Timestamp;

/// The keys of a definition that name another rule, which must be defined first.
const KEYS_THAT_NAME_A_RULE: [&str; 2] = ["codes_of", "rule"];
const MAX_SCHEDULED: usize = 1000;

/// Each active rule's definition or, if it has a change scheduled, the list of its definitions.
pub fn export(program: &Program) -> Result<BTreeMap<String, JsonBuf>> {
    let as_one = |(name, definitions): (String, Vec<JsonBuf>)| match definitions.as_slice() {
        [only] => Ok((name, only.clone())),
        _ => Ok((name, encode(&definitions)?)),
    };
    store::active_rules(program)?.into_iter().map(as_one).collect()
}

/// The versions that one rule is to get.
struct RuleChange<'a> {
    documents: Vec<Json<'a>>,
    /// The first new version starts later, and so would leave the rule's unwanted versions in force until then.
    deactivates_first: bool,
    named_rules: Vec<Id<'a>>,
    /// One of the rule's stored definitions has `codes_of`.
    has_lender_now: bool,
}

#[derive(Default)]
pub struct RulesPlan<'a> {
    changes: BTreeMap<&'a Id<'a>, RuleChange<'a>>,
    pruned: Vec<String>,
    pub outcomes: Vec<DefinitionOutcome>,
}

/// What a plan of rules is checked against.
pub struct Surroundings<'a> {
    /// The program, with the settings that it is about to have.
    pub preview: &'a Program<'a>,
    pub eligibility: &'a EligibilityPlan<'a>,
}

impl<'a> RulesPlan<'a> {
    pub fn new(
        surroundings: &Surroundings,
        wanted: &'a BTreeMap<Id<'a>, Json<'a>>,
        prunes: bool,
    ) -> Result<Self> {
        let (program, mut plan) = (surroundings.preview, Self::default());
        let mut active = store::active_rules(program)?;
        for (name, &document) in wanted {
            check_interrupts();
            let current = active.remove(&**name).unwrap_or_default();
            let change = surroundings.change_of(&format!("rule {name}"), document, &current)?;
            let exists = !current.is_empty() || stored_rules::latest(program, name)?.is_some();
            plan.report(name, DefinitionAction::of(exists, change.is_some()));
            plan.changes.extend(change.map(|change| (name, change)));
        }
        for (name, change) in &plan.changes {
            for named in change.named_rules.iter().filter(|named| !wanted.contains_key(*named)) {
                stored_rules::require_latest(program, named)
                    .map_err(|error| error.at(format!("rule {name}:")))?;
            }
        }
        for name in active.into_keys().filter(|_| prunes) {
            plan.report(&name, DefinitionAction::Deactivated);
            plan.pruned.push(name);
        }
        Ok(plan)
    }

    fn report(&mut self, name: &str, action: DefinitionAction) {
        self.outcomes.push(DefinitionOutcome { kind: "rule", name: name.to_owned(), action });
    }

    /// `program` was opened for change, and has its new settings and bindings.
    pub fn apply(&self, program: &Program) -> Result<()> {
        for name in &self.pruned {
            versions::deactivate(program, name)?;
        }
        let mut counters = Vec::new();
        for (name, change) in self.in_order() {
            if change.deactivates_first {
                versions::deactivate(program, name)?;
            }
            for &document in &change.documents {
                counters.extend(Author { program, name, check }.redefine(document)?);
            }
        }
        versions::deal_ahead(program, counters)
    }

    /// Each rule comes after the rules that it names. A rule that has a lender now comes early, since its `codes_of`
    /// bars some changes to the lender.
    fn in_order(&self) -> Vec<(&'a Id<'a>, &RuleChange<'a>)> {
        let mut to_visit =
            Vec::from_iter(self.changes.iter().rev().map(|(&name, change)| (name, change, false)));
        to_visit.sort_by_key(|(_, change, _)| change.has_lender_now);
        let (mut visited, mut ordered) = (BTreeSet::new(), Vec::new());
        while let Some((name, change, is_ready)) = to_visit.pop() {
            if is_ready {
                ordered.push((name, change));
            } else if visited.insert(name) {
                to_visit.push((name, change, true));
                let named = change.named_rules.iter().filter_map(|named| self.changes.get_key_value(named));
                to_visit.extend(named.map(|(&name, change)| (name, change, false)));
            }
        }
        ordered
    }
}

impl Surroundings<'_> {
    /// What takes a rule from its `current` definitions to those that are `wanted`, if they differ.
    fn change_of<'a>(
        &self,
        place: &str,
        wanted: Json<'a>,
        current: &[JsonBuf],
    ) -> Result<Option<RuleChange<'a>>> {
        let mut documents = list_of(wanted).map_err(|error| error.at(place))?;
        if documents.iter().copied().eq(current.iter().map(JsonBuf::as_json)) {
            return Ok(None);
        }
        let parse = |document| Definition::parse(document, place);
        let mut definitions: Vec<Definition> = documents.iter().copied().map(parse).collect::<Result<_>>()?;
        let starts = self.starts_of(&definitions).map_err(|error| error.at(place))?;
        // A change that was scheduled when the export was made may have taken effect since.
        let in_force = starts.iter().rposition(|&start| start <= self.preview.now());
        documents.drain(..in_force.unwrap_or(0));
        definitions.drain(..in_force.unwrap_or(0));

        let current: Vec<Definition> = current
            .iter()
            .map(|document| Definition::parse(document.as_json(), place))
            .collect::<Result<_>>()?;
        if definitions == current {
            return Ok(None);
        }
        let kept = if definitions.starts_with(&current) { current.len() } else { 0 };
        documents.drain(..kept);
        for definition in definitions.iter().skip(kept) {
            self.check_names(definition).map_err(|error| error.at(place))?;
        }
        let named = documents.iter().flat_map(|document| KEYS_THAT_NAME_A_RULE.map(|key| document.get(key)));
        Ok(Some(RuleChange {
            named_rules: named.flatten().filter_map(|name| decode(name, place).ok()).collect(),
            deactivates_first: in_force.is_none() && kept < current.len(),
            has_lender_now: current.iter().any(|definition| definition.codes_of.is_some()),
            documents,
        }))
    }

    fn starts_of(&self, definitions: &[Definition]) -> Result<Vec<Timestamp>> {
        let start = |definition: &Definition| Ok(definition.period(&self.preview.zone())?.0);
        let starts: Vec<Timestamp> = definitions.iter().map(start).collect::<Result<_>>()?;
        if !starts.is_sorted_by(|earlier, later| earlier < later) {
            return Err(Error::invalid(
                "must list its definitions by starts_at, each later than the one before",
            ));
        }
        Ok(starts)
    }

    /// Refuses a binding or a status that the program will not have.
    fn check_names(&self, definition: &Definition) -> Result<()> {
        check_names(self.preview, definition, |binding| self.eligibility.check_binding(binding))
    }
}

/// A rule is one definition, or a list of them.
fn list_of(wanted: Json) -> Result<Vec<Json>> {
    let View::Array(documents) = wanted.view() else { return Ok(vec![wanted]) };
    match documents.len() {
        0 => Err(Error::invalid("must not be an empty list")),
        1..=MAX_SCHEDULED => Ok(documents.collect()),
        count => Err(Error::too_large(format!("has {count} definitions, more than {MAX_SCHEDULED}"))),
    }
}
