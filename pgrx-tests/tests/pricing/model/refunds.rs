//! Random orders, returned piece by piece.

use std::collections::BTreeSet;

use loyalty_tests::shop::{Shop, With, returning};
use loyalty_tests::{Conn, Rng, Value, json, jsonb};

use super::naive::{self, int, items};
use super::{random, record, under};
use crate::shop;

/// An order, and what has come back of it.
struct Order<'a> {
    db: &'a Conn,
    id: usize,
    cart: Value,
    priced: Value,
    kept: Vec<i64>,
    refunds: Vec<Value>,
}

impl<'a> Order<'a> {
    fn place(db: &'a Conn, id: usize, cart: Value) -> Self {
        let priced = record(db, &format!("place_order('{id}', {})", jsonb(&cart)));
        let kept = items(&cart["lines"]).iter().map(|line| int(&line["quantity"])).collect();
        Self { db, id, cart, priced, kept, refunds: Vec::new() }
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
            let picked = (1..).zip(&self.kept).filter(|(_, kept)| **kept > 0);
            for (line, &kept) in picked {
                if rng.bool() {
                    lines.push((line, rng.i64(1..=kept)));
                }
            }
        }
        lines.iter().for_each(|(line, quantity)| self.kept[line - 1] -= quantity);
        let (id, key, options) = (self.id, self.refunds.len(), jsonb(json!({"reprice": reprice})));
        let mut call = format!("refund_order('{id}', '{key}', {}, {options})", returning(&lines));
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
            let paid = quantity * int(&line["unit_price_cents"])
                - int(&self.priced["line_discounts"][index])
                - int(&self.priced["line_points_cents"][index]);
            paid * (quantity - self.kept[index]) / quantity
        };
        items(&self.cart["lines"]).iter().enumerate().map(due).sum()
    }

    /// What was paid, less the price of what is kept under the rules that applied, in the order in which they did.
    fn due_by_repricing(&self, rules: &Value) -> i64 {
        let lines = items(&self.cart["lines"]).iter().zip(&self.kept).filter(|(_, kept)| **kept > 0);
        let cart =
            self.cart.with("lines", Value::from_iter(lines.map(|(line, &kept)| line.with("quantity", kept))));
        let mut applied = json!({});
        for (place, application) in items(&self.priced["applications"]).iter().enumerate() {
            let name = application["rule_name"].as_str().unwrap();
            applied[name] = rules[name].with("priority", place);
        }
        let discount: i64 = naive::price(&cart, &applied, |_, _| true).iter().map(|a| a.cents).sum();
        int(&self.priced["total_cents"]) - (naive::subtotal(&cart) + int(&cart["shipping_cents"]) - discount)
    }

    fn assert_all_is_back(&self) {
        assert_eq!(
            ["refund_cents", "points_returned", "points_revoked"].map(|field| self.so_far(field)),
            ["total_cents", "points_redeemed", "points_earned"].map(|field| int(&self.priced[field])),
        );
        let status = format!("SELECT status FROM loyalty.orders WHERE order_id = '{}'", self.id);
        assert_eq!(self.db.text(&status), "cancelled");
    }
}

#[test]
fn each_refund_is_what_is_due_so_far_less_earlier_ones() {
    let (db, mut rng) = (shop(), Rng::with_seed(3));
    let mut outcomes = BTreeSet::new();
    for _ in 0..50 {
        let rules = random::rules(&mut rng);
        under(&db, &rules, || {
            for id in 0..6 {
                let mut order = Order::place(&db, id, random::cart(&mut rng));
                while order.is_open() {
                    let (reprice, earlier) = (rng.bool(), order.so_far("refund_cents"));
                    order.refund_some(&mut rng, reprice);
                    if order.is_open() {
                        let (by_units, repriced) = (order.due_by_units(), order.due_by_repricing(&rules));
                        let due = if reprice { repriced } else { by_units };
                        let context = format!("cart {}\nrules {rules}\nkept {:?}", order.cart, order.kept);
                        assert_eq!(
                            order.so_far("refund_cents"),
                            due.max(earlier),
                            "reprice {reprice}\n{context}"
                        );
                        outcomes.insert((reprice, repriced.cmp(&by_units), due < earlier));
                    }
                }
                order.assert_all_is_back();
            }
        });
    }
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
    for _ in 0..50 {
        under(&db, &random::rules(&mut rng), || {
            for id in 0..6 {
                let points = rng.choice([0, 100, 1500, 100_000]);
                let cart = random::cart(&mut rng).with("member", "m").with("redeem_points", points);
                let mut order = Order::place(&db, id, cart);
                let repriced_in_four = rng.choice([0, 2, 4]).unwrap();
                while order.is_open() {
                    let reprice = rng.u32(..4) < repriced_in_four;
                    order.refund_some(&mut rng, reprice);
                    if repriced_in_four == 0 && order.is_open() {
                        assert_eq!(order.so_far("refund_cents"), order.due_by_units());
                    }
                }
                order.assert_all_is_back();
                assert_eq!(db.call("balance('m')"), "1000000");
                payments.insert(["total_cents", "points_cents"].map(|field| int(&order.priced[field]) > 0));
            }
        });
    }
    assert_eq!(payments.len(), 4, "money, points, both and neither should each have paid");
}
