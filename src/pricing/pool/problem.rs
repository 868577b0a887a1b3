//! What the searches work on: classes of units that are alike, and the deals that each class fits.
//!
//! Nothing here knows of lines, and the classes have one fixed order. So no answer depends on the order of the lines.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::deal::{Deal, Reward};
use super::score::Score;
use super::seating::{Seating, SlotMask, slots_in};
use crate::money::Cents;
use crate::pricing::units::UnitRun;

pub struct Problem {
    /// Dearest first. Among equal prices, the class with the most room comes last, where a set's free units are.
    pub classes: Vec<Class>,
    /// In the order of their rules.
    pub bids: Vec<Bid>,
}

/// Units that no deal can tell apart.
pub struct Class {
    pub price: Cents,
    /// How much may come off a unit before the unit reaches its floor.
    pub room: Cents,
    pub count: i64,
    pub fits: Fits,
    /// In the cart's order.
    pub runs: SmallVec<[UnitRun; 1]>,
    /// The uncontested bid that saves the most on one of these units, if any saves something.
    pub fallback: Option<usize>,
    pub fallback_score: Score,
}

/// By ascending bid.
pub type Fits = SmallVec<[Fit; 3]>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    pub bid: usize,
    pub slots: SlotMask,
}

/// A deal, in terms of classes.
pub struct Bid {
    pub reward: Reward,
    pub takes_sets: bool,
    /// How many units each slot holds.
    pub quantities: SmallVec<[i64; 4]>,
    /// The classes that fit some slot, dearest first.
    pub fitting_classes: Vec<FittingClass>,
    /// No sharing has more applications of this bid.
    pub most_applications: i64,
    /// Whether `most_applications` comes from the rule's `max_units` or `max_applications`, and not from the cart.
    pub is_capped: bool,
}

/// A class, and the slots of one bid that the class fits.
#[derive(Clone, Copy)]
pub struct FittingClass {
    pub class: usize,
    pub slots: SlotMask,
}

/// Some units of one class.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Units {
    pub class: usize,
    pub count: i64,
}

/// The units of one application, by ascending class.
pub type Set = SmallVec<[Units; 4]>;

/// Contested bids that are linked by the units that they fit, and those units. Each part is solved by itself.
#[derive(Default)]
pub struct Part {
    pub bids: Vec<usize>,
    pub classes: Vec<usize>,
}

impl Problem {
    /// `runs` must be in the cart's order.
    pub fn new(runs: &[UnitRun], deals: &[&Deal]) -> Self {
        let classes = classify(runs, deals);
        let mut fitting_classes =
            Vec::from_iter(deals.iter().map(|deal| Vec::with_capacity(deal.slots[0].lines.len())));
        for (index, class) in classes.iter().enumerate() {
            for fit in &class.fits {
                fitting_classes[fit.bid].push(FittingClass { class: index, slots: fit.slots });
            }
        }
        let bids = deals
            .iter()
            .zip(fitting_classes)
            .map(|(deal, fitting_classes)| Bid::new(deal, fitting_classes, &classes))
            .collect();
        let mut problem = Self { classes, bids };
        problem.choose_fallbacks();
        problem
    }

    fn choose_fallbacks(&mut self) {
        for (index, bid) in self.bids.iter().enumerate().filter(|(_, bid)| !bid.is_contested()) {
            for &FittingClass { class, .. } in &bid.fitting_classes {
                let score = self.score(index, &[Units { class, count: 1 }]);
                let class = &mut self.classes[class];
                if score > class.fallback_score {
                    (class.fallback, class.fallback_score) = (Some(index), score);
                }
            }
        }
    }

    pub fn parts(&self) -> Vec<Part> {
        let mut is_bid_waiting = Vec::from_iter(self.bids.iter().map(Bid::is_contested));
        let mut is_class_waiting = vec![true; self.classes.len()];
        let mut parts = Vec::new();
        for first in 0..self.bids.len() {
            if !std::mem::take(&mut is_bid_waiting[first]) {
                continue;
            }
            let mut part = Part { bids: vec![first], classes: Vec::new() };
            let mut next = 0;
            while let Some(&bid) = part.bids.get(next) {
                for &FittingClass { class, .. } in &self.bids[bid].fitting_classes {
                    if std::mem::take(&mut is_class_waiting[class]) {
                        part.classes.push(class);
                        let linked = self.classes[class].fits.iter().map(|fit| fit.bid);
                        part.bids.extend(linked.filter(|&bid| std::mem::take(&mut is_bid_waiting[bid])));
                    }
                }
                next += 1;
            }
            part.bids.sort_unstable();
            part.classes.sort_unstable();
            parts.push(part);
        }
        parts
    }
}

