//! Remembers a context's answers about each rule, so that many items cost the queries of one cart.

use foldhash::HashMap;

use crate::error::Result;
use crate::money::Cents;
use crate::pricing::code::Code;
use crate::pricing::engine::Context;
use crate::pricing::miss::{Miss, Stop};
use crate::pricing::rule::Rule;

/// A context for callers that need no codes and no explanations.
pub struct JudgedOnce<'a, C> {
    context: &'a mut C,
    /// No rule can give an item more than this.
    dearest: Cents,
    by_rule: HashMap<Option<i64>, Answers>,
}

#[derive(Default)]
struct Answers {
    is_open: Option<Result<(), Miss>>,
    admits_member: Option<Result<(), Miss>>,
    can_give_perk: Option<Result<(), Miss>>,
    /// The rule's limits are known to have room for any amount up to this.
    largest_that_fits: Cents,
    /// They are known to refuse this amount, and so any larger amount.
    smallest_refused: Option<(Cents, Miss)>,
}

impl Answers {
    fn known_room(&self, amount: Cents) -> Option<Result<(), Miss>> {
        match &self.smallest_refused {
            Some((refused, miss)) if amount >= *refused => Some(Err(miss.clone())),
            _ => (amount <= self.largest_that_fits).then_some(Ok(())),
        }
    }
}

impl<'a, C: Context> JudgedOnce<'a, C> {
    pub fn new(context: &'a mut C, dearest: Cents) -> Self {
        Self { context, dearest, by_rule: HashMap::default() }
    }

    /// Whether the rule's dates, code, conditions on the member and limits would let it give a cent or its perk.
    pub fn would_give_anything(&mut self, rule: &Rule) -> Result<bool> {
        let mut checks = self.is_open(rule);
        if rule.definition.discount_kind().is_none() {
            checks = checks.and_then(|()| self.can_give_perk(rule));
        }
        let checks = checks.and_then(|()| self.admits_member(rule)).and_then(|()| self.has_room(rule, 1));
        Ok(without_error(checks)?.is_ok())
    }
}

/// Passes on an error, so that only a miss is left to remember.
fn without_error<T>(answer: Result<T, Stop>) -> Result<Result<(), Miss>> {
    match answer {
        Ok(_) => Ok(Ok(())),
        Err(Stop::Miss(miss)) => Ok(Err(miss)),
        Err(Stop::Error(error)) => Err(error),
    }
}

fn ask_once(
    known: &mut Option<Result<(), Miss>>,
    ask: impl FnOnce() -> Result<(), Stop>,
) -> Result<(), Stop> {
    let answer = known.take().map_or_else(|| without_error(ask()), Ok)?;
    Ok(known.insert(answer).clone()?)
}

impl<C: Context> Context for JudgedOnce<'_, C> {
    fn is_open(&mut self, rule: &Rule) -> Result<(), Stop> {
        ask_once(&mut self.by_rule.entry(rule.id()).or_default().is_open, || self.context.is_open(rule))
    }

    fn admits_member(&mut self, rule: &Rule) -> Result<(), Stop> {
        let known = &mut self.by_rule.entry(rule.id()).or_default().admits_member;
        ask_once(known, || self.context.admits_member(rule))
    }

    fn can_give_perk(&mut self, rule: &Rule) -> Result<(), Stop> {
        let known = &mut self.by_rule.entry(rule.id()).or_default().can_give_perk;
        ask_once(known, || self.context.can_give_perk(rule))
    }

    /// Most limits have room for the dearest item or not even for a cent, which settles every item at once. Only a
    /// budget that is nearly spent is asked about single amounts.
    fn has_room(&mut self, rule: &Rule, amount: Cents) -> Result<Option<Code>, Stop> {
        let answers = self.by_rule.entry(rule.id()).or_default();
        loop {
            if let Some(known) = answers.known_room(amount) {
                return Ok(known.map(|()| None)?);
            }
            let unknown = [self.dearest, 1].into_iter().find(|&cents| answers.known_room(cents).is_none());
            let asked = unknown.unwrap_or(amount);
            match without_error(self.context.has_room(rule, asked))? {
                Ok(()) => answers.largest_that_fits = asked,
                Err(miss) => answers.smallest_refused = Some((asked, miss)),
            }
        }
    }

    fn max_discount_basis_points(&self) -> Option<i64> {
        self.context.max_discount_basis_points()
    }

    fn explains(&self, _rule: &Rule) -> bool {
        false
    }

    fn check_interrupts(&self) {
        self.context.check_interrupts();
    }
}
