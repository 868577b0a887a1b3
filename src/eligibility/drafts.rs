//! Checks rules that are not stored yet, and works out which versions they call for. Nothing is written here.

use std::collections::{BTreeMap, BTreeSet};

use super::definitions::{NewVersion, Providers, RuleText, Subject};
use super::expression::{Expression, Strictness, Vocabulary, check};
use super::sources;
use super::store::{self, CatalogLiterals};
use crate::error::{Error, Result, quoted};
use crate::program::Program;

const MAX_FACTS: usize = 1000;

/// Definitions that are about to be stored. Each hides the stored definition of its name.
pub struct Drafts<'a> {
    pub program: &'a Program<'a>,
    pub subjects: BTreeMap<String, Subject>,
    /// All the program's providers, stored or not.
    pub providers: Providers,
    pub rules: BTreeMap<String, RuleText>,
}

impl<'a> Drafts<'a> {
    pub fn new(program: &'a Program<'a>) -> Result<Self> {
        let providers = store::providers(program)?;
        Ok(Self { program, subjects: BTreeMap::new(), providers, rules: BTreeMap::new() })
    }

    /// Checks a rule against its subject's columns as they are today.
    pub fn check(&self, name: Option<&str>, text: &RuleText) -> Result<Expression> {
        self.check_with(name, text, &BTreeMap::new())
    }

    /// As `check`, with these texts for the rules that `eligible()` names.
    pub fn check_with(
        &self,
        name: Option<&str>,
        text: &RuleText,
        used: &BTreeMap<String, RuleText>,
    ) -> Result<Expression> {
        check_fact_count(text.options.facts.len())?;
        let db = self.program.db;
        let subject = match self.subjects.get(&text.subject) {
            Some(subject) => subject,
            None => &store::subject(self.program, &text.subject)?,
        };
        let vocabulary = Vocabulary {
            subject: &subject.name,
            layout: &sources::current_layout(db, subject)?,
            facts: &text.options.facts,
            providers: &self.providers,
            literals: &CatalogLiterals(db),
            strictness: Strictness::Draft {
                nondeterministic_columns: &sources::nondeterministic_columns(db, subject)?,
            },
            find_rule: &|name| {
                used.get(name).map_or_else(|| self.latest_text(name), |text| Ok(Some(text.clone())))
            },
            parse: &|text, max_height| db.parse_expression(text, max_height),
        };
        let expression = check(&text.expression, name, &vocabulary)?;
        check_fact_count(text.options.facts.len() + expression.used_facts.len())?;
        Ok(expression)
    }

    pub fn latest_text(&self, name: &str) -> Result<Option<RuleText>> {
        match self.rules.get(name) {
            Some(text) => Ok(Some(text.clone())),
            None => Ok(store::find_rule(self.program, name, None)?.map(|rule| rule.text)),
        }
    }

    pub fn new_version(&self, name: &str, text: RuleText) -> Result<NewVersion> {
        let Expression { layout, uses, used_facts, .. } = self.check(Some(name), &text)?;
        Ok(NewVersion { name: name.to_owned(), text, layout, uses, used_facts })
    }

    /// A version for each draft that differs from its stored rule, and for each rule that uses such a draft. A rule
    /// comes after the rules that it uses. `place` says what an error calls a draft.
    pub fn new_versions(&self, place: impl Fn(&str, Error) -> Error) -> Result<Vec<NewVersion>> {
        let mut versions = Vec::new();
        for (name, text) in &self.rules {
            let new = self.new_version(name, text.clone()).map_err(|error| place(name, error))?;
            let latest = store::find_rule(self.program, name, None)?;
            if latest.is_none_or(|latest| latest.text != new.text || latest.layout != new.layout) {
                versions.push(new);
            }
        }
        let changed: BTreeSet<&str> = versions.iter().map(|new| new.name.as_str()).collect();
        let mut dependents = store::rules_using(self.program, &Vec::from_iter(changed.iter().copied()))?;
        dependents.retain(|dependent| !changed.contains(dependent.as_str()));
        for dependent in dependents {
            let text = store::rule(self.program, &dependent, None)?.text;
            let place = format!("rule {}, which uses a changed rule, would break:", quoted(&dependent));
            versions.push(self.new_version(&dependent, text).map_err(|error| error.at(place))?);
        }
        // `uses` reaches to any depth, so a rule's list is longer than that of any rule which it uses.
        versions.sort_by_key(|new| new.uses.len());
        Ok(versions)
    }
}

fn check_fact_count(found: usize) -> Result<()> {
    if found > MAX_FACTS {
        return Err(Error::too_large(format!("options facts must be at most {MAX_FACTS}, found {found}")));
    }
    Ok(())
}
