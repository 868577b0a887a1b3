//! What an order's rules give besides discounts: points for its member, codes, and points for referrers.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::money;
use crate::pricing::code::Code;
use crate::pricing::engine::{Applied, Pricing};
use crate::pricing::rule::Rule;

/// A reservation stores this as JSON with these field names.
#[derive(Default, Serialize, Deserialize)]
pub struct Perks {
    /// The sum of the applications' points.
    pub bonus_points: i64,
    pub codes: Vec<PerkCode>,
    pub referrals: Vec<ReferralUse>,
}

/// The order's rule `given_by` gives a code of the rule `rule_name`.
#[derive(Serialize, Deserialize)]
pub struct PerkCode {
    pub given_by: String,
    pub rule_name: String,
}

/// An application of a rule with `referral_points`. They go to the code's owner, if the code has an owner.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReferralUse {
    pub rule_name: String,
    pub code: String,
    pub points: i64,
}

impl ReferralUse {
    /// `None` unless the rule has `referral_points` and was applied with a code.
    fn of(rule: &Rule, code: Option<&str>) -> Option<Self> {
        let (points, code) = rule.definition.referral_points().zip(code)?;
        Some(Self { rule_name: rule.name.to_string(), code: code.into(), points })
    }
}

impl Perks {
    pub fn of_pricing(pricing: &Pricing) -> Result<Self> {
        let mut perks = Self::default();
        for &Applied { rule, ref code, points, .. } in &pricing.applied {
            perks.bonus_points = money::add(perks.bonus_points, points, "the points earned")?;
            if let Some(rule_name) = rule.definition.rule_of_given_code() {
                perks.codes.push(PerkCode { given_by: rule.name.to_string(), rule_name: rule_name.into() });
            }
            perks.referrals.extend(ReferralUse::of(rule, code.as_ref().map(Code::as_str)));
        }
        Ok(perks)
    }

    pub fn is_empty(&self) -> bool {
        self.bonus_points == 0 && self.codes.is_empty() && self.referrals.is_empty()
    }
}

/// What some of an order's applications gave, and what is taken back if the order loses them.
#[derive(Default)]
pub struct Revocable {
    /// The names of the rules that give a code.
    pub givers: HashSet<String>,
    pub referrals: Vec<ReferralUse>,
}

impl Revocable {
    /// Each application is its rule and its code.
    pub fn of<'a>(applications: impl Iterator<Item = (&'a Rule, Option<&'a str>)>) -> Self {
        let mut revocable = Self::default();
        for (rule, code) in applications {
            revocable.givers.extend(rule.definition.rule_of_given_code().map(|_| rule.name.to_string()));
            revocable.referrals.extend(ReferralUse::of(rule, code));
        }
        revocable
    }

    /// The part that `next` does not give.
    pub fn without(&self, next: &Perks) -> Self {
        let mut givers = self.givers.clone();
        for code in &next.codes {
            givers.remove(&code.given_by);
        }
        let referrals = self.referrals.iter().filter(|used| !next.referrals.contains(used));
        Self { givers, referrals: referrals.cloned().collect() }
    }
}
