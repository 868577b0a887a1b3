//! Runs a cart through its rules the slow way. A pool may have several best sharings, so a cart may have several prices.

use loyalty_tests::Value;
use loyalty_tests::shop::With;

use super::basket::Basket;
use super::fields::{basis_points, entries, int, items, subtotal};
use super::pools;

#[derive(Clone, Debug, PartialEq)]
pub struct Application {
    pub rule: String,
    pub code: Option<String>,
    pub cents: i64,
    pub by_line: Vec<i64>,
}

/// One way in which a rule is open to a cart.
#[derive(Clone, Default)]
pub struct Opening {
    pub code: Option<String>,
    /// Takes the place of the rule's `amount_cents`.
    pub balance: Option<i64>,
}

/// What pricing must be told about the data that is stored. `earlier` are the cart's applications so far.
pub trait Terms {
    /// None if the rule is closed to this cart, and one for each usable code if it needs a code.
    fn openings(&self, rule: &str) -> Vec<Opening>;

    fn max_discount_percent(&self) -> &Value {
        &Value::Null
    }

    /// The amount to which the rule is cut.
    fn most(&self, _rule: &str, _opening: &Opening, _earlier: &[Application]) -> i64 {
        i64::MAX
    }

    fn is_within_limits(&self, _application: &Application, _earlier: &[Application]) -> bool {
        true
    }
}

/// The terms of a preview.
pub struct Drafts<'a> {
    pub cart: &'a Value,
    pub rules: &'a Value,
}

impl Terms for Drafts<'_> {
    fn openings(&self, rule: &str) -> Vec<Opening> {
        let code = &self.rules[rule]["code"];
        let opening = Opening { code: code.as_str().map(String::from), balance: None };
        Vec::from_iter((code.is_null() || items(&self.cart["codes"]).contains(code)).then_some(opening))
    }
}

pub type Named<'a> = (&'a String, &'a Value);

/// A cart, part of the way through its rules.
#[derive(Clone)]
struct Pricing<'a> {
    terms: &'a dyn Terms,
    basket: Basket<'a>,
    applications: Vec<Application>,
}

/// Every list of applications that would be right. `rules` is `{name: definition}`.
pub fn prices(cart: &Value, rules: &Value, terms: &dyn Terms) -> Vec<Vec<Application>> {
    let mut waiting = Vec::from_iter(entries(rules));
    waiting.sort_by_key(|(name, rule)| (priority(rule), *name));
    let mut found = Vec::new();
    Pricing { terms, basket: Basket::new(cart), applications: Vec::new() }.finish(waiting, &mut found);
    found
}

fn priority(rule: &Value) -> i64 {
    rule["priority"].as_i64().unwrap_or(match rule["kind"].as_str().unwrap() {
        "unit_price" => 50,
        "percent_off" | "tiered" => 200,
        "fixed_off" => 300,
        "free_shipping" => 400,
        _ => 100,
    })
}

