//! A binding, which is the name that callers ask a rule by, and the purpose that says who may ask it.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::document::{Id, Json, Ranged, View, problem, tidy};
use crate::eligibility::facts::DeclaredFacts;
use crate::eligibility::finding::UncertaintyPolicy;
use crate::error::Result;

const MAX_CACHE_SECONDS: i64 = 86_400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CallerKind {
    System,
    Console,
    Portal,
}

impl CallerKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::Console => "console",
            Self::Portal => "portal",
        }
    }
}

/// Who may ask a binding. A binding that names no purpose has the default purpose.
#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Purpose {
    #[serde(default)]
    callers: BTreeSet<CallerKind>,
    /// The role that system and console callers must also have. None stands for `loyalty_report`.
    pub role: Option<String>,
}

impl Purpose {
    pub fn admits(&self, kind: CallerKind) -> bool {
        self.callers.contains(&kind) || (self.callers.is_empty() && kind != CallerKind::Portal)
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct BindingOptions {
    #[serde(default)]
    pub on_uncertain: UncertaintyPolicy,
    pub version: Option<Ranged<1, { i32::MAX as i64 }>>,
    #[serde(default, deserialize_with = "owned_id")]
    pub purpose: Option<Id<'static>>,
    #[serde(default)]
    pub cache_seconds: Ranged<0, MAX_CACHE_SECONDS>,
    #[serde(default)]
    pub sample_rate: SampleRate,
    /// Stored only when it is true, so that a binding from before the option equals the same binding made today.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keep_explanation: bool,
}

impl BindingOptions {
    pub fn pinned_version(&self) -> Option<i32> {
        self.version.map(|version| version.0 as i32)
    }
}

fn owned_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Id<'static>>, D::Error> {
    Id::deserialize(deserializer).map(|id| Some(id.into_owned()))
}

/// The fraction of `display` decisions to record, from 0 to 1, in billionths.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SampleRate(u64);

impl SampleRate {
    const DIGITS: usize = 9;
    const WHOLE: u64 = 1_000_000_000;

    /// Digits after the ninth decimal are dropped.
    fn parse(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let is_decimal = text != "."
            && !text.is_empty()
            && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
        let billionths =
            format!("{whole}{fraction:0<digits$.digits$}", digits = Self::DIGITS).parse().ok()?;
        (is_decimal && billionths <= Self::WHOLE).then_some(Self(billionths))
    }

    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// Whether to record one decision. `random` is not called when the rate is 0.
    pub fn picks(self, random: impl FnOnce() -> Result<u64>) -> Result<bool> {
        Ok(self.0 > 0 && random()? % Self::WHOLE < self.0)
    }
}

impl<'de> Deserialize<'de> for SampleRate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        let rate = match json.view() {
            View::Number(number) => Self::parse(&number.to_string()),
            View::String(text) => Self::parse(tidy(text)),
            _ => None,
        };
        rate.ok_or_else(|| {
            problem(format!("must be a number from 0 to 1, found {json}"), "Write 5% as 0.05.")
        })
    }
}

impl Serialize for SampleRate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (whole, fraction) = (self.0 / Self::WHOLE, self.0 % Self::WHOLE);
        serializer.serialize_str(&format!("{whole}.{fraction:0digits$}", digits = Self::DIGITS))
    }
}

pub struct Binding {
    pub rule: String,
    pub options: BindingOptions,
    /// The rule's subject when the binding was made.
    pub subject: String,
    /// The facts that the rule declared when the binding was made.
    pub facts: DeclaredFacts,
    pub is_suspended: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_rate_is_an_exact_fraction_of_one() {
        let parsed = ["0", "0.05", ".5", "1", "1.000", "0.3333333333333333"].map(SampleRate::parse);
        let billionths = [0, 50_000_000, 500_000_000, 1_000_000_000, 1_000_000_000, 333_333_333];
        assert_eq!(parsed, billionths.map(|rate| Some(SampleRate(rate))));
        assert_eq!(["", ".", "1.1", "-0.1", "+1", "5%"].map(SampleRate::parse), [None; 6]);
    }
}
