//! A rule's definition as it was written. Each value is checked by itself here, and against the others in
//! `definition`.

use std::fmt;
use std::sync::LazyLock;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::code::Code;
use super::issue::WrittenIssue;
use super::keys::{Keys, keys};
use super::kinds::{Effect, KindKeys, check_key_of_any_kind, keys_of_all_kinds};
use super::limits::WrittenLimit;
use super::rule::{Minimums, WrittenRequirement};
use super::schedule::WrittenSchedule;
use super::target::{WrittenAttributes, WrittenTarget};
use crate::document::{Currency, Id, Ranged, When};
use crate::error::{Error, Result};

keys! {
    /// The keys that a rule of any kind can have.
    pub struct CommonKeys<'a> {
        target: WrittenTarget<'a>,
        min_subtotal_cents: Ranged<0>,
        min_quantity: Ranged<0>,
        minimums: Minimums,
        when: WrittenAttributes<'a>,
        unless: WrittenAttributes<'a>,
        requires: Vec<WrittenRequirement<'a>>,
        starts_at: When,
        ends_at: When,
        schedule: WrittenSchedule,
        currency: Currency,
        requires_code: bool,
        code: Code,
        eligibility: Id<'a>,
        first_order: bool,
        statuses: Vec<Id<'a>>,
        priority: i32,
        stop: bool,
        group: Id<'a>,
        usage_limit: Ranged<0>,
        per_member_limit: Ranged<0>,
        budget_cents: Ranged<0>,
        description: &'a str,
        pool: Id<'a>,
        limits: Vec<WrittenLimit<'a>>,
        codes_of: Id<'a>,
        per_code: bool,
        keep_balance: bool,
        issue: WrittenIssue<'a>,
        earns: bool,
    }
}

/// Every key that some definition can have, in the order in which a hint lists them.
static ALL_KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut all = vec!["kind"];
    for key in keys_of_all_kinds().chain(CommonKeys::NAMES.iter().copied()) {
        if !all.contains(&key) {
            all.push(key);
        }
    }
    all
});

pub fn is_key_of_definition(key: &str) -> bool {
    ALL_KEYS.contains(&key)
}

pub struct WrittenDefinition<'a> {
    pub common: CommonKeys<'a>,
    kind: KindKeys<'a>,
    /// The keys that were written but belong only to other kinds.
    keys_of_other_kinds: Vec<&'a str>,
}

impl WrittenDefinition<'_> {
    /// The first key that was written and that no rule in a pool can have. Ask before `take_effect`.
    pub fn key_unfit_for_pool(&self) -> Option<&'static str> {
        let keys = [
            ("group", self.common.group.is_some()),
            ("stop", self.common.stop == Some(true)),
            ("pick", self.kind.has("pick")),
            ("max_discount_cents", self.kind.has("max_discount_cents")),
        ];
        keys.into_iter().find(|&(_, is_written)| is_written).map(|(key, _)| key)
    }

    /// Makes the rule's effect from its kind's keys, and refuses the keys of other kinds.
    pub fn take_effect(&mut self) -> Result<Effect> {
        let effect = self.kind.parse();
        if effect.is_ok() && self.keys_of_other_kinds.is_empty() {
            return effect;
        }
        let unused_key =
            keys_of_all_kinds().find(|key| self.keys_of_other_kinds.contains(key) || self.kind.has(key));
        let Some(key) = unused_key else { return effect };
        Err(match effect {
            Ok(effect) => Error::invalid(format!("{key} is not a key of kind {}", effect.kind_name())),
            // The unused key is likely to be the mistake: "percent" where "amount_cents" is missing.
            Err(error) => error.hint(format!("Check the kind, and whether it takes {key}.")),
        })
    }
}

impl<'a> Deserialize<'a> for WrittenDefinition<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_struct("WrittenDefinition", &ALL_KEYS, DefinitionVisitor)
    }
}

struct DefinitionVisitor;

impl<'a> Visitor<'a> for DefinitionVisitor {
    type Value = WrittenDefinition<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a rule's definition")
    }

    /// One pass is enough because `jsonb` sorts keys by length and then by bytes, which puts `kind` before every key
    /// of a kind. The test below holds new keys to that.
    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut common = CommonKeys::default();
        let mut kind: Option<KindKeys> = None;
        let mut keys_of_other_kinds = Vec::new();
        while let Some(key) = map.next_key::<&str>()? {
            if key == "kind" {
                kind = Some(map.next_value()?);
                continue;
            }
            if let Some(kind) = &mut kind
                && kind.read(key, &mut map)?
            {
                continue;
            }
            if common.read(key, &mut map)? {
                continue;
            }
            if !check_key_of_any_kind(key, &mut map)? {
                return Err(de::Error::unknown_field(key, &ALL_KEYS));
            }
            keys_of_other_kinds.push(key);
        }
        let kind = kind.ok_or_else(|| de::Error::missing_field("kind"))?;
        Ok(WrittenDefinition { common, kind, keys_of_other_kinds })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_of_a_kind_follows_kind_in_jsonb_and_is_no_common_key() {
        for key in keys_of_all_kinds() {
            assert!(
                (key.len(), key) > ("kind".len(), "kind"),
                "{key} would be read before the kind is known"
            );
            assert!(!CommonKeys::NAMES.contains(&key), "{key} is a key of every rule");
        }
    }
}
