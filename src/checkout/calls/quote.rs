//! Prices a cart and writes nothing.

use std::rc::Rc;

use super::bill::Bill;
use super::cart_member::CartMember;
use crate::checkout::priced_cart::PricedCart;
use crate::checkout::reservation::Reservation;
use crate::checkout::store::reservations;
use crate::error::Result;
use crate::money::Cents;
use crate::pg::{check_interrupts, warn};
use crate::pricing::cache;
use crate::pricing::cart::Cart;
use crate::pricing::draft::{code_outcomes, price_draft};
use crate::pricing::engine::AppliedRule;
use crate::pricing::live::Live;
use crate::pricing::rule::Rule;
use crate::program::Program;
use crate::time::Timestamp;

/// Gives one warning for the whole cart, however many of its lines have the mistake.
pub fn warn_of_misplaced_options(cart: &Cart) {
    let places = cart.misplaced_options();
    if !places.is_empty() {
        warn(&format!(
            "cart {} must be inside the line's \"options\" to have any effect",
            places.join(" and ")
        ));
    }
}

pub fn preview(cart: &Cart, drafts: &[Rule]) -> Result<PricedCart> {
    warn_of_misplaced_options(cart);
    let pricing = price_draft(cart, drafts, check_interrupts)?;
    let code_outcomes = code_outcomes(cart, drafts, &pricing, check_interrupts);
    Ok(PricedCart::new(cart, cart.currency.unwrap_or_default(), pricing, code_outcomes))
}

pub fn price(program: &Program, cart: &Cart, at: Option<Timestamp>) -> Result<PricedCart> {
    let (book, named) = (cache::book(program)?, named_reservation(program, cart)?);
    let mut live = begin_quote(program, cart, at, named.as_ref())?;
    let pricing = live.price(&book)?;
    Ok(Bill::new(&mut live, cart, pricing)?.priced)
}

pub fn named_reservation(program: &Program, cart: &Cart) -> Result<Option<Reservation>> {
    cart.reservation.as_ref().map_or(Ok(None), |order_id| reservations::find(program, order_id))
}

pub fn begin_quote<'a>(
    program: &'a Program,
    cart: &'a Cart,
    at: Option<Timestamp>,
    replaced: Option<&'a Reservation>,
) -> Result<Live<'a, CartMember<'a>>> {
    warn_of_misplaced_options(cart);
    if let Some(at) = at {
        at.to_utc().map_err(|error| error.at("at is out of range:"))?;
    }
    let at = at.unwrap_or(program.now());
    CartMember::new(program, cart, at, replaced)?.into_live()
}

/// A row of `explain_cart`.
pub struct RuleOutcome {
    pub rule_id: Option<i64>,
    pub rule_name: Rc<str>,
    pub applied: bool,
    pub discount_amount: Cents,
    pub reason: Option<&'static str>,
    pub detail: Option<String>,
}

impl RuleOutcome {
    fn new(
        rule: &Rule,
        discount_amount: Cents,
        reason: Option<&'static str>,
        detail: Option<String>,
    ) -> Self {
        let (rule_id, rule_name) = (rule.id(), Rc::clone(&rule.name));
        Self { rule_id, rule_name, applied: reason.is_none(), discount_amount, reason, detail }
    }
}

/// Lists every active rule, in the order in which the rules run.
pub fn explain(program: &Program, cart: &Cart, at: Option<Timestamp>) -> Result<Vec<RuleOutcome>> {
    let (book, named) = (cache::book(program)?, named_reservation(program, cart)?);
    let mut pricing = begin_quote(program, cart, at, named.as_ref())?.explain(&book)?;
    let missed = std::mem::take(&mut pricing.missed)
        .into_iter()
        .map(|(rule, miss)| (rule, RuleOutcome::new(rule, 0, Some(miss.reason()), Some(miss.to_string()))));
    let applied = pricing.applied_rules(cart).map(|AppliedRule { rule, amount, detail }| {
        check_interrupts();
        (rule, RuleOutcome::new(rule, amount, None, detail))
    });
    let mut outcomes = Vec::from_iter(applied.chain(missed));
    outcomes.sort_by_key(|(rule, _)| (rule.rank(), rule.id()));
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}
