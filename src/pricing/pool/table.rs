//! The table: a knapsack over every set that could be formed. It is exact for any bids, but only fits few units.
//!
//! A *state* is a selection of the part's units, numbered with one digit for each class.

use super::plan::{Applications, PoolPlan};
use super::problem::{FittingClass, Part, Problem, Set, Units};
use super::score::Score;
use super::seating::Seating;
use super::steps::{STEPS_PER_STATE, Steps};

/// What it costs to work out the gain of a set, and to add one class to a set.
const STEPS_PER_SET: usize = 80;
const STEPS_PER_CHOICE: usize = 8;

/// The part's best plan, or `None` if that would take too many steps.
pub fn search_table(problem: &Problem, part: &Part, steps: &mut Steps) -> Option<PoolPlan> {
    let states = States::new(problem, part, *steps)?;
    let mut sets_by_bid = Vec::new();
    let mut cost = states.count * STEPS_PER_STATE;
    for &bid in &part.bids {
        let of_bid = gaining_sets(problem, bid, &states, steps)?;
        let tries: usize = of_bid.iter().map(|gaining| gaining.rest_count).sum();
        let rounds = if of_bid.is_empty() { 0 } else { rounds_for(problem, bid) };
        cost = cost.checked_add(rounds.checked_mul(states.count + tries)?)?;
        if !steps.covers(cost) {
            return None;
        }
        sets_by_bid.push((bid, of_bid, rounds));
    }
    steps.spend(cost)?;

    let mut best = vec![Score::ZERO; states.count];
    let mut history = Vec::new();
    let (mut rests, mut before) = (Vec::new(), Vec::new());
    for (bid, of_bid, rounds) in &sets_by_bid {
        let can_repeat = !problem.bids[*bid].is_capped;
        rests.clear();
        of_bid.iter().for_each(|gaining| states.list_beside(&gaining.set, &mut rests));
        for _ in 0..*rounds {
            if !can_repeat {
                before.clone_from(&best);
            }
            let choices = add_round(&mut best, (!can_repeat).then_some(before.as_slice()), of_bid, &rests);
            // After a round that improves nothing, the bid's other rounds would do the same.
            if choices.iter().all(|&choice| choice == NO_CHOICE) {
                break;
            }
            history.push((*bid, of_bid, can_repeat, choices));
        }
    }

    let mut plan = PoolPlan::new();
    let mut state = states.count - 1;
    for (bid, of_bid, can_repeat, choices) in history.into_iter().rev() {
        while let Some(gaining) = of_bid.get(choices[state] as usize) {
            plan.add_if_gaining(problem, Applications { bid, set: gaining.set.clone(), times: 1 });
            state -= gaining.state;
            if !can_repeat {
                break;
            }
        }
    }
    Some(plan)
}

/// A capped bid has one round for each application. An uncapped bid takes all of its applications in one round.
fn rounds_for(problem: &Problem, bid: usize) -> usize {
    let bid = &problem.bids[bid];
    if bid.is_capped { bid.most_applications as usize } else { 1 }
}

/// The choice of a state that a round did not improve.
const NO_CHOICE: u32 = u32::MAX;

/// Lets every state add one of `sets` to its score in `before`, or any number of them if there is no `before`.
/// `best` has the most that each state's units can gain, and `rests` the states that leave enough units for each
/// set in turn. Returns the index of the set that each state added last.
fn add_round(
    best: &mut [Score],
    before: Option<&[Score]>,
    sets: &[GainingSet],
    mut rests: &[usize],
) -> Vec<u32> {
    let mut choices = vec![NO_CHOICE; best.len()];
    for (choice, gaining) in (0..).zip(sets) {
        let (own_rests, later_rests) = rests.split_at(gaining.rest_count);
        rests = later_rests;
        for &rest in own_rests {
            let score = before.unwrap_or(best)[rest] + gaining.gain;
            let state = rest + gaining.state;
            if score > best[state] {
                (best[state], choices[state]) = (score, choice);
            }
        }
    }
    choices
}

