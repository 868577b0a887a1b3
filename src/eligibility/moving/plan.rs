//! Works out what a set of definitions would change, without writing, and then makes those changes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::written::{self, WrittenBinding};
use crate::document::{Json, Ranged, decode, encode};
use crate::eligibility::definitions::{DefinitionKind, NewVersion, Purpose, RuleText};
use crate::eligibility::drafts::Drafts;
use crate::eligibility::orders::check_purpose;
use crate::eligibility::{defining, store};
use crate::error::{Error, Result, quoted};
use crate::program::Program;

/// Holds only the definitions that differ from the stored ones. So a definition that has stopped working, as when its
/// table was dropped, does not hold up the others.
pub struct EligibilityPlan<'a> {
    program: &'a Program<'a>,
    drafts: Drafts<'a>,
    versions: Vec<NewVersion>,
    purposes: BTreeMap<String, Purpose>,
    bindings: BTreeMap<String, WrittenBinding>,
    /// For each definition that is named or will change, whether it is stored already.
    exists: BTreeMap<(DefinitionKind, String), bool>,
    changing: BTreeSet<(DefinitionKind, String)>,
}

/// What is to become of one definition.
pub struct PlannedDefinition<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    pub exists: bool,
    pub changes: bool,
}

impl<'a> EligibilityPlan<'a> {
    /// `documents_of` gives the wanted definitions of a kind, by name.
    pub fn new<'d>(
        program: &'a Program<'a>,
        documents_of: impl Fn(DefinitionKind) -> Vec<(&'d str, Json<'d>)>,
    ) -> Result<Self> {
        use DefinitionKind::{Binding, Provider, Purpose, Rule, Subject};
        let mut plan = Self {
            program,
            drafts: Drafts::new(program)?,
            versions: Vec::new(),
            purposes: BTreeMap::new(),
            bindings: BTreeMap::new(),
            exists: BTreeMap::new(),
            changing: BTreeSet::new(),
        };
        for kind in [Subject, Provider, Rule, Purpose, Binding] {
            for (name, document) in documents_of(kind) {
                plan.add(kind, name, document).map_err(|error| in_definition(kind, name, error))?;
            }
        }
        plan.versions = plan.drafts.new_versions(|name, error| in_definition(Rule, name, error))?;
        for key in plan.consequences()? {
            plan.exists.entry(key.clone()).or_insert(true);
            plan.changing.insert(key);
        }
        Ok(plan)
    }

    /// The rules that get a new version, and the bindings that are suspended for that, whether or not they are named.
    fn consequences(&self) -> Result<Vec<(DefinitionKind, String)>> {
        let mut changing = Vec::new();
        for new in &self.versions {
            changing.push((DefinitionKind::Rule, new.name.clone()));
            let suspended = store::followers_of_another_subject(self.program, new)?;
            changing.extend(suspended.into_iter().map(|name| (DefinitionKind::Binding, name)));
        }
        for (name, binding) in &self.bindings {
            let rules = self
                .rules_to_extend(binding)
                .map_err(|error| in_definition(DefinitionKind::Binding, name, error))?;
            changing.extend(rules.into_iter().map(|rule| (DefinitionKind::Rule, rule)));
        }
        Ok(changing)
    }

    fn add(&mut self, kind: DefinitionKind, name: &str, document: Json) -> Result<()> {
        let stored = store::document(self.program, kind, name)?;
        self.exists.insert((kind, name.to_owned()), stored.is_some());
        let exists = stored.is_some();
        let changes = match kind {
            // Whether a rule changes depends on the other rules too, so `consequences` decides that.
            DefinitionKind::Rule => return self.add_rule(name, written::rule(document)?),
            _ if stored.is_some_and(|stored| stored.as_json() == document) => false,
            DefinitionKind::Subject => self.add_subject(name, document, exists)?,
            DefinitionKind::Provider => self.add_provider(name, document)?,
            DefinitionKind::Purpose => self.add_purpose(name, document, exists)?,
            DefinitionKind::Binding => self.add_binding(name, written::binding(document)?, exists)?,
        };
        if changes {
            self.changing.insert((kind, name.to_owned()));
        }
        Ok(())
    }

    fn add_subject(&mut self, name: &str, document: Json, exists: bool) -> Result<bool> {
        let new = written::subject(self.program.db, name, document)?;
        if exists {
            let old = store::subject(self.program, name)?;
            if are_equal((&old.source, &old.options), (&new.source, &new.options))? {
                return Ok(false);
            }
        }
        self.drafts.subjects.insert(name.to_owned(), new);
        Ok(true)
    }

    fn add_provider(&mut self, name: &str, document: Json) -> Result<bool> {
        let new = written::provider(self.program.db, name, document)?;
        if let Some(old) = self.drafts.providers.get(name)
            && are_equal((&old.function, &old.options), (&new.function, &new.options))?
        {
            return Ok(false);
        }
        self.drafts.providers.insert(name.to_owned(), new);
        Ok(true)
    }

    /// A rule whose subject changes is checked again, since its columns may have other types.
    fn add_rule(&mut self, name: &str, text: RuleText) -> Result<()> {
        if self.drafts.subjects.contains_key(&text.subject)
            || self.drafts.latest_text(name)?.as_ref() != Some(&text)
        {
            self.drafts.rules.insert(name.to_owned(), text);
        }
        Ok(())
    }

    fn add_purpose(&mut self, name: &str, document: Json, exists: bool) -> Result<bool> {
        let new: Purpose = decode(document, "options")?;
        if exists && are_equal(&store::purpose(self.program, Some(name))?, &new)? {
            return Ok(false);
        }
        defining::check_role(self.program.db, &new)?;
        self.purposes.insert(name.to_owned(), new);
        Ok(true)
    }

    fn add_binding(&mut self, name: &str, mut new: WrittenBinding, exists: bool) -> Result<bool> {
        let old = exists.then(|| store::binding(self.program, name)).transpose()?;
        if let Some(text) = &new.pinned_text {
            let pinned = old.as_ref().and_then(|old| old.options.pinned_version());
            if let Some(version) = text.find(self.program, &new.rule, pinned)? {
                (new.options.version, new.pinned_text) = (Some(Ranged(version.into())), None);
            }
        }
        if let Some(old) = old.filter(|_| new.pinned_text.is_none())
            && are_equal((&old.rule, &old.options), (&new.rule, &new.options))?
        {
            return Ok(false);
        }
        self.with_purpose(new.options.purpose.as_deref(), |_| Ok(()))?;
        self.bindings.insert(name.to_owned(), new);
        Ok(true)
    }

    /// The rules that must be given an older text for the binding's pin. Fails if the binding names a rule or a version
    /// that will not exist.
    fn rules_to_extend(&self, binding: &WrittenBinding) -> Result<BTreeSet<String>> {
        let (rule, pinned) = (&binding.rule, binding.options.pinned_version());
        let next = self.versions.iter().find(|new| new.name == *rule);
        let latest = store::find_rule(self.program, rule, None)?.map_or(0, |latest| latest.version);
        if next.is_none() || pinned.is_some_and(|pinned| pinned - 1 != latest) {
            store::rule(self.program, rule, pinned)?;
        }
        let Some(text) = &binding.pinned_text else { return Ok(BTreeSet::new()) };
        text.rules_to_extend(&self.drafts, &self.versions, rule).map_err(|error| error.at("version:"))
    }

    fn with_purpose(&self, name: Option<&str>, visit: impl FnOnce(&Purpose) -> Result<()>) -> Result<()> {
        match name.and_then(|name| self.purposes.get(name)) {
            Some(purpose) => visit(purpose),
            None => visit(&store::purpose(self.program, name)?),
        }
    }

    /// Fails unless a price rule or an offer may name this binding once the plan has been applied.
    pub fn check_binding(&self, name: &str) -> Result<()> {
        let options = match self.bindings.get(name) {
            Some(binding) => &binding.options,
            None => &store::binding(self.program, name)?.options,
        };
        self.with_purpose(options.purpose.as_deref(), |purpose| check_purpose(name, purpose))
    }

    pub fn definitions(&self) -> impl Iterator<Item = PlannedDefinition<'_>> {
        self.exists.iter().map(|(key @ (kind, name), &exists)| PlannedDefinition {
            kind: kind.as_str(),
            name,
            exists,
            changes: self.changing.contains(key),
        })
    }

    /// `program` is the plan's program, opened for change.
    pub fn apply(&mut self, program: &Program) -> Result<()> {
        for subject in self.drafts.subjects.values() {
            defining::put_subject(program, subject)?;
        }
        for (name, provider) in &self.drafts.providers {
            if self.changing.contains(&(DefinitionKind::Provider, name.clone())) {
                defining::put_provider(program, name, provider)?;
            }
        }
        defining::put_rules(program, &self.versions, |name| self.drafts.rules.contains_key(name))?;
        for (name, purpose) in &self.purposes {
            defining::put_purpose(program, name, purpose)?;
        }
        for (name, WrittenBinding { rule, options, pinned_text }) in &mut self.bindings {
            if let Some(text) = pinned_text.take() {
                options.version = Some(Ranged(text.find_or_add(program, rule)?.into()));
            }
            defining::put_binding(program, name, rule, options)?;
        }
        // This comes last, so that it spares a binding which the plan has moved or pinned.
        defining::suspend_followers(program, &self.versions)
    }
}

/// Options have their defaults filled in, so two mean the same exactly when they encode to equal documents.
fn are_equal<T: Serialize>(one: T, other: T) -> Result<bool> {
    Ok(encode(&one)?.as_json() == encode(&other)?.as_json())
}

fn in_definition(kind: DefinitionKind, name: &str, error: Error) -> Error {
    error.at(format!("{} {}:", kind.as_str(), quoted(name)))
}
