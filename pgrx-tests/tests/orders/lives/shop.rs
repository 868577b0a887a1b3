//! The shop in which the lives run: its rules and settings, its clock, and the carts of its customers.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, fixed_off, percent_off};
use loyalty_tests::{Rng, SqlError, TestDb, Value, json};

use super::books::int;

pub const MEMBERS: [&str; 2] = ["ann", "bob"];
pub const OPENING_POINTS: i64 = 6000;
pub const RULES: [&str; 17] = [
    "percent",
    "minimum",
    "third",
    "shipping",
    "coded",
    "once",
    "few",
    "budgeted",
    "daily",
    "by card",
    "balance",
    "each code",
    "linked",
    "gift",
    "pooled set",
    "pooled price",
    "pooled pair",
];
/// The limits of the rules `daily` and `by card`, which are the same in every version.
pub const DAILY_CENTS: i64 = 900;
pub const USES_PER_CARD: i64 = 1;
pub const CARDS: [&str; 2] = ["visa", "amex"];
/// The codes of the rule `balance`, and what each is worth.
pub const BALANCE_CODES: [&str; 2] = ["CREDIT1", "CREDIT2"];
pub const BALANCE_CENTS: i64 = 2500;
/// The shop opens late on a Sunday that ends a month, so that a new day, week and month soon start.
const OPENS_AT: &str = "2027-02-28 22:00Z";
const MINUTES_TO_MIDNIGHT: i64 = 120;

pub struct RandomShop {
    pub db: TestDb,
    pub rng: Rng,
    /// Minutes since the shop opened.
    pub now: i64,
    lines_made: u32,
}

impl RandomShop {
    pub fn open(seed: u64) -> Self {
        let mut shop = Self { db: TestDb::new(), rng: Rng::with_seed(seed), now: 0, lines_made: 0 };
        // Compiling each read of the views would take longer than all else here.
        shop.db.run("SET jit = off");
        shop.wait(0);
        shop.change_settings();
        for name in RULES {
            let definition = shop.definition(name);
            shop.db.create_rule(name, &definition);
        }
        shop.db.call("add_codes('once', '{ONE,TWO}', 1)");
        shop.db.call("add_codes('each code', '{EACH1,EACH2}', 2)");
        shop.db.update_rule("balance", fixed_off(BALANCE_CENTS));
        shop.db.call(&format!("add_codes('balance', '{{{}}}')", BALANCE_CODES.join(",")));
        for member in MEMBERS {
            shop.db.call(&format!("earn_points('{member}', {OPENING_POINTS}, 'opening')"));
        }
        shop
    }

    pub fn wait(&mut self, minutes: i64) {
        self.now += minutes;
        let now = format!("timestamptz '{OPENS_AT}' + interval '{} min'", self.now);
        self.db.run(&format!("SELECT set_config('loyalty.now', ({now})::text, false)"));
    }

    /// Counted from 0.
    pub fn day(&self) -> i64 {
        (self.now - MINUTES_TO_MIDNIGHT).div_euclid(24 * 60) + 1
    }

