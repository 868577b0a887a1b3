//! Chooses the search for each part of a problem.

use super::award::{Award, hand_out};
use super::deal::{Deal, lines_of};
use super::fill::{dearest_sets_save, fill, is_fill_best};
use super::plan::PoolPlan;
use super::problem::{Part, Problem};
use super::steps::StepBound;
use super::table::search_table;
use super::walk::{Walked, walk};
use crate::pricing::basket::Basket;
use crate::pricing::miss::Miss;

pub struct Sharing {
    /// One for each deal, in order.
    pub awards: Vec<Award>,
    /// Whether it is proved that no sharing saves more.
    pub is_best: bool,
}

/// Shares the basket's units among `deals`, which are in the order of their rules.
pub fn solve(basket: &Basket, deals: &[&Deal], mut bound: StepBound) -> Sharing {
    let problem = Problem::new(&basket.units_of(&lines_of(deals.iter().copied())), deals);
    let mut portions = Vec::with_capacity(2 * problem.classes.len());
    let mut is_best = true;
    for part in problem.parts() {
        let (mut plan, is_proved) = solve_part(&problem, &part, &mut bound);
        portions.append(&mut plan.portions);
        is_best &= is_proved;
    }
    Sharing { awards: hand_out(problem, portions), is_best }
}

/// Returns a plan, and whether the plan is proved best.
fn solve_part(problem: &Problem, part: &Part, bound: &mut StepBound) -> (PoolPlan, bool) {
    if is_fill_best(problem, part) {
        return (fill(problem, part), true);
    }
    let walked = match walk(problem, part, &mut bound.walk) {
        Some(Walked { plan, is_best: true }) => return (plan, true),
        Some(Walked { plan, is_best: false }) => plan,
        None => PoolPlan::new(),
    };
    match search_table(problem, part, &mut bound.table) {
        Some(plan) => (plan, true),
        None => {
            (walked.or_better(fill(problem, part)).favouring_earlier_bids(problem, &mut bound.ties), false)
        }
    }
}

/// Why `deal` would save nothing even with no other deal to share the units, if that is so.
pub fn miss_if_useless(basket: &Basket, deal: &Deal, bound: &mut StepBound) -> Option<Miss> {
    let problem = Problem::new(&basket.units_of(&lines_of([deal])), &[deal]);
    if dearest_sets_save(&problem, 0) {
        return None;
    }
    let miss = why_useless(basket, deal);
    // Only floors and overlapping slots let other sets save where the dearest do not.
    let is_in_doubt = matches!(miss, Miss::Floor) || problem.bids[0].has_overlapping_slots();
    let saves = is_in_doubt
        && problem.parts().iter().any(|part| !solve_part(&problem, part, bound).0.applications.is_empty());
    (!saves).then_some(miss)
}

/// The miss of a deal that is known to save nothing alone: either floors are the cause, or there is nothing to discount.
pub fn why_useless(basket: &Basket, deal: &Deal) -> Miss {
    let mut runs = basket.units_of(&lines_of([deal]));
    runs.iter_mut().for_each(|run| run.floor_cents = 0);
    if dearest_sets_save(&Problem::new(&runs, &[deal]), 0) { Miss::Floor } else { Miss::NothingToDiscount }
}
