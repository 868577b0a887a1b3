//! What a search finds for one part.

use foldhash::HashMap;

use super::problem::{Problem, Set};
use super::saving::Score;

/// Applications that are all alike.
pub struct Applications {
    pub offer: usize,
    pub set: Set,
    pub times: i64,
}

/// Applications of contested offers that share no unit. Every other unit goes to its fallback.
pub struct Plan {
    pub applications: Vec<Applications>,
    pub gain: Score,
}

impl Plan {
    pub fn new() -> Self {
        Self { applications: Vec::new(), gain: Score::ZERO }
    }

    /// Adds `applications` if they do better than their units' fallbacks, and says whether they do.
    pub fn add_if_gaining(&mut self, problem: &Problem, applications: Applications) -> bool {
        let gain = problem.gain(applications.offer, &applications.set).times(applications.times);
        if gain > Score::ZERO {
            self.gain = self.gain + gain;
            self.applications.push(applications);
        }
        gain > Score::ZERO
    }

    pub fn or_better(self, other: Self) -> Self {
        if other.gain > self.gain { other } else { self }
    }

    /// Passes each set to the earliest offer that can take it and saves as much on it. A proved plan has no such set.
    pub fn favouring_earlier_offers(mut self, problem: &Problem) -> Self {
        let mut plan = Self::new();
        let mut made: HashMap<usize, i64> = HashMap::default();
        // In this order, an offer's own applications are counted before any is passed to it.
        self.applications.sort_by_key(|alike| alike.offer);
        for Applications { offer: own, set, mut times } in self.applications {
            let own_score = problem.score(own, &set);
            let earlier =
                problem.classes[set[0].class].fits.iter().map(|fit| fit.offer).filter(|&offer| offer < own);
            let better = earlier.filter(|&offer| {
                problem.offers[offer].accepts(&set) && problem.score(offer, &set) > own_score
            });
            for offer in better.chain([own]) {
                let made = made.entry(offer).or_default();
                let passed = times.min(problem.offers[offer].most_applications - *made);
                if plan.add_if_gaining(problem, Applications { offer, set: set.clone(), times: passed }) {
                    *made += passed;
                    times -= passed;
                }
                if times == 0 {
                    break;
                }
            }
        }
        plan
    }
}
