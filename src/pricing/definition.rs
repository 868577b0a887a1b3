//! Reads a rule's definition, and refuses a definition that cannot work.

use std::collections::BTreeMap;

use super::code::Code;
use super::issue::Issue;
use super::kinds::{DiscountKind, Effect};
use super::limits::ScopedLimit;
use super::rule::{CartConditions, Definition, Rule};
use super::schedule::Schedule;
use super::target::{Names, Target};
use super::written::{CommonKeys, WrittenDefinition};
use crate::counters::Bounds;
use crate::document::{Id, Json, When, decode};
use crate::error::{Error, Result};
use crate::time::{Calendar, Timestamp, Utc};

/// The most rules that a program can have active, and the most drafts in one call.
pub const MAX_RULES: usize = 100_000;

impl Definition {
    /// `place` names the rule at the start of an error's message.
    pub fn parse(document: Json, place: &str) -> Result<Self> {
        Self::from_written(decode(document, place)?).map_err(|error| error.at(place))
    }

    fn from_written(mut written: WrittenDefinition) -> Result<Self> {
        let key_unfit_for_pool = written.key_unfit_for_pool();
        let mut effect = written.take_effect()?;
        let keys = written.common;
        if keys.pool.is_some() {
            check_pool(&effect, key_unfit_for_pool)?;
        }
        let implies_code = check_code_keys(&keys, &effect)?;
        let minimums = keys.minimums.unwrap_or_default();
        if let Effect::Discount(DiscountKind::Tiered(tiered)) = &mut effect {
            tiered.minimums = minimums;
        }
        let definition = Self {
            target: keys.target.map(|target| Target::new(target, "target")).transpose()?.unwrap_or_default(),
            min_subtotal_cents: keys.min_subtotal_cents.unwrap_or_default().0,
            min_quantity: keys.min_quantity.unwrap_or_default().0,
            minimums,
            cart_conditions: CartConditions::new(keys.when, keys.unless, keys.requires)?,
            priority: keys.priority.unwrap_or(effect.default_priority()),
            stop: keys.stop.unwrap_or(false),
            earns: keys.earns.unwrap_or(true),
            group: keys.group.as_deref().map(Box::from),
            starts_at: keys.starts_at,
            ends_at: keys.ends_at,
            schedule: keys.schedule.map(Schedule::new).transpose()?.map(Box::new),
            currency: keys.currency,
            pool: keys.pool.as_deref().map(Box::from),
            requires_code: keys.requires_code.unwrap_or(implies_code),
            codes_of: keys.codes_of.as_deref().map(Box::from),
            per_code: keys.per_code.unwrap_or(false),
            keep_balance: keys.keep_balance.unwrap_or(false),
            issue: keys.issue.map(Issue::new).transpose()?.map(Box::new),
            scoped_limits: ScopedLimit::parse_all(keys.limits)?,
            code: keys.code,
            eligibility: keys.eligibility.as_deref().map(Box::from),
            first_order: keys.first_order.unwrap_or(false),
            statuses: Names::new(keys.statuses, || "statuses".into())?,
            per_member_limit: keys.per_member_limit.map(|limit| limit.0),
            overall_limits: Bounds {
                uses: keys.usage_limit.map(|limit| limit.0),
                cents: keys.budget_cents.map(|limit| limit.0),
            },
            description: keys.description.map(Box::from),
            effect,
        };
        definition.check_perk_keys()?;
        Ok(definition)
    }

    /// Refuses the keys that make sense only for a discount, if the rule gives something else.
    fn check_perk_keys(&self) -> Result<()> {
        if self.discount_kind().is_some() {
            return Ok(());
        }
        let keys = [
            ("stop", self.stop),
            ("earns", !self.earns),
            ("budget_cents", self.overall_limits.cents.is_some()),
            ("cents in limits", self.scoped_limits.iter().any(|limit| limit.cents.is_some())),
        ];
        keys.into_iter().find(|&(_, is_set)| is_set).map_or(Ok(()), |(key, _)| {
            Err(Error::invalid(format!("{key} is not a key of kind {}", self.effect.kind_name()))
                .hint("Only a rule that gives a discount takes it."))
        })
    }

