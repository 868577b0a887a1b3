//! The random calls. Each is made on the naive ledger, and then on the real one, which must give the same answer.

use chrono::{Days, TimeDelta};
use loyalty_tests::shop::returning;
use loyalty_tests::{json, jsonb};

use super::calls::Original;
use super::{MEMBERS, Run};

impl Run {
    fn amount(&mut self) -> i64 {
        if self.rng.bool() { self.rng.i64(1..300) } else { self.rng.i64(1..6000) }
    }

    pub fn credit(&mut self, member: usize) {
        let (key, points, now) = (self.model.book.call, self.amount(), self.model.book.now);
        let soon = now + TimeDelta::hours(self.hours(900));
        match self.rng.u8(..10) {
            0..4 => self.buy(member, points),
            4..6 => {
                let answer = self.model.earn(member, points, None);
                self.call("earn_points", &format!("'{member}', {points}, '{key}'"), answer);
            }
            6..8 => {
                let answer = self.model.earn(member, points, Some(soon));
                self.call(
                    "earn_points",
                    &format!("'{member}', {points}, '{key}', 'a gift', '{soon}'"),
                    answer,
                );
            }
            8 => self.adjust(member, points),
            _ => {
                let amounts = [points, self.amount(), self.rng.i64(0..2000), self.amount()];
                let (expires_at, earned_at) = (soon - Days::new(3), now - Days::new(self.rng.u64(..400)));
                let lots =
                    json!([{"points": points, "expires_at": expires_at.to_string()}, {"points": amounts[1]}]);
                let earnings = json!([{"points": amounts[3], "earned_at": earned_at.to_string()}]);
                let options = jsonb(json!({"bought_ytd": amounts[2], "status_points": earnings}));
                let answer = self.model.import(member, amounts, expires_at, earned_at);
                self.call(
                    "import_member",
                    &format!("'{member}', '{key}', {}, {options}", jsonb(lots)),
                    answer,
                );
            }
        }
    }

    fn buy(&mut self, member: usize, amount: i64) {
        let points = amount * if self.rng.u8(..6) == 0 { 8 } else { 2 };
        let arguments = format!("'{member}', {points}, '{}'", self.model.book.call);
        if self.rng.u8(..3) == 0 {
            let buyer = self.rng.usize(..MEMBERS);
            let expected = self.rng.bool().then_some(points / 1000 * self.model.terms.price_per_1000);
            let options = jsonb(json!({"buyer": buyer, "expected_price_cents": expected}));
            let answer = self.model.buy(member, points, buyer, expected);
            return self.call("purchase_points", &format!("{arguments}, {options}"), answer);
        }
        let answer = self.model.buy(member, points, member, None);
        let quote = format!("SELECT * FROM loyalty.quote_points('{member}', {points}, {{}})");
        self.expect(&quote, std::slice::from_ref(&answer));
        self.call("buy_points", &arguments, answer);
    }

    pub fn grant_gold(&mut self, member: usize) {
        let until = self.model.book.now + TimeDelta::hours(self.hours(900));
        self.model.grants.insert(member, until);
        self.expect(
            &format!("SELECT loyalty.grant_status('{member}', 'gold', '{until}', {{}})"),
            &[String::new()],
        );
    }

    pub fn debit(&mut self, member: usize) {
        let (key, balance) = (self.model.book.call, self.model.book.balance(member));
        let points = if self.rng.u8(..5) == 0 { balance.max(1) } else { self.amount() };
        match self.rng.u8(..10) {
            0..3 => {
                let answer = self.model.redeem(member, points);
                self.call("redeem_points", &format!("'{member}', {points}, '{key}'"), answer);
            }
            3..5 => {
                let recipient = (member + self.rng.usize(1..MEMBERS)) % MEMBERS;
                let answer = self.model.transfer(member, recipient, points);
                self.call(
                    "transfer_points",
                    &format!("'{member}', '{recipient}', {points}, '{key}'"),
                    answer,
                );
            }
            5..9 => {
                let hours = self.hours(900);
                let answer = self.model.hold(member, points, hours);
                self.call("hold_points", &format!("'{member}', {points}, '{key}', '{hours} hours'"), answer);
            }
            _ => self.adjust(member, -points),
        }
    }

