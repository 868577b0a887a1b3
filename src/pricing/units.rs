//! The single units of a cart's lines. Equal units are kept as one run, so that no cost grows with a quantity.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::cart::Line;
use crate::money::{Cents, allocate};

/// Neighbouring units of one line that are alike.
#[derive(Clone, Copy, Debug)]
pub struct UnitRun {
    /// The index of the line in the cart.
    pub line: usize,
    /// How many of the line's units come before this run.
    pub offset: i64,
    pub count: i64,
    /// What is left to pay for each unit.
    pub cents_each: Cents,
    /// The least that a discount may leave of each unit. A unit that costs less to begin with gets no discount.
    pub floor_cents: Cents,
    /// Whether a deal has used these units, paid or free. No later deal can use them.
    pub is_in_deal: bool,
}

impl UnitRun {
    pub fn whole_line(line: usize, count: i64, cents_each: Cents) -> Self {
        Self { line, offset: 0, count, cents_each, floor_cents: 0, is_in_deal: false }
    }

    /// The units of the cart's line at `index`, before discounts. The first of them bear the line's spare cents.
    pub fn of_line(index: usize, line: &Line) -> impl Iterator<Item = Self> {
        let mut plain = Self::whole_line(index, line.quantity.0, line.unit_price_cents.0);
        plain.floor_cents = line.options.floor_cents.0;
        let dearer = plain.take_first(line.spare_cents());
        let dearer = (dearer.count > 0).then(|| Self { cents_each: dearer.cents_each + 1, ..dearer });
        dearer.into_iter().chain((plain.count > 0).then_some(plain))
    }

    /// What these units of `line` cost before discounts.
    pub fn cents_before_discounts(&self, line: &Line) -> Cents {
        self.count * line.unit_price_cents.0 + (line.spare_cents() - self.offset).clamp(0, self.count)
    }

    /// The most that can still come off each unit.
    pub fn room_each(&self) -> Cents {
        (self.cents_each - self.floor_cents).max(0)
    }

    /// Removes and returns the first `count` units, or all the units if there are fewer.
    pub fn take_first(&mut self, count: i64) -> Self {
        let taken = Self { count: count.min(self.count), ..*self };
        self.offset += taken.count;
        self.count -= taken.count;
        taken
    }
}

pub fn sort_in_cart_order(runs: &mut [UnitRun]) {
    runs.sort_unstable_by_key(|run| (run.line, run.offset));
}

/// Runs of one price are put in the cart's order.
pub fn sort_cheapest_first(runs: &mut [UnitRun]) {
    runs.sort_unstable_by_key(|run| (run.cents_each, run.line, run.offset));
}

/// Runs of one price are put in the cart's order.
pub fn sort_dearest_first(runs: &mut [UnitRun]) {
    runs.sort_unstable_by_key(|run| (Reverse(run.cents_each), run.line, run.offset));
}

/// The reverse of `sort_dearest_first`, for popping runs from the end.
pub fn sort_dearest_last(runs: &mut [UnitRun]) {
    runs.sort_unstable_by_key(|run| (run.cents_each, Reverse((run.line, run.offset))));
}

pub fn count_units(runs: &[UnitRun]) -> i64 {
    runs.iter().map(|run| run.count).sum()
}

/// What is left to pay for all the units of `runs`.
pub fn total_cents(runs: &[UnitRun]) -> Cents {
    runs.iter().map(|run| run.count * run.cents_each).sum()
}

/// Each line's index with that line's runs. `runs` must be in the cart's order.
pub fn by_line(runs: &[UnitRun]) -> impl Iterator<Item = (usize, &[UnitRun])> {
    runs.chunk_by(|a, b| a.line == b.line).filter_map(|runs| Some((runs.first()?.line, runs)))
}

/// Joins neighbouring runs that are alike. `runs` must be all the runs of one line, in order.
pub fn join_alike(runs: &mut Vec<UnitRun>) {
    runs.dedup_by(|next, run| {
        let is_alike = run.cents_each == next.cents_each && run.is_in_deal == next.is_in_deal;
        if is_alike {
            run.count += next.count;
        }
        is_alike
    });
}

/// Takes up to `wanted` units out of `runs`, from the front. `allowed` is given a run and the number of its units
/// that are still wanted, and returns how many of those may be taken.
pub fn pick(
    runs: &mut Vec<UnitRun>,
    mut wanted: i64,
    mut allowed: impl FnMut(&UnitRun, i64) -> i64,
) -> Vec<UnitRun> {
    let mut picked = Vec::new();
    for run in runs.iter_mut() {
        let count = allowed(run, wanted.min(run.count));
        if count > 0 {
            picked.push(run.take_first(count));
            wanted -= count;
        }
    }
    runs.retain(|run| run.count > 0);
    picked
}

