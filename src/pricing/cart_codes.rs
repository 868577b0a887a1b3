//! The codes that a shopper has typed: which rules they open, and what became of each.

use std::rc::Rc;

use super::cart::Cart;
use super::code::Code;
use super::counting::miss_for_shortage;
use super::engine::{Applied, Candidate, CodeToTry, Pricing};
use super::miss::{Miss, Stop};
use super::rule::Rule;
use super::store::codes::{self as store, StoredCode};
use crate::counters::{Claim, Counters};
use crate::error::Result;
use crate::money::Cents;
use crate::program::Program;
use crate::time::Timestamp;

pub struct CartCodes {
    /// In the cart's order. A code with a `Miss` can open no rule in this cart.
    codes: Vec<Result<FoundCode, Miss>>,
}

struct FoundCode {
    stored: StoredCode,
    /// The name under which `codes_of` finds the code.
    lender: Option<Rc<str>>,
    /// What the order that is being amended has counted toward the code, if that order has it.
    own_cents: Option<Cents>,
    /// Set once pricing has found that a limit refuses the code.
    refusal: Option<Miss>,
}

/// A code that an order has already.
pub struct OwnCode {
    pub code: String,
    pub cents: Cents,
    /// The name of the code's rule.
    pub lender: Rc<str>,
}

/// Which of the codes that open a rule may be used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Among {
    All,
    /// Only those of the order that is being amended.
    Own,
}

impl CartCodes {
    /// The codes' own ends are judged at `at`. The `own_codes` of an order that is being amended are accepted, whatever
    /// has become of them.
    pub fn look_up(program: &Program, cart: &Cart, at: Timestamp, own_codes: &[OwnCode]) -> Result<Self> {
        let judge = |stored: Option<StoredCode>| {
            let stored = stored.ok_or(Miss::UnknownCode)?;
            let own = own_codes.iter().find(|own| own.code == stored.code);
            if own.is_none() {
                check_state(&stored, cart, at)?;
            }
            let (lender, own_cents) = own.map(|own| (Rc::clone(&own.lender), own.cents)).unzip();
            Ok(FoundCode { stored, lender, own_cents, refusal: None })
        };
        let codes = cart.codes.iter().map(|typed| store::find_typed(program, typed).map(judge));
        Ok(Self { codes: codes.collect::<Result<_>>()? })
    }

    /// Gives `miss` to the cart's code that is stored as `stored_code`, if the cart has that code.
    pub fn refuse(&mut self, stored_code: &str, miss: &Miss) {
        for code in &mut self.codes {
            if code.as_ref().is_ok_and(|found| found.stored.code == stored_code) {
                *code = Err(miss.clone());
            }
        }
    }

    /// Refuses each code that is new to an amended order, and that its rule's `running` version no longer names.
    pub fn refuse_replaced(&mut self, running: &[&Rule]) {
        let is_replaced = |code: &FoundCode| {
            code.own_cents.is_none()
                && running.iter().any(|rule| code.belongs_to(rule) && !code.opens_own(rule))
        };
        for code in self.codes.iter_mut().filter(|code| code.as_ref().is_ok_and(is_replaced)) {
            *code = Err(Miss::DisabledCode);
        }
    }

    /// What an amended order can have of the balance of its own code for `rule`, if that code has a balance.
    pub fn own_balance(&mut self, rule: &Rule, counters: &mut Counters) -> Result<Option<Cents>> {
        self.opening(rule, Among::Own).first().map_or(Ok(None), |code| code.cents_left(counters))
    }

    /// Lets each code open the rules whose `codes_of` names the code's rule. That rule must be among `candidates`.
    pub fn find_lenders(&mut self, candidates: &[Candidate], at: Timestamp) {
        let rules = || candidates.iter().map(|candidate| candidate.rule);
        if self.codes.is_empty() || rules().all(|rule| rule.definition.codes_of.is_none()) {
            return;
        }
        for code in self.codes.iter_mut().flatten().filter(|code| code.lender.is_none()) {
            let has_started = |rule: &Rule| rule.stored.is_some_and(|stored| stored.starts_at <= at);
            let lends = |rule: &&Rule| code.opens_own(rule) && (!code.stored.is_inline || has_started(rule));
            code.lender = rules().find(lends).map(|rule| Rc::clone(&rule.name));
        }
    }