    /// The result of one of the extension's functions, as an object.
    pub fn try_call(&self, call: &str) -> Result<Value, SqlError> {
        println!("{call}");
        let result = self.db.try_text(&format!("SELECT to_jsonb(loyalty.{call})"));
        println!("    {}", result.clone().unwrap_or_else(|error| error.to_string()));
        result.map(|text| serde_json::from_str(&text).unwrap())
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    pub fn change_settings(&mut self) {
        let (points, cents) = self.rng.choice([(1, 1), (3, 2), (2, 7)]).unwrap();
        let earn = json!({
            "points": self.rng.i64(1..=3),
            "per_cents": self.rng.choice([7, 100]),
            "pending_days": self.rng.i64(0..=1),
        });
        let status = json!([{"name": "gold", "min_points": self.rng.i64(1..9000), "earn_bonus_bp": 2500}]);
        let redeem = json!({"points": points, "cents": cents});
        let settings = json!({
            "earn": earn, "redeem": redeem, "status": status, "expiry": {"months": 12},
            "max_discount_percent": self.rng.choice([None, None, Some(60)]),
        });
        println!("settings: {settings}");
        self.db.configure(settings);
    }

    pub fn change_a_rule(&mut self) {
        let name = self.rng.choice(RULES).unwrap();
        if self.one_in(6) {
            self.try_call(&format!("deactivate_price_rule('{name}')")).unwrap();
        } else {
            let definition = self.definition(name);
            self.db.update_rule(name, definition);
        }
    }

    fn definition(&mut self, name: &str) -> Value {
        let rng = &mut self.rng;
        // The budget follows what has been spent, so that it is often about to run out.
        let spent =
            "SELECT coalesce(max(total_discount_cents), 0) FROM loyalty.price_rules WHERE name = 'budgeted'";
        let definition = match name {
            "percent" => {
                percent_off(rng.choice([3.33, 12.5, 50.0, 100.0])).with("target", json!({"skus": ["a"]}))
            }
            "minimum" => fixed_off(rng.i64(1..3000)).with("min_subtotal_cents", rng.i64(2000..7000)),
            "third" => buy_x_get_y(rng.i64(1..=2), 1).with("target", json!({"skus": ["b", "c"]})),
            "shipping" => json!({"kind": "free_shipping", "min_subtotal_cents": rng.i64(1000..9000)}),
            "coded" => {
                percent_off(rng.i64(1..40)).with("code", "SAVE").with("per_member_limit", rng.i64(1..6))
            }
            "once" => fixed_off(rng.i64(1..1500)).with("requires_code", true),
            "few" => fixed_off(rng.i64(1..400)).with("usage_limit", rng.i64(1..6)),
            "daily" => percent_off(rng.i64(3..12)).with("limits", json!([{"cents": DAILY_CENTS, "period": "day"}])),
            "by card" => fixed_off(rng.i64(1..300)).with(
                "limits",
                json!([{"uses": USES_PER_CARD, "per": "card"}, {"cents": rng.i64(200..600), "per": "member", "period": "week"}]),
            ),
            "balance" => fixed_off(rng.i64(1..4000)).with("requires_code", true).with("keep_balance", true),
            "each code" => fixed_off(rng.i64(1..400)).with("requires_code", true).with("per_code", true),
            "linked" => percent_off(rng.i64(1..10)).with("codes_of", "once"),
            "gift" => json!({"kind": "gift", "get_target": {"skus": ["d"]}, "min_subtotal_cents": rng.i64(3000..9000)}),
            "pooled set" => json!({
                "kind": "set_price", "pool": "deals", "price_cents": rng.i64(500..2500),
                "slots": [{"target": {"skus": ["a", "c"]}}, {"target": {"skus": ["d"]}}],
            }),
            "pooled price" => json!({
                "kind": "unit_price", "pool": "deals", "price_cents": rng.i64(500..2000), "target": {"skus": ["c", "d"]},
                "limits": [{"cents": rng.i64(1000..5000), "period": "month"}],
            }),
            "pooled pair" => {
                buy_x_get_y(1, 1).with("pool", "deals").with("percent", 33.33).with("spread", rng.bool()).with("max_applications", 2)
            }
            _ => percent_off(rng.i64(5..25)).with("budget_cents", self.db.int(spent) + rng.i64(500..3000)),
        };
        let definition = definition.with("priority", rng.i64(0..4));
        println!("rule {name}: {definition}");
        definition
    }

    /// No two lines have the same id, so a new cart is never a repeat of another.
    fn line(&mut self) -> Value {
        self.lines_made += 1;
        let cents = if self.one_in(3) {
            self.rng.choice([0, 1, 2, 333, 999]).unwrap()
        } else {
            self.rng.i64(1..2500)
        };
        let mut line = json!({
            "line_id": self.lines_made.to_string(),
            "sku": self.rng.choice(["a", "b", "c", "d"]),
            "quantity": self.rng.choice([1, 1, 2, 3, 3, 7]),
            "options": {"earns": !self.one_in(4), "redeemable": !self.one_in(6)},
        });
        self.set_price(&mut line, cents);
        if self.one_in(4) {
            line["options"]["floor_cents"] = json!(self.rng.i64(0..=cents + 100));
        }
        line
    }

    /// Gives the line a unit price or, now and then, a total that its units may not share evenly.
    fn set_price(&mut self, line: &mut Value, unit_cents: i64) {
        let total = unit_cents * int(line, "quantity") + self.rng.i64(0..7);
        let has_total = self.one_in(4);
        line["unit_price_cents"] = json!((!has_total).then_some(unit_cents));
        line["options"]["total_cents"] = json!(has_total.then_some(total));
    }

    pub fn cart(&mut self) -> Value {
        let mut cart = json!({"lines": Value::from_iter((0..self.rng.usize(1..=4)).map(|_| self.line()))});
        if !self.one_in(6) {
            cart["member"] = json!(self.rng.choice(MEMBERS));
        }
        if !self.one_in(4) {
            cart["identifiers"] = json!({"card": self.rng.choice(CARDS)});
        }
        self.choose_extras(&mut cart);
        cart
    }

    /// Drops, adds, reorders and changes some of the cart's lines.
    pub fn amended(&mut self, cart: &Value) -> Value {
        let mut lines = cart["lines"].as_array().unwrap().clone();
        lines.retain(|_| !self.one_in(5));
        for line in &mut lines {
            match self.rng.u32(..6) {
                0 | 1 => line["quantity"] = json!(self.rng.i64(1..=6)),
                2 => {
                    let cents = self.rng.i64(0..2500);
                    self.set_price(line, cents);
                }
                _ => {}
            }
        }
        if lines.is_empty() || self.one_in(3) {
            lines.push(self.line());
        }
        self.rng.shuffle(&mut lines);
        let mut amended = cart.with("lines", lines);
        if self.one_in(3) {
            self.choose_extras(&mut amended);
        }
        amended
    }

    fn choose_extras(&mut self, cart: &mut Value) {
        cart["shipping_cents"] = json!(self.rng.choice([0, 1, 499, 499, 1250]));
        let mut codes =
            Vec::from_iter(["SAVE", "ONE", "TWO", "EACH1", "EACH2"].into_iter().filter(|_| self.one_in(3)));
        codes.extend(BALANCE_CODES.into_iter().filter(|_| self.one_in(6)));
        cart["codes"] = json!(codes);
        if cart["member"].is_string() {
            let most = self.rng.choice([0, 0, 10, 700, 700, 4000]).unwrap();
            cart["redeem_points"] = json!(self.rng.i64(0..=most));
        }
    }
}
