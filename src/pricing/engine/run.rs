//! Tries each candidate rule in turn, and applies those that qualify.

use super::candidate::Candidate;
use super::conditions::qualifying_lines;
use super::context::Context;
use super::groups::Groups;
use super::outcome::{Applied, Pricing};
use super::proposal::{AnyProposal, Proposal};
use crate::error::{Error, Result, quoted};
use crate::money::{Cents, WHOLE_BASIS_POINTS, pro_rata};
use crate::pricing::basket::{Basket, LineIndexes, UnitTracking};
use crate::pricing::cart::Cart;
use crate::pricing::code::Code;
use crate::pricing::kinds::DiscountKind;
use crate::pricing::miss::{Miss, Stop};
use crate::pricing::rule::Rule;

/// Bounds the size of a result. Each application comes back with a share for every line, and PostgreSQL must hold
/// them all as one value.
const MAX_SHARES: usize = 25_000_000;
/// Bounds the memory of a basket and the time that one rule takes, since any rule can split a run on every line.
const MAX_RUNS: usize = 500_000;

/// Prices `cart`. The `candidates` must be in the order in which they run.
pub fn price<'r>(
    cart: &Cart,
    candidates: &[Candidate<'r>],
    context: &mut impl Context,
) -> Result<Pricing<'r>> {
    let last_to_pick_units = candidates.iter().rposition(|candidate| picks_units(candidate.rule));
    let mut groups =
        Groups::new(candidates, |definition| definition.discount_kind().and(definition.group.as_deref()));
    let mut waiting_pools = Groups::new(candidates, |definition| definition.pool.as_deref());
    let (mut pools, mut perks) = (Vec::new(), Vec::new());
    let mut pricer =
        Pricer { basket: Basket::new(cart), context, applied: Vec::with_capacity(8), missed: Vec::new() };

    for (position, candidate) in candidates.iter().enumerate() {
        if candidate.rule.definition.discount_kind().is_none() {
            perks.push(candidate);
            continue;
        }
        if let Some(pool) = candidate.rule.definition.pool.as_deref() {
            if waiting_pools.take_turn(pool) {
                let later = candidates.get(position + 1..).unwrap_or_default();
                pools.extend(pricer.run_pool(pool, candidate, later, &mut waiting_pools)?);
            }
            continue;
        }
        let group = candidate.rule.definition.group.as_deref();
        if group.is_some_and(|group| !groups.take_turn(group)) {
            continue;
        }
        let Some(mut proposal) = pricer.consider(candidate)? else { continue };
        if let Some(group) = group {
            proposal = pricer.best_in_group(group, proposal, &mut groups)?;
        }
        let tracking = match last_to_pick_units {
            Some(last) if position < last => UnitTracking::Needed,
            _ => UnitTracking::Skipped,
        };
        match proposal {
            AnyProposal::Single(proposal) => pricer.apply(proposal, tracking)?,
            AnyProposal::ByCode(proposal) => pricer.apply_by_code(*proposal, tracking)?,
        }
    }

    if !perks.is_empty() {
        pricer.run_perks(&perks)?;
    }

    let Pricer { basket, applied, missed, .. } = pricer;
    let shipping_discount = basket.shipping_discount();
    Ok(Pricing { line_discounts: basket.into_line_discounts(), shipping_discount, applied, missed, pools })
}

pub(super) fn picks_units(rule: &Rule) -> bool {
    rule.definition.pool.is_some() || rule.definition.discount_kind().is_some_and(DiscountKind::picks_units)
}