    /// The first instant at which the rule applies, and the first at which it no longer does.
    pub fn period(&self, calendar: &impl Calendar) -> Result<(Timestamp, Timestamp)> {
        let start = self.starts_at.map_or(Ok(Timestamp::MIN), |when| when.start(calendar))?;
        let end = self.ends_at.map_or(Ok(Timestamp::MAX), |when| when.end(calendar))?;
        if end <= start {
            return Err(Error::invalid(format!("ends_at ({end}) must be after starts_at ({start})")));
        }
        Ok((start, end))
    }
}

fn check_pool(effect: &Effect, unfit_key: Option<&str>) -> Result<()> {
    if !matches!(effect, Effect::Discount(kind) if kind.pool_terms().is_some()) {
        return Err(Error::invalid(format!("pool is not a key of kind {}", effect.kind_name())).hint(
            "A pool takes percent_off, unit_off, unit_price, buy_x_get_y, bundle_price and set_price.",
        ));
    }
    unfit_key.map_or(Ok(()), |key| Err(Error::invalid(format!("{key} cannot stand beside pool"))))
}

/// Refuses keys about codes that cannot work together. Returns whether any of them implies `requires_code`.
fn check_code_keys(keys: &CommonKeys, effect: &Effect) -> Result<bool> {
    keys.code.as_ref().map_or(Ok(()), check_code)?;
    let key_if = |key: &'static str, is_written: bool| is_written.then_some(key);
    let by_code = key_if("per_code", keys.per_code == Some(true))
        .or(key_if("keep_balance", keys.keep_balance == Some(true)));
    if let Some(key) = by_code
        && !matches!(effect, Effect::Discount(DiscountKind::FixedOff(_)))
    {
        return Err(Error::invalid(format!("{key} is not a key of kind {}", effect.kind_name()))
            .hint("Only fixed_off takes it."));
    }
    let of_own_codes =
        key_if("a code", keys.code.is_some()).or(key_if("issue", keys.issue.is_some())).or(by_code);
    if let (Some(_), Some(key)) = (&keys.codes_of, of_own_codes) {
        return Err(Error::invalid(format!("codes_of cannot stand beside {key}")));
    }
    match of_own_codes.or(key_if("codes_of", keys.codes_of.is_some())) {
        Some(key) if keys.requires_code == Some(false) => {
            Err(Error::invalid(format!("requires_code cannot be false beside {key}")))
        }
        key => Ok(key.is_some()),
    }
}

fn check_code(code: &Code) -> Result<()> {
    if code.as_str().is_empty() {
        return Err(Error::invalid("code must not be blank"));
    }
    code.check_length().map_err(|error| error.at("code"))
}

/// Reads `{name: definition}`, and returns the rules in the order in which they run.
pub fn parse_drafts(document: Json, check_interrupts: fn()) -> Result<Vec<Rule>> {
    let drafts: BTreeMap<Id, Option<Json>> = decode(document, "rules")?;
    if drafts.len() > MAX_RULES {
        return Err(Error::too_large(format!("rules has {} rules, more than {MAX_RULES}", drafts.len())));
    }
    let mut rules = Vec::new();
    for (name, document) in drafts {
        check_interrupts();
        if let Some(document) = document {
            rules.push(parse_draft(&name, document)?);
        }
    }
    rules.sort_by(|a, b| a.rank().cmp(&b.rank()));
    Ok(rules)
}

