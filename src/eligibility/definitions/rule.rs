//! An eligibility rule as it is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::eligibility::facts::{DeclaredFacts, FactDeclaration};
use crate::eligibility::values::Layout;

/// What the author of an eligibility rule wrote.
#[derive(Clone, PartialEq)]
pub struct RuleText {
    pub subject: String,
    pub expression: String,
    pub options: EligibilityRuleOptions,
}

/// One version of an eligibility rule.
pub struct EligibilityRule {
    pub version: i32,
    pub text: RuleText,
    /// The columns that the rule reads, with the types that they had when it was defined.
    pub layout: Layout,
    /// The version of each rule that `eligible()` brings in, at any depth.
    pub uses: BTreeMap<String, i32>,
    /// The facts that those rules declare.
    pub used_facts: DeclaredFacts,
}

impl EligibilityRule {
    /// The rule's options, with the facts of the rules that it uses among its own.
    pub fn options(&self) -> EligibilityRuleOptions {
        self.text.options.with_facts(&self.used_facts)
    }
}

/// A checked rule that is ready to be stored as the next version.
pub struct NewVersion {
    pub name: String,
    pub text: RuleText,
    pub layout: Layout,
    /// The rules that `eligible()` brings in, at any depth. Each is stored at its latest version.
    pub uses: Vec<String>,
    pub used_facts: DeclaredFacts,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct EligibilityRuleOptions {
    #[serde(default)]
    pub facts: DeclaredFacts,
    pub message: Option<String>,
    pub uncertain_message: Option<String>,
}

impl EligibilityRuleOptions {
    pub fn with_facts(&self, more: &DeclaredFacts) -> Self {
        let mut options = self.clone();
        options.facts.extend(more.clone());
        options
    }

    /// The first of the rule's facts that is not in `known`, or is there with another type or less trust.
    /// Callers that were written for `known` would not send that fact as the rule needs it.
    pub fn new_fact(&self, known: &DeclaredFacts) -> Option<&str> {
        let is_known = |name, fact: &FactDeclaration| {
            known.get(name).is_some_and(|old| old.ty == fact.ty && old.trust >= fact.trust)
        };
        self.facts.iter().find(|(name, fact)| !is_known(*name, fact)).map(|(name, _)| name.as_str())
    }
}
