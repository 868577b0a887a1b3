//! The discounts that another system gave an order, as a pricing in which no rule was run.

use foldhash::HashSet;
use serde::Deserialize;

use super::cart::Cart;
use super::code::Code;
use super::counting::{ClaimedPricing, CountedCodes, counters_of, limit_counter, limit_key};
use super::engine::{Applied, Pricing};
use super::miss::Stop;
use super::rule::Rule;
use super::shares::Shares;
use super::store::codes::{self, StoredCode};
use super::store::rules;
use crate::counters::{Claim, Counters};
use crate::document::{Id, Json, Ranged, decode};
use crate::error::{Error, Result};
use crate::money::{Cents, allocate};
use crate::pg::check_interrupts;
use crate::program::Program;
use crate::time::Timestamp;

const MAX_DISCOUNTS: usize = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenDiscount<'a> {
    #[serde(borrow)]
    rule: Id<'a>,
    code: Option<Code>,
    line_cents: Option<Vec<Ranged<0>>>,
    amount_cents: Option<Ranged<0>>,
    shipping_cents: Option<Ranged<0>>,
}

struct ImportedDiscount {
    /// The rule's latest version, with the limits that hold now.
    rule: Rule,
    code: Option<StoredCode>,
    line_cents: Vec<Cents>,
    shipping_cents: Cents,
}

pub struct ImportedDiscounts {
    discounts: Vec<ImportedDiscount>,
    line_count: usize,
}

/// What the discounts so far have left to pay.
struct Left {
    by_line: Vec<Cents>,
    shipping: Cents,
}

impl ImportedDiscounts {
    pub fn read(program: &Program, cart: &Cart, document: Json) -> Result<Self> {
        let written: Vec<WrittenDiscount> = decode(document, "discounts")?;
        if written.len() > MAX_DISCOUNTS {
            let count = written.len();
            return Err(Error::too_large(format!(
                "discounts has {count} elements, more than {MAX_DISCOUNTS}"
            )));
        }
        let by_line = cart.lines.iter().map(|line| line.subtotal_cents()).collect();
        let mut left = Left { by_line, shipping: cart.shipping_cents.0 };
        let (mut names, mut discounts) = (HashSet::default(), Vec::with_capacity(written.len()));
        for (index, written) in written.iter().enumerate() {
            check_interrupts();
            let place = format!("discounts[{index}]");
            let latest = rules::require_latest(program, &written.rule)
                .map_err(|error| error.at(format!("{place}:")))?;
            let mut rule = latest.to_rule()?;
            if latest.stored.starts_at > program.now() {
                rule.adopt_limits_of(&rules::in_force(program, &rule.name)?.to_rule()?);
            }
            let code = written.code.as_ref().map(|code| code_of(program, &rule, code, &place)).transpose()?;
            let use_by_code = code.as_ref().filter(|_| rule.definition.per_code).map(|code| code.counter_id);
            if !names.insert((written.rule.as_ref(), use_by_code)) {
                return Err(Error::invalid(format!("{place}.rule {} is given twice", written.rule))
                    .hint("Add the amounts up in one element."));
            }
            let line_cents = left.take_from_lines(cart, written, &place)?;
            let shipping_cents = written.shipping_cents.map_or(0, |cents| cents.0);
            take(&mut left.shipping, shipping_cents, || format!("{place}.shipping_cents"))?;
            if rule.definition.discount_kind().is_none()
                && line_cents.iter().sum::<Cents>() + shipping_cents > 0
            {
                return Err(Error::invalid(format!("{place}.rule {} gives no discount", written.rule))
                    .hint("To count a use of it, write \"amount_cents\": 0."));
            }
            discounts.push(ImportedDiscount { rule, code, line_cents, shipping_cents });
        }
        Ok(Self { discounts, line_count: cart.lines.len() })
    }

