//! Prices a cart with no stored data and no clock: whatever would need them is taken as met.

use super::cart::Cart;
use super::code::Code;
use super::engine::{Candidate, Context, Pricing, Verdict, price};
use super::miss::Miss;
use super::rule::Rule;
use crate::error::Result;
use crate::money::Cents;

struct Draft<'a> {
    cart: &'a Cart<'a>,
    check_interrupts: fn(),
}

/// `rules` run in the order given.
pub fn price_draft<'r>(cart: &Cart, rules: &'r [Rule], check_interrupts: fn()) -> Result<Pricing<'r>> {
    let candidates: Vec<_> = rules.iter().map(Candidate::from).collect();
    price(cart, &candidates, &mut Draft { cart, check_interrupts })
}

/// What became of one of the cart's codes.
pub fn code_outcome(pricing: &Pricing, code: &Code) -> Result<(), Miss> {
    if pricing.applied.iter().any(|applied| applied.code.as_ref() == Some(code)) {
        return Ok(());
    }
    let missed = pricing.missed.iter().find(|(rule, _)| rule.definition.code.as_ref() == Some(code));
    Err(missed.map_or(Miss::UnknownCode, |(_, miss)| miss.clone()))
}

impl Context for Draft<'_> {
    fn is_open(&mut self, rule: &Rule) -> Verdict {
        Ok(match (&rule.definition.code, rule.definition.currency.zip(self.cart.currency)) {
            (_, Some((wanted, own))) if wanted != own => Err(Miss::Currency(wanted)),
            (Some(code), _) if !self.cart.codes.contains(code) => Err(Miss::CodeRequired),
            _ => Ok(()),
        })
    }

    fn admits_member(&mut self, _: &Rule) -> Verdict {
        Ok(Ok(()))
    }

    fn has_room(&mut self, rule: &Rule, _: Cents) -> Verdict<Option<Code>> {
        Ok(Ok(rule.definition.code.clone()))
    }

    fn explains(&self, _: &Rule) -> bool {
        false
    }

    fn check_interrupts(&self) {
        (self.check_interrupts)();
    }
}