    /// The families of the rules that the codes belong to.
    pub fn families(&self) -> impl Iterator<Item = i64> {
        self.found().map(|code| code.stored.family)
    }

    pub fn any_opens(&self, rule: &Rule, among: Among) -> bool {
        self.found().any(|code| code.opens(rule) && code.is_among(among))
    }

    /// The first code that opens `rule` and has room for a use of `amount`.
    pub fn first_with_room(
        &mut self,
        rule: &Rule,
        among: Among,
        amount: Cents,
        counters: &mut Counters,
    ) -> Result<Code, Stop> {
        let mut first_miss = None;
        for code in self.opening(rule, among) {
            match code.check_room(amount, counters)? {
                None => return Ok(Code::stored(&code.stored.code)),
                miss => first_miss = first_miss.or(miss),
            }
        }
        Err(first_miss.unwrap_or(Miss::UsageLimit).into())
    }

    /// Every code that opens `rule` and has something left. It misses if there is none.
    pub fn usable(
        &mut self,
        rule: &Rule,
        among: Among,
        counters: &mut Counters,
    ) -> Result<Vec<CodeToTry>, Stop> {
        let (mut usable, mut first_miss) = (Vec::new(), None);
        for code in self.opening(rule, among) {
            let balance = if rule.definition.keep_balance { code.cents_left(counters)? } else { None };
            // A code that was being made while its rule gained `keep_balance` has no balance, and so no bound.
            if rule.definition.keep_balance && balance.is_none() {
                first_miss = first_miss.or(Some(Miss::Budget));
                continue;
            }
            match code.check_room(balance.unwrap_or(1).max(1), counters)? {
                None => usable.push(CodeToTry { code: Some(Code::stored(&code.stored.code)), balance }),
                miss => first_miss = first_miss.or(miss),
            }
        }
        if usable.is_empty() { Err(first_miss.unwrap_or(Miss::UsageLimit).into()) } else { Ok(usable) }
    }

    /// Checks that one of the `usable` codes has room for a use of `amount`.
    pub fn check_room(
        &mut self,
        code: Option<&Code>,
        amount: Cents,
        counters: &mut Counters,
    ) -> Result<(), Stop> {
        let Some(code) = self.find_mut(code) else { return Ok(()) };
        code.check_room(amount, counters)?.map_or(Ok(()), |miss| Err(miss.into()))
    }

    /// Notes that a limit of its rule has refused this code, though the rule may apply under another.
    pub fn note_refusal(&mut self, code: Option<&Code>, stop: &Stop) {
        if let (Some(code), Stop::Miss(miss)) = (self.find_mut(code), stop) {
            code.refusal = Some(miss.clone());
        }
    }

    /// The code with which a rule was applied.
    pub fn used_by(&self, applied: &Applied) -> Option<&StoredCode> {
        self.found().find(|code| code.is(applied.code.as_ref())).map(|code| &code.stored)
    }

    /// For each code, in the cart's order: `Ok` if a rule was applied with it, and otherwise why not.
    pub fn outcomes(&self, pricing: &Pricing) -> Vec<Result<(), Miss>> {
        let outcome = |code: &Result<FoundCode, Miss>| {
            let code = code.as_ref().map_err(Miss::clone)?;
            if pricing.applied.iter().any(|applied| code.is(applied.code.as_ref())) {
                return Ok(());
            }
            Err(code.refusal.clone().unwrap_or_else(|| code.miss_of_its_rules(pricing)))
        };
        self.codes.iter().map(outcome).collect()
    }

    fn found(&self) -> impl Iterator<Item = &FoundCode> {
        self.codes.iter().flatten()
    }

    fn find_mut(&mut self, wanted: Option<&Code>) -> Option<&mut FoundCode> {
        self.codes.iter_mut().flatten().find(|code| code.is(wanted))
    }

    /// The codes that open `rule`. An order's own come first, so that amending keeps them. Two spellings of one
    /// stored code are given once, or `per_code` would apply that code twice.
    fn opening(&mut self, rule: &Rule, among: Among) -> Vec<&mut FoundCode> {
        let mut opening: Vec<&mut FoundCode> = Vec::new();
        for code in self.codes.iter_mut().flatten() {
            let is_duplicate =
                opening.iter().any(|earlier| earlier.stored.counter_id == code.stored.counter_id);
            if code.opens(rule) && !is_duplicate && code.is_among(among) {
                opening.push(code);
            }
        }
        opening.sort_by_key(|code| code.own_cents.is_none());
        opening
    }
}

