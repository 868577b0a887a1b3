//! What limits and codes allow, worked out each time from a plain list of the orders that stand.

use std::fmt;

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta};
use loyalty_tests::{Value, json};

use super::fields::{entries, int, items, limit};
use super::naive::{self, Application, Opening, Terms};

/// An order that has not been cancelled, as its latest revision has it.
#[derive(Clone)]
pub struct Order {
    pub id: usize,
    pub cart: Value,
    /// On the program's wall clock.
    pub priced_at: NaiveDateTime,
    pub applications: Vec<Application>,
    /// The rules that an amendment has cut to their budgets.
    pub cut_rules: Vec<String>,
}

impl fmt::Debug for Order {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (member, card) = (&self.cart["member"], &self.cart["identifiers"]["card"]);
        write!(
            formatter,
            "{member} with card {card} at {}: {:?}, cut {:?}",
            self.priced_at, self.applications, self.cut_rules
        )
    }
}

/// A cart to be priced: a new order's, or the next one of an order that stands.
#[derive(Clone, Copy)]
pub struct Checkout<'a> {
    /// As `random::program` makes it.
    pub program: &'a Value,
    pub other_orders: &'a [Order],
    pub amended: Option<&'a Order>,
    pub cart: &'a Value,
    pub now: NaiveDateTime,
}

fn period_of(instant: NaiveDateTime, period: &Value) -> Option<NaiveDate> {
    let day = instant.date();
    Some(match period.as_str()? {
        "day" => day,
        "week" => day - TimeDelta::days(day.weekday().num_days_from_monday().into()),
        "month" => day.with_day(1)?,
        _ => day.with_ordinal(1)?,
    })
}

fn counted_by<'a>(cart: &'a Value, per: &Value) -> Option<&'a Value> {
    per.as_str().map(|name| if name == "member" { &cart["member"] } else { &cart["identifiers"][name] })
}

/// The rule's `limits`, and its three older keys written as such.
fn limits_of(rule: &Value) -> Vec<Value> {
    let mut limits = items(&rule["limits"]).to_vec();
    limits.push(json!({"uses": rule["usage_limit"], "cents": rule["budget_cents"]}));
    if let Some(uses) = rule.get("per_member_limit") {
        limits.push(json!({"uses": uses, "per": "member"}));
    }
    limits
}

impl Checkout<'_> {
    pub fn prices(&self) -> Vec<Vec<Application>> {
        naive::prices(self.cart, &self.program["rules"], self)
    }

    fn rule(&self, name: &str) -> &Value {
        &self.program["rules"][name]
    }

    /// The rule's applications on the order that is being amended.
    fn had(&self, name: &str) -> Vec<&Application> {
        self.amended.iter().flat_map(|order| &order.applications).filter(|a| a.rule == name).collect()
    }

    fn had_code(&self, code: &Option<String>) -> bool {
        self.amended.is_some_and(|order| order.applications.iter().any(|a| a.code == *code))
    }

    /// The uses and the cents that each of the rule's limits has left for this cart.
    fn room(&self, name: &str, earlier: &[Application]) -> Vec<(i64, i64)> {
        let priced_at = self.amended.map_or(self.now, |order| order.priced_at);
        let room_of = |terms: &Value| {
            let (per, period) = (&terms["per"], &terms["period"]);
            let orders = self.other_orders.iter().filter(|order| {
                counted_by(&order.cart, per) == counted_by(self.cart, per)
                    && period_of(order.priced_at, period) == period_of(priced_at, period)
            });
            let counted =
                orders.flat_map(|order| &order.applications).chain(earlier).filter(|a| a.rule == name);
            let (uses, cents) = counted.fold((0, 0), |(uses, cents), a| (uses + 1, cents + a.cents));
            let is_countable = counted_by(self.cart, per) != Some(&Value::Null);
            if is_countable { (limit(&terms["uses"]) - uses, limit(&terms["cents"]) - cents) } else { (0, 0) }
        };
        limits_of(self.rule(name)).iter().map(room_of).collect()
    }

    fn is_first_order(&self) -> bool {
        let member = &self.cart["member"];
        !member.is_null() && self.other_orders.iter().all(|order| order.cart["member"] != *member)
    }

    fn opening_by(&self, name: &str, code: &str, terms: &Value) -> Option<Opening> {
        let has_code = |application: &&Application| application.code.as_deref() == Some(code);
        let users = || self.other_orders.iter().filter_map(|order| order.applications.iter().find(has_code));
        let balance = (self.rule(name)["keep_balance"] == true)
            .then(|| int(&self.rule(name)["amount_cents"]) - users().map(|a| a.cents).sum::<i64>());
        let has_expired = terms["expires_at"].as_str().is_some_and(|end| self.now >= end.parse().unwrap());
        let is_used_up =
            balance.map_or(users().count() as i64 >= limit(&terms["usage_limit"]), |left| left == 0);
        let is_kept = self.had_code(&Some(code.to_owned()));
        let is_usable = is_kept || !has_expired && !is_used_up;
        (is_usable && items(&self.cart["codes"]).contains(&code.into()))
            .then(|| Opening { code: Some(code.to_owned()), balance })
    }

    /// Whether a budget stands between the rule and a larger discount.
    pub fn is_at_its_budget(&self, name: &str, applications: &[Application]) -> bool {
        !self.had(name).is_empty() && self.room(name, applications).iter().any(|&(_, cents)| cents == 0)
    }
}

