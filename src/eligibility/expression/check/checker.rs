//! Starts the check of an expression, and defines `Checker` with its limits and errors. The other files in this folder
//! add methods to `Checker`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use crate::eligibility::definitions::{Providers, RuleText};
use crate::eligibility::expression::nesting::too_deep;
use crate::eligibility::expression::tree::{Condition, Expression, Input};
use crate::eligibility::facts::DeclaredFacts;
use crate::eligibility::logic::Logic;
use crate::eligibility::values::{Layout, LiteralChecker};
use crate::error::{Error, Result};
use crate::sql_text::{Form, Syntax, SyntaxError};

const MAX_BYTES: usize = 64 << 10;
const MAX_CONDITIONS: usize = 500;
const MAX_DEPTH: usize = 64;

/// The greatest height of the syntax tree. Below the deepest nesting there is still a comparison, and its
/// operand.
const MAX_HEIGHT: usize = MAX_DEPTH + 2;

const LANGUAGE: &str = "An expression may use AND, OR, NOT, comparisons, IN, BETWEEN, LIKE, ILIKE, IS NULL, \
    = ANY, + - * /, lower, upper, coalesce, age, eligible, and EXISTS, count, sum, min or max over a collection.";

/// The columns that have a non-deterministic collation, by their key in a `Layout`.
pub type NondeterministicColumns = BTreeMap<String, Vec<String>>;

/// Which checks an expression must pass.
#[derive(Clone, Copy)]
pub enum Strictness<'a> {
    /// A new expression must pass every check.
    Draft { nondeterministic_columns: &'a NondeterministicColumns },
    /// A stored rule is spared the checks that an earlier release did not make, so that it still loads.
    Stored,
}

/// Every name that an expression may use.
#[derive(Clone, Copy)]
pub struct Vocabulary<'a> {
    pub subject: &'a str,
    pub layout: &'a Layout,
    pub facts: &'a DeclaredFacts,
    pub providers: &'a Providers,
    pub literals: &'a dyn LiteralChecker,
    pub strictness: Strictness<'a>,
    /// Finds a rule that `eligible()` names.
    pub find_rule: &'a dyn Fn(&str) -> Result<Option<RuleText>>,
    /// Parses a text that is within the limits, given the greatest height that its tree may have.
    pub parse: &'a dyn Fn(&str, usize) -> Result<Syntax, SyntaxError>,
}

/// `rule` is the name under which the expression is to be stored, if it has one.
pub fn check(text: &str, rule: Option<&str>, vocabulary: &Vocabulary) -> Result<Expression> {
    if text.len() > MAX_BYTES {
        let complaint = format!("expression must be at most {MAX_BYTES} bytes long, found {}", text.len());
        return Err(Error::too_large(complaint));
    }
    let mut checker = Checker {
        text,
        vocabulary,
        inputs: Vec::new(),
        layout: Layout::new(),
        scope: None,
        condition_count: 0,
        used: UsedRules::new(rule, vocabulary.facts),
    };
    let mut conditions = Vec::new();
    let logic = checker.whole_text()?.index_leaves(&mut conditions);
    let Checker { inputs, layout, used, .. } = checker;
    let (uses, used_facts) = used.into_names_and_facts(vocabulary.facts);
    Ok(Expression { logic, conditions, inputs, layout, uses, used_facts })
}

/// In every method, `at` is a byte offset in the expression's text.
pub(super) struct Checker<'a> {
    pub text: &'a str,
    pub vocabulary: &'a Vocabulary<'a>,
    /// The inputs used so far.
    pub inputs: Vec<Input>,
    /// The columns used so far.
    pub layout: Layout,
    /// The subquery that is being checked.
    pub scope: Option<SubqueryScope>,
    /// The number of conditions so far, including those in subqueries.
    pub condition_count: usize,
    pub used: UsedRules,
}

pub(super) struct SubqueryScope {
    pub collection: String,
    /// What the subquery calls the collection: its alias, or else its name.
    pub called: String,
}

/// What `eligible()` has brought into an expression so far.
#[derive(Default)]
pub(super) struct UsedRules {
    /// The rules whose texts are being checked, outermost first. A draft has no name.
    pub chain: Vec<Option<String>>,
    pub names: BTreeSet<String>,
    /// The facts of the outermost rule, and of all that it uses.
    pub facts: DeclaredFacts,
    pub bytes: usize,
}

impl UsedRules {
    fn new(rule: Option<&str>, facts: &DeclaredFacts) -> Self {
        Self { chain: vec![rule.map(str::to_owned)], facts: facts.clone(), ..Self::default() }
    }

    /// The rules that were used, and the facts that they add to `own_facts`.
    fn into_names_and_facts(mut self, own_facts: &DeclaredFacts) -> (Vec<String>, DeclaredFacts) {
        self.facts.retain(|name, _| !own_facts.contains_key(name));
        (Vec::from_iter(self.names), self.facts)
    }
}

impl Checker<'_> {
    pub(super) fn whole_text(&mut self) -> Result<Logic<Condition>> {
        if let Some(at) = too_deep(self.text, MAX_DEPTH) {
            return Err(self.too_deep(at));
        }
        let syntax = (self.vocabulary.parse)(self.text, MAX_HEIGHT).map_err(|error| match error {
            SyntaxError::TooDeep { at } => self.too_deep(at),
            SyntaxError::Invalid { at, message } => self.refuse(at, message),
        })?;
        self.logic(&syntax)
    }

    pub(super) fn logic(&mut self, syntax: &Syntax) -> Result<Logic<Condition>> {
        let mut all = |parts: &[Syntax]| parts.iter().map(|part| self.logic(part)).collect::<Result<_>>();
        Ok(match &syntax.form {
            Form::And(parts) => Logic::All(all(parts)?),
            Form::Or(parts) => Logic::Any(all(parts)?),
            Form::Not(part) => Logic::Not(Box::new(self.logic(part)?)),
            Form::Call(name, arguments) if name == "eligible" => self.used_rule(syntax.at, arguments)?,
            _ => {
                let count_before = self.condition_count;
                let condition = self.condition(syntax)?;
                // A condition that contains other conditions has been counted through them.
                if self.condition_count == count_before {
                    self.count_conditions(syntax.at, 1)?;
                }
                Logic::Leaf(condition)
            }
        })
    }

    pub(super) fn count_conditions(&mut self, at: usize, conditions: usize) -> Result<()> {
        self.condition_count += conditions;
        if self.condition_count > MAX_CONDITIONS {
            return Err(self.past_limit(at, format!("there are more than {MAX_CONDITIONS} conditions")));
        }
        Ok(())
    }

    pub(super) fn refuse(&self, at: usize, complaint: impl Display) -> Error {
        Error::invalid(complaint).at(self.place(at))
    }

    pub(super) fn not_allowed(&self, at: usize, what: impl Display) -> Error {
        self.refuse(at, format!("{what} is not allowed")).hint(LANGUAGE)
    }

    pub(super) fn past_limit(&self, at: usize, complaint: String) -> Error {
        Error::too_large(complaint).at(self.place(at))
    }

    pub(super) fn too_deep(&self, at: usize) -> Error {
        self.past_limit(at, format!("it is nested more than {MAX_DEPTH} deep"))
    }

    /// Positions count characters from 1, as PostgreSQL's do.
    pub(super) fn place(&self, at: usize) -> String {
        let before = self.text.char_indices().take_while(|(offset, _)| *offset < at).count();
        format!("expression, at position {}:", before + 1)
    }
}
