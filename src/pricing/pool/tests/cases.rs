//! Seeded carts and pools, in a plain form that the oracle reads and that can be written as JSON.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Case {
    pub lines: Vec<CaseLine>,
    pub rules: Vec<CaseRule>,
}

#[derive(Clone, Copy, Debug)]
pub struct CaseLine {
    pub sku: u32,
    pub quantity: i64,
    pub price: i64,
    pub floor: i64,
}

/// One bit for each SKU.
pub type Skus = u64;

#[derive(Clone, Debug)]
pub struct CaseRule {
    pub kind: Kind,
    pub target: Skus,
    pub cap: Option<i64>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    PercentOff { percent: i64 },
    UnitOff { cents: i64 },
    UnitPrice { price: i64 },
    BuyXGetY { buy: i64, get: i64, percent: i64, get_target: Option<Skus>, spread: bool },
    BundlePrice { quantity: i64, price: i64 },
    SetPrice { slots: Vec<(Skus, i64)>, price: i64 },
    SetPercent { slots: Vec<(Skus, i64)>, percent: i64 },
}

impl Case {
    pub fn cart_json(&self) -> Value {
        let line = |line: &CaseLine| {
            let options = json!({"floor_cents": line.floor});
            json!({"sku": line.sku, "quantity": line.quantity, "unit_price_cents": line.price, "options": options})
        };
        json!({"lines": Vec::from_iter(self.lines.iter().map(line))})
    }

    /// The rules as drafts of one pool, named so that they run in order.
    pub fn pool_json(&self) -> Value {
        Value::from_iter(self.rules.iter().zip('a'..).map(|(rule, name)| (name, rule.json())))
    }
}

impl CaseRule {
    pub fn json(&self) -> Value {
        let target = |skus: Skus| json!({"skus": Vec::from_iter((0..64).filter(|sku| skus >> sku & 1 == 1))});
        let slots_json = |slots: &[(Skus, i64)]| {
            Vec::from_iter(
                slots.iter().map(|&(skus, quantity)| json!({"target": target(skus), "quantity": quantity})),
            )
        };
        let cap = self.cap;
        let mut rule = match &self.kind {
            Kind::PercentOff { percent } => {
                json!({"kind": "percent_off", "percent": percent, "max_units": cap})
            }
            Kind::UnitOff { cents } => json!({"kind": "unit_off", "amount_cents": cents, "max_units": cap}),
            Kind::UnitPrice { price } => {
                json!({"kind": "unit_price", "price_cents": price, "max_units": cap})
            }
            Kind::BuyXGetY { buy, get, percent, get_target, spread } => json!({
                "kind": "buy_x_get_y", "buy_x": buy, "get_y": get, "percent": percent,
                "get_target": get_target.map(target), "spread": spread, "max_applications": cap,
            }),
            Kind::BundlePrice { quantity, price } => {
                json!({"kind": "bundle_price", "quantity": quantity, "price_cents": price, "max_applications": cap})
            }
            Kind::SetPrice { slots, price } => {
                json!({"kind": "set_price", "slots": slots_json(slots), "price_cents": price, "max_applications": cap})
            }
            Kind::SetPercent { slots, percent } => {
                json!({"kind": "set_price", "slots": slots_json(slots), "percent": percent, "max_applications": cap})
            }
        };
        (rule["target"], rule["pool"], rule["priority"]) = (target(self.target), json!("pool"), json!(1));
        rule
    }
}

pub struct Dice {
    rng: TestRng,
    /// The SKUs are the numbers below this.
    pub sku_count: u32,
}

impl Dice {
    pub fn new(sku_count: u32) -> Self {
        Self { rng: TestRng::from_seed(RngAlgorithm::XorShift, b"pools are proved"), sku_count }
    }

    pub fn between(&mut self, least: i64, most: i64) -> i64 {
        self.rng.random_range(least..=most)
    }

    pub fn one_in(&mut self, times: i64) -> bool {
        self.between(1, times) == 1
    }

    /// Half of the prices are round, so that ties are common.
    pub fn price(&mut self) -> i64 {
        if self.one_in(2) { 100 * self.between(0, 4) } else { self.between(1, 500) }
    }

    fn percent(&mut self) -> i64 {
        [10, 25, 33, 50, 100, 100][self.between(0, 5) as usize]
    }

    /// About three quarters of the SKUs.
    pub fn skus(&mut self) -> Skus {
        let skus = (self.rng.random::<u64>() | self.rng.random::<u64>()) & ((1 << self.sku_count) - 1);
        skus.max(1)
    }

    /// Lines that hold `units` units in all.
    pub fn lines(&mut self, mut units: i64, most_in_a_line: i64, has_floors: bool) -> Vec<CaseLine> {
        let mut lines = Vec::new();
        while units > 0 {
            let quantity = self.between(1, most_in_a_line.min(units));
            let floor = if has_floors && self.one_in(2) { self.price() } else { 0 };
            lines.push(CaseLine {
                sku: lines.len() as u32 % self.sku_count,
                quantity,
                price: self.price(),
                floor,
            });
            units -= quantity;
        }
        lines
    }

    /// An uncapped rule with one target, whose applications take `size` units.
    pub fn plain_rule(&mut self, size: i64) -> CaseRule {
        let kind = match (size, self.between(0, 3)) {
            (1, 0 | 1) => Kind::PercentOff { percent: self.percent().min(50) },
            (1, 2) => Kind::UnitOff { cents: self.price() / 2 + 1 },
            (1, _) => Kind::UnitPrice { price: self.price() },
            (_, 0 | 1) => {
                let (get, spread) = (self.between(1, size - 1), self.one_in(3));
                Kind::BuyXGetY { buy: size - get, get, percent: self.percent(), get_target: None, spread }
            }
            (_, 2) => Kind::BundlePrice { quantity: size, price: self.price() * size / 2 },
            (_, _) => Kind::SetPercent {
                slots: vec![(Skus::MAX, 1), (Skus::MAX, size - 1)],
                percent: self.percent().min(50),
            },
        };
        CaseRule { kind, target: self.skus(), cap: None }
    }

    /// Any rule that can be pooled, whose applications take up to `largest` units.
    pub fn rule(&mut self, largest: i64) -> CaseRule {
        let size = self.between(1, largest);
        let mut rule = self.plain_rule(size);
        match &mut rule.kind {
            Kind::BuyXGetY { get_target, .. } if self.one_in(2) => {
                *get_target = Some(self.skus() ^ self.skus() | 2)
            }
            Kind::SetPercent { slots, .. } => *slots = self.slots(size),
            Kind::BundlePrice { price, .. } if self.one_in(2) => {
                rule.kind = Kind::SetPrice { price: *price, slots: self.slots(size) };
            }
            _ => {}
        }
        rule.cap = self.one_in(3).then(|| self.between(1, 3));
        rule
    }

    fn slots(&mut self, mut size: i64) -> Vec<(Skus, i64)> {
        let mut slots = Vec::new();
        while size > 0 {
            let quantity = self.between(1, size.min(2));
            slots.push(((self.skus() & self.skus()).max(1), quantity));
            size -= quantity;
        }
        slots
    }

    /// Up to seven units under up to four rules of any kind.
    pub fn small_case(&mut self) -> Case {
        let (units, most_in_a_line, has_floors) = (self.between(2, 7), self.between(1, 4), self.one_in(2));
        let lines = self.lines(units, most_in_a_line, has_floors);
        Case { lines, rules: (0..self.between(1, 4)).map(|_| self.rule(4)).collect() }
    }
}
