//! Prices a cart with no stored data and no clock. A condition that would need either is taken as met.

use super::cart::Cart;
use super::code::Code;
use super::engine::{Candidate, CodeToTry, CodeUse, Context, Pricing, price};
use super::miss::{Miss, Stop};
use super::rule::Rule;
use crate::error::Result;
use crate::money::Cents;

/// What repricing must know of how an order was priced.
#[derive(Default)]
pub struct FirstPricing {
    pub max_discount_basis_points: Option<i64>,
    /// The order's applications. Only those of rules with `per_code` or `keep_balance` are read.
    pub code_uses: Vec<GivenByCode>,
}

/// What one application gave an order, and under which code.
pub struct GivenByCode {
    pub rule_id: i64,
    pub code: Option<Code>,
    pub amount: Cents,
}

struct DraftContext<'a> {
    first_pricing: &'a FirstPricing,
    cart: &'a Cart<'a>,
    /// The result of `match_codes`.
    matched_codes: Vec<Option<&'a Code>>,
    amount_allowed: &'a mut dyn FnMut(&Rule, Cents) -> Cents,
    check_interrupts: fn(),
}

/// Prices `cart` under `rules`, which run in the order given.
pub fn price_draft<'r>(cart: &Cart, rules: &'r [Rule], check_interrupts: fn()) -> Result<Pricing<'r>> {
    price_again(cart, rules, &FirstPricing::default(), &mut |_, amount| amount, check_interrupts)
}

/// As `price_draft`, for what a refund leaves of an order. Each application is cut to what `amount_allowed` returns.
pub fn price_again<'r>(
    cart: &Cart,
    rules: &'r [Rule],
    first_pricing: &FirstPricing,
    amount_allowed: &mut dyn FnMut(&Rule, Cents) -> Cents,
    check_interrupts: fn(),
) -> Result<Pricing<'r>> {
    let candidates: Vec<_> = rules.iter().map(Candidate::from).collect();
    let matched_codes = match_codes(cart, rules, check_interrupts);
    price(
        cart,
        &candidates,
        &mut DraftContext { first_pricing, cart, matched_codes, amount_allowed, check_interrupts },
    )
}

/// Finds, for each of the cart's codes, the rule's `code` that the shopper meant. That is the code with the same
/// spelling, or else the first in sorted order with the same folded form.
fn match_codes<'r>(cart: &Cart, rules: &'r [Rule], check_interrupts: fn()) -> Vec<Option<&'r Code>> {
    let folded_cart_codes = Vec::from_iter(cart.codes.iter().map(Code::folded));
    let mut matched: Vec<Option<&Code>> = vec![None; cart.codes.len()];
    for code in rules.iter().filter_map(|rule| rule.definition.code.as_ref()) {
        check_interrupts();
        let folded = code.folded();
        for ((typed, typed_folded), best) in cart.codes.iter().zip(&folded_cart_codes).zip(&mut matched) {
            let is_better_than = |best: &Code| best != typed && (code == typed || code < best);
            if *typed_folded == folded && best.is_none_or(is_better_than) {
                *best = Some(code);
            }
        }
    }
    matched
}

/// For each of the cart's codes, `Ok` if the code applied, and otherwise why it did not.
pub fn code_outcomes(
    cart: &Cart,
    rules: &[Rule],
    pricing: &Pricing,
    check_interrupts: fn(),
) -> Vec<Result<(), Miss>> {
    let outcome = |code: Option<&Code>| code_outcome(pricing, code.ok_or(Miss::UnknownCode)?);
    match_codes(cart, rules, check_interrupts).into_iter().map(outcome).collect()
}

fn code_outcome(pricing: &Pricing, code: &Code) -> Result<(), Miss> {
    if pricing.applied.iter().any(|applied| applied.code.as_ref() == Some(code)) {
        return Ok(());
    }
    let missed = pricing.missed.iter().find(|(rule, _)| rule.definition.code.as_ref() == Some(code));
    Err(missed.map_or(Miss::UnknownCode, |(_, miss)| miss.clone()))
}

impl Context for DraftContext<'_> {
    fn is_open(&mut self, rule: &Rule) -> Result<(), Stop> {
        if let Some(currency) = rule.definition.currency
            && self.cart.currency.is_some_and(|of_cart| of_cart != currency)
        {
            return Err(Miss::Currency(currency).into());
        }
        if let Some(code) = &rule.definition.code
            && !self.matched_codes.contains(&Some(code))
        {
            return Err(Miss::CodeRequired.into());
        }
        Ok(())
    }

    fn admits_member(&mut self, _: &Rule) -> Result<(), Stop> {
        Ok(())
    }

    fn amount_allowed(&mut self, rule: &Rule, amount: Cents) -> Result<Cents> {
        Ok((self.amount_allowed)(rule, amount))
    }

    fn has_room(&mut self, rule: &Rule, _: Cents) -> Result<Option<Code>, Stop> {
        Ok(rule.definition.code.clone())
    }

    /// A draft has one code, with a full balance. An order's rule has the codes that the order used.
    fn usable_codes(&mut self, rule: &Rule) -> Result<Vec<CodeToTry>, Stop> {
        let Some(rule_id) = rule.id() else {
            return Ok(vec![CodeToTry { code: rule.definition.code.clone(), balance: None }]);
        };
        let usable = |given: &GivenByCode| CodeToTry {
            code: given.code.clone(),
            balance: rule.definition.keep_balance.then_some(given.amount),
        };
        Ok(self.first_pricing.code_uses.iter().filter(|given| given.rule_id == rule_id).map(usable).collect())
    }

    fn allow_code_use(&mut self, rule: &Rule, code_use: &CodeUse) -> Result<Cents, Stop> {
        Ok((self.amount_allowed)(rule, code_use.amount))
    }

    fn max_discount_basis_points(&self) -> Option<i64> {
        self.first_pricing.max_discount_basis_points
    }

    fn explains(&self, _: &Rule) -> bool {
        false
    }

    fn check_interrupts(&self) {
        (self.check_interrupts)();
    }
}