    /// Too rare by chance: a debt while points are held past their expiry.
    pub fn overdraw_behind_a_hold(&mut self, member: usize) {
        let (key, soon) = (self.model.book.call, self.model.book.now + TimeDelta::hours(6));
        let points = self.amount() - self.model.book.balance(member).min(0);
        let answer = self.model.earn(member, points, Some(soon));
        self.call("earn_points", &format!("'{member}', {points}, '{key}', NULL, '{soon}'"), answer);
        let (key, points) = (self.next_call(), self.model.book.balance(member));
        let answer = self.model.hold(member, points, 12);
        self.call("hold_points", &format!("'{member}', {points}, '{key}', '12 hours'"), answer);
        let (_, debt) = (self.next_call(), self.amount());
        self.adjust(member, -debt);
    }

    pub fn next_call(&mut self) -> usize {
        self.model.book.call += 1;
        self.model.book.call
    }

    fn adjust(&mut self, member: usize, points: i64) {
        let (key, answer) = (self.model.book.call, self.model.adjust(member, points));
        self.call("adjust_points", &format!("'{member}', {points}, '{key}', 'a correction'"), answer);
    }

    /// An index into a list of this length, more often a recent one.
    pub fn recent(&mut self, length: usize) -> Option<usize> {
        let reach = if self.rng.u8(..3) == 0 { 40 } else { 5 };
        length.checked_sub(self.rng.usize(1..=reach))
    }

    pub fn undo(&mut self) {
        let Some(index) = self.recent(self.model.originals.len()) else { return };
        let (key, points, choice) = (self.model.book.call, self.amount(), self.rng.u8(..4));
        let (member, original_key, original) = &self.model.originals[index];
        let start = format!("'{member}', '{original_key}'");
        match original {
            Original::Purchase(purchase) => {
                let (points, force) = (if choice == 1 { purchase.base } else { points + 800 }, choice == 0);
                let answer = self.model.refund_purchase(index, points, force);
                self.call("refund_purchase", &format!("{start}, '{key}', {points}, {force}"), answer);
            }
            Original::Hold { .. } if choice < 3 => {
                // At times one ending is followed by the other, which must find the hold ended.
                let endings = if choice == 0 { [None, Some(points)] } else { [Some(points), None] };
                for capture in endings.into_iter().take(self.rng.usize(1..=2)) {
                    let Some(answer) = self.model.end_hold(index, capture) else { continue };
                    match capture {
                        Some(points) => self.call("capture_hold", &format!("{start}, {points}"), answer),
                        None => self.call("release_hold", &start, answer),
                    }
                }
            }
            _ => {
                let answer = self.model.reverse(index, points);
                self.call("reverse_points", &format!("{start}, '{key}', {points}"), answer);
            }
        }
    }

    pub fn place_order(&mut self, member: usize) {
        let (units, unit_price, offered) =
            (self.rng.i64(1..6), self.amount(), self.amount() * self.rng.i64(0..2));
        let line = json!({"sku": "a", "quantity": units, "unit_price_cents": unit_price});
        let cart = jsonb(json!({"member": member, "redeem_points": offered, "lines": [line]}));
        let (order_id, answer) =
            (self.model.book.call, self.model.place_order(member, units, unit_price, offered));
        let columns = "points_redeemed, points_cents, points_earned, replayed";
        self.select(columns, "place_order", &format!("'{order_id}', {cart}"), answer);
    }

    pub fn refund_order(&mut self) {
        let Some(index) = self.recent(self.model.orders.len()) else { return };
        let (order_id, order) = &self.model.orders[index];
        let (start, left) = (format!("'{order_id}', '{}'", self.model.book.call), order.units_left());
        let columns = "refund_cents, points_returned, points_revoked, replayed";
        if left == 0 || self.rng.u8(..5) == 0 {
            let answer = self.model.refund_order(index, left, false);
            self.select(columns, "cancel_order", &start, answer);
        } else {
            let (units, reprice) = (self.rng.i64(1..=left), self.rng.bool());
            let arguments =
                format!("{start}, {}, {}", returning(&[(1, units)]), jsonb(json!({"reprice": reprice})));
            let answer = self.model.refund_order(index, units, reprice);
            self.select(columns, "refund_order", &arguments, answer);
        }
    }
}
