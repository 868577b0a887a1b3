//! Turns a plan back into the cart's own units, and rounds each rule's saving to cents.

use std::cmp::Reverse;

use super::problem::{Bid, Problem, Units};
use super::saving::Portion;
use super::score::{Exact, ONE_CENT, exact};
use crate::money::{Cents, WHOLE_BASIS_POINTS, allocate};
use crate::pricing::basket::{Basket, Discount, LineIndexes};
use crate::pricing::units::{UnitRun, subtract_evenly};

/// The units that one deal has been given, in the cart's order.
pub struct Award {
    pub(super) runs: Vec<AwardedRun>,
}

pub(super) struct AwardedRun {
    pub run: UnitRun,
    pub saving_each: Exact,
}

/// An award for each bid. Within a class, the earlier rule and then the larger saving get the earlier units.
pub(super) fn hand_out(mut problem: Problem, mut portions: Vec<(usize, Portion)>) -> Vec<Award> {
    add_fallbacks(&problem, &mut portions);
    let key = |(bid, portion): &(usize, Portion)| (*bid, portion.units.class, Reverse(portion.saving_each));
    portions.sort_unstable_by_key(key);
    portions.dedup_by(|next, kept| {
        let is_alike = key(next) == key(kept);
        if is_alike {
            kept.1.units.count += next.1.units.count;
        }
        is_alike
    });

    let empty_award = |bid: &Bid| Award { runs: Vec::with_capacity(bid.fitting_classes.len()) };
    let mut awards = Vec::from_iter(problem.bids.iter().map(empty_award));
    problem.classes.iter_mut().for_each(|class| class.runs.reverse());
    for (bid, Portion { units: Units { class, mut count }, saving_each }) in portions {
        let runs = &mut problem.classes[class].runs;
        while count > 0
            && let Some(earliest) = runs.last_mut()
        {
            let mut run = earliest.take_first(count);
            if earliest.count == 0 {
                runs.pop();
            }
            count -= run.count;
            run.is_in_deal |= problem.bids[bid].takes_sets;
            awards[bid].runs.push(AwardedRun { run, saving_each });
        }
    }
    for award in &mut awards {
        award.runs.sort_unstable_by_key(|awarded| (awarded.run.line, awarded.run.offset));
    }
    awards
}

/// Adds the portions of the units that `portions` leave, each with its bid.
fn add_fallbacks(problem: &Problem, portions: &mut Vec<(usize, Portion)>) {
    let mut left = Vec::from_iter(problem.classes.iter().map(|class| class.count));
    for (_, portion) in portions.iter() {
        left[portion.units.class] -= portion.units.count;
    }
    for (class, count) in left.into_iter().enumerate().filter(|&(_, count)| count > 0) {
        if let Some(bid) = problem.classes[class].fallback {
            let single = [Units { class, count: 1 }];
            let for_all = |portion| (bid, Portion { units: Units { class, count }, ..portion });
            portions.extend(problem.portions(bid, &single).map(for_all));
        }
    }
}

impl Award {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// The saving, rounded half up.
    pub fn amount(&self) -> Cents {
        whole_cents(total_saving(&self.runs) + ONE_CENT / 2)
    }

    /// The discount that takes `amount` off the award's units. An amount below `Award::amount` is shared over the lines
    /// in proportion. The basket must have the award's units as they were when the pool was solved.
    pub fn discount(&self, basket: &Basket, amount: Cents) -> Discount {
        let mut discounted = Vec::with_capacity(self.runs.len() + 2);
        let shares = self.line_shares();
        if amount == self.amount() {
            for (awarded, share) in self.by_line().zip(shares) {
                subtract_savings(awarded, share, &mut discounted);
            }
        } else {
            for (awarded, share) in self.by_line().zip(allocate(amount, &shares)) {
                let mut runs = Vec::from_iter(awarded.iter().map(|awarded| awarded.run));
                subtract_evenly(&mut runs, share);
                discounted.append(&mut runs);
            }
        }
        let lines: LineIndexes = self.by_line().map(|awarded| awarded[0].run.line).collect();
        basket.down_to(replace_units(basket.units_of(&lines), &discounted))
    }

    fn by_line(&self) -> impl Iterator<Item = &[AwardedRun]> {
        self.runs.chunk_by(|a, b| a.run.line == b.run.line)
    }

    /// Each line has the whole cents of its saving. Leftover cents go to the largest remainders, and then the earlier line.
    fn line_shares(&self) -> Vec<Cents> {
        let mut shares = Vec::with_capacity(self.runs.len());
        let mut remainders = Vec::new();
        for (index, saving) in self.by_line().map(total_saving).enumerate() {
            shares.push(whole_cents(saving));
            if fraction(saving) > 0 {
                remainders.push((Reverse(fraction(saving)), index));
            }
        }
        remainders.sort_unstable();
        let leftover = self.amount() - shares.iter().sum::<Cents>();
        for &(_, index) in remainders.iter().take(leftover as usize) {
            shares[index] += 1;
        }
        shares
    }
}

pub(super) fn total_saving(runs: &[AwardedRun]) -> Exact {
    runs.iter().map(|awarded| awarded.saving_each * Exact::from(awarded.run.count)).sum()
}

/// A saving is a part of the cart's total, so its cents fit. Dividing 128 bits is several times slower, and ordinary
/// prices never need it.
fn whole_cents(saving: Exact) -> Cents {
    i64::try_from(saving).map_or_else(|_| (saving / ONE_CENT) as Cents, |saving| saving / WHOLE_BASIS_POINTS)
}

fn fraction(saving: Exact) -> Exact {
    saving - exact(whole_cents(saving))
}

/// Takes `share` off the awarded units of one line, and adds the units to `into`. Each unit has the whole cents of its
/// saving. Leftover cents fall on the first units whose saving has a fraction, which are above their floors still.
fn subtract_savings(awarded: &[AwardedRun], share: Cents, into: &mut Vec<UnitRun>) {
    let mut leftover =
        share - awarded.iter().map(|each| whole_cents(each.saving_each) * each.run.count).sum::<Cents>();
    for &AwardedRun { mut run, saving_each } in awarded {
        run.cents_each -= whole_cents(saving_each);
        if leftover > 0 && fraction(saving_each) > 0 {
            let rounded_up = run.take_first(leftover);
            leftover -= rounded_up.count;
            into.push(UnitRun { cents_each: rounded_up.cents_each - 1, ..rounded_up });
        }
        if run.count > 0 {
            into.push(run);
        }
    }
}

/// `all`, with `changed` in the place of the same units. Both are in the cart's order.
fn replace_units(all: Vec<UnitRun>, changed: &[UnitRun]) -> Vec<UnitRun> {
    let mut replaced = Vec::with_capacity(all.len() + 2 * changed.len());
    let mut changed = changed.iter().peekable();
    let mut to_skip = 0;
    for mut run in all {
        while run.count > 0 {
            if to_skip > 0 {
                to_skip -= run.take_first(to_skip).count;
            } else if let Some(next) =
                changed.next_if(|next| (next.line, next.offset) == (run.line, run.offset))
            {
                replaced.push(*next);
                to_skip = next.count;
            } else {
                let next_on_line = changed.peek().filter(|next| next.line == run.line);
                replaced
                    .push(run.take_first(next_on_line.map_or(run.count, |next| next.offset - run.offset)));
            }
        }
    }
    replaced
}
