//! A rule of a pool, with its targets resolved to the lines of one cart.

use smallvec::{SmallVec, smallvec};

use super::seating::{Seating, SlotMask};
use super::terms::{PoolTerms, SetDiscount, TargetedSlot};
use crate::money::Cents;
use crate::pricing::basket::{Basket, LineIndexes};
use crate::pricing::miss::Miss;
use crate::pricing::units::UnitRun;

/// Every kind that can be pooled comes to this: an application fills the slots, and earns the reward.
pub struct Deal {
    pub(super) slots: Slots,
    pub(super) reward: Reward,
    pub(super) max_applications: i64,
    /// A set takes no unit that an earlier deal has used, and its own units serve no later deal.
    pub(super) takes_sets: bool,
}

type Slots = SmallVec<[Slot; 2]>;

pub(super) struct Slot {
    pub lines: LineIndexes,
    pub quantity: i64,
}

#[derive(Clone, Copy)]
pub(super) enum Reward {
    PercentOffEach {
        basis_points: i64,
    },
    CentsOffEach(Cents),
    TotalDownTo(Cents),
    /// The first slot holds the `buy` paid units and the last the `get` free units. They may be one slot.
    Free {
        buy: i64,
        get: i64,
        basis_points: i64,
        spread: bool,
    },
}

impl Deal {
    /// `lines` are those that match the rule's own target. Misses if the basket has too few units for an application.
    pub fn new(terms: PoolTerms, basket: &Basket, lines: LineIndexes) -> Result<Self, Miss> {
        let deal = Self::from_terms(terms, basket, lines);
        if deal.takes_sets {
            deal.check_units(basket)?;
        }
        Ok(deal)
    }

    fn from_terms(terms: PoolTerms, basket: &Basket, lines: LineIndexes) -> Self {
        let of_units = |lines, reward, max_applications| Self {
            slots: smallvec![Slot { lines, quantity: 1 }],
            reward,
            max_applications,
            takes_sets: false,
        };
        let of_sets =
            |slots, reward, max_applications| Self { slots, reward, max_applications, takes_sets: true };
        match terms {
            PoolTerms::PercentOff { basis_points, max_units } => {
                of_units(lines, Reward::PercentOffEach { basis_points }, max_units)
            }
            PoolTerms::UnitOff { amount_cents, max_units } => {
                of_units(lines, Reward::CentsOffEach(amount_cents), max_units)
            }
            PoolTerms::UnitPrice { price_cents, max_units } => {
                of_units(lines, Reward::TotalDownTo(price_cents), max_units)
            }
            PoolTerms::BundlePrice { quantity, price_cents, max_sets } => {
                of_sets(smallvec![Slot { lines, quantity }], Reward::TotalDownTo(price_cents), max_sets)
            }
            PoolTerms::BuyXGetY { buy, get, basis_points, get_target, spread, max_sets } => {
                let get_lines = get_target.map_or_else(|| lines.clone(), |target| basket.matching(target));
                let slots =
                    join_slots([Slot { lines, quantity: buy }, Slot { lines: get_lines, quantity: get }]);
                of_sets(slots, Reward::Free { buy, get, basis_points, spread }, max_sets)
            }
            PoolTerms::SetPrice { slots, off, max_sets } => {
                let resolve = |slot: &TargetedSlot| {
                    let mut matching = basket.matching(&slot.target);
                    matching.retain(|line| lines.binary_search(line).is_ok());
                    Slot { lines: matching, quantity: slot.quantity }
                };
                let reward = match off {
                    SetDiscount::DownTo(price_cents) => Reward::TotalDownTo(price_cents),
                    SetDiscount::BasisPoints(basis_points) => Reward::PercentOffEach { basis_points },
                };
                of_sets(join_slots(slots.iter().map(resolve)), reward, max_sets)
            }
        }
    }

    /// The miss names the units that another deal took only if those units would have helped.
    fn check_units(&self, basket: &Basket) -> Result<(), Miss> {
        let runs = basket.units_of(&lines_of([self]));
        if runs.is_empty() {
            return Err(Miss::NoMatchingLines);
        }
        let short = self.short_of_a_set(runs.iter().filter(|run| !run.is_in_deal));
        if short == 0 {
            return Ok(());
        }
        let taken = runs.iter().filter(|run| run.is_in_deal).map(|run| run.count).sum();
        Err(Miss::MinQuantity {
            short,
            taken: if self.short_of_a_set(runs.iter()) < short { taken } else { 0 },
        })
    }

    fn short_of_a_set<'a>(&self, runs: impl Iterator<Item = &'a UnitRun>) -> i64 {
        if let [only] = self.slots.as_slice() {
            return (only.quantity - runs.map(|run| run.count).sum::<i64>()).max(0);
        }
        let offered: SmallVec<[(SlotMask, i64); 16]> =
            runs.map(|run| (self.slots_for(run.line), run.count)).collect();
        let quantities = self.quantities();
        let mut seating = Seating::new(&quantities, offered.iter().map(|&(fits, _)| fits));
        let seated: i64 = offered.iter().map(|&(fits, count)| seating.seat(fits, count)).sum();
        quantities.iter().sum::<i64>() - seated
    }

    fn slots_for(&self, line: usize) -> SlotMask {
        let fitting =
            self.slots.iter().enumerate().filter(|(_, slot)| slot.lines.binary_search(&line).is_ok());
        fitting.map(|(index, _)| 1 << index).sum()
    }

    pub(super) fn quantities(&self) -> SmallVec<[i64; 4]> {
        self.slots.iter().map(|slot| slot.quantity).collect()
    }

    /// How many runs of units fit the deal, counted once for each slot. The solver's memory grows with this number.
    pub fn match_count(&self, basket: &Basket) -> usize {
        let runs_on = |lines: &[usize]| -> usize {
            if basket.run_count() > 0 {
                return basket.units_of(lines).len();
            }
            // No discount has touched a unit, so the runs are the cart's own and need no list.
            lines
                .iter()
                .zip(basket.lines(lines))
                .map(|(&index, line)| UnitRun::of_line(index, line).count())
                .sum()
        };
        self.slots.iter().map(|slot| runs_on(&slot.lines)).sum()
    }
}

/// The lines that fit a slot of any of `deals`, ascending.
pub(super) fn lines_of<'a>(deals: impl IntoIterator<Item = &'a Deal>) -> LineIndexes {
    let mut lines = LineIndexes::new();
    for slot in deals.into_iter().flat_map(|deal| &deal.slots) {
        lines.extend_from_slice(&slot.lines);
    }
    lines.sort_unstable();
    lines.dedup();
    lines
}

/// Makes one slot of those that have the same lines, since one slot is the easier problem.
fn join_slots(slots: impl IntoIterator<Item = Slot>) -> Slots {
    let mut joined = Slots::new();
    for slot in slots {
        match joined.iter_mut().find(|earlier| earlier.lines == slot.lines) {
            Some(earlier) => earlier.quantity += slot.quantity,
            None => joined.push(slot),
        }
    }
    joined
}
