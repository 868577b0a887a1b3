//! The walk: a dynamic program that hands out the units one by one, from the dearest to the cheapest.
//!
//! Each slot has a *tally* of the units that it has been given. A *state* is a value for every tally, numbered with
//! one digit for each. What a unit gains depends only on its slot and on that slot's tally.

use smallvec::{SmallVec, smallvec};

use super::deal::Reward;
use super::plan::{Applications, PoolPlan};
use super::problem::{Class, Part, Problem, Set, Units};
use super::score::{Exact, Score, exact, exact_percent};
use super::steps::{STEPS_PER_STATE, Steps};

/// What it costs to set a unit or a move up, apart from the states that it visits.
const STEPS_PER_MOVE: usize = 4;

pub struct Walked {
    pub plan: PoolPlan,
    pub is_best: bool,
}

/// The best plan that the walk can see, or `None` if the walk would take too many steps.
pub fn walk(problem: &Problem, part: &Part, steps: &mut Steps) -> Option<Walked> {
    let walk = Walk::new(problem, part, *steps)?;
    let visits = Vec::from_iter(part.classes.iter().map(|&class| walk.visit_to(class)));
    steps.spend(walk.cost(&visits)?)?;

    let (scores, choices) = walk.forward(&visits);
    let ends = (0..walk.state_count).filter(|&state| walk.has_only_whole_sets(state));
    let end = ends.max_by_key(|&state| scores[state])?;
    let mut plan = walk.form_sets(&walk.backward(&visits, &choices, end));
    let mut expected_gain = scores[end];
    for visit in &visits {
        if let Some(Bulk { bid, size, times, gain_each }) = visit.bulk {
            let set = smallvec![Units { class: visit.class, count: size }];
            plan.add_if_gaining(problem, Applications { bid, set, times });
            expected_gain = expected_gain + gain_each.times(times);
        }
    }
    // No plan gains more than the walk expected, since its savings are never too low.
    let is_best =
        plan.gain == expected_gain && !part.bids.iter().any(|&bid| problem.needs_several_open_sets(bid));
    Some(Walked { plan, is_best })
}

struct Walk<'p> {
    problem: &'p Problem,
    /// By bid, and then by slot.
    tallies: SmallVec<[Tally; 4]>,
    state_count: usize,
}

struct Tally {
    bid: usize,
    slot: usize,
    /// How many units the slot holds in one set.
    quantity: usize,
    /// The tally's values are those below this.
    limit: usize,
    /// Whether a full set puts the tally back to 0. A bid with a cap or several slots must remember its sets.
    wraps: bool,
    /// What one unit on the tally adds to a state's number.
    stride: usize,
}

impl Tally {
    fn value_in(&self, state: usize) -> usize {
        state / self.stride % self.limit
    }

    /// For each state, where one more unit on this tally leads, unless the tally is full.
    fn edges(&self, state_count: usize) -> Vec<Option<Edge>> {
        let mut edges = Vec::with_capacity(state_count);
        while edges.len() < state_count {
            let first = edges.len();
            for (value, place_in_set) in (0..self.limit).zip((0..self.quantity).cycle()) {
                let is_last = value + 1 == self.limit;
                let next = if is_last { first } else { edges.len() + self.stride };
                let edge = |to| (self.wraps || !is_last).then_some(Edge { to, place_in_set });
                edges.extend((next..next + self.stride).map(edge));
            }
        }
        edges
    }
}

/// The state that a unit leads to, and how many units its slot already has in the open set.
#[derive(Clone, Copy)]
struct Edge {
    to: usize,
    place_in_set: usize,
}

/// What the walk does at one class.
struct Visit {
    class: usize,
    /// How many of the class's units are walked. The others are in `bulk`, or go to their fallback.
    walked: usize,
    moves: SmallVec<[Move; 2]>,
    bulk: Option<Bulk>,
}

/// Giving a unit to a tally. The first `leading` units of the slot in each set gain one score, and the rest another.
struct Move {
    tally: usize,
    leading: usize,
    leading_gain: Score,
    other_gain: Score,
}

impl Move {
    fn gain_at(&self, place_in_set: usize) -> Score {
        if place_in_set < self.leading { self.leading_gain } else { self.other_gain }
    }
}

/// Whole sets of one class, which some best plan is known to have.
#[derive(Clone, Copy)]
struct Bulk {
    bid: usize,
    size: i64,
    times: i64,
    gain_each: Score,
}

/// The choice for a unit that goes to its fallback. Any other choice is the index of a tally. Each tally at least
/// doubles the states, so the indexes stay small.
const FALLBACK: u8 = u8::MAX;

