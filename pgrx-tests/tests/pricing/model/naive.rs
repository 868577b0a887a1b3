//! Pricing done the slow way: every unit is an object of its own, and cents are dealt one at a time.

use std::cmp::Reverse;

use loyalty_tests::{Value, json};

#[derive(Clone)]
struct Unit {
    line: usize,
    left: i64,
    is_in_a_deal: bool,
}

#[derive(Clone)]
struct Basket<'a> {
    cart: &'a Value,
    units: Vec<Unit>,
    shipping: i64,
}

pub struct Application {
    pub rule: String,
    pub cents: i64,
    pub by_line: Vec<i64>,
}

pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

pub fn int(number: &Value) -> i64 {
    number.as_i64().unwrap_or(0)
}

fn limit(number: &Value) -> i64 {
    number.as_i64().unwrap_or(i64::MAX)
}

pub fn subtotal(cart: &Value) -> i64 {
    items(&cart["lines"]).iter().map(|line| int(&line["quantity"]) * int(&line["unit_price_cents"])).sum()
}

/// `rules` is `{name: definition}`. `is_within_limits` is asked about a rule's name and what it would give.
pub fn price(cart: &Value, rules: &Value, is_within_limits: impl Fn(&str, i64) -> bool) -> Vec<Application> {
    let mut waiting: Vec<_> = rules.as_object().unwrap().iter().collect();
    waiting.sort_by_key(|(name, rule)| (priority(rule), *name));
    let mut basket = Basket::new(cart);
    let mut applications = Vec::new();
    while !waiting.is_empty() {
        let attempt = |(name, rule): (&String, &Value)| {
            let after = basket.after(rule)?;
            let cents = basket.worth() - after.worth();
            (cents > 0 && is_within_limits(name, cents)).then(|| (cents, name.clone(), after))
        };
        let first = waiting.remove(0);
        let Some(mut best) = attempt(first) else { continue };
        let is_rival = |rule: &Value| !rule["group"].is_null() && rule["group"] == first.1["group"];
        for rival in waiting.extract_if(.., |(_, rule)| is_rival(rule)).filter_map(attempt) {
            if rival.0 > best.0 {
                best = rival;
            }
        }
        let (cents, rule, after) = best;
        if rules[&rule]["stop"] == true {
            waiting.clear();
        }
        let by_line = basket.by_line(&basket.all()).into_iter().zip(after.by_line(&after.all()));
        applications.push(Application { rule, cents, by_line: by_line.map(|(was, is)| was - is).collect() });
        basket = after;
    }
    applications
}

fn priority(rule: &Value) -> i64 {
    rule["priority"].as_i64().unwrap_or(match rule["kind"].as_str().unwrap() {
        "percent_off" | "tiered" => 200,
        "fixed_off" => 300,
        "free_shipping" => 400,
        _ => 100,
    })
}

fn is_targeted(line: &Value, target: &Value) -> bool {
    let has_sku = |key: &str| items(&target[key]).contains(&line["sku"]);
    let has_category = |key: &str| items(&line["categories"]).iter().any(|c| items(&target[key]).contains(c));
    let lists_nothing = target["skus"].is_null() && target["categories"].is_null();
    let mut attributes = target["attributes"].as_object().into_iter().flatten();
    line["options"]["discountable"] != false
        && (lists_nothing || has_sku("skus") || has_category("categories"))
        && attributes.all(|(name, values)| items(values).contains(&line["attributes"][name]))
        && !has_sku("exclude_skus")
        && !has_category("exclude_categories")
}

fn percent_of(cents: i64, percent: &Value) -> i64 {
    let basis_points = (percent.as_f64().unwrap_or(100.0) * 100.0).round() as i64;
    (cents * basis_points + 5000) / 10_000
}

/// Units are named by their index.
impl<'a> Basket<'a> {
    fn new(cart: &'a Value) -> Self {
        let mut units = Vec::new();
        for (line, fields) in items(&cart["lines"]).iter().enumerate() {
            let unit = Unit { line, left: int(&fields["unit_price_cents"]), is_in_a_deal: false };
            units.extend(vec![unit; int(&fields["quantity"]) as usize]);
        }
        Self { cart, units, shipping: int(&cart["shipping_cents"]) }
    }

    fn all(&self) -> Vec<usize> {
        (0..self.units.len()).collect()
    }

    fn line_of(&self, unit: usize) -> &Value {
        &self.cart["lines"][self.units[unit].line]
    }

    fn targeted(&self, target: &Value) -> Vec<usize> {
        self.all().into_iter().filter(|&unit| is_targeted(self.line_of(unit), target)).collect()
    }

    fn in_no_deal(&self, units: &[usize]) -> Vec<usize> {
        units.iter().copied().filter(|&unit| !self.units[unit].is_in_a_deal).collect()
    }

    fn dearest_first(&self, mut units: Vec<usize>) -> Vec<usize> {
        units.sort_by_key(|&unit| Reverse(self.units[unit].left));
        units
    }

