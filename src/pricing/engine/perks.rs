//! Runs the rules that give points or a code. They come after every discount, and after points have paid.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::candidate::Candidate;
use super::conditions::qualifying_lines;
use super::context::{Context, PointsTerms};
use super::outcome::{Applied, lines_that_earn_nothing};
use super::run::Pricer;
use crate::error::Result;
use crate::money::Cents;
use crate::pricing::basket::Basket;
use crate::pricing::cart::Cart;
use crate::pricing::kinds::{BaseRate, Effect, PaidGoods};
use crate::pricing::miss::{Miss, Stop};
use crate::pricing::rule::Rule;
use crate::pricing::shares::Shares;

/// What the lines of a cart earn bonus points on.
struct EarningLines {
    rate: BaseRate,
    /// The money that is paid for each line, and 0 for a line that does not earn.
    money: Vec<Cents>,
}

impl EarningLines {
    /// What the rule gives for its targeted `lines`.
    fn points_of(&self, rule: &Rule, cart: &Cart, lines: &[usize]) -> Result<i64> {
        let Effect::BonusPoints(kind) = &rule.definition.effect else { return Ok(0) };
        let mut goods = PaidGoods::default();
        for &index in lines {
            if let (Some(line), Some(&money @ 1..)) = (cart.lines.get(index), self.money.get(index)) {
                goods.units += line.quantity.0;
                goods.money += money;
            }
        }
        kind.points_for(goods, self.rate)
    }
}

impl<'r, C: Context> Pricer<'_, 'r, C> {
    /// A perk changes nothing for the next, so all are tried before any group is decided.
    pub(super) fn run_perks(&mut self, candidates: &[&Candidate<'r>]) -> Result<()> {
        let (mut earning_lines, mut proposals) = (None, Vec::new());
        for candidate in candidates {
            self.context.check_interrupts();
            match self.propose_perk(candidate, &mut earning_lines) {
                Ok(proposal) => proposals.push(proposal),
                Err(stop) => self.record_miss(candidate.rule, stop)?,
            }
        }
        let winners = winners_of_groups(&proposals);
        for proposal in proposals {
            let contest = contest_of(proposal.rule);
            match contest.and_then(|contest| Some((contest.group, winners.get(&contest)?.0))) {
                Some((group, winner)) if !std::ptr::eq(winner, proposal.rule) => {
                    self.missed.push((
                        proposal.rule,
                        Miss::Lost { winner: winner.name.clone(), group: group.into() },
                    ));
                }
                _ => {
                    self.check_share_count()?;
                    self.applied.push(proposal);
                }
            }
        }
        Ok(())
    }

    /// `earning_lines` is filled in for the first rule that needs it.
    fn propose_perk(
        &mut self,
        candidate: &Candidate<'r>,
        earning_lines: &mut Option<EarningLines>,
    ) -> Result<Applied<'r>, Stop> {
        let rule = candidate.rule;
        self.context.is_open(rule)?;
        let stopper = self.applied.last().map(|last| last.rule).filter(|last| last.definition.stop);
        if let Some(stopper) = stopper.filter(|stopper| stopper.rank() < rule.rank()) {
            return Err(Miss::Stopped { by: stopper.name.clone() }.into());
        }
        let lines = qualifying_lines(&self.basket, candidate)?;
        self.context.can_give_perk(rule)?;
        let mut points = 0;
        if rule.definition.gives_points() {
            let known = earning_lines.take().map_or_else(|| self.earning_lines(), Ok)?;
            points = earning_lines.insert(known).points_of(rule, self.basket.cart(), &lines)?;
            if points == 0 {
                return Err(Miss::NoPoints.into());
            }
        }
        let code = self.check_member_and_limits(rule, 0)?;
        Ok(Applied { rule, code, amount: 0, shares: Shares::Sparse(Vec::new()), points })
    }

    fn earning_lines(&mut self) -> Result<EarningLines, Stop> {
        let (cart, prices) = (self.basket.cart(), self.basket.left_by_line());
        let redeemable = cart.redeemable(prices.iter().copied()).sum::<Cents>() + self.basket.shipping_left();
        let PointsTerms { rate, paid_by_points, allowances } = self.context.points_terms(redeemable)?;

        let mut money = prices.to_vec();
        for deductions in [cart.share_points(prices.iter().copied(), paid_by_points), allowances] {
            money.iter_mut().zip(deductions).for_each(|(money, cents)| *money = (*money - cents).max(0));
        }
        let by_option = cart.lines.iter().enumerate().filter(|(_, line)| !line.options.earns);
        for index in by_option.map(|(index, _)| index).chain(lines_that_earn_nothing(&self.applied)) {
            if let Some(money) = money.get_mut(index) {
                *money = 0;
            }
        }
        Ok(EarningLines { rate, money })
    }
}

/// The rules of a group compete only with those of their own kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Contest<'r> {
    group: &'r str,
    kind: &'static str,
}

fn contest_of(rule: &Rule) -> Option<Contest<'_>> {
    Some(Contest { group: rule.definition.group.as_deref()?, kind: rule.definition.effect.kind_name() })
}

/// The rule that wins each contest, with its points. The most points win, and the earliest of equals.
fn winners_of_groups<'r>(proposals: &[Applied<'r>]) -> HashMap<Contest<'r>, (&'r Rule, i64)> {
    let mut winners: HashMap<_, (&Rule, i64)> = HashMap::default();
    for &Applied { rule, points, .. } in proposals {
        match contest_of(rule).map(|contest| winners.entry(contest)) {
            Some(Entry::Vacant(first)) => _ = first.insert((rule, points)),
            Some(Entry::Occupied(mut best)) if points > best.get().1 => _ = best.insert((rule, points)),
            _ => {}
        }
    }
    winners
}

/// A cart whose discounts and payment are known already. A refund judges perks on it, for what is left of an order.
pub struct PaidCart<'c> {
    basket: Basket<'c>,
    earning_lines: EarningLines,
}

impl<'c> PaidCart<'c> {
    /// Both lists have an element for each line. `earning_money` is 0 for a line that does not earn.
    pub fn new(cart: &'c Cart<'c>, discounts: Vec<Cents>, earning_money: Vec<Cents>, rate: BaseRate) -> Self {
        let mut basket = Basket::new(cart);
        basket.subtract_from_lines(discounts.into_iter().enumerate());
        Self { basket, earning_lines: EarningLines { rate, money: earning_money } }
    }

    /// The points that a perk's rule gives the cart. `None` if the cart does not meet the rule's target, minimums and
    /// `requires`.
    pub fn points_of(&self, rule: &Rule) -> Result<Option<i64>> {
        let lines = qualifying_lines(&self.basket, &rule.into()).ok();
        lines.map(|lines| self.earning_lines.points_of(rule, self.basket.cart(), &lines)).transpose()
    }
}
