//! Runs the rules of a pool together. `../pool/` finds how they share the units.

use super::candidate::Candidate;
use super::context::Context;
use super::groups::Groups;
use super::outcome::PoolOutcome;
use super::proposal::Proposal;
use super::run::{Pricer, picks_units};
use crate::error::{Error, Result, quoted};
use crate::money::Cents;
use crate::pricing::basket::UnitTracking;
use crate::pricing::code::Code;
use crate::pricing::miss::{Miss, Stop};
use crate::pricing::pool::{Award, Deal, StepBound, miss_if_useless, solve};
use crate::pricing::rule::Rule;

/// Bounds the solver's memory, which holds every run of units once for each slot that the run fits.
const MAX_MATCHES: usize = 2_000_000;

/// A rule that qualifies for its pool.
struct Entrant<'r> {
    rule: &'r Rule,
    deal: Deal,
}

/// What an entrant may give under one sharing, within the cap and its limits.
struct Approval {
    amount: Cents,
    code: Option<Code>,
}

/// For each entrant, what it may give, or why it gives nothing.
type Verdicts = Vec<Result<Approval, Refusal>>;

enum Refusal {
    /// The sharing gives the rule no units.
    GivenNothing,
    /// The rule's saving is rounded or cut to nothing.
    CutToNothing(Miss),
    /// The rule's limits have no room for its saving.
    OverLimit(Miss),
}

