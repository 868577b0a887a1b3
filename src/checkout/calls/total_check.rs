//! Refuses an order whose total is not the one that the customer agreed to.

use crate::checkout::amendment::Amendment;
use crate::checkout::priced_cart::PricedCart;
use crate::document::{Id, MAX_ID_BYTES};
use crate::error::{Error, Result};
use crate::money::Cents;
use crate::pricing::engine::Pricing;
use crate::pricing::miss::Miss;
use crate::pricing::rule::Rule;

/// The error names at most this many rules that apply, and as many that do not.
const MAX_RULES_NAMED: usize = 10;

/// Copies the misses for `check_total`, since billing uses up the pricing. With no expected total, none are needed.
pub fn misses_to_name<'r>(pricing: &Pricing<'r>, expected: Option<Cents>) -> Vec<(&'r Rule, Miss)> {
    if expected.is_some() { pricing.missed.clone() } else { Vec::new() }
}

/// The earlier quote is not kept, so the error cannot say what changed. It says what applies now, and what does not.
pub fn check_total(
    order_id: &Id,
    priced: &PricedCart,
    expected: Option<Cents>,
    missed: &[(&Rule, Miss)],
) -> Result<()> {
    let Some(expected) = expected.filter(|&expected| expected != priced.total_cents) else { return Ok(()) };
    let message =
        format!("the total of order {order_id} is {}, not the expected {expected}", priced.total_cents);
    Err(Error::refused("total_changed", message)
        .detail(describe(priced, missed).join("; "))
        .hint("Quote the cart again, and have the customer agree to the new total."))
}

pub fn check_difference(order_id: &Id, amendment: &Amendment, expected: Option<Cents>) -> Result<()> {
    let difference = amendment.difference_cents;
    let Some(expected) = expected.filter(|&expected| expected != difference) else { return Ok(()) };
    let message = format!("the difference for order {order_id} is {difference}, not the expected {expected}");
    Err(Error::refused("total_changed", message)
        .detail(describe(&amendment.priced, &[]).join("; "))
        .hint("Quote the amendment again, and have the customer agree to the new difference."))
}

fn describe(priced: &PricedCart, missed: &[(&Rule, Miss)]) -> Vec<String> {
    // A rule that misses because of the cart's own lines missed in the quote too.
    let missed = missed.iter().filter(|(_, miss)| !miss.is_near() && *miss != Miss::NoMatchingLines);
    let missed = missed.map(|(rule, miss)| format!("{} does not apply ({})", rule.name, miss.reason()));
    let codes = priced.codes.iter().filter_map(|code| {
        let (text, reason) = (code.code.as_ref()?, code.reason.as_ref()?);
        Some(format!("code {text:.MAX_ID_BYTES$} does not apply ({reason})"))
    });
    let applied =
        priced.applications.iter().filter(|application| application.discount_amount > 0).map(|application| {
            format!("{} takes off {}", application.rule_name, application.discount_amount)
        });
    let mut phrases =
        Vec::from_iter(missed.take(MAX_RULES_NAMED).chain(codes).chain(applied.take(MAX_RULES_NAMED)));
    if priced.discount_cents == 0 {
        phrases.push("no rule applies".into());
    }
    if priced.points_cents > 0 {
        phrases.push(format!("points pay {}", priced.points_cents));
    }
    phrases
}
