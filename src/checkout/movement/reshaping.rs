//! The ways in which a change makes an order's next position out of another.

use super::breakdown::{Breakdown, LineAmounts};
use crate::money::{Cents, allocate, pro_rata};

impl Breakdown {
    /// Takes the part of `returned[i]` units off each amount of line `i`. Each part is rounded down, and `rounding`
    /// takes up what that leaves between the money and the other amounts.
    pub fn without_units(&self, returned: &[i64]) -> Self {
        let mut after = self.clone();
        for (index, (row, &units)) in
            after.rows.iter_mut().zip(returned).enumerate().filter(|(_, (_, units))| **units > 0)
        {
            let before = *row;
            let kept = |cents: Cents| cents - pro_rata(cents, units, before.quantity);
            let mut discount = 0;
            for cents in after.rules.iter_mut().filter_map(|rule| rule.cents.get_mut(index)) {
                *cents = kept(*cents);
                discount += *cents;
            }
            *row = LineAmounts {
                quantity: before.quantity - units,
                gross: kept(before.gross),
                discount,
                allowance: kept(before.allowance),
                points: kept(before.points),
                rounding: 0,
            };
            row.rounding = kept(before.money()) - row.money();
        }
        after
    }

    /// Has points worth `cents` pay for the position, in place of those that did. As in a new order, they pay for the
    /// redeemable lines first, in proportion, but `for_shipping` of them stay with the shipping as far as it costs that
    /// much. `is_redeemable` has an element for each line.
    pub fn pay_with_points(&mut self, cents: Cents, for_shipping: Cents, is_redeemable: &[bool]) {
        for row in &mut self.rows {
            (row.points, row.rounding) = (0, 0);
            // The rules' parts of a part return can add up to a few cents more than the kept units cost.
            row.rounding = (-row.money()).max(0);
        }
        let shipping_price = self.shipping().money();
        let prices = Vec::from_iter(self.redeemable_prices(is_redeemable));
        let for_lines = (cents - for_shipping.min(shipping_price)).clamp(0, prices.iter().sum());
        let mut shares = allocate(for_lines, &prices);
        shares.push((cents - for_lines).min(shipping_price));
        self.rows.iter_mut().zip(shares).for_each(|(row, share)| row.points = share);
    }

    /// The most that points could pay of the position.
    pub fn redeemable_cents(&self, is_redeemable: &[bool]) -> Cents {
        self.redeemable_prices(is_redeemable).sum::<Cents>() + self.shipping().price()
    }

    fn redeemable_prices(&self, is_redeemable: &[bool]) -> impl Iterator<Item = Cents> {
        self.lines()
            .iter()
            .zip(is_redeemable)
            .map(|(line, &is_redeemable)| if is_redeemable { line.price() } else { 0 })
    }

    /// Takes each of `allowances` off its row's money, down to 0, and gives what was really taken.
    pub fn take_allowances(&mut self, allowances: &[Cents]) -> Vec<Cents> {
        let take = |(row, &allowance): (&mut LineAmounts, &Cents)| {
            let taken = allowance.min(row.money());
            row.allowance += taken;
            taken
        };
        self.rows.iter_mut().zip(allowances).map(take).collect()
    }

    /// Makes the position's money come to what really `stays_paid`, through the `allowance` of the kept lines. The
    /// shipping takes what they cannot.
    pub fn adjust_money_to(&mut self, stays_paid: Cents) {
        let uncollected = self.money() - stays_paid;
        let mut weights = Vec::from_iter(self.lines().iter().map(LineAmounts::money));
        let line_money: Cents = weights.iter().sum();
        if uncollected < 0 && line_money == 0 {
            weights = self.lines().iter().map(|line| line.quantity).collect();
        }
        let mut shares = if uncollected >= 0 {
            allocate(uncollected.min(line_money), &weights)
        } else {
            allocate(-uncollected, &weights).into_iter().map(|share| -share).collect()
        };
        shares.push(uncollected - shares.iter().sum::<Cents>());
        self.rows.iter_mut().zip(shares).for_each(|(row, share)| row.allowance += share);
    }
}

/// What is left of an allowance when `gone` of its line's `kept` units are returned or amended away.
pub fn allowance_left(allowance: Cents, gone: i64, kept: i64) -> Cents {
    allowance - pro_rata(allowance, gone, kept)
}
