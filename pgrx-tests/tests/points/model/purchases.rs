//! Buying points on the naive ledger, with offers and gifts.

use chrono::Datelike;

use super::book::{BONUS, BOUGHT};
use super::calls::{Model, Original, Terms};

pub const ANNUAL_LIMIT: i64 = 40_000;
pub const MAX_POINTS: i64 = 30_000;
/// The first is for gold members. Each takes `OFFER_STEP` more off the price than the next, and adds it to the bonus.
pub const OFFERS: [&str; 2] = ["for gold", "for all"];
const OFFER_STEP: i64 = 150;

impl Terms {
    pub fn on_offer(self, offer: Option<usize>) -> Self {
        let better_by = offer.map_or(0, |index| [2 * OFFER_STEP, OFFER_STEP][index]);
        Self { price_per_1000: self.price_per_1000 - better_by, bonus_bp: self.bonus_bp + better_by, ..self }
    }

    fn bonus(self, base: i64) -> i64 {
        base * self.bonus_bp * (i64::from(base >= 2000) + i64::from(base >= 5000)) / 10_000
    }
}

pub struct Purchase {
    /// The bonus is in the next one.
    lot: usize,
    pub base: i64,
    year: i32,
    terms: Terms,
    buyer: usize,
    offer: Option<usize>,
    is_charged_back: bool,
}

impl Model {
    /// The index in `OFFERS` of the offer that is open to a buyer.
    pub fn offer(&self, buyer: usize) -> Option<usize> {
        let uses = |offer| {
            let counts = |purchase: &Purchase| {
                (purchase.buyer, purchase.offer) == (buyer, Some(offer))
                    && (purchase.base > 0 || purchase.is_charged_back)
            };
            self.originals
                .iter()
                .filter(|(.., original)| matches!(original, Original::Purchase(p) if counts(p)))
                .count()
        };
        (0..OFFERS.len())
            .find(|&offer| (offer > 0 || self.is_gold(buyer)) && uses(offer) < self.terms.per_member_limit)
    }

    fn sale(&self, member: usize, answer: Result<[i64; 3], &str>) -> String {
        let start = match answer {
            Ok([base, bonus, cents]) => format!("t|NULL|{base}|{bonus}|{cents}"),
            Err(reason) => format!("f|{reason}|0|0|0"),
        };
        format!("{start}|{}|{}|f", self.bought_ytd(member), self.book.balance(member))
    }

    pub fn buy(&mut self, member: usize, points: i64, buyer: usize, expected_cents: Option<i64>) -> String {
        let (base, offer, year) = (points - points % 1000, self.offer(buyer), self.book.now.year());
        let terms = self.terms.on_offer(offer);
        let refusals = [
            (base == 0, "too small"),
            (base > MAX_POINTS, "too large"),
            (self.bought_ytd(member) + base > ANNUAL_LIMIT, "limit"),
            (
                expected_cents.is_some_and(|cents| cents != base / 1000 * terms.price_per_1000),
                "price_changed",
            ),
        ];
        if let Some((_, reason)) = refusals.into_iter().find(|(applies, _)| *applies) {
            return self.sale(member, Err(reason));
        }
        self.book.events.push(offer.map_or("no offer", |index| OFFERS[index]));
        let lot = self.book.entry(member, "buy", |book| {
            let lot = book.add_lot(member, BOUGHT, base, book.usual_expiry());
            book.add_lot(member, BONUS, terms.bonus(base), book.usual_expiry());
            lot
        });
        self.allowances.push((member, year, base));
        self.remember(
            member,
            Original::Purchase(Purchase { lot, base, year, terms, buyer, offer, is_charged_back: false }),
        );
        self.sale(member, Ok([base, terms.bonus(base), base / 1000 * terms.price_per_1000]))
    }

    pub fn refund_purchase(&mut self, original: usize, points: i64, force: bool) -> String {
        let (member, _, Original::Purchase(purchase)) = &mut self.originals[original] else { unreachable!() };
        let (member, base, lot, terms) = (*member, points - points % 1000, purchase.lot, purchase.terms);
        if base == 0 || base > purchase.base {
            return self.sale(member, Err(if base == 0 { "too small" } else { "over_refund" }));
        }
        let bonus = terms.bonus(purchase.base) - terms.bonus(purchase.base - base);
        if !force && self.book.lots[lot].left + self.book.lots[lot + 1].left < base + bonus {
            return self.sale(member, Err("spent"));
        }
        purchase.base -= base;
        purchase.is_charged_back |= force;
        if purchase.base == 0 && purchase.offer.is_some() && !purchase.is_charged_back {
            self.book.events.push("gave an offer's use back");
        }
        self.allowances.push((member, purchase.year, if force { 0 } else { -base }));
        self.book.entry(member, if force { "chargeback" } else { "purchase_refund" }, |book| {
            let missing = book.revoke(lot, base) + book.revoke(lot + 1, bonus);
            let missing = [lot, lot + 1].into_iter().fold(missing, |missing, lot| book.revoke(lot, missing));
            book.charge(member, missing);
        });
        self.sale(member, Ok([base, bonus, base / 1000 * terms.price_per_1000]))
    }
}
