//! How much is due when units come back, of an order that has never had an allowance.
//!
//! Each refund is all that is due so far, less what the earlier refunds gave. So however an order is returned, the
//! refunds add up to what was paid.

use crate::money::{Cents, allocate, pro_rata};

/// One line of an order, in one refund.
#[derive(Clone, Copy, Debug)]
pub struct LineReturn {
    pub quantity: i64,
    /// The units that earlier refunds returned.
    pub returned_before: i64,
    /// The units returned in all, this refund's included.
    pub returned_after: i64,
    /// What was paid for all of the line's units.
    pub paid: Paid,
    pub earns: bool,
    pub is_redeemable: bool,
}

impl LineReturn {
    pub fn kept(&self) -> i64 {
        self.quantity - self.returned_after
    }

    pub fn returned_now(&self) -> i64 {
        self.returned_after - self.returned_before
    }

    /// The part of the line's price that `units` of it stand for.
    fn paid_for(&self, units: i64) -> Paid {
        let part = |cents| pro_rata(cents, units, self.quantity);
        Paid { money: part(self.paid.money), points: part(self.paid.points) }
    }
}

/// What a refund leaves of an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    SomeUnits,
    OnlyShipping,
    Nothing,
}

/// A payment, or the refund of one: so many cents in money, and so many cents' worth of points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Paid {
    pub money: Cents,
    pub points: Cents,
}

impl Paid {
    fn sum(parts: impl Iterator<Item = Self>) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            money: sum.money + part.money,
            points: sum.points + part.points,
        })
    }

    fn total(self) -> Cents {
        self.money + self.points
    }
}

/// What one refund gives back.
#[derive(Debug, PartialEq, Eq)]
pub struct Due {
    pub line_money: Vec<Cents>,
    pub shipping_money: Cents,
    pub points_cents: Cents,
}

impl Due {
    pub fn money(&self) -> Cents {
        self.line_money.iter().sum::<Cents>() + self.shipping_money
    }

    /// Gives back `cents` more in points, and as much less money for the lines, down to 0.
    pub fn shift_to_points(&mut self, cents: Cents, lines: &[LineReturn]) {
        self.points_cents += cents;
        self.line_money = share_over_lines((self.line_money.iter().sum::<Cents>() - cents).max(0), lines);
    }
}

/// `paid` is for the whole order with its shipping, and `refunded` is what earlier refunds gave back of that.
/// `repriced_cents` is the new price of what the customer keeps, if the refund reprices.
pub fn due(
    lines: &[LineReturn],
    rest: Rest,
    paid: Paid,
    refunded: Paid,
    repriced_cents: Option<Cents>,
) -> Due {
    let paid_for_lines = Paid::sum(lines.iter().map(|line| line.paid));
    let paid_for_returned = Paid::sum(lines.iter().map(|line| line.paid_for(line.returned_after)));
    let mut shipping_money = 0;
    let due_in_all = if rest == Rest::Nothing {
        shipping_money = paid.money - paid_for_lines.money;
        Paid { money: paid_for_lines.money, points: paid.points }
    } else if let Some(repriced_cents) = repriced_cents {
        let total = (paid.total() - repriced_cents).clamp(0, paid_for_lines.total());
        // The points come back in proportion to the units, as far as the total allows.
        let points = paid_for_returned.points.min(total).max(total - paid_for_lines.money);
        Paid { money: total - points, points }
    } else {
        paid_for_returned
    };
    // An earlier refund may have given more money than is due now, or more points. The other part makes up for it.
    let (money, points) = (due_in_all.money - refunded.money, due_in_all.points - refunded.points);
    let (money, points_cents) = ((money + points.min(0)).max(0), (points + money.min(0)).max(0));
    Due { line_money: share_over_lines(money, lines), shipping_money, points_cents }
}

/// The money that stays paid for the lines that earn points. `points_refunded` is the value of all the points that
/// have come back, this refund's included. `new_prices` has a price for each line if the refund reprices.
pub fn earning_cents_kept(
    lines: &[LineReturn],
    new_prices: Option<&[Cents]>,
    points_refunded: Cents,
) -> Cents {
    let money_kept: Vec<Cents> = match new_prices {
        None => lines.iter().map(|line| line.paid.money - line.paid_for(line.returned_after).money).collect(),
        // The rest counts as a new order, toward which the points that have not come back are paid.
        Some(line_cents) => {
            let points_kept = lines.iter().map(|line| line.paid.points).sum::<Cents>() - points_refunded;
            let redeemable = |(line, &cents): (&LineReturn, _)| if line.is_redeemable { cents } else { 0 };
            let weights = Vec::from_iter(lines.iter().zip(line_cents).map(redeemable));
            let paid_by_points = allocate(points_kept.clamp(0, weights.iter().sum()), &weights);
            line_cents.iter().zip(paid_by_points).map(|(price, points)| price - points).collect()
        }
    };
    lines.iter().zip(money_kept).filter(|(line, _)| line.earns).map(|(_, cents)| cents).sum()
}

/// Shares a refund's money by what was paid for the units that come back now or, if those were all free, by their
/// number. A refund that only reprices shares it by the units that are kept.
pub fn share_over_lines(money: Cents, lines: &[LineReturn]) -> Vec<Cents> {
    let paid_for_these_units: fn(&LineReturn) -> Cents =
        |line| line.paid_for(line.returned_after).money - line.paid_for(line.returned_before).money;
    let weight = [paid_for_these_units, LineReturn::returned_now]
        .into_iter()
        .find(|weight| lines.iter().any(|line| weight(line) > 0))
        .unwrap_or(LineReturn::kept);
    allocate(money, &Vec::from_iter(lines.iter().map(weight)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn any_refunds_with_any_repricing_return_exactly_what_was_paid(
            bought in prop::collection::vec((1..4_i64, 0..3000_i64, 0..500_i64), 1..5),
            shipping in (0..500_i64, 0..100_i64),
            steps in prop::collection::vec((any::<prop::sample::Index>(), prop::option::of(0..9000_i64)), 12),
        ) {
            let line = |&(quantity, money, points)| LineReturn { quantity, returned_before: 0, returned_after: 0, paid: Paid { money, points }, earns: true, is_redeemable: true };
            let mut lines: Vec<_> = bought.iter().map(line).collect();
            let paid = Paid {
                money: shipping.0 + lines.iter().map(|line| line.paid.money).sum::<Cents>(),
                points: shipping.1 + lines.iter().map(|line| line.paid.points).sum::<Cents>(),
            };
            let mut refunded = Paid::default();
            for (choice, price_of_kept) in steps {
                let mut open: Vec<_> = lines.iter_mut().filter(|line| line.returned_after < line.quantity).collect();
                if open.is_empty() {
                    break;
                }
                choice.get_mut(&mut open).returned_after += 1;
                let rest = if lines.iter().all(|line| line.kept() == 0) { Rest::Nothing } else { Rest::SomeUnits };
                let due = due(&lines, rest, paid, refunded, price_of_kept);
                prop_assert!(due.points_cents >= 0 && due.line_money.iter().all(|&cents| cents >= 0));
                refunded = Paid { money: refunded.money + due.money(), points: refunded.points + due.points_cents };
                prop_assert!(refunded.money <= paid.money && refunded.points <= paid.points);
                lines.iter_mut().for_each(|line| line.returned_before = line.returned_after);
            }
            prop_assert_eq!(refunded, paid);
        }
    }
}