    pub fn pricing(&self) -> Pricing<'_> {
        let mut line_discounts = vec![0; self.line_count];
        let mut applied = Vec::with_capacity(self.discounts.len());
        for ImportedDiscount { rule, code, line_cents, shipping_cents } in &self.discounts {
            line_discounts.iter_mut().zip(line_cents).for_each(|(sum, cents)| *sum += cents);
            applied.push(Applied {
                rule,
                code: code.as_ref().map(|code| Code::stored(&code.code)),
                amount: line_cents.iter().sum::<Cents>() + shipping_cents,
                shares: Shares::Dense(line_cents.clone()),
                points: 0,
            });
        }
        let shipping_discount = self.discounts.iter().map(|discount| discount.shipping_cents).sum();
        Pricing { line_discounts, shipping_discount, applied, missed: Vec::new(), pools: Vec::new() }
    }

    /// Counts a use of each rule and code, whatever their limits have left. The claims in `freed` are given back in
    /// the same step.
    pub fn claim(
        &self,
        program: &Program,
        cart: &Cart,
        placed_at: Timestamp,
        freed: Vec<Claim>,
    ) -> Result<ClaimedPricing<'_>> {
        let (mut counters, mut counted_codes) = (Vec::new(), CountedCodes::default());
        for ImportedDiscount { rule, code, .. } in &self.discounts {
            let code = code.as_ref().filter(|&code| counted_codes.count(&code.code));
            let mut of_discount = counters_of(rule, code.map(StoredCode::counter));
            for limit in &rule.definition.scoped_limits {
                match limit_key(program, limit, cart, placed_at) {
                    Ok(key) => {
                        of_discount.extend(rule.stored.map(|stored| limit_counter(&stored, limit, key)))
                    }
                    // The cart lacks the member or the identifier that this limit counts by.
                    Err(Stop::Miss(_)) => {}
                    Err(Stop::Error(error)) => return Err(error),
                }
            }
            counters.push(of_discount);
        }
        let claimed = ClaimedPricing { pricing: self.pricing(), counters };
        let claims = claimed.claims().into_iter().chain(freed.into_iter().map(Claim::reversed));
        Counters::new(program).take_past_limits(claims.collect())?;
        Ok(claimed)
    }

    /// Whether one of the discounts was given for the code that a shopper means by `typed`.
    pub fn have_code(&self, program: &Program, typed: &Code) -> Result<bool> {
        let Some(meant) = codes::find_typed(program, typed)? else { return Ok(false) };
        Ok(self
            .discounts
            .iter()
            .filter_map(|discount| discount.code.as_ref())
            .any(|code| code.code == meant.code))
    }
}

fn code_of(program: &Program, rule: &Rule, typed: &Code, place: &str) -> Result<StoredCode> {
    let family = rule.stored.map(|stored| stored.family);
    let lender = rule.definition.codes_of.as_deref().map(|name| rules::latest(program, name)).transpose()?;
    let lender = lender.flatten().map(|lender| lender.stored.family);
    match codes::find_typed(program, typed)? {
        Some(code) if Some(code.family) == family => Ok(code),
        Some(code) if Some(code.family) == lender && code.balance_cents.is_none() => Ok(code),
        Some(_) => Err(Error::invalid(format!("{place}.code belongs to another rule"))),
        None => {
            Err(Error::not_found(format!("{place}.code does not exist"))
                .hint("Add it with loyalty.add_codes."))
        }
    }
}

impl Left {
    fn take_from_lines(&mut self, cart: &Cart, written: &WrittenDiscount, place: &str) -> Result<Vec<Cents>> {
        let line_count = self.by_line.len();
        let line_cents = match (&written.line_cents, written.amount_cents) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid(format!(
                    "{place} must have either line_cents or amount_cents, and has both"
                )));
            }
            (Some(cents), None) if cents.len() != line_count => {
                let count = cents.len();
                return Err(Error::invalid(format!(
                    "{place}.line_cents has {count} elements, and the cart has {line_count} lines"
                )));
            }
            (Some(cents), None) => cents.iter().map(|cents| cents.0).collect(),
            (None, Some(amount)) => {
                let lines = cart.lines.iter().zip(&self.by_line);
                let weights = Vec::from_iter(
                    lines.map(|(line, &left)| if line.options.discountable { left } else { 0 }),
                );
                take(&mut weights.iter().sum(), amount.0, || format!("{place}.amount_cents"))?;
                allocate(amount.0, &weights)
            }
            (None, None) if written.shipping_cents.is_some() => vec![0; line_count],
            (None, None) => {
                return Err(Error::invalid(format!(
                    "{place} must have line_cents, amount_cents or shipping_cents"
                )));
            }
        };
        for (index, (left, &cents)) in self.by_line.iter_mut().zip(&line_cents).enumerate() {
            take(left, cents, || format!("{place}.line_cents[{index}]"))?;
        }
        Ok(line_cents)
    }
}

fn take(left: &mut Cents, cents: Cents, place: impl FnOnce() -> String) -> Result<()> {
    if cents > *left {
        return Err(Error::invalid(format!("{} is {cents}, and only {left} is left to discount", place())));
    }
    *left -= cents;
    Ok(())
}
