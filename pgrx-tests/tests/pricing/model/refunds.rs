//! Random orders, returned piece by piece.

use std::collections::BTreeSet;

use loyalty_tests::shop::{Shop, With};
use loyalty_tests::{Conn, Rng, Value, json, jsonb};

use super::fields::{int, items, line_subtotal, subtotal};
use super::stored::{Order, Repricing};
use super::till::Till;
use super::{cases, random, record};
use crate::shop;

const REPRICED_KEYS: [&str; 11] = [
    "pool",
    "slots",
    "requires",
    "minimums",
    "when",
    "pick",
    "spread",
    "limits",
    "codes_of",
    "per_code",
    "keep_balance",
];

/// An order, and what has come back of it.
struct Returns<'a> {
    db: &'a Conn,
    order: Order,
    priced: Value,
    kept: Vec<i64>,
    refunds: Vec<Value>,
}

impl<'a> Returns<'a> {
    /// Takes the till's latest order, whose result was `priced`. It is to be returned whole before the next.
    fn of_latest(till: &mut Till<'a>, priced: Value) -> Self {
        let order = till.orders.pop().unwrap();
        let kept = items(&order.cart["lines"]).iter().map(|line| int(&line["quantity"])).collect();
        Self { db: till.db, order, priced, kept, refunds: Vec::new() }
    }

    fn lines(&self) -> &[Value] {
        items(&self.order.cart["lines"])
    }

    fn is_open(&self) -> bool {
        self.kept.iter().any(|&quantity| quantity > 0)
    }

    fn so_far(&self, field: &str) -> i64 {
        self.refunds.iter().map(|refund| int(&refund[field])).sum()
    }

    /// Returns a few units or, now and then, all of them.
    fn refund_some(&mut self, rng: &mut Rng, reprice: bool) {
        let mut lines = Vec::new();
        while lines.is_empty() {
            let picked = (0..).zip(&self.kept).filter(|(_, kept)| **kept > 0);
            for (line, &kept) in picked {
                if rng.bool() {
                    lines.push((line, rng.i64(1..=kept)));
                }
            }
        }
        lines.iter().for_each(|&(line, quantity)| self.kept[line] -= quantity);
        let returned = |&(line, quantity): &(usize, i64)| json!({"line_id": self.lines()[line]["line_id"], "quantity": quantity});
        let lines = jsonb(Value::from_iter(lines.iter().map(returned)));
        let (id, key, options) = (self.order.id, self.refunds.len(), jsonb(json!({"reprice": reprice})));
        let mut call = format!("refund_order('{id}', '{key}', {lines}, {options})");
        if rng.u32(..12) == 0 {
            self.kept.fill(0);
            call = format!("cancel_order('{id}', '{key}')");
        }
        let refund = record(self.db, &call);
        assert_eq!(record(self.db, &call), refund.with("replayed", true));
        let parts = || items(&refund["line_refunds"]).iter().chain([&refund["shipping_cents"]]).map(int);
        let points = ["points_returned", "points_revoked"].map(|field| int(&refund[field]));
        assert!(parts().chain(points).all(|part| part >= 0), "{refund}");
        assert_eq!(refund["refund_cents"], parts().sum::<i64>(), "{refund}");
        self.refunds.push(refund);
        assert!(self.so_far("refund_cents") <= int(&self.priced["total_cents"]));
    }

    /// Each line's money, in proportion to the units that are back.
    fn due_by_units(&self) -> i64 {
        let due = |(index, line): (usize, &Value)| {
            let quantity = int(&line["quantity"]);
            let paid = line_subtotal(line)
                - int(&self.priced["line_discounts"][index])
                - int(&self.priced["line_points_cents"][index]);
            paid * (quantity - self.kept[index]) / quantity
        };
        self.lines().iter().enumerate().map(due).sum()
    }

    /// What was paid, less each right price of what is kept.
    fn due_by_repricing(&self, program: &Value) -> Vec<i64> {
        let kept_part = |(line, &kept): (&Value, &i64)| {
            let mut part = line.with("quantity", kept);
            let (total, quantity) = (line_subtotal(line), int(&line["quantity"]));
            part["options"]["total_cents"] = json!(total - total * (quantity - kept) / quantity);
            // Targets go by the price that was ordered, even if every kept unit has a spare cent.
            part["unit_price_cents"] = json!(total / quantity);
            part
        };
        let lines = self.lines().iter().zip(&self.kept).filter(|(_, kept)| **kept > 0);
        let cart = self.order.cart.with("lines", Value::from_iter(lines.map(kept_part)));
        let undiscounted = int(&self.priced["total_cents"]) - subtotal(&cart) - int(&cart["shipping_cents"]);
        let prices = Repricing { program, order: &self.order }.prices(&cart);
        prices.iter().map(|price| undiscounted + price.iter().map(|a| a.cents).sum::<i64>()).collect()
    }