/// The state of one call of `price`.
pub(super) struct Pricer<'c, 'r, C> {
    pub basket: Basket<'c>,
    pub context: &'c mut C,
    pub applied: Vec<Applied<'r>>,
    pub missed: Vec<(&'r Rule, Miss)>,
}

impl<'r, C: Context> Pricer<'_, 'r, C> {
    /// Returns what the candidate would give, or records its miss and returns `None`.
    fn consider(&mut self, candidate: &Candidate<'r>) -> Result<Option<AnyProposal<'r>>> {
        self.context.check_interrupts();
        match self.propose(candidate) {
            Ok(proposal) => Ok(Some(proposal)),
            Err(stop) => self.record_miss(candidate.rule, stop).map(|()| None),
        }
    }

    /// Records why `rule` gave nothing, or passes on the error that `stop` is.
    pub fn record_miss(&mut self, rule: &'r Rule, stop: Stop) -> Result<()> {
        let stop = match stop {
            // Nobody should be told to buy more for a rule that would not give them even one cent.
            Stop::Miss(miss) if miss.is_near() && self.context.explains(rule) => {
                self.check_member_and_limits(rule, 1).err().unwrap_or(Stop::Miss(miss))
            }
            stop => stop,
        };
        match stop {
            Stop::Miss(miss) => self.missed.push((rule, miss)),
            Stop::Error(error) => return Err(error),
        }
        Ok(())
    }

    /// Makes the checks that come before the rule's kind, and returns the lines that the rule targets.
    pub fn qualify(&mut self, candidate: &Candidate<'r>) -> Result<LineIndexes, Stop> {
        self.context.is_open(candidate.rule)?;
        if let Some(last) = self.applied.last().filter(|last| last.rule.definition.stop) {
            return Err(Miss::Stopped { by: last.rule.name.clone() }.into());
        }
        Ok(qualifying_lines(&self.basket, candidate)?)
    }

    /// The order of these checks decides which miss is reported for a rule that fails several.
    fn propose(&mut self, candidate: &Candidate<'r>) -> Result<AnyProposal<'r>, Stop> {
        let rule = candidate.rule;
        let lines = self.qualify(candidate)?;
        if rule.definition.gives_by_code()
            && let Some(amount_cents) = rule.definition.fixed_amount()
        {
            return Ok(AnyProposal::ByCode(Box::new(self.propose_by_code(rule, amount_cents, lines)?)));
        }
        let kind =
            rule.definition.discount_kind().ok_or_else(|| Error::bug("a perk was run as a discount"))?;
        let mut discount = kind.discount(&self.basket, &lines)?;
        let within_cap =
            if discount.is_on_shipping() { discount.amount } else { discount.amount.min(self.cap_left()) };
        if within_cap == 0 && discount.amount > 0 {
            return Err(Miss::Cap.into());
        }
        let allowed = self.context.amount_allowed(rule, within_cap)?;
        if allowed < discount.amount {
            discount = self.basket.cut(discount, allowed);
        }
        if discount.amount == 0 {
            return Err(Miss::NothingToDiscount.into());
        }
        let code = self.check_member_and_limits(rule, discount.amount)?;
        Ok(AnyProposal::Single(Proposal { rule, code, discount }))
    }

    /// How much more `max_discount_percent` lets come off the lines.
    pub fn cap_left(&self) -> Cents {
        self.context.max_discount_basis_points().map_or(Cents::MAX, |basis_points| {
            pro_rata(self.basket.subtotal(), basis_points, WHOLE_BASIS_POINTS) - self.basket.off_all_lines()
        })
    }

    /// Returns the code that a use of the rule would go under.
    pub fn check_member_and_limits(&mut self, rule: &Rule, amount: Cents) -> Result<Option<Code>, Stop> {
        self.context.admits_member(rule)?;
        self.context.has_room(rule, amount)
    }

    /// Tries the rest of `group` against its `first` proposal. The largest proposal wins, and the earliest of equals.
    fn best_in_group(
        &mut self,
        group: &str,
        first: AnyProposal<'r>,
        groups: &mut Groups<'_, 'r>,
    ) -> Result<AnyProposal<'r>> {
        let mut best = first;
        let mut losers = Vec::new();
        for rival in groups.take_rivals(group) {
            let Some(proposal) = self.consider(rival)? else { continue };
            if proposal.amount() > best.amount() {
                losers.push(best.rule());
                best = proposal;
            } else {
                losers.push(proposal.rule());
            }
        }
        for loser in losers {
            self.missed.push((loser, Miss::Lost { winner: best.rule().name.clone(), group: group.into() }));
        }
        Ok(best)
    }

    pub fn apply(&mut self, proposal: Proposal<'r>, tracking: UnitTracking) -> Result<()> {
        let Proposal { rule, code, discount } = proposal;
        self.check_share_count()?;
        let amount = discount.amount;
        let shares = self.basket.subtract(discount, tracking);
        if self.basket.run_count() > MAX_RUNS {
            return Err(Error::too_large(format!(
                "rule {} leaves the cart's units in more than {MAX_RUNS} runs of one price",
                quoted(&rule.name)
            ))
            .hint(
                "Give the rules that pick units a lower priority than the others, so that they run first.",
            ));
        }
        self.applied.push(Applied { rule, code, amount, shares, points: 0 });
        Ok(())
    }

    pub fn check_share_count(&self) -> Result<()> {
        let (rules, lines) = (self.applied.len() + 1, self.basket.line_count());
        if rules * lines > MAX_SHARES {
            return Err(Error::too_large(format!(
                "{rules} rules apply to a cart of {lines} lines, and rules times lines must be at most {MAX_SHARES}"
            )));
        }
        Ok(())
    }
}
