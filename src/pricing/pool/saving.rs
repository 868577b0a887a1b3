//! What an application saves, exactly.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::deal::Reward;
use super::problem::{Bid, Problem, Units};
use super::score::{Exact, Score, exact, exact_percent};
use crate::money::{Cents, WHOLE_BASIS_POINTS, pro_rata};

/// Units of a set that each save the same.
#[derive(Clone, Copy)]
pub struct Portion {
    pub units: Units,
    pub saving_each: Exact,
}

/// Units of a set, with the cents of each that a reward is about.
type Bases = SmallVec<[(Units, Cents); 8]>;

impl Problem {
    /// What each unit of `set` saves under `bid`. What a floor keeps from one unit goes to no other.
    pub fn portions(&self, bid: usize, set: &[Units]) -> impl Iterator<Item = Portion> {
        let bid = &self.bids[bid];
        let (bases, basis_points) = match bid.reward {
            Reward::PercentOffEach { basis_points } => {
                (set.iter().map(|&units| (units, self.classes[units.class].price)).collect(), basis_points)
            }
            Reward::CentsOffEach(cents) => {
                (set.iter().map(|&units| (units, cents)).collect(), WHOLE_BASIS_POINTS)
            }
            Reward::TotalDownTo(price) => {
                (self.share_over(set, (self.total(set) - price).max(0)), WHOLE_BASIS_POINTS)
            }
            Reward::Free { buy, get, basis_points, spread } => {
                let mut bases = self.free_the_cheapest(bid, set, buy, get);
                if spread {
                    bases =
                        self.share_over(set, bases.iter().map(|(units, cents)| units.count * cents).sum());
                }
                (bases, basis_points)
            }
        };
        bases.into_iter().filter(|(units, _)| units.count > 0).map(move |(units, cents)| Portion {
            units,
            saving_each: exact_percent(cents, basis_points).min(exact(self.classes[units.class].room)),
        })
    }

    pub fn score(&self, bid: usize, set: &[Units]) -> Score {
        let savings =
            self.portions(bid, set).map(|portion| portion.saving_each * Exact::from(portion.units.count));
        Score::new(bid, savings.sum())
    }

    /// How much better the units of `set` do under `bid` than under their fallbacks.
    pub fn gain(&self, bid: usize, set: &[Units]) -> Score {
        self.score(bid, set) - self.fallback_score(set)
    }

    pub fn fallback_score(&self, set: &[Units]) -> Score {
        set.iter().map(|units| self.classes[units.class].fallback_score.times(units.count)).sum()
    }

    /// Whether grouping the bid's units in order of price may be a mistake. Where a floor cuts what a free unit saves,
    /// another grouping may free better units.
    pub fn needs_several_open_sets(&self, index: usize) -> bool {
        let bid = &self.bids[index];
        bid.quantities.len() == 1
            && bid.fitting_classes.iter().any(|fitting| self.is_cut_when_free(index, fitting.class))
    }

    /// Whether `bid` takes its saving off the free units, and the floor of `class` would cut that saving.
    pub fn is_cut_when_free(&self, bid: usize, class: usize) -> bool {
        let Reward::Free { basis_points, spread: false, .. } = self.bids[bid].reward else {
            return false;
        };
        exact(self.classes[class].room) < exact_percent(self.classes[class].price, basis_points)
    }

    fn total(&self, set: &[Units]) -> Cents {
        set.iter().map(|units| units.count * self.classes[units.class].price).sum()
    }

    /// Gives the price of each free unit, and 0 for each paid unit. Enough units that can pay are left to be paid for.
    fn free_the_cheapest(&self, bid: &Bid, set: &[Units], buy: i64, mut get: i64) -> Bases {
        let fits = |units: &Units, slot: usize| bid.slots_for(units.class) & (1 << slot) != 0;
        let mut spare_payers =
            set.iter().filter(|units| fits(units, 0)).map(|units| units.count).sum::<i64>() - buy;
        let mut bases = Bases::new();
        for units in set.iter().rev() {
            let mut free = if fits(units, bid.quantities.len() - 1) { units.count.min(get) } else { 0 };
            if fits(units, 0) {
                free = free.min(spare_payers);
                spare_payers -= free;
            }
            get -= free;
            if free > 0 {
                bases.push((Units { count: free, ..*units }, self.classes[units.class].price));
            }
            bases.push((Units { count: units.count - free, ..*units }, 0));
        }
        bases
    }

    /// Shares `amount` over the units of `set` in proportion to their prices. Leftover cents go to the largest
    /// remainders, and then to the units with the most room.
    fn share_over(&self, set: &[Units], amount: Cents) -> Bases {
        let total = self.total(set);
        let mut shares: Bases = set
            .iter()
            .map(|&units| (units, pro_rata(amount, self.classes[units.class].price, total)))
            .collect();
        let mut leftover = amount - shares.iter().map(|(units, cents)| units.count * cents).sum::<Cents>();
        shares.sort_by_key(|&(units, cents)| {
            let class = &self.classes[units.class];
            let remainder =
                i128::from(amount) * i128::from(class.price) - i128::from(cents) * i128::from(total);
            Reverse((remainder, class.room))
        });
        let mut bases = Bases::new();
        for (units, cents) in shares {
            let rounded_up = units.count.min(leftover);
            leftover -= rounded_up;
            if rounded_up > 0 {
                bases.push((Units { count: rounded_up, ..units }, cents + 1));
            }
            bases.push((Units { count: units.count - rounded_up, ..units }, cents));
        }
        bases
    }
}
