//! What a search finds for one part.

use foldhash::HashMap;

use super::problem::{Problem, Set};
use super::saving::Portion;
use super::score::{Exact, Score};
use super::steps::Steps;

/// What it costs, for each class of a set, to see whether another bid takes the set and what it saves there.
const STEPS_PER_CLASS: usize = 16;

/// Applications that are all alike.
pub struct Applications {
    pub bid: usize,
    pub set: Set,
    pub times: i64,
}

/// Applications of contested bids that share no unit. Every other unit goes to its fallback.
pub struct PoolPlan {
    pub applications: Vec<Applications>,
    /// What the units of all the applications save, each with its bid.
    pub portions: Vec<(usize, Portion)>,
    pub gain: Score,
}

impl PoolPlan {
    pub fn new() -> Self {
        Self { applications: Vec::new(), portions: Vec::new(), gain: Score::ZERO }
    }

    /// Adds `applications` if they do better than their units' fallbacks, and says whether they do.
    pub fn add_if_gaining(&mut self, problem: &Problem, applications: Applications) -> bool {
        let Applications { bid, ref set, times } = applications;
        let portions_before = self.portions.len();
        let mut saving = 0;
        for mut portion in problem.portions(bid, set) {
            portion.units.count *= times;
            saving += portion.saving_each * Exact::from(portion.units.count);
            self.portions.push((bid, portion));
        }
        let gain = Score::new(bid, saving) - problem.fallback_score(set).times(times);
        if gain > Score::ZERO {
            self.gain = self.gain + gain;
            self.applications.push(applications);
        } else {
            self.portions.truncate(portions_before);
        }
        gain > Score::ZERO
    }

    pub fn or_better(self, other: Self) -> Self {
        if other.gain > self.gain { other } else { self }
    }

    /// Passes each set to the earliest bid that can take it and saves as much on it. A proved plan has no such set.
    /// Once `steps` have run out, each set stays with its own bid.
    pub fn favouring_earlier_bids(mut self, problem: &Problem, steps: &mut Steps) -> Self {
        let mut plan = Self::new();
        let mut made: HashMap<usize, i64> = HashMap::default();
        // In this order, a bid's own applications are counted before any is passed to it.
        self.applications.sort_by_key(|alike| alike.bid);
        for Applications { bid: own, set, mut times } in self.applications {
            let own_score = problem.score(own, &set);
            for fit in problem.classes[set[0].class].fits.iter().take_while(|fit| fit.bid < own) {
                let bid = fit.bid;
                let passed = times.min(problem.bids[bid].most_applications - made.get(&bid).unwrap_or(&0));
                let cost = if passed == 0 { 1 } else { STEPS_PER_CLASS * set.len() };
                if times == 0 || steps.spend(cost).is_none() {
                    break;
                }
                if passed > 0
                    && problem.bids[bid].accepts(&set)
                    && problem.score(bid, &set) > own_score
                    && plan.add_if_gaining(problem, Applications { bid, set: set.clone(), times: passed })
                {
                    *made.entry(bid).or_default() += passed;
                    times -= passed;
                }
            }
            if plan.add_if_gaining(problem, Applications { bid: own, set, times }) {
                *made.entry(own).or_default() += times;
            }
        }
        plan
    }
}
