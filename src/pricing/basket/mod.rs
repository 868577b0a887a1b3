//! What is left to pay on a cart, as rules take their discounts off it.

mod matching;

use smallvec::SmallVec;

use super::cart::{Cart, Line};
use super::miss::Miss;
use super::rule::Minimums;
use super::shares::{LineShare, Shares};
use super::units::{
    UnitRun, at_prices_of, by_line, join_alike, sort_in_cart_order, subtract_evenly, total_cents,
};
use crate::money::{Cents, allocate, allocate_within};

/// Indexes into the cart's lines, ascending.
pub type LineIndexes = SmallVec<[usize; 16]>;

/// What a rule would take off a basket. Nothing changes until `Basket::subtract` is given the discount.
pub struct Discount {
    pub amount: Cents,
    taken_from: TakenFrom,
}

impl Discount {
    /// The discount, or a miss if floors have left nothing of the `wanted` cents.
    pub fn unless_floored(self, wanted: Cents) -> Result<Self, Miss> {
        if self.amount == 0 && wanted > 0 { Err(Miss::Floor) } else { Ok(self) }
    }

    pub fn is_on_shipping(&self) -> bool {
        matches!(self.taken_from, TakenFrom::Shipping)
    }
}

enum TakenFrom {
    Shipping,
    /// The shares, by ascending line.
    Lines(Vec<LineShare>),
    /// All the units of some lines, as the discount leaves them, in the cart's order.
    Units(Vec<UnitRun>),
}

/// What becomes of the part of a line's share that the line's floor cuts off.
#[derive(Clone, Copy)]
pub enum CutByFloors {
    Lost,
    /// It falls on the discount's other lines.
    SharedAgain,
}

/// Whether subtracting a discount also works out what is left of each unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnitTracking {
    /// A later rule picks units.
    Needed,
    /// No later rule picks units, so the basket's runs may go stale.
    Skipped,
}

pub struct Basket<'c> {
    cart: &'c Cart<'c>,
    subtotal: Cents,
    has_floors: bool,
    /// What has come off all the lines.
    off_all_lines: Cents,
    shipping_left: Cents,
    left_by_line: Vec<Cents>,
    /// A line has no runs here until a discount touches its units.
    runs_by_line: Vec<Vec<UnitRun>>,
    run_count: usize,
}

impl<'c> Basket<'c> {
    pub fn new(cart: &'c Cart<'c>) -> Self {
        let left_by_line: Vec<Cents> = cart.lines.iter().map(Line::subtotal_cents).collect();
        Self {
            cart,
            subtotal: left_by_line.iter().sum(),
            has_floors: cart.lines.iter().any(|line| line.options.floor_cents.0 > 0),
            off_all_lines: 0,
            shipping_left: cart.shipping_cents.0,
            left_by_line,
            runs_by_line: Vec::new(),
            run_count: 0,
        }
    }

    /// What all the lines cost before discounts.
    pub fn subtotal(&self) -> Cents {
        self.subtotal
    }

    pub fn cart(&self) -> &'c Cart<'c> {
        self.cart
    }

    /// What has come off all the lines.
    pub fn off_all_lines(&self) -> Cents {
        self.off_all_lines
    }

    /// What `lines` count for toward a minimum.
    pub fn cents_toward(&self, minimums: Minimums, lines: &[usize]) -> Cents {
        match minimums {
            Minimums::BeforeDiscounts => self.lines(lines).map(Line::subtotal_cents).sum(),
            Minimums::AfterDiscounts => lines.iter().map(|&line| self.left_on(line)).sum(),
        }
    }

    pub fn line_count(&self) -> usize {
        self.left_by_line.len()
    }

    /// How many runs of units the basket holds, over all its lines.
    pub fn run_count(&self) -> usize {
        self.run_count
    }

