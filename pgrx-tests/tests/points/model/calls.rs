//! The points calls on the naive ledger. Each returns the row that the real call should.

use std::collections::BTreeMap;

use chrono::{Datelike, Days, TimeDelta};

use super::book::{Book, EARNED, Hold, OTHER, Share, Time};
use super::order::{DISCOUNT_UNITS, Order, Paid, price};
use super::purchases::Purchase;
use super::status::GOLD_BONUS_BP;

/// What changes from one version of the settings to the next, with `Book::expiry_months`.
#[derive(Clone, Copy, Default)]
pub struct Terms {
    pub price_per_1000: i64,
    /// From 2,000 points. It is twice as much from 5,000.
    pub bonus_bp: i64,
    pub earn_per_cents: i64,
    pub pending_days: u64,
    pub redeem_points: i64,
    pub redeem_cents: i64,
    /// Of each of the `OFFERS`.
    pub per_member_limit: usize,
    pub is_status_by_year: bool,
    pub keep_months: u32,
}

/// What a later call can undo, and how much of it is left.
pub enum Original {
    Earning { lot: usize, left: i64 },
    Spending(Vec<Share>),
    Hold { hold: usize, captured: Vec<Share> },
    Purchase(Purchase),
}

pub struct Model {
    pub book: Book,
    pub terms: Terms,
    /// With its member and the number of its call, which is also its key.
    pub originals: Vec<(usize, usize, Original)>,
    pub orders: Vec<(usize, Order)>,
    /// Every version of the settings, with the time when it was written.
    pub history: Vec<(Time, Terms)>,
    pub allowances: Vec<(usize, i32, i64)>,
    pub status_points: Vec<(usize, Time, i64)>,
    /// The end of each member's grant of gold.
    pub grants: BTreeMap<usize, Time>,
}

impl Model {
    pub fn new(book: Book) -> Self {
        let (terms, originals, orders, history, allowances, status_points, grants) = Default::default();
        Self { book, terms, originals, orders, history, allowances, status_points, grants }
    }

    pub fn bought_ytd(&self, member: usize) -> i64 {
        let this_year = self.allowances.iter().filter(|a| a.0 == member && a.1 == self.book.now.year());
        this_year.map(|allowance| allowance.2).sum()
    }

    pub fn yes(&self, member: usize, points: i64) -> String {
        format!("t|NULL|{points}|{}|f", self.book.balance(member))
    }

    pub fn no(&self, member: usize, reason: &str) -> String {
        format!("f|{reason}|0|{}|f", self.book.balance(member))
    }

    pub fn remember(&mut self, member: usize, original: Original) {
        self.originals.push((member, self.book.call, original));
    }

    pub fn earn(&mut self, member: usize, points: i64, expires_at: Option<Time>) -> String {
        let expires_at = expires_at.unwrap_or(self.book.usual_expiry());
        let lot = self.book.entry(member, "earn", |book| book.add_lot(member, EARNED, points, expires_at));
        self.remember(member, Original::Earning { lot, left: points });
        self.yes(member, points)
    }

    pub fn redeem(&mut self, member: usize, points: i64) -> String {
        if points > self.book.balance(member) {
            return self.no(member, "insufficient");
        }
        let spent = self.book.entry(member, "redeem", |book| book.spend(member, points));
        self.remember(member, Original::Spending(spent));
        self.yes(member, points)
    }

    pub fn transfer(&mut self, member: usize, recipient: usize, points: i64) -> String {
        if points > self.book.balance(member) {
            return self.no(member, "insufficient");
        }
        let shares = self.book.entry(member, "transfer_out", |book| book.take(member, points));
        self.book.entry(recipient, "transfer_in", |book| {
            for (lot, points) in shares {
                book.add_lot(recipient, book.lots[lot].source, points, book.lots[lot].expires_at);
                book.flows.pop();
            }
        });
        self.yes(member, points)
    }

    pub fn hold(&mut self, member: usize, points: i64, hours: i64) -> String {
        if points > self.book.balance(member) {
            return self.no(member, "insufficient");
        }
        self.book.entry(member, "hold", |book| {
            let shares = book.take(member, points);
            shares.iter().for_each(|&(lot, points)| book.lots[lot].held += points);
            book.holds.push(Hold {
                member,
                shares,
                deadline: book.now + TimeDelta::hours(hours),
                status: "held",
            });
        });
        self.remember(member, Original::Hold { hold: self.book.holds.len() - 1, captured: Vec::new() });
        self.yes(member, points)
    }