impl<'a> Pricing<'a> {
    fn finish(self, mut waiting: Vec<Named<'a>>, found: &mut Vec<Vec<Application>>) {
        if waiting.is_empty() {
            if !found.contains(&self.applications) {
                found.push(self.applications);
            }
            return;
        }
        let first = waiting.remove(0);
        let take_others = |waiting: &mut Vec<Named<'a>>, key: &str| {
            Vec::from_iter(
                waiting.extract_if(.., |(_, rule)| !rule[key].is_null() && rule[key] == first.1[key]),
            )
        };
        if !first.1["pool"].is_null() && self.qualifies_for(first) {
            let mut pool = [vec![first], take_others(&mut waiting, "pool")].concat();
            pool.retain(|&rule| self.qualifies_for(rule));
            return self.after_pool(&pool).into_iter().for_each(|next| next.finish(waiting.clone(), found));
        }
        for next in self.after(first) {
            let mut waiting = waiting.clone();
            let mut winners = vec![(first.1, next)];
            if winners[0].1.discount() > self.discount() {
                for rival in take_others(&mut waiting, "group") {
                    let ways = self.after(rival);
                    let better = |best: &(&'a Value, Self), way: &Self| {
                        if way.discount() > best.1.discount() { (rival.1, way.clone()) } else { best.clone() }
                    };
                    winners =
                        winners.iter().flat_map(|best| ways.iter().map(|way| better(best, way))).collect();
                    winners.dedup_by(|a, b| a.1.is_same_as(&b.1));
                }
            }
            for (rule, next) in winners {
                let stops = rule["stop"] == true && next.discount() > self.discount();
                next.finish(if stops { Vec::new() } else { waiting.clone() }, found);
            }
        }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.basket.units == other.basket.units && self.applications == other.applications
    }

    fn discount(&self) -> i64 {
        self.applications.iter().map(|application| application.cents).sum()
    }

    fn qualifies_for(&self, (name, rule): Named) -> bool {
        self.basket.qualifies_for(rule)
            && !self.terms.openings(name).is_empty()
            && (rule["pool"].is_null() || !self.basket.possible_applications(rule).is_empty())
    }

    /// Each way in which the rule can leave the cart, when it runs alone.
    fn after(&self, (name, rule): Named) -> Vec<Self> {
        if !self.qualifies_for((name, rule)) {
            return vec![self.clone()];
        }
        if rule["kind"] == "set_price" {
            return self.after_pool(&[(name, rule)]);
        }
        let (mut next, units) = (self.clone(), self.basket.targeted(&rule["target"]));
        for opening in self.terms.openings(name) {
            let mut basket = next.basket.clone();
            basket.apply(
                &opening.balance.map_or(rule.clone(), |cents| rule.with("amount_cents", cents)),
                &units,
            );
            if next.record(name, opening, basket, &self.basket.all()) == Some(true)
                && rule["per_code"] != true
            {
                break;
            }
        }
        vec![next]
    }

    /// Each way in which the pool can leave the cart.
    fn after_pool(&self, pool: &[Named]) -> Vec<Self> {
        let rules = Vec::from_iter(pool.iter().map(|(_, rule)| *rule));
        let mut ways: Vec<Self> = Vec::new();
        let mut left_out = Vec::new();
        for sharing in pools::best_sharings(&self.basket, &rules) {
            let (mut next, mut last_refused) = (self.clone(), None);
            for (place, (name, rule)) in pool.iter().enumerate() {
                let mut basket = next.basket.clone();
                basket.take_savings(&sharing[place], rule);
                // A cut stays on the rule's own units only in a real pool.
                let own_units = Vec::from_iter(sharing[place].iter().map(|&(unit, _)| unit));
                let units = if rule["pool"].is_null() { basket.all() } else { own_units };
                if next.record(name, self.terms.openings(name).remove(0), basket, &units) == Some(false) {
                    last_refused = Some(place);
                }
            }
            match last_refused {
                Some(place) if !left_out.contains(&place) => left_out.push(place),
                None if !ways.iter().any(|way| way.is_same_as(&next)) => ways.push(next),
                _ => {}
            }
        }
        for place in left_out {
            ways.extend(self.after_pool(&[&pool[..place], &pool[place + 1..]].concat()));
        }
        ways
    }

    /// Goes on to `basket`, cut over `units` to what the rule may give. If that is anything, says whether limits allow it.
    fn record(
        &mut self,
        rule: &str,
        opening: Opening,
        mut basket: Basket<'a>,
        units: &[usize],
    ) -> Option<bool> {
        let most = self.terms.most(rule, &opening, &self.applications);
        let cap = subtotal(basket.cart) * basis_points(self.terms.max_discount_percent()) / 10_000;
        let off_lines = self.discount() - (int(&basket.cart["shipping_cents"]) - self.basket.shipping);
        basket.cut(&self.basket, most.min(cap - off_lines), units);
        basket.shipping = basket.shipping.max(self.basket.shipping - most);

        let by_line = basket.discounts_since(&self.basket);
        let cents = by_line.iter().sum::<i64>() + self.basket.shipping - basket.shipping;
        let application = Application { rule: rule.to_owned(), code: opening.code, cents, by_line };
        let is_allowed = (cents > 0).then(|| self.terms.is_within_limits(&application, &self.applications));
        if is_allowed == Some(true) {
            self.basket = basket;
            self.applications.push(application);
        }
        is_allowed
    }
}