/// Refuses a code that this cart cannot use at `at`, whatever its rule says.
fn check_state(code: &StoredCode, cart: &Cart, at: Timestamp) -> Result<(), Miss> {
    let member = cart.member.as_deref();
    if !code.is_active {
        return Err(Miss::DisabledCode);
    }
    if code.member.is_some() && code.member.as_deref() != member {
        return Err(Miss::WrongMember);
    }
    if let Some(end) = code.expires_at.filter(|&end| end <= at) {
        return Err(Miss::Expired(end));
    }
    match &code.referrer {
        Some(_) if member.is_none() => Err(Miss::MemberRequired),
        Some(referrer) if member == Some(referrer) => Err(Miss::OwnCode),
        _ => Ok(()),
    }
}

impl FoundCode {
    fn is(&self, code: Option<&Code>) -> bool {
        code.is_some_and(|code| code.as_str() == self.stored.code)
    }

    fn is_among(&self, among: Among) -> bool {
        among == Among::All || self.own_cents.is_some()
    }

    fn belongs_to(&self, rule: &Rule) -> bool {
        rule.stored.is_some_and(|stored| stored.family == self.stored.family)
    }

    /// A code that was written in a definition opens only the versions that name it. Other codes open every version.
    fn opens_own(&self, rule: &Rule) -> bool {
        self.belongs_to(rule) && (!self.stored.is_inline || self.is(rule.definition.code.as_ref()))
    }

    /// Only the first of an order's applications is counted toward a code, so a code with a balance is never lent.
    fn is_lent_to(&self, rule: &Rule) -> bool {
        let lender = self.lender.as_deref().filter(|_| self.stored.balance_cents.is_none());
        lender.is_some() && lender == rule.definition.codes_of.as_deref()
    }

    fn opens(&self, rule: &Rule) -> bool {
        self.opens_own(rule) || self.is_lent_to(rule)
    }

    /// Why the code has no room for a use of `amount`, if it has none. An order keeps the use of its own code.
    fn check_room(&mut self, amount: Cents, counters: &mut Counters) -> Result<Option<Miss>> {
        let (uses, cents) = self.own_cents.map_or((1, amount), |own_cents| (0, amount - own_cents));
        let miss =
            counters.shortage(&Claim { counter: self.stored.counter(), uses, cents })?.map(miss_for_shortage);
        self.refusal.clone_from(&miss);
        Ok(miss)
    }

    /// What this cart can have of the code's balance, if the code has a balance.
    fn cents_left(&self, counters: &mut Counters) -> Result<Option<Cents>> {
        let Some(balance) = self.stored.balance_cents else { return Ok(None) };
        let own_cents = self.own_cents.unwrap_or(0);
        Ok(Some(own_cents + counters.cents_that_fit(&self.stored.counter(), (balance - own_cents).max(0))?))
    }

    /// Why the rules of a usable code gave nothing for that code.
    fn miss_of_its_rules(&self, pricing: &Pricing) -> Miss {
        let applied = pricing.applied.iter().map(|applied| (applied.rule, &Miss::OtherCode));
        let missed = pricing.missed.iter().map(|(rule, miss)| (*rule, miss));
        let versions =
            applied.chain(missed).filter(|(rule, _)| self.belongs_to(rule) || self.is_lent_to(rule));
        let misses =
            versions.map(|(rule, miss)| (rule, if self.opens(rule) { miss } else { &Miss::DisabledCode }));
        // A rule can have a current version and a scheduled version, and can lend its codes. Prefer a version that the
        // code opens, then a version that has started, then one in the cart's currency, and then the code's own rule.
        let best = misses.min_by_key(|(rule, miss)| {
            let (is_early, is_foreign) =
                (matches!(miss, Miss::NotStarted(_)), matches!(miss, Miss::Currency(_)));
            (**miss == Miss::DisabledCode, is_early, is_foreign, !self.belongs_to(rule))
        });
        best.map_or(Miss::Inactive, |(_, miss)| miss.clone())
    }
}
