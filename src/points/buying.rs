//! The price, the bonus and the limits of a purchase of points, with no ledger behind them.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::document::{Ranged, problem};
use crate::error::{Error, Result};
use crate::money::{self, Cents, WHOLE_BASIS_POINTS};

/// Points are sold, and refunded, in blocks of this many.
pub const BLOCK: i64 = 1000;

/// The `buy` section of a program's settings.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BuySettings {
    price_per_1000: Ranged<0>,
    #[serde(default)]
    tiers: BonusTiers,
    annual_limit: Option<Ranged<0>>,
    min_points: Option<Ranged<0>>,
    max_points: Option<Ranged<BLOCK>>,
}

impl BuySettings {
    pub fn terms(&self) -> SaleTerms<'_> {
        let min_points = self.min_points.map_or(BLOCK, |points| points.0.max(BLOCK));
        SaleTerms {
            price_per_1000: self.price_per_1000.0,
            tiers: &self.tiers,
            annual_limit: self.annual_limit.map(|limit| limit.0),
            min_base: whole_blocks(min_points.saturating_add(BLOCK - 1)),
            max_base: self.max_points.map(|points| whole_blocks(points.0)),
        }
    }
}

/// The terms on which one purchase is made.
#[derive(Clone, Copy)]
pub struct SaleTerms<'a> {
    pub price_per_1000: Cents,
    pub tiers: &'a BonusTiers,
    pub annual_limit: Option<i64>,
    pub min_base: i64,
    pub max_base: Option<i64>,
}

/// A purchase of at least `min_points` gets this bonus, unless it reaches a higher tier.
#[derive(Debug)]
struct BonusTier {
    min_points: i64,
    bonus_basis_points: i64,
}

/// The tiers, with their minimums strictly ascending. Each is written as a pair of numbers.
#[derive(Debug, Default)]
pub struct BonusTiers(Vec<BonusTier>);

impl Serialize for BonusTiers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|tier| vec![tier.min_points, tier.bonus_basis_points]))
    }
}

impl<'de> Deserialize<'de> for BonusTiers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let pairs = Vec::<(Ranged<0>, Ranged<0>)>::deserialize(deserializer)?;
        let mut tiers = Vec::<BonusTier>::with_capacity(pairs.len());
        for (Ranged(min_points), Ranged(bonus_basis_points)) in pairs {
            if let Some(previous) = tiers.last().filter(|previous| previous.min_points >= min_points) {
                return Err(problem(
                    format!(
                        "must strictly ascend, found the minimum {min_points} after {}",
                        previous.min_points
                    ),
                    "Each tier is [minimum points, bonus in basis points]. List the smallest first.",
                ));
            }
            tiers.push(BonusTier { min_points, bonus_basis_points });
        }
        Ok(Self(tiers))
    }
}

/// What a purchase would give and cost, or the reason for refusing it. `base` is the points without their bonus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PurchaseQuote {
    Sold { base: i64, bonus: i64, price_cents: Cents },
    Refused(&'static str),
}

pub const TOO_SMALL: &str = "too small";
const TOO_LARGE: &str = "too large";
const LIMIT: &str = "limit";

/// Rounds points down to a multiple of `BLOCK`.
pub fn whole_blocks(points: i64) -> i64 {
    points / BLOCK * BLOCK
}

impl SaleTerms<'_> {
    /// Refuses terms on which nothing could be bought.
    pub fn check(&self) -> Result<()> {
        if self.max_base.is_some_and(|most| most < self.min_base) {
            return Err(Error::invalid(
                "settings buy must have a whole thousand from min_points to max_points",
            ));
        }
        Ok(())
    }

    /// The largest base that `quote` accepts: 0 if it accepts none, and `None` if there is no largest.
    pub fn largest_base(&self, bought_ytd: i64) -> Option<i64> {
        let left_this_year = self.annual_limit.map(|limit| whole_blocks(limit - bought_ytd));
        let largest = left_this_year.into_iter().chain(self.max_base).min()?;
        Some(if largest < self.min_base { 0 } else { largest })
    }

    pub fn quote(&self, points: i64, bought_ytd: i64) -> Result<PurchaseQuote> {
        let base = whole_blocks(points);
        if base < self.min_base {
            return Ok(PurchaseQuote::Refused(TOO_SMALL));
        }
        if self.max_base.is_some_and(|most| base > most) {
            return Ok(PurchaseQuote::Refused(TOO_LARGE));
        }
        if self.annual_limit.is_some_and(|limit| base > limit - bought_ytd) {
            return Ok(PurchaseQuote::Refused(LIMIT));
        }
        let price_cents = money::mul(base / BLOCK, self.price_per_1000, "the price of the points")?;
        Ok(PurchaseQuote::Sold { base, bonus: self.bonus(base)?, price_cents })
    }

    /// The bonus of the highest tier that `base` reaches, rounded down.
    pub fn bonus(&self, base: i64) -> Result<i64> {
        let reached = self.tiers.0.partition_point(|tier| tier.min_points <= base);
        let tier = reached.checked_sub(1).and_then(|highest| self.tiers.0.get(highest));
        money::mul_div_floor(
            base,
            tier.map_or(0, |tier| tier.bonus_basis_points),
            WHOLE_BASIS_POINTS,
            "the bonus",
        )
    }
}

/// The input of `process_buy_points`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PurchaseBatch {
    requests: Vec<Ranged<0>>,
    price_per_1000: Ranged<0>,
    #[serde(default)]
    tiers: BonusTiers,
    annual_limit: Option<Ranged<0>>,
    #[serde(default)]
    bought_ytd: Ranged<0>,
}

/// The result of `process_buy_points`.
#[derive(Debug, Serialize)]
pub struct BatchOutcome {
    results: Vec<PurchaseQuote>,
    bought_ytd: i64,
}

impl PurchaseBatch {
    pub fn process(self, check_interrupts: fn()) -> Result<BatchOutcome> {
        let Self { requests, price_per_1000, tiers, annual_limit, bought_ytd: Ranged(mut bought_ytd) } = self;
        let settings =
            BuySettings { price_per_1000, tiers, annual_limit, min_points: None, max_points: None };
        let terms = settings.terms();
        let mut results = Vec::with_capacity(requests.len());
        for Ranged(points) in requests {
            check_interrupts();
            let quote = terms.quote(points, bought_ytd)?;
            if let PurchaseQuote::Sold { base, .. } = quote {
                bought_ytd = money::add(bought_ytd, base, "bought_ytd")?;
            }
            results.push(quote);
        }
        Ok(BatchOutcome { results, bought_ytd })
    }
}

impl Serialize for PurchaseQuote {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Sold { base, bonus, price_cents } => serializer.collect_seq([base, bonus, price_cents]),
            Self::Refused(reason) => serializer.serialize_str(reason),
        }
    }
}