    pub fn lines(&self, indexes: &[usize]) -> impl Iterator<Item = &Line<'c>> {
        indexes.iter().filter_map(|&index| self.cart.lines.get(index))
    }

    pub fn left_by_line(&self) -> &[Cents] {
        &self.left_by_line
    }

    pub fn shipping_left(&self) -> Cents {
        self.shipping_left
    }

    fn left_on(&self, line: usize) -> Cents {
        self.left_by_line.get(line).copied().unwrap_or(0)
    }

    /// The most that can still come off a line. Its units start within a cent of each other, so either none of them
    /// is below the floor, or none is above it.
    pub fn room_on(&self, index: usize) -> Cents {
        let floor_of = |line: &Line| line.options.floor_cents.0.saturating_mul(line.quantity.0);
        (self.left_on(index) - self.cart.lines.get(index).map_or(0, floor_of)).max(0)
    }

    /// All the units of `lines`, in the cart's order.
    pub fn units_of(&self, lines: &[usize]) -> Vec<UnitRun> {
        // Picking units usually splits a run or two.
        let mut all = Vec::with_capacity(lines.len() + 2);
        for (&index, line) in lines.iter().zip(self.lines(lines)) {
            match self.runs_by_line.get(index).filter(|runs| !runs.is_empty()) {
                Some(runs) => all.extend(runs),
                None => all.extend(UnitRun::of_line(index, line)),
            }
        }
        all
    }

    /// A discount on shipping. `amount_of` is given what is left of the shipping, and the discount is at most that.
    pub fn off_shipping(&self, amount_of: impl FnOnce(Cents) -> Cents) -> Discount {
        let amount = amount_of(self.shipping_left).min(self.shipping_left);
        Discount { amount, taken_from: TakenFrom::Shipping }
    }

    /// A discount that is shared over `lines` in proportion to what is left on each. `amount_of` is given what is
    /// left on them all, and the discount is at most that.
    pub fn off_lines(
        &self,
        lines: &[usize],
        cut_by_floors: CutByFloors,
        amount_of: impl FnOnce(Cents) -> Cents,
    ) -> Result<Discount, Miss> {
        let weights: SmallVec<[Cents; 16]> = lines.iter().map(|&line| self.left_on(line)).collect();
        let left = weights.iter().sum();
        let wanted = amount_of(left).min(left);
        if !self.has_floors {
            let shares = match lines {
                &[line] => vec![(line, wanted)],
                _ => lines.iter().copied().zip(allocate(wanted, &weights)).collect(),
            };
            return Ok(Discount { amount: wanted, taken_from: TakenFrom::Lines(shares) });
        }
        let rooms = Vec::from_iter(lines.iter().map(|&line| self.room_on(line)));
        let cents = match cut_by_floors {
            CutByFloors::SharedAgain => allocate_within(wanted, &weights, &rooms),
            CutByFloors::Lost => allocate(wanted, &weights)
                .into_iter()
                .zip(rooms)
                .map(|(share, room)| share.min(room))
                .collect(),
        };
        let amount = cents.iter().sum();
        let shares = lines.iter().copied().zip(cents).collect();
        Discount { amount, taken_from: TakenFrom::Lines(shares) }.unless_floored(wanted)
    }

    /// The discount that brings units down to the prices in `runs`. The runs may be in any order, but must hold
    /// every unit that `units_of` gave.
    pub fn down_to(&self, mut runs: Vec<UnitRun>) -> Discount {
        sort_in_cart_order(&mut runs);
        let amount = self.shares_down_to(&runs).map(|(_, cents)| cents).sum();
        Discount { amount, taken_from: TakenFrom::Units(runs) }
    }

    /// A discount of `amount`, shared over the lines as `discount` is. The units of a deal stay in that deal.
    pub fn cut(&self, discount: Discount, amount: Cents) -> Discount {
        let cut_shares = |shares: Vec<LineShare>| {
            let (lines, cents): (Vec<usize>, Vec<Cents>) = shares.into_iter().unzip();
            lines.into_iter().zip(allocate(amount, &cents))
        };
        let taken_from = match discount.taken_from {
            TakenFrom::Shipping => TakenFrom::Shipping,
            TakenFrom::Lines(shares) => TakenFrom::Lines(cut_shares(shares).collect()),
            TakenFrom::Units(runs) => {
                let lines = by_line(&runs).zip(cut_shares(self.shares_down_to(&runs).collect()));
                let cut_line = |((line, runs), (_, cents)): ((usize, &[UnitRun]), LineShare)| {
                    let mut runs = at_prices_of(runs, self.units_of(&[line]));
                    subtract_evenly(&mut runs, cents);
                    runs
                };
                TakenFrom::Units(lines.flat_map(cut_line).collect())
            }
        };
        Discount { amount, taken_from }
    }

    fn shares_down_to(&self, runs: &[UnitRun]) -> impl Iterator<Item = LineShare> {
        by_line(runs).map(|(line, runs)| (line, self.left_on(line) - total_cents(runs)))
    }

    /// Takes `discount` off the basket, and returns what came off each line.
    pub fn subtract(&mut self, discount: Discount, tracking: UnitTracking) -> Shares {
        if tracking == UnitTracking::Needed {
            self.subtract_from_units(&discount);
        }
        let mut shares = match discount.taken_from {
            TakenFrom::Shipping => {
                self.shipping_left -= discount.amount;
                Vec::new()
            }
            TakenFrom::Lines(shares) => shares,
            TakenFrom::Units(runs) => self.shares_down_to(&runs).collect(),
        };
        shares.retain(|&(_, cents)| cents > 0);
        self.subtract_from_lines(shares.iter().copied());
        Shares::new(shares, self.line_count())
    }

    /// Takes `shares` off their lines, and leaves the runs stale.
    pub fn subtract_from_lines(&mut self, shares: impl Iterator<Item = LineShare>) {
        for (line, cents) in shares {
            if let Some(left) = self.left_by_line.get_mut(line) {
                *left -= cents;
                self.off_all_lines += cents;
            }
        }
    }

    fn subtract_from_units(&mut self, discount: &Discount) {
        match &discount.taken_from {
            TakenFrom::Shipping => {}
            TakenFrom::Lines(shares) => {
                for &(line, cents) in shares {
                    let mut runs = self.units_of(&[line]);
                    subtract_evenly(&mut runs, cents);
                    self.replace_runs(line, runs);
                }
            }
            TakenFrom::Units(runs) => {
                for (line, runs) in by_line(runs) {
                    self.replace_runs(line, runs.to_vec());
                }
            }
        }
    }

    fn replace_runs(&mut self, line: usize, mut runs: Vec<UnitRun>) {
        join_alike(&mut runs);
        self.runs_by_line.resize_with(self.left_by_line.len(), Vec::new);
        if let Some(old_runs) = self.runs_by_line.get_mut(line) {
            self.run_count = self.run_count - old_runs.len() + runs.len();
            *old_runs = runs;
        }
    }

    /// What has come off the shipping.
    pub fn shipping_discount(&self) -> Cents {
        self.cart.shipping_cents.0 - self.shipping_left
    }

    /// What has come off each line.
    pub fn into_line_discounts(self) -> Vec<Cents> {
        let lines = self.left_by_line.into_iter().zip(&self.cart.lines);
        lines.map(|(left, line)| line.subtotal_cents() - left).collect()
    }
}
