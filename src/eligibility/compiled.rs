//! Compiles bindings and drafts. A backend keeps a compiled binding until its program's definitions change.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::rc::Rc;

use lru::LruCache;

use super::definitions::{Binding, Purpose, RuleText};
use super::drafts::Drafts;
use super::evaluator::Evaluator;
use super::expression::{Strictness, Vocabulary, check};
use super::sources::current_layout;
use super::store::{self, CatalogLiterals};
use crate::error::{Error, Result, quoted};
use crate::pg::enum_change_count;
use crate::program::Program;

const KEPT_BINDINGS: NonZeroUsize = NonZeroUsize::new(256).unwrap();

thread_local! {
    /// The cache is never dropped, since plans cannot be freed once the backend is exiting.
    static BINDINGS: ManuallyDrop<RefCell<LruCache<BindingKey, Rc<CompiledBinding>>>> =
        ManuallyDrop::new(RefCell::new(LruCache::new(KEPT_BINDINGS)));
}

#[derive(PartialEq, Eq, Hash)]
struct BindingKey {
    program: String,
    binding: String,
}

/// A compiled binding is good for as long as neither of these changes.
#[derive(Clone, Copy, PartialEq)]
struct CompiledUnder {
    token: i64,
    enum_changes: u64,
}

/// A binding, with its purpose and the version of its rule that answers for it.
pub struct CompiledBinding {
    pub name: String,
    pub binding: Binding,
    pub purpose: Purpose,
    pub rule_version: i32,
    pub evaluator: Evaluator,
    compiled_under: CompiledUnder,
}

impl CompiledBinding {
    pub fn find(program: &Program, name: &str) -> Result<Rc<Self>> {
        let key = BindingKey { program: program.name().to_owned(), binding: name.to_owned() };
        let current = CompiledUnder { token: program.token(), enum_changes: enum_change_count() };
        let kept = BINDINGS.with(|bindings| bindings.borrow_mut().get(&key).cloned());
        if let Some(compiled) = kept.filter(|kept| kept.compiled_under == current) {
            return Ok(compiled);
        }
        let compiled = Rc::new(Self::load(program, name, current)?);
        // A broken rule is not kept, since what broke it can be mended without a new token.
        if compiled.evaluator.check_error.is_none() {
            BINDINGS.with(|bindings| bindings.borrow_mut().put(key, Rc::clone(&compiled)));
        }
        Ok(compiled)
    }

    fn load(program: &Program, name: &str, compiled_under: CompiledUnder) -> Result<Self> {
        let binding = store::binding(program, name)?;
        let purpose = store::purpose(program, binding.options.purpose.as_deref())?;
        let mut rule = store::rule(program, &binding.rule, binding.options.pinned_version())?;
        let (subject, providers) = (store::subject(program, &rule.text.subject)?, store::providers(program)?);
        // The rule is checked against the columns that it was defined with, so that no name changes its
        // meaning. A collection that the subject has lost since then must fail the check.
        rule.layout.retain(|collection, _| subject.source_of(collection).is_some());
        let find_rule = |name: &str| {
            rule.uses
                .get(name)
                .map(|&version| Ok(store::rule(program, name, Some(version))?.text))
                .transpose()
        };
        let vocabulary = Vocabulary {
            subject: &subject.name,
            layout: &rule.layout,
            facts: &rule.text.options.facts,
            providers: &providers,
            literals: &CatalogLiterals(program.db),
            strictness: Strictness::Stored,
            find_rule: &find_rule,
            parse: &|text, max_height| program.db.parse_expression(text, max_height),
        };
        // An expression that fails its check still gives an evaluator, which keeps the error.
        let checked = check(&rule.text.expression, None, &vocabulary);
        if checked.is_err() && program.db.is_on_a_shard() {
            // On a cluster, the check may have failed only because this node lacks a source. This raises that error,
            // so that it does not pass for a broken rule.
            current_layout(program.db, &subject)?;
        }
        let evaluator = Evaluator::new(subject, rule.options(), checked, providers);
        Ok(Self {
            name: name.to_owned(),
            binding,
            purpose,
            rule_version: rule.version,
            evaluator,
            compiled_under,
        })
    }

    pub fn require_active(&self) -> Result<()> {
        if self.binding.is_suspended {
            let complaint = format!("binding {} is suspended", quoted(&self.name));
            return Err(
                Error::not_ready("suspended", complaint).hint("loyalty.resume_binding lifts the suspension.")
            );
        }
        Ok(())
    }
}

/// Compiles a rule that is not stored, against the subject's columns as they are today.
pub fn compile_draft(program: &Program, text: &RuleText) -> Result<Evaluator> {
    let drafts = Drafts::new(program)?;
    let expression = drafts.check(None, text)?;
    let options = text.options.with_facts(&expression.used_facts);
    Ok(Evaluator::new(store::subject(program, &text.subject)?, options, Ok(expression), drafts.providers))
}
