//! Checks `eligible('name')`, which stands for another rule's expression.

use std::mem;

use super::checker::{Checker, Vocabulary};
use crate::eligibility::definitions::RuleText;
use crate::eligibility::expression::tree::Condition;
use crate::eligibility::logic::Logic;
use crate::error::{Result, quoted};
use crate::sql_text::{Form, Syntax};

/// The longest chain of rules in which each uses the next.
const MAX_CHAIN: usize = 10;
/// The most text that `eligible()` may bring into one rule, where a rule counts each time that it is used.
const MAX_USED_BYTES: usize = 256 << 10;

impl Checker<'_> {
    /// Checks the named rule's expression as a part of this one, so that they share inputs, columns and limits.
    pub(super) fn used_rule(&mut self, at: usize, arguments: &[Syntax]) -> Result<Logic<Condition>> {
        let [Syntax { form: Form::Text(name), .. }] = arguments else {
            return Err(
                self.refuse(at, "eligible takes the name of a rule in quotes, as in eligible('adult')")
            );
        };
        if self.scope.is_some() {
            return Err(self.refuse(at, "eligible is not allowed inside a subquery"));
        }
        let rule = self.find_usable_rule(at, name)?;
        self.add_used_rule(at, name, &rule)?;

        self.used.chain.push(Some(name.clone()));
        let mut inner = Checker {
            text: &rule.expression,
            vocabulary: &Vocabulary { facts: &rule.options.facts, ..*self.vocabulary },
            inputs: mem::take(&mut self.inputs),
            layout: mem::take(&mut self.layout),
            scope: None,
            condition_count: self.condition_count,
            used: mem::take(&mut self.used),
        };
        let logic = inner
            .whole_text()
            .map_err(|error| error.at(format!("{} in rule {},", self.place(at), quoted(name))))?;
        (self.inputs, self.layout, self.used) = (inner.inputs, inner.layout, inner.used);
        self.condition_count = inner.condition_count;
        self.used.chain.pop();
        Ok(logic)
    }

    fn find_usable_rule(&self, at: usize, name: &str) -> Result<RuleText> {
        if self.used.chain.iter().flatten().any(|outer| outer == name) {
            return Err(self.refuse(at, format!("rule {} would use itself, in a cycle", quoted(name))));
        }
        if self.used.chain.len() >= MAX_CHAIN {
            return Err(
                self.past_limit(at, format!("more than {MAX_CHAIN} rules use one another in a chain"))
            );
        }
        let Some(rule) = (self.vocabulary.find_rule)(name)? else {
            return Err(self
                .refuse(at, format!("there is no eligibility rule {}", quoted(name)))
                .hint("eligible takes the name of a rule, and not of a binding."));
        };
        if rule.subject != self.vocabulary.subject {
            let (name, subject, own) = (quoted(name), quoted(&rule.subject), quoted(self.vocabulary.subject));
            return Err(self.refuse(at, format!("rule {name} is about {subject}, and not about {own}")));
        }
        Ok(rule)
    }

    fn add_used_rule(&mut self, at: usize, name: &str, rule: &RuleText) -> Result<()> {
        self.used.bytes += rule.expression.len();
        if self.used.bytes > MAX_USED_BYTES {
            return Err(
                self.past_limit(at, format!("the rules that are used have more than {MAX_USED_BYTES} bytes"))
            );
        }
        for (fact, declared) in &rule.options.facts {
            if self.used.facts.insert(fact.clone(), declared.clone()).is_some_and(|other| other != *declared)
            {
                let (name, fact) = (quoted(name), quoted(fact));
                return Err(self
                    .refuse(at, format!("rule {name} declares the fact {fact} with another type or trust")));
            }
        }
        self.used.names.insert(name.to_owned());
        Ok(())
    }
}
