//! Finds or makes the version that a binding is pinned to, when the version is given by its text.

use std::collections::{BTreeMap, BTreeSet};

use crate::eligibility::definitions::{NewVersion, RuleText};
use crate::eligibility::drafts::Drafts;
use crate::eligibility::store;
use crate::error::Result;
use crate::program::Program;

/// A version of a rule, in a form that means the same on every server.
pub struct PinnedText {
    pub text: RuleText,
    /// The texts of the rules that `eligible()` brings in, at any depth. A rule that is left out may have any text.
    pub uses: BTreeMap<String, RuleText>,
}

impl PinnedText {
    /// A stored version with these texts: the `preferred` version if that has them, and otherwise the latest.
    pub fn find(&self, program: &Program, name: &str, preferred: Option<i32>) -> Result<Option<i32>> {
        self.find_text(program, name, &self.text, preferred)
    }

    /// The rules that would still lack a version which the pin needs, after the `planned` versions are stored.
    pub fn rules_to_extend(
        &self,
        drafts: &Drafts,
        planned: &[NewVersion],
        name: &str,
    ) -> Result<BTreeSet<String>> {
        let mut lacking = BTreeSet::new();
        let mut to_visit = vec![(name.to_owned(), &self.text)];
        while let Some((name, text)) = to_visit.pop() {
            let is_planned = match planned.iter().find(|new| new.name == name && new.text == *text) {
                Some(new) => {
                    self.agrees_with(new.uses.iter().map(|used| Ok((used, drafts.latest_text(used)?))))?
                }
                None => false,
            };
            if is_planned
                || lacking.contains(&name)
                || self.find_text(drafts.program, &name, text, None)?.is_some()
            {
                continue;
            }
            if drafts.latest_text(&name)?.is_none() {
                // This gives the usual error for a rule that does not exist.
                store::rule(drafts.program, &name, None)?;
            }
            let used = drafts.check_with(Some(&name), text, &self.uses)?.uses;
            to_visit
                .extend(used.into_iter().filter_map(|used| self.uses.get(&used).map(|text| (used, text))));
            lacking.insert(name);
        }
        Ok(lacking)
    }

    pub fn find_or_add(&self, program: &Program, name: &str) -> Result<i32> {
        self.find_or_add_text(program, name, &self.text)
    }

    /// After a version is added, the rule's latest text is added again, so that other bindings answer as before.
    fn find_or_add_text(&self, program: &Program, name: &str, text: &RuleText) -> Result<i32> {
        if let Some(version) = self.find_text(program, name, text, None)? {
            return Ok(version);
        }
        let (mut drafts, latest) = (Drafts::new(program)?, store::rule(program, name, None)?);
        drafts.rules = self.uses.clone();
        let (older, mut used_versions) = (drafts.new_version(name, text.clone())?, BTreeMap::new());
        for (used, text) in older.uses.iter().filter_map(|used| self.uses.get_key_value(used)) {
            used_versions.insert(used.clone(), self.find_or_add_text(program, used, text)?);
        }
        let version = store::add_version(program, &older, &used_versions)?;
        let again = NewVersion {
            name: name.to_owned(),
            text: latest.text,
            layout: latest.layout,
            uses: latest.uses.keys().cloned().collect(),
            used_facts: latest.used_facts,
        };
        store::add_version(program, &again, &latest.uses)?;
        Ok(version)
    }

    fn find_text(
        &self,
        program: &Program,
        name: &str,
        text: &RuleText,
        preferred: Option<i32>,
    ) -> Result<Option<i32>> {
        for version in store::versions_with(program, name, text, preferred)? {
            let uses = store::rule(program, name, Some(version))?.uses;
            let texts =
                uses.iter().map(|(used, &at)| Ok((used, Some(store::rule(program, used, Some(at))?.text))));
            if self.agrees_with(texts)? {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }

    /// Whether each of these used rules has the text that the pin gives it.
    fn agrees_with<'a>(
        &self,
        used: impl Iterator<Item = Result<(&'a String, Option<RuleText>)>>,
    ) -> Result<bool> {
        for rule in used {
            let (name, text) = rule?;
            if self.uses.get(name).is_some_and(|wanted| Some(wanted) != text.as_ref()) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
