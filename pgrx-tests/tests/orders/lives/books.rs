//! What a shop would write down from the results of its calls, and the checks that hold the views to that.

use std::collections::BTreeMap;

use loyalty_tests::{Conn, Value};

const AMOUNTS: [&str; 7] = [
    "quantity",
    "gross_cents",
    "discount_cents",
    "allowance_cents",
    "points_cents",
    "rounding_cents",
    "money_cents",
];

#[track_caller]
pub fn int(object: &Value, key: &str) -> i64 {
    object[key].as_i64().unwrap_or_else(|| panic!("no {key} in {object}"))
}

fn sum<'a>(rows: impl IntoIterator<Item = &'a Value>, column: &str) -> i64 {
    rows.into_iter().map(|row| int(row, column)).sum()
}

/// The books of one order.
#[derive(Default)]
pub struct Books {
    /// The kind of each change, and the money that it collected or, when negative, paid out.
    changes: Vec<(&'static str, i64)>,
    /// The units that the customer has, by line id.
    pub kept: BTreeMap<String, i64>,
    pub points_spent: i64,
    pub points_earned: i64,
    /// The rows of the two views at the last check.
    movements: Vec<Value>,
    discounts: Vec<Value>,
}

impl Books {
    pub fn stays_paid(&self) -> i64 {
        self.changes.iter().map(|(_, cents)| cents).sum()
    }

    /// `line_id` is null for the shipping.
    pub fn stays_paid_for(&self, line_id: &Value) -> i64 {
        sum(self.movements.iter().filter(|row| row["line_id"] == *line_id), "money_cents")
    }

    /// Records a placing or an amendment, whose result was `priced`.
    pub fn record_cart(&mut self, kind: &'static str, collected: i64, cart: &Value, priced: &Value) {
        check_line_options(cart, priced);
        self.changes.push((kind, collected));
        let units = |line: &Value| (line["line_id"].as_str().unwrap().to_owned(), int(line, "quantity"));
        self.kept = cart["lines"].as_array().unwrap().iter().map(units).collect();
        (self.points_spent, self.points_earned) =
            (int(priced, "points_redeemed"), int(priced, "points_earned"));
    }

    pub fn record_refund(&mut self, kind: &'static str, refund: &Value) {
        let lines = refund["line_refunds"].as_array().unwrap().iter().map(|cents| cents.as_i64().unwrap());
        let parts = Vec::from_iter(lines.chain([int(refund, "shipping_cents")]));
        let (returned, revoked) = (int(refund, "points_returned"), int(refund, "points_revoked"));
        assert!(
            parts.iter().all(|&cents| cents >= 0) && returned >= 0 && revoked >= 0,
            "a refund is negative"
        );
        assert_eq!(parts.iter().sum::<i64>(), int(refund, "refund_cents"));
        self.changes.push((kind, -int(refund, "refund_cents")));
        self.points_spent -= returned;
        self.points_earned -= revoked;
    }

    pub fn check(&mut self, db: &Conn, order_id: &str, is_cancelled: bool) {
        let read = |view: &str| {
            let rows =
                db.rows(&format!("SELECT to_jsonb(v) FROM loyalty.{view} v WHERE order_id = '{order_id}'"));
            Vec::from_iter(rows.iter().map(|row| serde_json::from_str::<Value>(row).unwrap()))
        };
        let (orders, movements, discounts) =
            (read("orders"), read("order_movements"), read("discount_movements"));
        assert_eq!(orders.len(), usize::from(!self.changes.is_empty()), "only what was placed is an order");
        for order in &orders {
            assert_eq!(int(order, "total_cents") - int(order, "refunded_cents"), self.stays_paid());
            assert_eq!(order["status"] == "cancelled", is_cancelled);
        }
        assert!(self.stays_paid() >= 0, "more was paid out than was paid");
        assert!(self.points_spent >= 0 && self.points_earned >= 0, "more points were undone than had moved");

        let last_seen = self.movements.iter().map(|row| int(row, "sequence")).max().unwrap_or(0);
        for (seen, now) in [(&self.movements, &movements), (&self.discounts, &discounts)] {
            let earlier = now.iter().filter(|row| int(row, "sequence") <= last_seen);
            assert_eq!(sorted(earlier), sorted(seen), "earlier rows have changed");
        }
        (self.movements, self.discounts) = (movements, discounts);
        self.check_changes();
        self.check_lines(is_cancelled);
        if is_cancelled {
            assert_eq!((self.stays_paid(), self.points_spent, self.points_earned), (0, 0, 0));
        }
    }

