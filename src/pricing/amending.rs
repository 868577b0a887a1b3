//! Prices an order's new cart at the instant when the order was first priced.
//!
//! The order's *own* rules are those that it has applications of. Each keeps its use, and so is not asked again about
//! its limits, its code or the member. Every other rule must pass them now.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::book::Book;
use super::code::Code;
use super::counting::{ClaimedPricing, rule_counter};
use super::engine::{self, Candidate, Context, Pricing};
use super::live::{Live, MemberLookup};
use super::miss::{Miss, Stop};
use super::rule::Rule;
use super::store::applications::StandingUse;
use super::store::rules;
use crate::counters::Claim;
use crate::error::Result;
use crate::money::Cents;
use crate::pg::check_interrupts;
use crate::program::Program;
use crate::time::Timestamp;

/// How the rules of an earlier instant differ from the program's book.
pub struct RulesThen {
    last_rule_id: i64,
    /// The order's own versions, and the old versions of the rules that have changed since.
    versions: Vec<Rule>,
    own: HashMap<Rc<str>, OwnUse>,
}

struct OwnUse {
    amount: Cents,
    code: Option<String>,
}

impl RulesThen {
    /// The versions with an id above `last_rule_id` were written after `priced_at`.
    pub fn load(
        program: &Program,
        book: &Book,
        uses: Vec<StandingUse>,
        priced_at: Timestamp,
        last_rule_id: i64,
    ) -> Result<Self> {
        let (mut versions, mut own) = (Vec::new(), HashMap::default());
        for StandingUse { rule, amount, code, .. } in uses {
            own.insert(Rc::clone(&rule.name), OwnUse { amount, code });
            versions.push(rule);
        }
        if book.last_rule_id > last_rule_id {
            let replaced = rules::replaced_since(program, priced_at, last_rule_id)?;
            versions.extend(replaced.into_iter().filter(|rule| !own.contains_key(&rule.name)));
        }
        for rule in &mut versions {
            check_interrupts();
            rule.adopt_limits_of(&rules::in_force(program, &rule.name)?.to_rule()?);
        }
        Ok(Self { last_rule_id, versions, own })
    }
}

pub struct Amending<'a, M> {
    pub live: Live<'a, M>,
    rules: &'a RulesThen,
    /// The families of the cart's codes whose rule runs today. Only their codes can be new to the order.
    running_families: HashSet<i64>,
}

impl<'a, M: MemberLookup> Amending<'a, M> {
    /// `live` has the settings and the instant of the order's first pricing.
    pub fn new(mut live: Live<'a, M>, rules: &'a RulesThen) -> Result<Self> {
        let own_codes = Vec::from_iter(rules.own.values().filter_map(|own| own.code.as_deref()));
        live.codes.accept_again(live.program, live.cart, &own_codes)?;
        Ok(Self { live, rules, running_families: HashSet::default() })
    }

    /// Runs the rules on the cart. This takes nothing from their limits.
    pub fn price(&mut self, book: &'a Book) -> Result<Pricing<'a>> {
        let (cart, now) = (self.live.cart, self.live.program.now());
        let today = book.candidates(cart, now, self.live.codes.families());
        let running = today.iter().filter_map(|candidate| candidate.rule.stored);
        self.running_families = running
            .filter(|stored| (stored.starts_at..stored.ends_at).contains(&now))
            .map(|stored| stored.family)
            .collect();

        let RulesThen { last_rule_id, versions, .. } = self.rules;
        let loaded: HashSet<&str> = versions.iter().map(|rule| &*rule.name).collect();
        let mut candidates = book.candidates(cart, self.live.at, self.live.codes.families());
        candidates.retain(|Candidate { rule, .. }| {
            rule.id() <= Some(*last_rule_id) && !loaded.contains(&*rule.name)
        });
        candidates.extend(versions.iter().map(Candidate::from));
        candidates.sort_by_key(|candidate| (candidate.rule.rank(), candidate.rule.id()));
        engine::price(cart, &candidates, self)
    }

    /// Prices the cart, and takes from the counters the difference from `old_claims`, which the order has.
    pub fn price_and_claim(&mut self, book: &'a Book, old_claims: &[Claim]) -> Result<ClaimedPricing<'a>> {
        loop {
            let pricing = self.price(book)?;
            let given_back = old_claims.iter().cloned().map(Claim::reversed).collect();
            if let Some(claimed) = self.live.claim_net_of(given_back, pricing)? {
                return Ok(claimed);
            }
        }
    }

    /// The code under which the order has `rule`, if the new cart has that code too.
    fn kept_code(&self, rule: &Rule) -> Option<Code> {
        let code = self.rules.own.get(&rule.name)?.code.as_deref()?;
        self.live.codes.contains(code).then(|| Code::stored(code))
    }
}

impl<M: MemberLookup> Context for Amending<'_, M> {
    fn is_open(&mut self, rule: &Rule) -> Result<(), Stop> {
        self.live.is_open(rule)?;
        let runs_today = rule.stored.is_some_and(|stored| self.running_families.contains(&stored.family));
        if rule.definition.requires_code && !runs_today && self.kept_code(rule).is_none() {
            let ends_at =
                rule.stored.map(|stored| stored.ends_at).filter(|&end| end <= self.live.program.now());
            return Err(ends_at.map_or(Miss::Inactive, Miss::Expired).into());
        }
        Ok(())
    }

    fn admits_member(&mut self, rule: &Rule) -> Result<(), Stop> {
        if self.rules.own.contains_key(&rule.name) { Ok(()) } else { self.live.admits_member(rule) }
    }

    fn amount_allowed(&mut self, rule: &Rule, amount: Cents) -> Result<Cents> {
        let (Some(own), Some(stored)) = (self.rules.own.get(&rule.name), &rule.stored) else {
            return Ok(amount);
        };
        if amount <= own.amount {
            return Ok(amount);
        }
        let counter = rule_counter(stored, &rule.definition.limits);
        Ok(own.amount + self.live.counters.cents_that_fit(&counter, amount - own.amount)?)
    }

    fn has_room(&mut self, rule: &Rule, amount: Cents) -> Result<Option<Code>, Stop> {
        if !self.rules.own.contains_key(&rule.name) {
            return self.live.has_room(rule, amount);
        }
        match self.kept_code(rule) {
            Some(code) => Ok(Some(code)),
            None => self.live.code_with_room(rule, amount),
        }
    }

    fn explains(&self, rule: &Rule) -> bool {
        self.live.explains(rule)
    }

    fn check_interrupts(&self) {
        check_interrupts();
    }
}
