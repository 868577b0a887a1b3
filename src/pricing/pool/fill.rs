//! The fill: bids take turns, and each fills its sets from the units that are left.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::picking::{FillChoice, Sets};
use super::plan::{Applications, PoolPlan};
use super::problem::{Part, Problem};
use super::score::Score;

/// The best plan of each way of picking that suits some bid. It gains at least as much as any one bid's fill.
pub fn fill(problem: &Problem, part: &Part) -> PoolPlan {
    [FillChoice::FewestSlots, FillChoice::ByRoom]
        .into_iter()
        .filter(|choice| part.bids.iter().any(|&bid| choice.suits(problem, bid)))
        .map(|choice| best_of_three_orders(problem, part, choice))
        .fold(best_of_three_orders(problem, part, FillChoice::Dearest), PoolPlan::or_better)
}

fn best_of_three_orders(problem: &Problem, part: &Part, choice: FillChoice) -> PoolPlan {
    let in_order_of_rules = fill_in_turn(problem, part.bids.iter().copied(), choice);
    if part.bids.len() == 1 {
        return in_order_of_rules;
    }
    let mut alone = Vec::from_iter(part.bids.iter().map(|&bid| FilledAlone::new(problem, bid, choice)));
    alone.sort_by_key(|filled| Reverse(filled.gain));
    let by_gain = fill_in_turn(problem, alone.iter().map(|filled| filled.bid), choice);
    alone.sort_by_key(|filled| Reverse(filled.gain_per_unit));
    let by_gain_per_unit = fill_in_turn(problem, alone.iter().map(|filled| filled.bid), choice);
    in_order_of_rules.or_better(by_gain).or_better(by_gain_per_unit)
}

/// Whether the part is so simple that the fill is its best plan: one bid, for which a dearer unit is never worse.
pub fn is_fill_best(problem: &Problem, part: &Part) -> bool {
    let &[bid] = part.bids.as_slice() else { return false };
    let bid = &problem.bids[bid];
    let mut classes = part.classes.iter().map(|&class| &problem.classes[class]);
    bid.size() == 1
        || (!bid.has_overlapping_slots()
            && classes.all(|class| class.room == class.price && class.fallback.is_none()))
}

/// Whether some set of the dearest units would save something, if the bid had every unit.
pub fn dearest_sets_save(problem: &Problem, bid: usize) -> bool {
    Sets::new(problem, bid, FillChoice::Dearest, |class| problem.classes[class].count)
        .any(|alike| problem.score(bid, &alike.set) > Score::ZERO)
}

struct FilledAlone {
    bid: usize,
    gain: Score,
    gain_per_unit: Score,
}

impl FilledAlone {
    fn new(problem: &Problem, bid: usize, choice: FillChoice) -> Self {
        let PoolPlan { applications, gain, .. } = fill_in_turn(problem, std::iter::once(bid), choice);
        let units = applications.iter().map(|alike| alike.times).sum::<i64>() * problem.bids[bid].size();
        Self { bid, gain, gain_per_unit: gain.per(units.max(1)) }
    }
}

/// Each bid picks by `choice` if that suits it, and then from the dearest units that this leaves.
fn fill_in_turn(problem: &Problem, bids: impl Iterator<Item = usize>, choice: FillChoice) -> PoolPlan {
    let mut plan = PoolPlan::new();
    let mut taken: HashMap<usize, i64> = HashMap::default();
    for bid in bids {
        let mut allowed = problem.bids[bid].most_applications;
        let first = (choice != FillChoice::Dearest && choice.suits(problem, bid)).then_some(choice);
        for choice in first.into_iter().chain([FillChoice::Dearest]) {
            let left = |class: usize| problem.classes[class].count - taken.get(&class).unwrap_or(&0);
            let mut sets = Sets::new(problem, bid, choice, left);
            while allowed > 0
                && let Some(Applications { set, times, .. }) = sets.next()
            {
                let times = times.min(allowed);
                if plan.add_if_gaining(problem, Applications { bid, set: set.clone(), times }) {
                    allowed -= times;
                    for units in set {
                        *taken.entry(units.class).or_default() += units.count * times;
                    }
                }
            }
        }
    }
    plan
}
