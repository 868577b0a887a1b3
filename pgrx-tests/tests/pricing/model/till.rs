//! A random program on the server, with the model's list of orders kept beside it. Each call is checked against the model.

use chrono::{NaiveDateTime, TimeDelta};
use loyalty_tests::shop::{Shop, With};
use loyalty_tests::{Conn, Rng, Value, json, jsonb};

use super::fields::{entries, int, items};
use super::naive::Application;
use super::stored::{Checkout, Order};
use super::{assert_priced, random, record};

/// Its midnight is not UTC's.
const ZONE: &str = "Asia/Tokyo";

pub struct Till<'a> {
    pub db: &'a Conn,
    pub program: Value,
    pub orders: Vec<Order>,
    now: NaiveDateTime,
}

impl<'a> Till<'a> {
    /// Opens a transaction, a few days before a week and a month end. Half of the time a year ends too.
    pub fn open(db: &'a Conn, rng: &mut Rng) -> Self {
        let now = rng.choice(["2027-11-28T00:00:00", "2027-12-30T00:00:00"]).unwrap().parse().unwrap();
        let program = random::program(rng, now);
        db.run("BEGIN");
        db.set_now(&format!("{now} {ZONE}"));
        db.configure(json!({"time_zone": ZONE, "max_discount_percent": program["max_discount_percent"]}));
        for (name, rule) in entries(&program["rules"]) {
            db.create_rule(name, rule);
        }
        for (code, terms) in entries(&program["codes"]) {
            if let Some(limit) = terms.get("usage_limit") {
                db.call(&format!("add_codes('{}', '{{{code}}}', {limit})", terms["rule"].as_str().unwrap()));
            }
            if let Some(end) = terms["expires_at"].as_str() {
                db.call(&format!("set_code_expiry('{{{code}}}', '{end} {ZONE}')"));
            }
        }
        Self { db, program, orders: Vec::new(), now }
    }

    /// Adds a rule that every cart meets, and whose budget for a period is soon spent.
    pub fn add_tight_budget(&mut self, rng: &mut Rng) {
        let limit =
            json!({"cents": rng.i64(100..500), "period": rng.choice(["day", "week", "month", "year"])});
        let rule = json!({"kind": "percent_off", "percent": 10, "limits": [limit]});
        self.db.create_rule("tight", &rule);
        self.program["rules"]["tight"] = rule;
    }

    /// Checks the books, and takes everything back.
    pub fn close(self) {
        assert_eq!(self.db.rows("SELECT * FROM loyalty.verify()"), [""; 0], "program {}", self.program);
        self.db.run("ROLLBACK");
    }

    /// Moves the clock in steps that often land on a midnight, or on the end of a code.
    pub fn wait(&mut self, rng: &mut Rng) {
        self.now += TimeDelta::hours(6 * rng.i64(0..=3));
        self.db.set_now(&format!("{} {ZONE}", self.now));
    }

    pub fn checkout<'b>(&'b self, cart: &'b Value) -> Checkout<'b> {
        Checkout { program: &self.program, other_orders: &self.orders, amended: None, cart, now: self.now }
    }

    fn assert_priced(&self, priced: &Value, checkout: Checkout) -> Vec<Application> {
        let context = || {
            let (program, now, orders) = (&self.program, self.now, &self.orders);
            format!("program {program}\nat {now}\namending {:?}\nbeside {orders:?}", checkout.amended)
        };
        assert_priced(priced, checkout.cart, checkout.prices(), context)
    }

    pub fn place(&mut self, id: usize, cart: &Value) -> Value {
        let quote = record(self.db, &format!("price_cart({})", jsonb(cart)));
        let applications = self.assert_priced(&quote, self.checkout(cart));
        let place = format!("place_order('{id}', {})", jsonb(cart));
        assert_eq!(record(self.db, &place), quote, "\ncart {cart}\nprogram {}", self.program);
        assert_eq!(record(self.db, &place), quote.with("replayed", true));
        assert_eq!(record(self.db, &format!("get_order('{id}')")), quote);
        self.orders.push(Order {
            id,
            cart: cart.clone(),
            priced_at: self.now,
            applications,
            cut_rules: Vec::new(),
        });
        quote
    }

    /// Amends the order at this place in the list, which moves it to the end.
    pub fn amend(&mut self, place: usize, key: &str, cart: &Value) -> Value {
        let order = self.orders.remove(place);
        let checkout = Checkout { amended: Some(&order), ..self.checkout(cart) };
        let before = record(self.db, &format!("get_order('{}')", order.id));
        let quote = record(self.db, &format!("quote_amendment('{}', {})", order.id, jsonb(cart)));
        let applications = self.assert_priced(&quote, checkout);
        assert_eq!(quote["difference_cents"], int(&quote["total_cents"]) - int(&before["total_cents"]));
        let amendment = record(self.db, &format!("amend_order('{}', '{key}', {})", order.id, jsonb(cart)));
        assert_eq!(amendment, quote, "\ncart {cart}\nprogram {}", self.program);
        let rules = applications.iter().map(|application| application.rule.clone());
        let cut_rules = rules.filter(|rule| checkout.is_at_its_budget(rule, &applications)).collect();
        self.orders.push(Order { cart: cart.clone(), applications, cut_rules, ..order });
        amendment
    }

    pub fn cancel(&mut self, place: usize) {
        self.db.call(&format!("cancel_order('{}', 'k')", self.orders.remove(place).id));
    }

    /// Checks the explanation against the quote, and returns the reasons of both.
    pub fn explain(&self, cart: &Value) -> Vec<String> {
        let quote = record(self.db, &format!("price_cart({})", jsonb(cart)));
        let rows = self.db.json(&format!("SELECT jsonb_agg(e) FROM loyalty.explain_cart({}) e", jsonb(cart)));
        assert_eq!(items(&rows).len(), entries(&self.program["rules"]).count());
        for row in items(&rows) {
            let own = items(&quote["applications"]).iter().filter(|a| a["rule_name"] == row["rule_name"]);
            let cents: i64 = own.map(|a| int(&a["discount_amount"])).sum();
            let found = (int(&row["discount_amount"]), row["applied"] == true, row["reason"].is_null());
            assert_eq!(found, (cents, cents > 0, cents > 0), "{row}\ncart {cart}\nprogram {}", self.program);
            assert!(cents > 0 || row["detail"].is_string(), "{row}");
        }
        for result in items(&quote["codes"]) {
            let is_used = items(&quote["applications"]).iter().any(|a| a["code"] == result["code"]);
            let found = (result["applied"] == true, result["reason"].is_null());
            assert_eq!(found, (is_used, is_used), "{result}\ncart {cart}\nprogram {}", self.program);
        }
        let results = items(&rows).iter().chain(items(&quote["codes"]));
        results.filter_map(|row| row["reason"].as_str().map(String::from)).collect()
    }
}
