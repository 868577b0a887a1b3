//! Short ways to write carts and rules, and to price and place them.

use std::fmt::Display;

use crate::{Conn, SqlError, Value, json, jsonb, quote};

/// A guest's cart of quantities and unit prices. The SKUs are `s1`, `s2` and so on.
pub fn cart(lines: &[(i64, i64)]) -> Value {
    let line = |(&(quantity, cents), n): (&(i64, i64), i32)| json!({"sku": format!("s{n}"), "quantity": quantity, "unit_price_cents": cents});
    json!({"lines": lines.iter().zip(1..).map(line).collect::<Vec<_>>()})
}

pub fn percent_off(percent: impl Into<Value>) -> Value {
    json!({"kind": "percent_off", "percent": percent.into()})
}

pub fn fixed_off(cents: i64) -> Value {
    json!({"kind": "fixed_off", "amount_cents": cents})
}

pub fn buy_x_get_y(x: i64, y: i64) -> Value {
    json!({"kind": "buy_x_get_y", "buy_x": x, "get_y": y})
}

pub trait With {
    /// A copy of this object with one key set.
    fn with(&self, key: &str, value: impl Into<Value>) -> Value;
}

impl With for Value {
    fn with(&self, key: &str, value: impl Into<Value>) -> Value {
        let mut copy = self.clone();
        copy[key] = value.into();
        copy
    }
}

/// The statement that places an order and gives its total.
pub fn placing(order_id: &str, cart: &Value) -> String {
    format!("SELECT total_cents FROM loyalty.place_order({}, {})", quote(order_id), jsonb(cart))
}

/// The `lines` of a refund, from positions in the cart and quantities.
pub fn returning(lines: &[(usize, i64)]) -> String {
    jsonb(Value::from_iter(
        lines.iter().map(|(line, quantity)| json!({"line_id": line, "quantity": quantity})),
    ))
}

/// A `call` is one of the extension's functions with its arguments: `cancel_order('o', 'k')`.
pub trait Shop {
    fn call(&self, call: &str) -> String;
    fn fails(&self, call: &str) -> SqlError;
    fn configure(&self, settings: impl Display);
    fn create_rule(&self, name: &str, definition: &Value) -> i64;
    fn update_rule(&self, name: &str, changes: Value) -> i64;
    /// These columns of the cart's quote.
    fn price(&self, columns: &str, cart: &Value) -> String;
    fn discount(&self, cart: &Value) -> i64;
    /// The order's total.
    fn place(&self, order_id: &str, cart: &Value) -> i64;
    /// Over all of the rule's versions.
    fn uses(&self, rule: &str) -> i64;
    fn assert_sound(&self);
}

impl Shop for Conn {
    #[track_caller]
    fn call(&self, call: &str) -> String {
        self.text(&format!("SELECT * FROM loyalty.{call}"))
    }

    #[track_caller]
    fn fails(&self, call: &str) -> SqlError {
        self.error(&format!("SELECT * FROM loyalty.{call}"))
    }

    #[track_caller]
    fn configure(&self, settings: impl Display) {
        self.call(&format!("configure_program({})", jsonb(settings)));
    }

    #[track_caller]
    fn create_rule(&self, name: &str, definition: &Value) -> i64 {
        self.int(&format!("SELECT loyalty.create_price_rule({}, {})", quote(name), jsonb(definition)))
    }

    #[track_caller]
    fn update_rule(&self, name: &str, changes: Value) -> i64 {
        self.int(&format!("SELECT loyalty.update_price_rule({}, {})", quote(name), jsonb(changes)))
    }

    #[track_caller]
    fn price(&self, columns: &str, cart: &Value) -> String {
        self.text(&format!("SELECT {columns} FROM loyalty.price_cart({})", jsonb(cart)))
    }

    #[track_caller]
    fn discount(&self, cart: &Value) -> i64 {
        self.int(&format!("SELECT discount_cents FROM loyalty.price_cart({})", jsonb(cart)))
    }

    #[track_caller]
    fn place(&self, order_id: &str, cart: &Value) -> i64 {
        self.int(&placing(order_id, cart))
    }

    #[track_caller]
    fn uses(&self, rule: &str) -> i64 {
        let name = quote(rule);
        self.int(&format!("SELECT DISTINCT total_usage_count FROM loyalty.price_rules WHERE name = {name}"))
    }

    #[track_caller]
    fn assert_sound(&self) {
        assert_eq!(self.rows("SELECT * FROM loyalty.verify()"), [""; 0]);
    }
}
