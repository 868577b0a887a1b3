//! `bonus_points`: points for the member, on top of those that the program's rate earns.

use serde::{Deserialize, Deserializer};

use super::traits::RuleKind;
use crate::document::{Json, Ranged, problem};
use crate::error::{Error, Result};
use crate::money::{self, Cents};
use crate::pricing::keys::keys;

const MAX_POINTS: i64 = 1_000_000_000;
/// A multiplier of 1, in hundredths.
const ONCE: i64 = 100;
const MAX_MULTIPLIER: i64 = 1000;

keys! {
    pub struct BonusPointsKeys {
        multiplier: Multiplier,
        points: Ranged<1, MAX_POINTS>,
        points_per_unit: Ranged<1, MAX_POINTS>,
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Multiplier {
    hundredths: i64,
}

impl<'de> Deserialize<'de> for Multiplier {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        match json.hundredths() {
            Some(hundredths) if ONCE < hundredths && hundredths <= MAX_MULTIPLIER * ONCE => {
                Ok(Self { hundredths })
            }
            _ => Err(problem(
                format!(
                    "must be above 1 and at most {MAX_MULTIPLIER}, with at most two decimals, found {json}"
                ),
                "Write 2 for double points.",
            )),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum BonusPoints {
    Multiplier(Multiplier),
    PerOrder(i64),
    PerUnit(i64),
}

/// The program's `earn` setting, without any status's bonus. A program that has none earns 0 points.
#[derive(Clone, Copy)]
pub struct BaseRate {
    pub points: i64,
    pub per_cents: Cents,
}

/// The targeted lines that earn points, and for which money is paid.
#[derive(Clone, Copy, Default)]
pub struct PaidGoods {
    pub units: i64,
    pub money: Cents,
}

impl RuleKind for BonusPoints {
    type Keys<'a> = BonusPointsKeys;

    const DEFAULT_PRIORITY: i32 = 500;

    fn parse(keys: &mut BonusPointsKeys) -> Result<Self> {
        match (keys.multiplier.take(), keys.points.take(), keys.points_per_unit.take()) {
            (Some(multiplier), None, None) => Ok(Self::Multiplier(multiplier)),
            (None, Some(points), None) => Ok(Self::PerOrder(points.0)),
            (None, None, Some(points)) => Ok(Self::PerUnit(points.0)),
            _ => Err(Error::invalid("must have exactly one of multiplier, points and points_per_unit")),
        }
    }
}

impl BonusPoints {
    /// Whether the rule gives points for some goods at this rate.
    pub fn works_at(&self, rate: BaseRate) -> bool {
        rate.points > 0 || !matches!(self, Self::Multiplier(_))
    }

    /// A multiplier gives only what it adds to the base rate, so that several add up.
    pub fn points_for(&self, goods: PaidGoods, rate: BaseRate) -> Result<i64> {
        const WHAT: &str = "the points earned";
        match *self {
            Self::Multiplier(Multiplier { hundredths }) => {
                let points = money::mul(rate.points, hundredths - ONCE, WHAT)?;
                money::mul_div_floor(goods.money, points, money::mul(rate.per_cents, ONCE, WHAT)?, WHAT)
            }
            Self::PerOrder(points) => Ok(if goods.units > 0 { points } else { 0 }),
            Self::PerUnit(points) => money::mul(goods.units, points, WHAT),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pricing::testing::refusal;

    const ONE_PER_100: BaseRate = BaseRate { points: 1, per_cents: 100 };

    fn times(hundredths: i64, money: Cents, rate: BaseRate) -> Result<i64> {
        BonusPoints::Multiplier(Multiplier { hundredths }).points_for(PaidGoods { units: 1, money }, rate)
    }

    #[test]
    fn a_multiplier_adds_what_is_above_one_and_is_rounded_down_once() {
        assert_eq!(times(300, 4000, ONE_PER_100), Ok(80));
        assert_eq!(times(300, 199, ONE_PER_100), Ok(3));
        assert_eq!(times(101, 9999, ONE_PER_100), Ok(0));
        assert_eq!(times(125, 1000, BaseRate { points: 7, per_cents: 3 }), Ok(583));
        assert_eq!(times(300, 4000, BaseRate { points: 0, per_cents: 1 }), Ok(0));
    }

    #[test]
    fn fixed_points_need_a_paid_unit_and_no_rate() {
        let no_rate = BaseRate { points: 0, per_cents: 1 };
        let three = PaidGoods { units: 3, money: 1 };
        assert_eq!(BonusPoints::PerOrder(50).points_for(three, no_rate), Ok(50));
        assert_eq!(BonusPoints::PerOrder(50).points_for(PaidGoods::default(), no_rate), Ok(0));
        assert_eq!(BonusPoints::PerUnit(50).points_for(three, no_rate), Ok(150));
    }

    #[test]
    fn too_many_points_are_an_error() {
        let richest = BaseRate { points: 1_000_000_000, per_cents: 1 };
        assert_eq!(times(100_000, i64::MAX, richest).unwrap_err().report().sqlstate, "22003");
        let most = PaidGoods { units: 10_000_000_000_000, money: 1 };
        let error = BonusPoints::PerUnit(MAX_POINTS).points_for(most, richest).unwrap_err();
        assert_eq!(error.report().sqlstate, "22003");
    }

    #[test]
    fn it_takes_one_of_its_three_keys() {
        let one_of = "rule must have exactly one of multiplier, points and points_per_unit";
        assert_eq!(refusal(json!({"kind": "bonus_points"})), one_of);
        assert_eq!(refusal(json!({"kind": "bonus_points", "points": 1, "multiplier": 2})), one_of);
        for multiplier in [json!(1), json!("1.005"), json!("1000.01"), json!("twice")] {
            let message = refusal(json!({"kind": "bonus_points", "multiplier": multiplier}));
            assert!(message.starts_with("rule multiplier must be above 1"), "{message}");
        }
    }
}