struct States {
    count: usize,
    digits: Vec<Digit>,
}

struct Digit {
    class: usize,
    /// How many units the class has.
    most: usize,
    /// What one unit of the class adds to a state's number.
    stride: usize,
}

impl States {
    fn new(problem: &Problem, part: &Part, steps: Steps) -> Option<Self> {
        let mut states = Self { count: 1, digits: Vec::new() };
        for &class in &part.classes {
            let most = problem.classes[class].count as usize;
            states.digits.push(Digit { class, most, stride: states.count });
            states.count = states.count.checked_mul(most + 1)?;
        }
        steps.covers(states.count.checked_mul(STEPS_PER_STATE)?).then_some(states)
    }

    /// Each digit, with how many of its units `set` holds.
    fn digits_of<'a>(&'a self, set: &'a [Units]) -> impl Iterator<Item = (&'a Digit, usize)> {
        let held = |digit: &Digit| {
            set.iter().find(|units| units.class == digit.class).map_or(0, |units| units.count)
        };
        self.digits.iter().map(move |digit| (digit, held(digit) as usize))
    }

    fn state_of(&self, set: &[Units]) -> usize {
        self.digits_of(set).map(|(digit, held)| held * digit.stride).sum()
    }

    /// How many states leave enough units for `set`.
    fn count_beside(&self, set: &[Units]) -> usize {
        self.digits_of(set).map(|(digit, held)| digit.most - held + 1).product()
    }

    /// Adds to `list` the states that leave enough units for `set`, ascending.
    fn list_beside(&self, set: &[Units], list: &mut Vec<usize>) {
        let start = list.len();
        list.push(0);
        for (digit, held) in self.digits_of(set) {
            for earlier in start..start + (list.len() - start) * (digit.most - held) {
                list.push(list[earlier] + digit.stride);
            }
        }
    }
}

struct GainingSet {
    set: Set,
    state: usize,
    /// How many states leave enough units for the set.
    rest_count: usize,
    gain: Score,
}

/// A set that is being formed from the bid's fitting classes, in order.
struct PartialSet {
    set: Set,
    seating: Seating,
    wanted: i64,
    next_fitting: usize,
}

fn gaining_sets(
    problem: &Problem,
    index: usize,
    states: &States,
    steps: &mut Steps,
) -> Option<Vec<GainingSet>> {
    let bid = &problem.bids[index];
    let count_of = |fitting: &FittingClass| problem.classes[fitting.class].count;
    let mut sets = Vec::new();
    let mut unfinished = vec![PartialSet {
        set: Set::new(),
        seating: bid.empty_seating(),
        wanted: bid.size(),
        next_fitting: 0,
    }];
    while let Some(PartialSet { set, seating, wanted, next_fitting }) = unfinished.pop() {
        if wanted == 0 {
            steps.spend(STEPS_PER_SET)?;
            let gain = problem.gain(index, &set);
            if gain > Score::ZERO {
                let (state, rest_count) = (states.state_of(&set), states.count_beside(&set));
                sets.push(GainingSet { set, state, rest_count, gain });
            }
            continue;
        }
        let mut later_units = 0;
        for (place, fitting) in bid.fitting_classes.iter().enumerate().skip(next_fitting).rev() {
            // With fewer units of this class, the later classes could not finish the set.
            let fewest = (wanted - later_units).max(1);
            for count in fewest..=wanted.min(count_of(fitting)) {
                steps.spend(STEPS_PER_CHOICE + seating.steps_to_seat())?;
                let mut seating = seating.clone();
                if seating.seat(fitting.slots, count) < count {
                    break;
                }
                let mut set = Set::from_slice(&set);
                set.push(Units { class: fitting.class, count });
                unfinished.push(PartialSet { set, seating, wanted: wanted - count, next_fitting: place + 1 });
            }
            later_units += count_of(fitting);
        }
    }
    Some(sets)
}
