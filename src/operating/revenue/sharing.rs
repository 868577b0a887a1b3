//! Shares a month's money among the points that were used in it and those that are left.

use chrono::NaiveDate;

use crate::error::Result;
use crate::money::{Cents, narrow};

/// What the ledger has for one month. All the points are bought or bonus points.
#[derive(Clone, Copy, Default)]
pub struct MonthTotals {
    pub sold_cents: Cents,
    pub refunded_cents: Cents,
    /// Redeemed, and not given back by the month's end.
    pub redeemed: i64,
    /// Lapsed, or taken by anything but a redemption or the refund of a purchase.
    pub lapsed: i64,
    /// The change in the points outstanding.
    pub change: i64,
}

pub struct MonthRevenue {
    pub month: NaiveDate,
    pub opening_cents: Cents,
    pub sold_cents: Cents,
    pub refunded_cents: Cents,
    pub redeemed_cents: Cents,
    pub lapsed_cents: Cents,
    pub closing_cents: Cents,
}

/// The money that is deferred, and the points that are outstanding, between two months.
#[derive(Default)]
pub struct Deferred {
    cents: Cents,
    points: i128,
}

impl Deferred {
    pub fn close(&mut self, month: NaiveDate, totals: MonthTotals) -> Result<MonthRevenue> {
        let MonthTotals { sold_cents, refunded_cents, redeemed, lapsed, change } = totals;
        self.points += i128::from(change);
        let sum = i128::from(self.cents) + i128::from(sold_cents) - i128::from(refunded_cents);
        let sum = narrow(sum, "a month's deferred revenue")?;
        let (redeemed, lapsed) = (redeemed.max(0), lapsed.max(0));
        let sharers = i128::from(redeemed) + i128::from(lapsed) + self.points.max(0);
        let share =
            |points: i64| narrow(i128::from(sum) * i128::from(points) / sharers, "a share of revenue");
        let (redeemed_cents, lapsed_cents) =
            if sum < 0 || sharers == 0 { (sum, 0) } else { (share(redeemed)?, share(lapsed)?) };
        let (opening_cents, closing_cents) = (self.cents, sum - redeemed_cents - lapsed_cents);
        self.cents = closing_cents;
        Ok(MonthRevenue {
            month,
            opening_cents,
            sold_cents,
            refunded_cents,
            redeemed_cents,
            lapsed_cents,
            closing_cents,
        })
    }
}
