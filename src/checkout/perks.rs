//! What an order's rules give besides discounts: points for its member, codes, and points for referrers.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::money;
use crate::pricing::code::Code;
use crate::pricing::engine::Pricing;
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
#[derive(Clone, Serialize, Deserialize)]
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

impl Perks {
    pub fn of_pricing(pricing: &Pricing) -> Result<Self> {
        let mut perks = Self::default();
        for applied in &pricing.applied {
            perks.add_points(applied.points)?;
            perks.add_application(applied.rule, applied.code.as_ref().map(Code::as_str));
        }
        Ok(perks)
    }

    pub fn add_points(&mut self, points: i64) -> Result<()> {
        self.bonus_points = money::add(self.bonus_points, points, "the points earned")?;
        Ok(())
    }

    /// Adds the code that the rule gives, and its referral by `code`, if the rule has either.
    pub fn add_application(&mut self, rule: &Rule, code: Option<&str>) {
        if let Some(rule_name) = rule.definition.rule_of_given_code() {
            self.codes.push(PerkCode { given_by: rule.name.to_string(), rule_name: rule_name.into() });
        }
        if let Some((points, code)) = rule.definition.referral_points().zip(code) {
            self.referrals.push(ReferralUse { rule_name: rule.name.to_string(), code: code.into(), points });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bonus_points == 0 && self.codes.is_empty() && self.referrals.is_empty()
    }

    pub fn has_code_from(&self, rule_name: &str) -> bool {
        self.codes.iter().any(|code| code.given_by == rule_name)
    }

    /// The codes and referrals that `next` no longer has.
    pub fn lost_in(&self, next: &Self) -> Self {
        Self {
            bonus_points: 0,
            codes: self.codes.iter().filter(|code| !next.has_code_from(&code.given_by)).cloned().collect(),
            referrals: self.referrals.iter().filter(|used| !next.referrals.contains(used)).cloned().collect(),
        }
    }
}