    /// Nothing when the hold has ended in this way already, which would make the call a repeat.
    pub fn end_hold(&mut self, original: usize, capture: Option<i64>) -> Option<String> {
        let (member, _, Original::Hold { hold, captured }) = &mut self.originals[original] else {
            unreachable!()
        };
        let (member, status) = (*member, self.book.holds[*hold].status);
        let held: i64 = self.book.holds[*hold].shares.iter().map(|share| share.1).sum();
        let (kind, ending) =
            if capture.is_some() { ("capture", "captured") } else { ("release", "released") };
        if status != "held" {
            return (status != ending).then(|| self.no(member, status));
        }
        if capture > Some(held) {
            return Some(self.no(member, "over_capture"));
        }
        *captured = self.book.entry(member, kind, |book| book.end_hold(*hold, ending, capture.unwrap_or(0)));
        Some(self.yes(member, capture.unwrap_or(held)))
    }

    pub fn reverse(&mut self, original: usize, points: i64) -> String {
        let (member, _, original) = &mut self.originals[original];
        let member = *member;
        match original {
            Original::Hold { hold, .. } if self.book.holds[*hold].status != "captured" => {
                return self.no(member, "not_captured");
            }
            Original::Earning { lot, left } if points <= *left => {
                *left -= points;
                self.book.entry(member, "reverse", |book| {
                    let missing = book.revoke(*lot, points);
                    book.charge(member, missing);
                });
            }
            Original::Spending(spent) | Original::Hold { captured: spent, .. }
                if points <= spent.iter().map(|share| share.1).sum() =>
            {
                self.book.entry(member, "reverse", |book| book.unspend(spent, points));
            }
            _ => return self.no(member, "over_refund"),
        }
        self.yes(member, points)
    }

    pub fn adjust(&mut self, member: usize, points: i64) -> String {
        self.book.entry(member, "adjust", |book| {
            if points > 0 {
                book.add_lot(member, OTHER, points, book.usual_expiry());
            } else {
                book.charge(member, -points);
            }
        });
        self.yes(member, points)
    }

    /// A dated lot, one with no date, purchases of the year, and status points from `earned_at`.
    pub fn import(&mut self, member: usize, amounts: [i64; 4], expires_at: Time, earned_at: Time) -> String {
        let [dated, undated, bought_ytd, status_points] = amounts;
        self.book.entry(member, "import", |book| {
            book.add_lot(member, OTHER, dated, expires_at);
            book.add_lot(member, OTHER, undated, book.usual_expiry());
        });
        self.allowances.push((member, self.book.now.year(), bought_ytd));
        self.status_points.push((member, earned_at, status_points));
        self.yes(member, dated + undated)
    }

    /// An order of one line: its points redeemed, their cents, and its points earned.
    pub fn place_order(&mut self, member: usize, units: i64, unit_price: i64, offered: i64) -> String {
        let Terms { redeem_points, redeem_cents, earn_per_cents, pending_days, .. } = self.terms;
        let total = price(units, unit_price);
        let points_cents = (offered * redeem_cents / redeem_points).min(total);
        let redeemed = (points_cents * redeem_points + redeem_cents - 1) / redeem_cents;
        if redeemed > self.book.balance(member).max(0) {
            return "23514".to_owned();
        }
        let mut order = Order {
            member,
            units,
            returned_units: 0,
            unit_price,
            paid: Paid { money: total - points_cents, points: points_cents },
            refunded: Paid::default(),
            earning_cents: total - points_cents,
            redeemed,
            earn_bp: 10_000 + if self.is_gold(member) { GOLD_BONUS_BP } else { 0 },
            earn_per_cents,
            spent: self.book.entry(member, "order_redeem", |book| book.spend(member, redeemed)),
            lot: self.book.lots.len(),
            placed_at: self.book.now,
        };
        let earned = order.earning();
        order.lot = self.book.entry(member, "order_earn", |book| {
            let lot = book.add_lot(member, EARNED, earned, book.usual_expiry());
            book.lots[lot].available_at = book.now + Days::new(pending_days);
            lot
        });
        if order.earn_bp > 10_000 {
            self.book.events.push("earned a status bonus");
        }
        self.status_points.push((member, self.book.now, earned));
        self.orders.push((self.book.call, order));
        format!("{redeemed}|{points_cents}|{earned}|f")
    }

    /// The money refunded, the points returned and the points revoked.
    pub fn refund_order(&mut self, order: usize, units: i64, reprice: bool) -> String {
        let order = &mut self.orders[order].1;
        let (member, earned_before, returned_before) =
            (order.member, order.earning(), order.points_returned());
        let had_discount = order.units_left() >= DISCOUNT_UNITS;
        let cents = order.take_back(units, reprice);
        if reprice && had_discount && (1..DISCOUNT_UNITS).contains(&order.units_left()) {
            self.book.events.push("repricing took a discount away");
        }
        let (returned, revoked) =
            (order.points_returned() - returned_before, earned_before - order.earning());
        self.book.entry(member, "order_return", |book| book.unspend(&mut order.spent, returned));
        self.book.entry(member, "order_revoke", |book| {
            let missing = book.revoke(order.lot, revoked);
            book.charge(member, missing);
        });
        self.status_points.push((member, order.placed_at, -revoked));
        format!("{cents}|{returned}|{revoked}|f")
    }
}
