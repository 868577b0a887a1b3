//! How the fill picks the units of one bid's sets.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::deal::Reward;
use super::plan::Applications;
use super::problem::{FittingClass, Problem, Set, Units};
use super::seating::{Seating, slots_in};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FillChoice {
    Dearest,
    /// The units that fit the fewest slots go first, so that the others are kept for the slots that only they fit.
    FewestSlots,
    /// The units with the least room are paid for, and those with the most are free.
    ByRoom,
}

impl FillChoice {
    /// Whether this way of picking has anything to give `bid`.
    pub fn suits(self, problem: &Problem, bid: usize) -> bool {
        match self {
            Self::Dearest => true,
            Self::FewestSlots => problem.bids[bid].has_overlapping_slots(),
            Self::ByRoom => problem.needs_several_open_sets(bid),
        }
    }
}

/// Forms one bid's sets, each from the units that the earlier sets left.
pub struct Sets {
    bid: usize,
    size: i64,
    /// How many units of a set are paid for and how many are free, when picking by room.
    sides: Option<[i64; 2]>,
    empty_seating: Seating,
    /// The bid's classes, each with how many of its units are left.
    stock: Vec<(FittingClass, i64)>,
    /// For each slot or side, the indexes in `stock` that may fill it. The first choice is last, to be popped.
    queues: SmallVec<[Vec<usize>; 4]>,
}

/// Indexes in the stock, each with how many of its units a set holds.
type Picked = SmallVec<[(usize, i64); 4]>;

impl Sets {
    pub fn new(problem: &Problem, index: usize, choice: FillChoice, left: impl Fn(usize) -> i64) -> Self {
        let bid = &problem.bids[index];
        let mut stock =
            Vec::from_iter(bid.fitting_classes.iter().map(|&fitting| (fitting, left(fitting.class))));
        match choice {
            // What a single unit gains is known at once, and a floor or a fallback may make a dear unit a poor choice.
            FillChoice::Dearest if bid.size() == 1 => {
                stock.sort_by_cached_key(|&(FittingClass { class, .. }, _)| {
                    Reverse(problem.gain(index, &[Units { class, count: 1 }]))
                })
            }
            FillChoice::Dearest => {}
            FillChoice::FewestSlots => stock.sort_by_key(|(fitting, _)| fitting.slots.count_ones()),
            FillChoice::ByRoom => stock.sort_by_key(|(fitting, _)| problem.classes[fitting.class].room),
        }
        let sides = match (choice, bid.reward) {
            (FillChoice::ByRoom, Reward::Free { buy, get, .. }) => Some([buy, get]),
            _ => None,
        };
        let mut queues: SmallVec<[Vec<usize>; 4]> = SmallVec::new();
        if sides.is_some() {
            let is_cut = |&place: &usize| problem.is_cut_when_free(index, stock[place].0.class);
            queues.push((0..stock.len()).rev().filter(is_cut).collect());
            queues.push((0..stock.len()).collect());
        } else {
            queues.resize(bid.quantities.len(), Vec::new());
            for (place, (fitting, _)) in stock.iter().enumerate().rev() {
                slots_in(fitting.slots).for_each(|slot| queues[slot].push(place));
            }
        }
        Self { bid: index, size: bid.size(), sides, empty_seating: bid.empty_seating(), stock, queues }
    }

    /// The first choice of `queue` that has units left.
    fn head_of(&mut self, queue: usize) -> Option<usize> {
        let queue = &mut self.queues[queue];
        while queue.pop_if(|place| self.stock[*place].1 == 0).is_some() {}
        queue.last().copied()
    }

    /// Takes the earliest units of the stock that fit a slot that is not full, until every slot is.
    fn pick_for_slots(&mut self) -> Option<Picked> {
        let mut seating = self.empty_seating.clone();
        let mut picked = Picked::new();
        let mut wanted = self.size;
        while wanted > 0 {
            let open_slots = (0..self.queues.len()).filter(|&slot| !seating.is_full(slot));
            let place = open_slots.filter_map(|slot| self.head_of(slot)).min()?;
            let (fitting, left) = &mut self.stock[place];
            let count = seating.seat(fitting.slots, *left);
            *left -= count;
            wanted -= count;
            picked.push((place, count));
        }
        Some(picked)
    }

    fn pick_for_sides(&mut self, sides: [i64; 2]) -> Option<Picked> {
        let mut picked = Picked::new();
        for (side, mut wanted) in sides.into_iter().enumerate() {
            while wanted > 0 {
                let place = self.head_of(side)?;
                let left = &mut self.stock[place].1;
                let count = wanted.min(*left);
                *left -= count;
                wanted -= count;
                picked.push((place, count));
            }
        }
        // One class may serve both sides.
        picked.sort_unstable();
        let joined =
            |alike: &[(usize, i64)]| (alike[0].0, alike.iter().map(|&(_, count)| count).sum::<i64>());
        Some(picked.chunk_by(|a, b| a.0 == b.0).map(joined).collect())
    }
}

impl Iterator for Sets {
    type Item = Applications;

    /// The next set, as many times as its classes last. The set after that uses a class up, so
    /// there are at most two calls for each class, whatever the quantities.
    fn next(&mut self) -> Option<Applications> {
        let picked = match self.sides {
            Some(sides) => self.pick_for_sides(sides)?,
            None => self.pick_for_slots()?,
        };
        let repeats = picked.iter().map(|&(place, count)| self.stock[place].1 / count).min()?;
        let mut set = Set::new();
        for (place, count) in picked {
            let (fitting, left) = &mut self.stock[place];
            *left -= count * repeats;
            set.push(Units { class: fitting.class, count });
        }
        set.sort_unstable_by_key(|units| units.class);
        Some(Applications { bid: self.bid, set, times: 1 + repeats })
    }
}
