//! A cart in which every unit is an object of its own, and from which cents are taken one at a time.

use std::cmp::Reverse;

use loyalty_tests::Value;

use super::fields::{int, items, unit_prices};

#[derive(Clone, PartialEq)]
pub struct Unit {
    pub line: usize,
    pub price: i64,
    pub floor: i64,
    pub left: i64,
    pub is_in_a_deal: bool,
}

impl Unit {
    /// What rules may still take off.
    pub fn room(&self) -> i64 {
        (self.left - self.floor).max(0)
    }
}

/// Units are named by their index.
#[derive(Clone)]
pub struct Basket<'a> {
    pub cart: &'a Value,
    pub units: Vec<Unit>,
    pub shipping: i64,
}

/// In proportion to the weights. Spare cents go to the largest remainders, and then to the earlier weight.
pub fn share_out(cents: i64, weights: &[i64]) -> Vec<i64> {
    let whole = weights.iter().sum::<i64>().max(1);
    let mut shares: Vec<i64> = weights.iter().map(|weight| cents * weight / whole).collect();
    let mut places: Vec<usize> = (0..weights.len()).collect();
    places.sort_by_key(|&place| Reverse(cents * weights[place] % whole));
    let spare = cents - shares.iter().sum::<i64>();
    places[..spare as usize].iter().for_each(|&place| shares[place] += 1);
    shares
}

impl<'a> Basket<'a> {
    pub fn new(cart: &'a Value) -> Self {
        let mut units = Vec::new();
        for (line, fields) in items(&cart["lines"]).iter().enumerate() {
            let floor = int(&fields["options"]["floor_cents"]);
            let unit = |price| Unit { line, price, floor, left: price, is_in_a_deal: false };
            units.extend(unit_prices(fields).into_iter().map(unit));
        }
        Self { cart, units, shipping: int(&cart["shipping_cents"]) }
    }

    pub fn all(&self) -> Vec<usize> {
        (0..self.units.len()).collect()
    }

    pub fn line_of(&self, unit: usize) -> &Value {
        &self.cart["lines"][self.units[unit].line]
    }

    pub fn in_no_deal(&self, units: &[usize]) -> Vec<usize> {
        units.iter().copied().filter(|&unit| !self.units[unit].is_in_a_deal).collect()
    }

    pub fn dearest_first(&self, mut units: Vec<usize>) -> Vec<usize> {
        units.sort_by_key(|&unit| Reverse(self.units[unit].left));
        units
    }

    pub fn cheapest_first(&self, mut units: Vec<usize>) -> Vec<usize> {
        units.sort_by_key(|&unit| self.units[unit].left);
        units
    }

    pub fn sum(&self, units: &[usize]) -> i64 {
        units.iter().map(|&unit| self.units[unit].left).sum()
    }

    pub fn by_line(&self, units: &[usize], amount: impl Fn(&Unit) -> i64) -> Vec<i64> {
        let mut sums = vec![0; items(&self.cart["lines"]).len()];
        for &unit in units {
            sums[self.units[unit].line] += amount(&self.units[unit]);
        }
        sums
    }

    /// What each line has lost since it was as in `before`.
    pub fn discounts_since(&self, before: &Self) -> Vec<i64> {
        let [was, is] = [before, self].map(|basket| basket.by_line(&self.all(), |unit| unit.left));
        was.iter().zip(is).map(|(was, is)| was - is).collect()
    }

    pub fn use_in_a_deal(&mut self, units: &[usize]) {
        units.iter().for_each(|&unit| self.units[unit].is_in_a_deal = true);
    }

    /// Shares `cents` over the lines of these units by what is left of them. What floors keep is lost.
    pub fn spread(&mut self, cents: i64, units: &[usize]) {
        self.take(share_out(cents, &self.by_line(units, |unit| unit.left)), units);
    }

    /// Goes round and round the units, taking each line's share. Gives the cents for which they had no room.
    pub fn take(&mut self, mut shares: Vec<i64>, units: &[usize]) -> i64 {
        let mut units = units.to_vec();
        units.sort();
        while !units.is_empty() {
            units.retain(|&unit| {
                let unit = &mut self.units[unit];
                let gives = shares[unit.line] > 0 && unit.left > unit.floor;
                shares[unit.line] -= i64::from(gives);
                unit.left -= i64::from(gives);
                gives
            });
        }
        shares.iter().sum()
    }

    /// Cuts what the lines have lost since `before` to `most`, in proportion, and takes that from `units`.
    pub fn cut(&mut self, before: &Self, most: i64, units: &[usize]) {
        let discounts = self.discounts_since(before);
        if discounts.iter().sum::<i64>() > most {
            self.units.iter_mut().zip(&before.units).for_each(|(unit, was)| unit.left = was.left);
            self.take(share_out(most, &discounts), units);
        }
    }
}