impl<'p> Walk<'p> {
    fn new(problem: &'p Problem, part: &Part, steps: Steps) -> Option<Self> {
        let mut walk = Self { problem, tallies: SmallVec::new(), state_count: 1 };
        for &index in &part.bids {
            let bid = &problem.bids[index];
            let wraps = bid.quantities.len() == 1 && !bid.is_capped;
            for (slot, &quantity) in bid.quantities.iter().enumerate() {
                let limit = if wraps { quantity } else { quantity * bid.most_applications + 1 } as usize;
                let quantity = quantity as usize;
                walk.tallies.push(Tally {
                    bid: index,
                    slot,
                    quantity,
                    limit,
                    wraps,
                    stride: walk.state_count,
                });
                walk.state_count = walk.state_count.checked_mul(limit)?;
            }
        }
        steps.covers(walk.state_count.checked_mul(part.classes.len())?).then_some(walk)
    }

    fn cost(&self, visits: &[Visit]) -> Option<usize> {
        let per_move = self.state_count + STEPS_PER_MOVE;
        visits.iter().try_fold(self.state_count * 2 * STEPS_PER_STATE, |cost, visit| {
            cost.checked_add(visit.walked.checked_mul((1 + visit.moves.len()) * per_move)?)
        })
    }

    fn visit_to(&self, index: usize) -> Visit {
        let class = &self.problem.classes[index];
        let fits = |tally: &Tally| self.problem.bids[tally.bid].slots_for(index) & (1 << tally.slot) != 0;
        let fitting = (0..self.tallies.len()).filter(|&tally| fits(&self.tallies[tally]));
        let moves = fitting.map(|tally| self.move_to(tally, class)).collect();
        let mut visit = Visit { class: index, walked: class.count as usize, moves, bulk: None };
        self.set_bulk_aside(&mut visit);
        visit
    }

    /// Where a unit's saving depends on the other units of its set, the move has the most that the saving can be.
    fn move_to(&self, index: usize, class: &Class) -> Move {
        let Tally { bid, slot, .. } = self.tallies[index];
        let within_floor = |saving: Exact| saving.min(exact(class.room));
        let (leading, leading_saving, other_saving) = match self.problem.bids[bid].reward {
            Reward::PercentOffEach { basis_points } => {
                (0, 0, within_floor(exact_percent(class.price, basis_points)))
            }
            Reward::CentsOffEach(cents) => (0, 0, within_floor(exact(cents))),
            Reward::TotalDownTo(price) if self.problem.bids[bid].size() == 1 => {
                (0, 0, within_floor(exact(class.price - price)))
            }
            // The set's first unit bears the set's price.
            Reward::TotalDownTo(price) => {
                (usize::from(slot == 0), exact(class.price - price), exact(class.price))
            }
            Reward::Free { buy, basis_points, spread, .. } => {
                let saving = exact_percent(class.price, basis_points);
                (
                    if slot == 0 { buy as usize } else { 0 },
                    0,
                    if spread { saving } else { within_floor(saving) },
                )
            }
        };
        let gain = |saving| Score::new(bid, saving) - class.fallback_score;
        Move { tally: index, leading, leading_gain: gain(leading_saving), other_gain: gain(other_saving) }
    }

    /// Leaves only a few of a class's units to be walked, whatever its quantity. README.md has the proof that some best
    /// plan gives all the others to the uncapped bid that gains the most per unit, or else to their fallback.
    fn set_bulk_aside(&self, visit: &mut Visit) {
        let (mut best, mut size, mut gain_each) = (None, 1, Score::ZERO);
        for &Move { tally, leading, leading_gain, other_gain } in &visit.moves {
            let Tally { quantity, wraps, .. } = self.tallies[tally];
            let gain = leading_gain.times(leading as i64) + other_gain.times((quantity - leading) as i64);
            if wraps && gain.times(size as i64) > gain_each.times(quantity as i64) {
                (best, size, gain_each) = (Some(tally), quantity, gain);
            }
        }
        let others = visit
            .moves
            .iter()
            .filter(|other| Some(other.tally) != best)
            .map(|other| &self.tallies[other.tally]);
        let outside_blocks: usize = others.clone().map(|other| other.limit - 1).sum();
        let largest_block = others.filter(|other| other.wraps).map(|other| other.quantity).max().unwrap_or(1);
        let times = visit.walked.saturating_sub(outside_blocks + (size - 1) * largest_block) / size;
        visit.walked -= times * size;
        visit.bulk = best.filter(|_| times > 0).map(|best| Bulk {
            bid: self.tallies[best].bid,
            size: size as i64,
            times: times as i64,
            gain_each,
        });
    }

