//! What is due when units come back. Each refund is the total due so far less the earlier ones, so that
//! any split sums to what was paid.

use crate::money::{Cents, allocate, pro_rata};

/// One line of an order, in one refund.
#[derive(Clone, Copy, Debug)]
pub struct Returned {
    pub quantity: i64,
    /// Units returned by earlier refunds, and by those and this one.
    pub before: i64,
    pub after: i64,
    pub paid: Paid,
    pub earns: bool,
}

/// What the customer keeps, priced again, before points.
pub struct Repriced {
    /// With shipping.
    pub total: Cents,
    /// For each of the order's lines.
    pub lines: Vec<Cents>,
}

/// In money, and in points at their value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Paid {
    pub money: Cents,
    pub points: Cents,
}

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
}

pub fn is_all_returned(lines: &[Returned]) -> bool {
    lines.iter().all(|line| line.after == line.quantity)
}

/// `paid` is for the whole order, shipping included, and `refunded` is what has come back of it.
/// `price_of_kept` is given to reprice: the total, before points, of what the customer keeps.
pub fn due(lines: &[Returned], paid: Paid, refunded: Paid, price_of_kept: Option<Cents>) -> Due {
    let total = |part: &dyn Fn(&Returned) -> Cents| lines.iter().map(part).sum::<Cents>();
    let for_lines = Paid { money: total(&|line| line.paid.money), points: total(&|line| line.paid.points) };
    let in_proportion = Paid {
        money: total(&|line| pro_rata(line.paid.money, line.after, line.quantity)),
        points: total(&|line| pro_rata(line.paid.points, line.after, line.quantity)),
    };
    let (due, shipping_money) = match price_of_kept {
        _ if is_all_returned(lines) => {
            (Paid { money: for_lines.money, ..paid }, paid.money - for_lines.money)
        }
        None => (in_proportion, 0),
        Some(price) => {
            // The points come back in proportion, as far as the sum that is due allows.
            let due = (paid.money + paid.points - price).clamp(0, for_lines.money + for_lines.points);
            let points = in_proportion.points.min(due).max(due - for_lines.money);
            (Paid { money: due - points, points }, 0)
        }
    };
    // An earlier refund may have given more of one part than is now due. The other part makes up for it.
    let (money, points) = (due.money - refunded.money, due.points - refunded.points);
    let (money, points_cents) = ((money + points.min(0)).max(0), (points + money.min(0)).max(0));
    Due { line_money: allocate(money, &weights(lines)), shipping_money, points_cents }
}

/// What stays paid in money for the lines that earn, once points worth `points_refunded` have come back in all.
pub fn kept_earning(lines: &[Returned], repriced: Option<&Repriced>, points_refunded: Cents) -> Cents {
    let kept: Vec<Cents> = match repriced {
        None => Vec::from_iter(
            lines.iter().map(|line| line.paid.money - pro_rata(line.paid.money, line.after, line.quantity)),
        ),
        // As if it were a new order, which the points that have not come back paid for.
        Some(Repriced { lines: prices, .. }) => {
            let points = lines.iter().map(|line| line.paid.points).sum::<Cents>() - points_refunded;
            let by_points = allocate(points.clamp(0, prices.iter().sum()), prices);
            prices.iter().zip(by_points).map(|(price, points)| price - points).collect()
        }
    };
    lines.iter().zip(kept).filter(|(line, _)| line.earns).map(|(_, cents)| cents).sum()
}

/// What each line would give in proportion. Where that is nothing at all, its units that came back.
fn weights(lines: &[Returned]) -> Vec<Cents> {
    let step = |line: &Returned| {
        pro_rata(line.paid.money, line.after, line.quantity)
            - pro_rata(line.paid.money, line.before, line.quantity)
    };
    if lines.iter().any(|line| step(line) > 0) {
        lines.iter().map(step).collect()
    } else {
        lines.iter().map(|line| line.after - line.before).collect()
    }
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
            let line = |&(quantity, money, points)| Returned { quantity, before: 0, after: 0, paid: Paid { money, points }, earns: true };
            let mut lines: Vec<_> = bought.iter().map(line).collect();
            let paid = Paid {
                money: shipping.0 + lines.iter().map(|line| line.paid.money).sum::<Cents>(),
                points: shipping.1 + lines.iter().map(|line| line.paid.points).sum::<Cents>(),
            };
            let mut refunded = Paid::default();
            for (choice, price_of_kept) in steps {
                let mut open: Vec<_> = lines.iter_mut().filter(|line| line.after < line.quantity).collect();
                if open.is_empty() {
                    break;
                }
                choice.get_mut(&mut open).after += 1;
                let due = due(&lines, paid, refunded, price_of_kept);
                prop_assert!(due.points_cents >= 0 && due.line_money.iter().all(|&cents| cents >= 0));
                refunded = Paid { money: refunded.money + due.money(), points: refunded.points + due.points_cents };
                prop_assert!(refunded.money <= paid.money && refunded.points <= paid.points);
                lines.iter_mut().for_each(|line| line.before = line.after);
            }
            prop_assert_eq!(refunded, paid);
        }
    }
}
