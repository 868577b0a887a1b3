//! Chooses the search for each part of a problem.

use super::award::{Award, hand_out};
use super::deal::{Deal, lines_of};
use super::fill::{fill, is_fill_best, saves_alone};
use super::plan::Plan;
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
    let mut applications = Vec::new();
    let mut is_best = true;
    for part in problem.parts() {
        let (mut plan, is_proved) = solve_part(&problem, &part, &mut bound);
        applications.append(&mut plan.applications);
        is_best &= is_proved;
    }
    Sharing { awards: hand_out(problem, &applications), is_best }
}

/// Returns a plan, and whether the plan is proved best.
fn solve_part(problem: &Problem, part: &Part, bound: &mut StepBound) -> (Plan, bool) {
    if is_fill_best(problem, part) {
        return (fill(problem, part), true);
    }
    let walked = match walk(problem, part, &mut bound.walk) {
        Some(Walked { plan, is_best: true }) => return (plan, true),
        Some(Walked { plan, is_best: false }) => plan,
        None => Plan::new(),
    };
    match search_table(problem, part, &mut bound.table) {
        Some(plan) => (plan, true),
        None => (walked.or_better(fill(problem, part)).favouring_earlier_offers(problem), false),
    }
}

/// Why `deal` would save nothing even with no other deal to share the units, if that is so.
pub fn miss_if_useless(basket: &Basket, deal: &Deal) -> Option<Miss> {
    let mut runs = basket.units_of(&lines_of([deal]));
    if saves_alone(&Problem::new(&runs, &[deal]), 0) {
        return None;
    }
    runs.iter_mut().for_each(|run| run.floor_cents = 0);
    Some(if saves_alone(&Problem::new(&runs, &[deal]), 0) { Miss::Floor } else { Miss::NothingToDiscount })
}