    fn check_changes(&self) {
        assert_eq!(sum(&self.movements, "money_cents"), self.stays_paid());
        for (&(kind, cents), sequence) in self.changes.iter().zip(1..) {
            let rows = Vec::from_iter(self.movements.iter().filter(|row| row["sequence"] == sequence));
            assert!(rows.iter().all(|row| row["kind"] == kind), "change {sequence} is {kind}: {rows:?}");
            assert_eq!(sum(rows, "money_cents"), cents, "the money of change {sequence}");
        }
        let place = |row: &Value| ["sequence", "line_id", "sku"].map(|column| row[column].clone());
        for row in &self.movements {
            let [_, gross, discount, allowance, points, rounding, money] =
                AMOUNTS.map(|column| int(row, column));
            assert_eq!(money, gross - discount - allowance - points + rounding, "{row}");
            let of_rules = self.discounts.iter().filter(|share| place(share) == place(row));
            assert_eq!(sum(of_rules, "discount_cents"), discount, "the rules' parts of {row}");
        }
        for share in &self.discounts {
            assert!(self.movements.iter().any(|row| place(row) == place(share)), "no movement has {share}");
        }
    }

    fn check_lines(&self, is_cancelled: bool) {
        let mut lines =
            BTreeMap::<_, Vec<_>>::from_iter(self.kept.keys().map(|id| (Some(id.as_str()), Vec::new())));
        for row in &self.movements {
            lines.entry(row["line_id"].as_str()).or_default().push(row);
        }
        for (line_id, rows) in lines {
            let sums = AMOUNTS.map(|column| sum(rows.iter().copied(), column));
            let [quantity, _, discount, _, points, _, money] = sums;
            assert_eq!(quantity, line_id.and_then(|id| self.kept.get(id)).copied().unwrap_or(0), "{rows:#?}");
            assert!(money >= 0 && points >= 0 && discount >= 0, "line {line_id:?} sums to {sums:?}");
            if is_cancelled || line_id.is_some() && quantity == 0 {
                assert_eq!(sums, [0; 7], "line {line_id:?} has no unit left");
                let mut by_rule = BTreeMap::<_, i64>::new();
                for share in self.discounts.iter().filter(|share| share["line_id"].as_str() == line_id) {
                    *by_rule.entry(int(share, "rule_id")).or_default() += int(share, "discount_cents");
                }
                assert!(by_rule.values().all(|&cents| cents == 0), "line {line_id:?} keeps {by_rule:?}");
            }
        }
    }
}

/// No line is discounted below its floor, and points pay only for lines that allow it.
fn check_line_options(cart: &Value, priced: &Value) {
    for (index, line) in cart["lines"].as_array().unwrap().iter().enumerate() {
        let (options, quantity) = (&line["options"], int(line, "quantity"));
        let gross =
            options["total_cents"].as_i64().unwrap_or_else(|| quantity * int(line, "unit_price_cents"));
        let floor = quantity * options["floor_cents"].as_i64().unwrap_or(0);
        assert!(priced["line_discounts"][index].as_i64().unwrap() <= (gross - floor).max(0), "{line}");
        assert!(options["redeemable"] == true || priced["line_points_cents"][index] == 0, "{line}");
    }
}

fn sorted<'a>(rows: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let mut texts = Vec::from_iter(rows.into_iter().map(Value::to_string));
    texts.sort();
    texts
}