impl<'r, C: Context> Pricer<'_, 'r, C> {
    /// Runs the whole pool here if `first` qualifies. Otherwise the pool waits for its next rule. `later` are the
    /// candidates after `first`.
    pub fn run_pool(
        &mut self,
        pool: &'r str,
        first: &Candidate<'r>,
        later: &[Candidate],
        pools: &mut Groups<'_, 'r>,
    ) -> Result<Option<PoolOutcome<'r>>> {
        let Some(first) = self.consider_entrant(first)? else { return Ok(None) };
        let mut matches = first.deal.match_count(&self.basket);
        let mut entrants = vec![first];
        for rival in pools.take_rivals(pool) {
            let Some(entrant) = self.consider_entrant(rival)? else { continue };
            matches += entrant.deal.match_count(&self.basket);
            if matches > MAX_MATCHES {
                return Err(Error::too_large(format!(
                    "the rules of pool {} match the cart's lines more than {MAX_MATCHES} times",
                    quoted(pool)
                )));
            }
            entrants.push(entrant);
        }

        loop {
            self.context.check_interrupts();
            let deals = Vec::from_iter(entrants.iter().map(|entrant| &entrant.deal));
            let sharing = solve(&self.basket, &deals, StepBound::STANDARD);
            let verdicts = self.judge(&entrants, &sharing.awards)?;
            let Some((position, miss)) = last_over_limit(&verdicts) else {
                let tracking = tracking_after(pool, later);
                let amount = self.apply_sharing(pool, &entrants, &sharing.awards, verdicts, tracking)?;
                return Ok(Some(PoolOutcome { name: pool, amount, is_best: sharing.is_best }));
            };
            self.missed.push((entrants.remove(position).rule, miss));
        }
    }

    /// Returns the candidate as an entrant, or records its miss and returns `None`.
    fn consider_entrant(&mut self, candidate: &Candidate<'r>) -> Result<Option<Entrant<'r>>> {
        self.context.check_interrupts();
        match self.enter(candidate) {
            Ok(entrant) => Ok(Some(entrant)),
            Err(stop) => self.record_miss(candidate.rule, stop).map(|()| None),
        }
    }

    fn enter(&mut self, candidate: &Candidate<'r>) -> Result<Entrant<'r>, Stop> {
        let rule = candidate.rule;
        let lines = self.qualify(candidate)?;
        let terms = rule.definition.pool_terms();
        let terms = terms.ok_or_else(|| Error::bug("a pool has a rule of a kind that cannot be pooled"))?;
        let deal = Deal::new(terms, &self.basket, lines)?;
        self.check_member_and_limits(rule, 1)?;
        Ok(Entrant { rule, deal })
    }

    /// Holds each award to the cap and to its rule's limits. This changes nothing, so the pool can be solved again.
    fn judge(&mut self, entrants: &[Entrant<'r>], awards: &[Award]) -> Result<Verdicts> {
        let mut cap_left = self.cap_left();
        let mut verdicts = Vec::with_capacity(entrants.len());
        for (entrant, award) in entrants.iter().zip(awards) {
            let verdict = self.judge_award(entrant.rule, award, cap_left)?;
            cap_left -= verdict.as_ref().map_or(0, |approval| approval.amount);
            verdicts.push(verdict);
        }
        Ok(verdicts)
    }

    fn judge_award(
        &mut self,
        rule: &Rule,
        award: &Award,
        cap_left: Cents,
    ) -> Result<Result<Approval, Refusal>> {
        if award.is_empty() {
            return Ok(Err(Refusal::GivenNothing));
        }
        let saving = award.amount();
        if saving > 0 && cap_left == 0 {
            return Ok(Err(Refusal::CutToNothing(Miss::Cap)));
        }
        let amount = self.context.amount_allowed(rule, saving.min(cap_left))?;
        if amount == 0 {
            return Ok(Err(Refusal::CutToNothing(Miss::NothingToDiscount)));
        }
        match self.context.has_room(rule, amount) {
            Ok(code) => Ok(Ok(Approval { amount, code })),
            Err(Stop::Miss(miss)) => Ok(Err(Refusal::OverLimit(miss))),
            Err(Stop::Error(error)) => Err(error),
        }
    }

    /// Returns what the pool gave in all.
    fn apply_sharing(
        &mut self,
        pool: &str,
        entrants: &[Entrant<'r>],
        awards: &[Award],
        verdicts: Verdicts,
        tracking_after_pool: UnitTracking,
    ) -> Result<Cents> {
        // The misses come first, because they are judged on the basket as the pool found it.
        let mut bound_for_misses = StepBound::STANDARD;
        let mut approved = Vec::with_capacity(entrants.len());
        for ((&Entrant { rule, ref deal }, award), verdict) in entrants.iter().zip(awards).zip(verdicts) {
            self.context.check_interrupts();
            match verdict {
                Ok(approval) => approved.push((rule, award, approval)),
                Err(Refusal::CutToNothing(miss) | Refusal::OverLimit(miss)) => self.missed.push((rule, miss)),
                Err(Refusal::GivenNothing) => {
                    let miss = miss_if_useless(&self.basket, deal, &mut bound_for_misses);
                    self.missed.push((rule, miss.unwrap_or_else(|| Miss::LostInPool { pool: pool.into() })));
                }
            }
        }
        let (mut total, count) = (0, approved.len());
        for (number, (rule, award, Approval { amount, code })) in (1..).zip(approved) {
            self.context.check_interrupts();
            let discount = award.discount(&self.basket, amount);
            // The next award starts from the units as this award leaves them.
            let tracking = if number < count { UnitTracking::Needed } else { tracking_after_pool };
            self.apply(Proposal { rule, code, discount }, tracking)?;
            total += amount;
        }
        Ok(total)
    }
}

fn tracking_after(pool: &str, later: &[Candidate]) -> UnitTracking {
    let mut others = later.iter().filter(|candidate| candidate.rule.definition.pool.as_deref() != Some(pool));
    if others.any(|candidate| picks_units(candidate.rule)) {
        UnitTracking::Needed
    } else {
        UnitTracking::Skipped
    }
}

fn last_over_limit(verdicts: &Verdicts) -> Option<(usize, Miss)> {
    verdicts.iter().enumerate().rev().find_map(|(position, verdict)| match verdict {
        Err(Refusal::OverLimit(miss)) => Some((position, miss.clone())),
        _ => None,
    })
}