    fn assert_all_is_back(&self) {
        assert_eq!(
            ["refund_cents", "points_returned", "points_revoked"].map(|field| self.so_far(field)),
            ["total_cents", "points_redeemed", "points_earned"].map(|field| int(&self.priced[field])),
        );
        let status = format!("SELECT status FROM loyalty.orders WHERE order_id = '{}'", self.order.id);
        assert_eq!(self.db.text(&status), "cancelled");
    }
}

#[test]
fn each_refund_is_what_is_due_so_far_less_earlier_ones() {
    let (db, mut rng) = (shop(), Rng::with_seed(3));
    let mut outcomes = BTreeSet::new();
    let mut repriced_keys = BTreeSet::new();
    for _ in cases(50) {
        let mut till = Till::open(&db, &mut rng);
        for id in 0..6 {
            let cart = random::cart(&mut rng, &till.program);
            let mut priced = till.place(id, &cart);
            if rng.u32(..3) == 0 {
                priced = till.amend(0, "amended", &random::amended(&mut rng, &till.program, &cart));
            }
            let mut returns = Returns::of_latest(&mut till, priced);
            while returns.is_open() {
                let (reprice, earlier) = (rng.u32(..3) > 0, returns.so_far("refund_cents"));
                returns.refund_some(&mut rng, reprice);
                if !returns.is_open() {
                    break;
                }
                let (by_units, repriced) = (returns.due_by_units(), returns.due_by_repricing(&till.program));
                let due = if reprice { repriced.clone() } else { vec![by_units] };
                let (Returns { order, kept, .. }, program) = (&returns, &till.program);
                let found = returns.so_far("refund_cents");
                assert!(
                    due.iter().any(|&due| found == due.max(earlier)),
                    "\nfound {found}, due {due:?}, reprice {reprice}, kept {kept:?}\ncart {}\nprogram {program}\n{order:?}",
                    order.cart
                );
                outcomes.insert((reprice, repriced[0].cmp(&by_units), due[0] < earlier));
                for rule in order.applications.iter().filter(|_| reprice).map(|a| &program["rules"][&a.rule])
                {
                    repriced_keys.extend(REPRICED_KEYS.into_iter().filter(|&key| !rule[key].is_null()));
                }
            }
            returns.assert_all_is_back();
        }
        till.close();
    }
    assert_eq!(repriced_keys, REPRICED_KEYS.into());
    for reprice in [false, true] {
        let of_this_kind = || outcomes.iter().filter(|outcome| outcome.0 == reprice);
        assert_eq!(BTreeSet::from_iter(of_this_kind().map(|outcome| outcome.1)).len(), 3, "{outcomes:?}");
    }
    assert!(outcomes.iter().any(|outcome| outcome.2), "no refund was held at zero");
}

#[test]
fn any_sequence_of_refunds_returns_exactly_the_money_and_points_that_were_paid() {
    let (db, mut rng) = (shop(), Rng::with_seed(4));
    db.configure(json!({"earn": {"points": 3, "per_cents": 70}, "redeem": {"points": 7, "cents": 3}}));
    db.call("earn_points('m', 1000000, 'k')");
    let mut payments = BTreeSet::new();
    for _ in cases(50) {
        let mut till = Till::open(&db, &mut rng);
        for id in 0..6 {
            let points = rng.choice([0, 100, 1500, 100_000]);
            let cart =
                random::cart(&mut rng, &till.program).with("member", "m").with("redeem_points", points);
            let priced = till.place(id, &cart);
            let mut returns = Returns::of_latest(&mut till, priced);
            let repriced_in_four = rng.choice([0, 2, 4]).unwrap();
            while returns.is_open() {
                let reprice = rng.u32(..4) < repriced_in_four;
                returns.refund_some(&mut rng, reprice);
                if repriced_in_four == 0 && returns.is_open() {
                    assert_eq!(returns.so_far("refund_cents"), returns.due_by_units());
                }
            }
            returns.assert_all_is_back();
            assert_eq!(db.call("balance('m')"), "1000000");
            payments.insert(["total_cents", "points_cents"].map(|field| int(&returns.priced[field]) > 0));
        }
        till.close();
    }
    assert_eq!(payments.len(), 4, "money, points, both and neither should each have paid");
}
