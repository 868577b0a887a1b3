//! What a search finds for one part.

use foldhash::HashMap;

use super::problem::{Problem, Set};
use super::saving::{Exact, Portion, Score};
use super::steps::Steps;

/// What it costs, for each class of a set, to see whether another offer takes the set and what it saves there.
const STEPS_PER_CLASS: usize = 16;

/// Applications that are all alike.
pub struct Applications {
    pub offer: usize,
    pub set: Set,
    pub times: i64,
}

/// Applications of contested offers that share no unit. Every other unit goes to its fallback.
pub struct Plan {
    pub applications: Vec<Applications>,
    /// What the units of all the applications save, each with its offer.
    pub portions: Vec<(usize, Portion)>,
    pub gain: Score,
}

impl Plan {
    pub fn new() -> Self {
        Self { applications: Vec::new(), portions: Vec::new(), gain: Score::ZERO }
    }

    /// Adds `applications` if they do better than their units' fallbacks, and says whether they do.
    pub fn add_if_gaining(&mut self, problem: &Problem, applications: Applications) -> bool {
        let Applications { offer, ref set, times } = applications;
        let portions_before = self.portions.len();
        let mut saving = 0;
        for mut portion in problem.portions(offer, set) {
            portion.units.count *= times;
            saving += portion.saving_each * Exact::from(portion.units.count);
            self.portions.push((offer, portion));
        }
        let gain = Score::new(offer, saving) - problem.fallback_score(set).times(times);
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

    /// Passes each set to the earliest offer that can take it and saves as much on it. A proved plan has no such set.
    /// Once `steps` have run out, each set stays with its own offer.
    pub fn favouring_earlier_offers(mut self, problem: &Problem, steps: &mut Steps) -> Self {
        let mut plan = Self::new();
        let mut made: HashMap<usize, i64> = HashMap::default();
        // In this order, an offer's own applications are counted before any is passed to it.
        self.applications.sort_by_key(|alike| alike.offer);
        for Applications { offer: own, set, mut times } in self.applications {
            let own_score = problem.score(own, &set);
            for fit in problem.classes[set[0].class].fits.iter().take_while(|fit| fit.offer < own) {
                let offer = fit.offer;
                let passed =
                    times.min(problem.offers[offer].most_applications - made.get(&offer).unwrap_or(&0));
                let cost = if passed == 0 { 1 } else { STEPS_PER_CLASS * set.len() };
                if times == 0 || steps.spend(cost).is_none() {
                    break;
                }
                if passed > 0
                    && problem.offers[offer].accepts(&set)
                    && problem.score(offer, &set) > own_score
                    && plan.add_if_gaining(problem, Applications { offer, set: set.clone(), times: passed })
                {
                    *made.entry(offer).or_default() += passed;
                    times -= passed;
                }
            }
            if plan.add_if_gaining(problem, Applications { offer: own, set, times }) {
                *made.entry(own).or_default() += times;
            }
        }
        plan
    }
}