impl Terms for Checkout<'_> {
    fn openings(&self, name: &str) -> Vec<Opening> {
        let (rule, had) = (self.rule(name), self.had(name));
        let is_for_member = rule["first_order"].is_null() || self.is_first_order();
        if had.is_empty()
            && !(is_for_member && self.room(name, &[]).iter().all(|&(uses, cents)| uses > 0 && cents > 0))
        {
            return Vec::new();
        }
        let owner = rule["codes_of"].as_str().unwrap_or(name);
        let codes =
            Vec::from_iter(entries(&self.program["codes"]).filter(|(_, terms)| terms["rule"] == owner));
        if codes.is_empty() {
            return vec![Opening::default()];
        }
        let mut openings =
            Vec::from_iter(codes.iter().filter_map(|(code, terms)| self.opening_by(name, code, terms)));
        // An amendment tries the order's own codes first.
        openings.sort_by_key(|opening| !self.had_code(&opening.code));
        openings
    }

    fn max_discount_percent(&self) -> &Value {
        &self.program["max_discount_percent"]
    }

    fn most(&self, name: &str, _: &Opening, earlier: &[Application]) -> i64 {
        let budgets = self.room(name, earlier).into_iter().map(|(_, cents)| cents);
        budgets.min().filter(|_| !self.had(name).is_empty()).unwrap_or(i64::MAX)
    }

    fn is_within_limits(&self, application: &Application, earlier: &[Application]) -> bool {
        let room = self.room(&application.rule, earlier);
        room.iter().all(|&(uses, cents)| uses > 0 && cents >= application.cents)
    }
}

/// The terms on which a refund prices the units that are kept.
pub struct Repricing<'a> {
    pub program: &'a Value,
    pub order: &'a Order,
}

impl Repricing<'_> {
    /// Only the order's own rules run, in the order in which they did.
    pub fn prices(&self, kept: &Value) -> Vec<Vec<Application>> {
        let mut rules = Value::Null;
        for (place, application) in self.order.applications.iter().enumerate() {
            rules[&application.rule] = self.program["rules"][&application.rule].clone();
            rules[&application.rule]["priority"] = place.into();
        }
        naive::prices(kept, &rules, self)
    }

    fn applications_of(&self, name: &str) -> impl Iterator<Item = &Application> {
        self.order.applications.iter().filter(move |a| a.rule == name)
    }
}

impl Terms for Repricing<'_> {
    fn openings(&self, name: &str) -> Vec<Opening> {
        let keeps_balance = self.program["rules"][name]["keep_balance"] == true;
        let opening =
            |a: &Application| Opening { code: a.code.clone(), balance: keeps_balance.then_some(a.cents) };
        self.applications_of(name).map(opening).collect()
    }

    fn max_discount_percent(&self) -> &Value {
        &self.program["max_discount_percent"]
    }

    fn most(&self, name: &str, opening: &Opening, _: &[Application]) -> i64 {
        let given = self.applications_of(name).find(|a| a.code == opening.code).unwrap().cents;
        if self.order.cut_rules.iter().any(|rule| rule == name) { given } else { i64::MAX }
    }
}