    /// Returns the most that can be gained on the way to each state, and each unit's choice on each such way.
    fn forward(&self, visits: &[Visit]) -> (Vec<Score>, Vec<u8>) {
        let mut scores = vec![Score::IMPOSSIBLE; self.state_count];
        scores[0] = Score::ZERO;
        let mut choices =
            vec![FALLBACK; visits.iter().map(|visit| visit.walked).sum::<usize>() * self.state_count];
        let mut choices_by_unit = choices.chunks_mut(self.state_count);
        let edges: SmallVec<[_; 4]> =
            self.tallies.iter().map(|tally| tally.edges(self.state_count)).collect();
        let mut starts = Vec::with_capacity(self.state_count);
        let mut improved = Vec::with_capacity(self.state_count);
        for visit in visits {
            improved.clear();
            improved.extend((0..self.state_count).filter(|&state| scores[state].is_possible()));
            for choices in choices_by_unit.by_ref().take(visit.walked) {
                // A class's units have the same moves, so a later unit can do better only from a state that improved.
                starts.clear();
                starts.extend(improved.iter().map(|&state| (state, scores[state])));
                improved.clear();
                for unit_move in &visit.moves {
                    let edges = edges[unit_move.tally].as_slice();
                    for &(state, score) in &starts {
                        let Some(Edge { to, place_in_set }) = edges[state] else { continue };
                        let score = score + unit_move.gain_at(place_in_set);
                        if score > scores[to] {
                            if choices[to] == FALLBACK {
                                improved.push(to);
                            }
                            (scores[to], choices[to]) = (score, unit_move.tally as u8);
                        }
                    }
                }
            }
        }
        (scores, choices)
    }

    fn has_only_whole_sets(&self, state: usize) -> bool {
        self.tallies.chunk_by(|a, b| a.bid == b.bid).all(|tallies| {
            let sets = tallies[0].value_in(state) / tallies[0].quantity;
            tallies.iter().all(|tally| tally.value_in(state) == sets * tally.quantity)
        })
    }

    /// The class of each unit that each tally was given on the way to `state`, the cheapest first.
    fn backward(&self, visits: &[Visit], choices: &[u8], mut state: usize) -> Vec<Vec<usize>> {
        let unit_count = choices.len() / self.state_count;
        let mut given = Vec::from_iter(self.tallies.iter().map(|_| Vec::with_capacity(unit_count)));
        let units = visits.iter().rev().flat_map(|visit| std::iter::repeat_n(visit.class, visit.walked));
        for (class, choices) in units.zip(choices.rchunks(self.state_count)) {
            let choice = usize::from(choices[state]);
            if let Some(tally @ &Tally { limit, stride, .. }) = self.tallies.get(choice) {
                given[choice].push(class);
                state =
                    if tally.value_in(state) == 0 { state + (limit - 1) * stride } else { state - stride };
            }
        }
        given
    }

    /// Each set takes the next units of each of its bid's tallies.
    fn form_sets(&self, given: &[Vec<usize>]) -> PoolPlan {
        let mut plan = PoolPlan::new();
        let unit_count: usize = given.iter().map(Vec::len).sum();
        plan.applications.reserve(unit_count / 2);
        plan.portions.reserve(unit_count);
        let slots: SmallVec<[(&Tally, &Vec<usize>); 4]> = self.tallies.iter().zip(given).collect();
        for slots in slots.chunk_by(|a, b| a.0.bid == b.0.bid) {
            let (&Tally { bid, quantity, .. }, first_given) = slots[0];
            let mut sets = (0..first_given.len() / quantity).map(|number| nth_set(slots, number)).peekable();
            while let Some(set) = sets.next() {
                let repeats = std::iter::from_fn(|| sets.next_if_eq(&set)).count() as i64;
                plan.add_if_gaining(self.problem, Applications { bid, set, times: 1 + repeats });
            }
        }
        plan
    }
}

fn nth_set(slots: &[(&Tally, &Vec<usize>)], number: usize) -> Set {
    let mut classes: SmallVec<[usize; 8]> = SmallVec::new();
    for (tally, given) in slots {
        classes.extend_from_slice(&given[number * tally.quantity..][..tally.quantity]);
    }
    classes.sort_unstable();
    classes
        .chunk_by(|a, b| a == b)
        .map(|alike| Units { class: alike[0], count: alike.len() as i64 })
        .collect()
}
