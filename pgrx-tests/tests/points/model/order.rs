//! An order of one line, and what its refunds give.

use super::book::{Share, Time};

/// The only price rule: so many cents off, from so many units. Repricing can take it away.
pub const DISCOUNT_CENTS: i64 = 700;
pub const DISCOUNT_UNITS: i64 = 3;

pub fn price(units: i64, unit_price: i64) -> i64 {
    (units * unit_price - if units >= DISCOUNT_UNITS { DISCOUNT_CENTS } else { 0 }).max(0)
}

/// In cents.
#[derive(Clone, Copy, Default)]
pub struct Paid {
    pub money: i64,
    pub points: i64,
}

pub struct Order {
    pub member: usize,
    pub units: i64,
    pub unit_price: i64,
    pub returned_units: i64,
    pub paid: Paid,
    pub refunded: Paid,
    pub earning_cents: i64,
    pub redeemed: i64,
    pub spent: Vec<Share>,
    pub lot: usize,
    pub placed_at: Time,
    pub earn_bp: i64,
    pub earn_per_cents: i64,
}

impl Order {
    pub fn units_left(&self) -> i64 {
        self.units - self.returned_units
    }

    pub fn earning(&self) -> i64 {
        self.earning_cents * self.earn_bp / (self.earn_per_cents * 10_000)
    }

    pub fn points_returned(&self) -> i64 {
        (self.redeemed * self.refunded.points).checked_div(self.paid.points).unwrap_or(0)
    }

    /// Gives the money to pay out.
    pub fn take_back(&mut self, units: i64, reprice: bool) -> i64 {
        self.returned_units += units;
        let Self { paid, refunded, .. } = *self;
        let [money, points] = [paid.money, paid.points].map(|cents| cents * self.returned_units / self.units);
        let kept_price = price(self.units_left(), self.unit_price);
        let due = if reprice { paid.money + paid.points - kept_price } else { money + points };
        let now = (due - refunded.money - refunded.points).max(0);
        let now_in_points = (points.max(due - paid.money) - refunded.points).clamp(0, now);
        self.refunded =
            Paid { money: refunded.money + now - now_in_points, points: refunded.points + now_in_points };

        let kept_money =
            if reprice { kept_price - (paid.points - self.refunded.points) } else { paid.money - money };
        self.earning_cents = kept_money.clamp(0, self.earning_cents);
        now - now_in_points
    }
}