fn classify(runs: &[UnitRun], deals: &[&Deal]) -> Vec<Class> {
    let fits = fits_of(runs, deals);
    let key = |&run: &usize| (Reverse(runs[run].cents_each), runs[run].room_each(), fits[run].as_slice());
    let mut order = Vec::from_iter((0..runs.len()).filter(|&run| !fits[run].is_empty()));
    order.sort_by_key(key);
    let class = |alike: &[usize]| Class {
        price: runs[alike[0]].cents_each,
        room: runs[alike[0]].room_each(),
        count: alike.iter().map(|&run| runs[run].count).sum(),
        fits: Fits::from_slice(&fits[alike[0]]),
        runs: alike.iter().map(|&run| runs[run]).collect(),
        fallback: None,
        fallback_score: Score::ZERO,
    };
    let mut classes = Vec::with_capacity(order.len());
    classes.extend(order.chunk_by(|a, b| key(a) == key(b)).map(class));
    classes
}

/// The slots that each of `runs` fits.
fn fits_of(runs: &[UnitRun], deals: &[&Deal]) -> Vec<Fits> {
    let mut fits = vec![Fits::new(); runs.len()];
    for (bid, deal) in deals.iter().enumerate() {
        for (index, slot) in deal.slots.iter().enumerate() {
            for &line in &slot.lines {
                let first = runs.partition_point(|run| run.line < line);
                let of_line =
                    runs[first..].iter().zip(&mut fits[first..]).take_while(|(run, _)| run.line == line);
                for (_, fits) in of_line.filter(|(run, _)| !(deal.takes_sets && run.is_in_deal)) {
                    match fits.last_mut().filter(|fit| fit.bid == bid) {
                        Some(fit) => fit.slots |= 1 << index,
                        None => fits.push(Fit { bid, slots: 1 << index }),
                    }
                }
            }
        }
    }
    fits
}

impl Bid {
    fn new(deal: &Deal, fitting_classes: Vec<FittingClass>, classes: &[Class]) -> Self {
        let quantities = deal.quantities();
        let count_fitting = |slots: SlotMask| -> i64 {
            fitting_classes
                .iter()
                .filter(|fitting| fitting.slots & slots != 0)
                .map(|fitting| classes[fitting.class].count)
                .sum()
        };
        let by_slot =
            quantities.iter().enumerate().map(|(slot, quantity)| count_fitting(1 << slot) / quantity);
        let enough_for =
            by_slot.fold(count_fitting(SlotMask::MAX) / quantities.iter().sum::<i64>(), i64::min);
        Self {
            reward: deal.reward,
            takes_sets: deal.takes_sets,
            quantities,
            fitting_classes,
            most_applications: enough_for.min(deal.max_applications),
            is_capped: deal.max_applications < enough_for,
        }
    }

    /// How many units an application takes.
    pub fn size(&self) -> i64 {
        self.quantities.iter().sum()
    }

    /// Whether giving this bid a unit can change what another unit gets. Only such bids need a search.
    pub fn is_contested(&self) -> bool {
        self.size() > 1 || self.is_capped
    }

    pub fn slots_for(&self, class: usize) -> SlotMask {
        self.fitting_classes
            .binary_search_by_key(&class, |fitting| fitting.class)
            .map_or(0, |found| self.fitting_classes[found].slots)
    }

    pub fn has_overlapping_slots(&self) -> bool {
        self.fitting_classes.iter().any(|fitting| slots_in(fitting.slots).count() > 1)
    }

    /// Whether `set` fills the slots exactly.
    pub fn accepts(&self, set: &[Units]) -> bool {
        let fits = |units: &Units| self.slots_for(units.class);
        if set.iter().map(|units| units.count).sum::<i64>() != self.size()
            || set.iter().any(|units| fits(units) == 0)
        {
            return false;
        }
        let mut seating = Seating::new(&self.quantities, set.iter().map(fits));
        set.iter().all(|units| seating.seat(fits(units), units.count) == units.count)
    }

    pub fn empty_seating(&self) -> Seating {
        Seating::new(&self.quantities, self.fitting_classes.iter().map(|fitting| fitting.slots))
    }
}