    fn sum(&self, units: &[usize]) -> i64 {
        units.iter().map(|&unit| self.units[unit].left).sum()
    }

    fn worth(&self) -> i64 {
        self.sum(&self.all()) + self.shipping
    }

    fn by_line(&self, units: &[usize]) -> Vec<i64> {
        let mut sums = vec![0; items(&self.cart["lines"]).len()];
        for &unit in units {
            sums[self.units[unit].line] += self.units[unit].left;
        }
        sums
    }

    /// None when the rule's conditions are not met.
    fn after(&self, rule: &Value) -> Option<Self> {
        let units = self.targeted(&rule["target"]);
        let has_code = rule["code"].is_null() || items(&self.cart["codes"]).contains(&rule["code"]);
        if !has_code
            || (units.len() as i64) < int(&rule["min_quantity"]).max(i64::from(!rule["target"].is_null()))
            || subtotal(self.cart) < int(&rule["min_subtotal_cents"])
        {
            return None;
        }
        let mut next = self.clone();
        match rule["kind"].as_str().unwrap() {
            "percent_off" | "fixed_off" => next.take_off(&units, rule),
            "tiered" => {
                let list = units.iter().map(|&unit| int(&self.line_of(unit)["unit_price_cents"])).sum();
                next.take_off(
                    &units,
                    items(&rule["tiers"]).iter().rfind(|tier| int(&tier["min_cents"]) <= list)?,
                );
            }
            "unit_off" => {
                for unit in self.dearest_first(units).into_iter().take(limit(&rule["max_units"]) as usize) {
                    next.units[unit].left = (self.units[unit].left - int(&rule["amount_cents"])).max(0);
                }
            }
            "bundle_price" => next.bundle(&units, rule),
            "buy_x_get_y" => next.give_away(&units, rule),
            _ => next.shipping -= self.shipping.min(limit(&rule["max_discount_cents"])),
        }
        Some(next)
    }

    fn take_off(&mut self, units: &[usize], terms: &Value) {
        let cents = percent_of(self.sum(units), &terms["percent"]);
        self.spread(cents.min(limit(&terms["amount_cents"])).min(limit(&terms["max_discount_cents"])), units);
    }

    fn bundle(&mut self, units: &[usize], rule: &Value) {
        let units = self.dearest_first(self.in_no_deal(units));
        let bundles = units.chunks_exact(int(&rule["quantity"]) as usize);
        for bundle in bundles.take(limit(&rule["max_applications"]) as usize) {
            let saving = self.sum(bundle) - int(&rule["price_cents"]);
            if saving > 0 {
                self.spread(saving, bundle);
                bundle.iter().for_each(|&unit| self.units[unit].is_in_a_deal = true);
            }
        }
    }

    fn give_away(&mut self, units: &[usize], rule: &Value) {
        let (x, y) = (int(&rule["buy_x"]) as usize, int(&rule["get_y"]) as usize);
        let buy = self.in_no_deal(units);
        let get_target = rule.get("get_target").or(rule.get("target")).cloned().unwrap_or(json!({}));
        let mut get = self.in_no_deal(&self.targeted(&get_target));
        let either = buy.len() + get.iter().filter(|unit| !buy.contains(unit)).count();
        let times = (buy.len() / x).min(get.len() / y).min(either / (x + y));
        let times = times.min(limit(&rule["max_applications"]) as usize);

        get.sort_by_key(|&unit| self.units[unit].left);
        let (mut paid, mut free) = (self.dearest_first(buy), Vec::new());
        for unit in get {
            if free.len() < times * y && (paid.len() > times * x || !paid.contains(&unit)) {
                paid.retain(|&other| other != unit);
                free.push(unit);
            }
        }
        self.spread(percent_of(self.sum(&free), &rule["percent"]), &free);
        free.iter().chain(&paid[..times * x]).for_each(|&unit| self.units[unit].is_in_a_deal = true);
    }

    /// Over the lines by largest remainder, and then round and round each line's units.
    fn spread(&mut self, cents: i64, units: &[usize]) {
        let (weights, whole) = (self.by_line(units), self.sum(units).max(1));
        let mut shares: Vec<i64> = weights.iter().map(|weight| cents * weight / whole).collect();
        let mut lines: Vec<usize> = (0..weights.len()).collect();
        lines.sort_by_key(|&line| Reverse(cents * weights[line] % whole));
        let spare = cents - shares.iter().sum::<i64>();
        lines[..spare as usize].iter().for_each(|&line| shares[line] += 1);

        let mut units = units.to_vec();
        units.sort();
        while shares.iter().any(|&share| share > 0) {
            for &unit in &units {
                let unit = &mut self.units[unit];
                if shares[unit.line] > 0 && unit.left > 0 {
                    shares[unit.line] -= 1;
                    unit.left -= 1;
                }
            }
        }
    }
}