fn parse_draft(name: &Id, document: Json) -> Result<Rule> {
    let place = format!("rule {name}");
    let definition = Definition::parse(document, &place)?;
    // A draft has no program and so no time zone: a time with an offset cannot be compared to a time without.
    let has_offset = |when| matches!(when, Some(When::Instant(_)));
    if has_offset(definition.starts_at) == has_offset(definition.ends_at) {
        definition.period(&Utc).map_err(|error| error.at(&place))?;
    }
    Ok(Rule { stored: None, name: name.as_ref().into(), definition })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::pricing::testing::{parse, refusal};

    #[test]
    fn definitions_that_mean_the_same_are_equal() {
        let short = parse(json!({"kind": "buy_x_get_y", "buy_x": 2, "get_y": 1})).unwrap();
        let in_full = json!({
            "kind": " BUY_X_GET_Y", "buy_x": "2", "get_y": 1, "percent": 100, "priority": 100, "stop": false,
            "target": {}, "min_quantity": 0, "tiers": null,
        });
        assert_eq!(short, parse(in_full).unwrap());
        assert_ne!(short, parse(json!({"kind": "buy_x_get_y", "buy_x": 1, "get_y": 2})).unwrap());
        assert_ne!(
            parse(json!({"kind": "fixed_off", "amount_cents": 5, "priority": 1})).unwrap(),
            parse(json!({"kind": "unit_off", "amount_cents": 5, "priority": 1})).unwrap(),
        );
    }

    /// Every backend holds every active rule, so a key that few rules have belongs in a box.
    #[test]
    fn a_definition_stays_small() {
        let bytes = size_of::<super::Definition>();
        assert!(bytes <= 360, "{bytes}");
    }

    #[test]
    fn each_kind_has_its_name_and_its_default_priority() {
        for (document, priority) in [
            (json!({"kind": "buy_x_get_y", "buy_x": 1, "get_y": 1}), 100),
            (json!({"kind": "bundle_price", "quantity": 2, "price_cents": 0}), 100),
            (json!({"kind": "unit_off", "amount_cents": 1}), 100),
            (json!({"kind": "unit_price", "price_cents": 1}), 50),
            (json!({"kind": "gift", "get_target": {}}), 100),
            (json!({"kind": "percent_off", "percent": 1}), 200),
            (json!({"kind": "tiered", "tiers": [{"min_cents": 0, "percent": 1}]}), 200),
            (json!({"kind": "fixed_off", "amount_cents": 1}), 300),
            (json!({"kind": "free_shipping"}), 400),
            (json!({"kind": "bonus_points", "points": 1}), 500),
            (json!({"kind": "next_order_code", "rule": "other"}), 500),
        ] {
            let definition = parse(document.clone()).unwrap();
            assert_eq!(document["kind"], definition.effect.kind_name());
            assert_eq!(definition.priority, priority);
        }
    }

    #[test]
    fn a_malformed_value_is_reported_first_then_the_kind_then_the_common_keys() {
        let mut document = json!({"code": " ", "percent": 5, "max_units": 0});
        assert_eq!(refusal(document.clone()), "rule max_units must be at least 1, found 0");
        document["max_units"] = json!(null);
        assert_eq!(refusal(document.clone()), "rule kind is required");
        document["kind"] = json!("fixed_off");
        assert_eq!(refusal(document.clone()), "rule amount_cents is required for this kind");
        let error = parse(document.clone()).unwrap_err();
        assert_eq!(error.report().hint.as_deref(), Some("Check the kind, and whether it takes percent."));
        document["amount_cents"] = json!(5);
        assert_eq!(refusal(document.clone()), "rule percent is not a key of kind fixed_off");
        document["percent"] = json!(null);
        assert_eq!(refusal(document), "rule code must not be blank");
    }

    #[test]
    fn an_unknown_key_is_refused_even_when_null_with_a_hint_from_any_kind() {
        let error = parse(json!({"kind": "free_shipping", "max_unit": null})).unwrap_err();
        assert_eq!(error.to_string(), "rule has an unknown key \"max_unit\"");
        assert_eq!(error.report().hint.as_deref(), Some("Did you mean \"max_units\"?"));
    }
}
