//! One version in a book, which is parsed when it is first needed.

use std::cell::OnceCell;

use super::index::Key;
use super::outline::{self, Outline};
use crate::error::Result;
use crate::pricing::rule::{Rule, RuleRow, StoredVersion};
use crate::pricing::target::Target;

pub struct Entry {
    row: RuleRow,
    rule: OnceCell<Box<Rule>>,
}

impl Entry {
    pub fn new(row: RuleRow) -> Self {
        Self { row, rule: OnceCell::new() }
    }

    pub fn stored(&self) -> &StoredVersion {
        &self.row.stored
    }

    pub fn name(&self) -> &str {
        &self.row.name
    }

    /// The stored size of the definition.
    pub fn definition_bytes(&self) -> usize {
        self.row.document.as_json().bytes().len()
    }

    /// The rule, if it has been parsed.
    pub fn parsed(&self) -> Option<&Rule> {
        self.rule.get().map(Box::as_ref)
    }

    pub fn parse(&self) -> Result<&Rule> {
        if let Some(rule) = self.parsed() {
            return Ok(rule);
        }
        let rule = Box::new(self.row.to_rule()?);
        Ok(self.rule.get_or_init(|| rule))
    }

    /// Visits what the version is listed under. This parses it only if its outline does not tell.
    pub fn each_key(&self, mut visit: impl FnMut(Key)) -> Result<()> {
        visit(Key::Family(self.stored().family));
        match Outline::read(self.row.document.as_json()).and_then(|outline| outline.each_key(&mut visit)) {
            Some(()) => Ok(()),
            None => self.parse().map(|rule| each_key_of_parsed(rule, visit)),
        }
    }

    /// False only if the version has no target but its own.
    pub fn may_have_other_targets(&self) -> bool {
        match self.parsed() {
            Some(rule) => rule.definition.targets().nth(1).is_some(),
            None => outline::may_have_other_targets(self.row.document.as_json()),
        }
    }
}

/// Visits every key but the family.
pub fn each_key_of_parsed(Rule { name, definition, .. }: &Rule, mut visit: impl FnMut(Key)) {
    if definition.issue.is_some() {
        visit(Key::Issuer(name));
    }
    if let Some(lender) = &definition.codes_of {
        visit(Key::Lender(lender));
    }
    if !definition.requires_code {
        // The cart needs a line for each of the rule's targets, so any one of them serves to find the rule.
        match definition.targets().find(|target| target.lists_skus_or_categories()) {
            Some(target) => keys_of(target).for_each(visit),
            None => visit(Key::AnyLine),
        }
    }
}

pub fn keys_of(target: &Target) -> impl Iterator<Item = Key<'_>> {
    target.skus.iter().map(Key::Sku).chain(target.categories.iter().map(Key::Category))
}