/// The units of `runs`, each at the price that it has in `priced`. Both hold all the units of one line, in order.
pub fn at_prices_of(runs: &[UnitRun], mut priced: Vec<UnitRun>) -> Vec<UnitRun> {
    let mut repriced = Vec::new();
    for run in runs {
        let same_units = pick(&mut priced, run.count, |_, count| count);
        repriced.extend(same_units.into_iter().map(|units| UnitRun { is_in_deal: run.is_in_deal, ..units }));
    }
    repriced
}

/// Takes `amount` evenly off the units of one line, whose `runs` are in order. What a unit has no room for falls on
/// the other units, and is lost once all are at their floor. Leftover cents fall on the first units that have room.
pub fn subtract_evenly(runs: &mut Vec<UnitRun>, mut amount: Cents) {
    let mut least_room_first: SmallVec<[UnitRun; 4]> = SmallVec::from_slice(runs);
    least_room_first.sort_unstable_by_key(UnitRun::room_each);
    let mut paying_units = count_units(runs);
    let mut off_each = 0;
    // Raise `off_each` until the amount is used up. A run stops paying once `off_each` reaches its room.
    for run in &least_room_first {
        let step = (run.room_each() - off_each).min(amount / paying_units);
        off_each += step;
        amount -= step * paying_units;
        if off_each < run.room_each() {
            break;
        }
        paying_units -= run.count;
    }
    for run in runs.iter_mut() {
        run.cents_each -= off_each.min(run.room_each());
    }
    if amount > 0 {
        let first_paying = pick(runs, amount, |run, count| if run.room_each() > 0 { count } else { 0 });
        runs.extend(first_paying.into_iter().map(|run| UnitRun { cents_each: run.cents_each - 1, ..run }));
        sort_in_cart_order(runs);
    }
}

/// Takes `amount` off `runs`, and adds them to `into`. The amount is shared over their lines in proportion, and evenly
/// within each line. What floors cut from a line's share is lost.
pub fn subtract_in_proportion(mut runs: Vec<UnitRun>, amount: Cents, into: &mut Vec<UnitRun>) {
    if amount == 0 {
        into.append(&mut runs);
    } else if amount == total_cents(&runs) {
        into.extend(
            runs.into_iter().map(|run| UnitRun { cents_each: run.cents_each - run.room_each(), ..run }),
        );
    } else {
        sort_in_cart_order(&mut runs);
        let weights: Vec<Cents> = by_line(&runs).map(|(_, line_runs)| total_cents(line_runs)).collect();
        for ((_, line_runs), share) in by_line(&runs).zip(allocate(amount, &weights)) {
            let mut line_runs = line_runs.to_vec();
            subtract_evenly(&mut line_runs, share);
            into.append(&mut line_runs);
        }
    }
}

/// As `subtract_in_proportion`, and marks the units as used by a deal.
pub fn use_in_deal(mut runs: Vec<UnitRun>, amount: Cents, into: &mut Vec<UnitRun>) {
    for run in &mut runs {
        run.is_in_deal = true;
    }
    subtract_in_proportion(runs, amount, into);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn unit_prices(runs: &[UnitRun]) -> Vec<Cents> {
        runs.iter().flat_map(|run| (0..run.count).map(|_| run.cents_each)).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn subtracting_evenly_is_taking_a_cent_from_each_unit_above_its_floor_in_turn(
            counts_and_prices in prop::collection::vec((1..4_i64, 0..8_i64), 1..6),
            percent in 0..=100_i64,
            floor_cents in 0..4_i64,
        ) {
            let mut line = UnitRun::whole_line(0, i64::MAX, 0);
            let run = |(count, cents_each)| UnitRun { cents_each, floor_cents, ..line.take_first(count) };
            let mut runs = Vec::from_iter(counts_and_prices.into_iter().map(run));
            let amount = total_cents(&runs) * percent / 100;

            let mut expected = unit_prices(&runs);
            let mut owed = amount;
            while owed > 0 && expected.iter().any(|&price| price > floor_cents) {
                for price in expected.iter_mut().filter(|price| **price > floor_cents).take(owed as usize) {
                    *price -= 1;
                    owed -= 1;
                }
            }
            subtract_evenly(&mut runs, amount);
            prop_assert_eq!(unit_prices(&runs), expected);
        }
    }
}
