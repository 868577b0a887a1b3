//! What each kind of rule takes off, outside a pool.

use loyalty_tests::Value;

use super::basket::{Basket, Unit, share_out};
use super::fields::{int, items, limit, percent_of};

/// What a `unit_off` or a `unit_price` would take off a unit that has no floor.
pub fn off_one_unit(unit: &Unit, rule: &Value) -> i64 {
    (unit.left - int(&rule["price_cents"])).clamp(0, limit(&rule["amount_cents"]))
}

pub fn get_target(rule: &Value) -> &Value {
    rule.get("get_target").unwrap_or(&rule["target"])
}

impl Basket<'_> {
    /// `units` are those that the rule targets.
    pub fn apply(&mut self, rule: &Value, units: &[usize]) {
        match rule["kind"].as_str().unwrap() {
            "percent_off" => self.take_percent(&self.picked(units, rule), rule),
            "fixed_off" => self.take_amount(units, int(&rule["amount_cents"])),
            "tiered" => {
                let spent = self.spent_on(units, rule);
                match items(&rule["tiers"]).iter().rfind(|tier| int(&tier["min_cents"]) <= spent) {
                    Some(tier) if tier["percent"].is_null() => {
                        self.take_amount(units, int(&tier["amount_cents"]))
                    }
                    Some(tier) => self.take_percent(units, tier),
                    None => {}
                }
            }
            "unit_off" | "unit_price" => {
                for unit in self.picked(units, rule) {
                    let unit = &mut self.units[unit];
                    unit.left -= off_one_unit(unit, rule).min(unit.room());
                }
            }
            "bundle_price" => self.bundle(units, rule),
            "buy_x_get_y" => self.give_away(units, rule),
            "gift" => {
                let gifts = self.gifts(rule);
                gifts.iter().for_each(|&unit| self.units[unit].left -= self.units[unit].room());
                self.use_in_a_deal(&gifts);
            }
            "free_shipping" => {
                self.shipping -=
                    percent_of(self.shipping, &rule["percent"]).min(limit(&rule["max_discount_cents"]));
            }
            kind => panic!("{kind} is priced as a pool"),
        }
    }

    fn picked(&self, units: &[usize], rule: &Value) -> Vec<usize> {
        let mut units = units.to_vec();
        units.retain(|&unit| self.units[unit].left > int(&rule["price_cents"]));
        let mut units =
            if rule["pick"] == "cheapest" { self.cheapest_first(units) } else { self.dearest_first(units) };
        units.truncate(limit(&rule["max_units"]) as usize);
        units
    }

    fn take_percent(&mut self, units: &[usize], terms: &Value) {
        self.spread(
            percent_of(self.sum(units), &terms["percent"]).min(limit(&terms["max_discount_cents"])),
            units,
        );
    }

    /// What floors keep on one line goes to the others, by the same weights, until it fits or no line has room.
    fn take_amount(&mut self, units: &[usize], amount: i64) {
        let (mut weights, rooms) = (self.by_line(units, |unit| unit.left), self.by_line(units, Unit::room));
        let (mut shares, mut rest) = (vec![0; rooms.len()], amount.min(self.sum(units)));
        while rest > 0 && weights.iter().any(|&weight| weight > 0) {
            for (line, share) in share_out(rest, &weights).into_iter().enumerate() {
                let fitting = share.min(rooms[line] - shares[line]);
                shares[line] += fitting;
                rest -= fitting;
                if shares[line] == rooms[line] {
                    weights[line] = 0;
                }
            }
        }
        self.take(shares, units);
    }

    fn bundle(&mut self, units: &[usize], rule: &Value) {
        let units = self.dearest_first(self.in_no_deal(units));
        let bundles = units.chunks_exact(int(&rule["quantity"]) as usize);
        for bundle in bundles.take(limit(&rule["max_applications"]) as usize) {
            let saving = self.sum(bundle) - int(&rule["price_cents"]);
            if saving > 0 {
                self.spread(saving, bundle);
                self.use_in_a_deal(bundle);
            }
        }
    }

    fn give_away(&mut self, units: &[usize], rule: &Value) {
        let (x, y) = (int(&rule["buy_x"]) as usize, int(&rule["get_y"]) as usize);
        let buy = self.in_no_deal(units);
        let get = self.in_no_deal(&self.targeted(get_target(rule)));
        let either = buy.len() + get.iter().filter(|unit| !buy.contains(unit)).count();
        let times = (buy.len() / x).min(get.len() / y).min(either / (x + y));
        let times = times.min(limit(&rule["max_applications"]) as usize);

        let (mut paid, mut free) = (self.dearest_first(buy), Vec::new());
        for unit in self.cheapest_first(get) {
            if free.len() < times * y && (paid.len() > times * x || !paid.contains(&unit)) {
                paid.retain(|&other| other != unit);
                free.push(unit);
            }
        }
        let used = [&free, &paid[..times * x]].concat();
        let saving = percent_of(self.sum(&free), &rule["percent"]);
        self.spread(saving, if rule["spread"] == true { &used } else { &free });
        self.use_in_a_deal(&used);
    }
}
