//! The part of a program's settings that governs points.

mod offers;
mod statuses;

use serde::Deserialize;

pub use self::offers::{Offer, Offers};
pub use self::statuses::{Status, StatusPeriod, StatusTerms, Statuses};
use super::buying::{BuySettings, SaleTerms};
use super::rates::{EarningRate, MAX_RATE, RedeemRate};
use crate::document::Ranged;
use crate::error::{Error, Result};

/// The keys of a program's settings that govern points. A feature whose key is absent is off.
#[derive(Debug, Default, Deserialize)]
pub struct PointsSettings {
    buy: Option<BuySettings>,
    #[serde(default)]
    pub buy_offers: Offers,
    pub earn: Option<EarnSettings>,
    pub redeem: Option<RedeemRate>,
    pub expiry: Option<ExpirySettings>,
    #[serde(default)]
    pub status: Statuses,
    #[serde(default)]
    pub status_terms: StatusTerms,
}

/// The `earn` section: an order earns `points` for every `per_cents` paid.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EarnSettings {
    points: Ranged<0, MAX_RATE>,
    per_cents: Ranged<1, MAX_RATE>,
    #[serde(default)]
    pub pending_days: Ranged<0, 3660>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpirySettings {
    pub months: Ranged<1, 1200>,
}

impl PointsSettings {
    pub const KEYS: [&str; 7] = ["buy", "buy_offers", "earn", "redeem", "expiry", "status", "status_terms"];

    /// Refuses settings whose keys contradict each other.
    pub fn check(&self) -> Result<()> {
        self.buy.as_ref().map_or(Ok(()), |buy| buy.terms().check())
    }

    /// The terms of `buy`, on which points are sold when no offer is open.
    pub fn buy_settings(&self) -> Result<SaleTerms<'_>> {
        let terms = self.buy.as_ref().map(BuySettings::terms);
        terms.ok_or_else(|| not_configured("sell points", r#""buy": {"price_per_1000": 1250}"#))
    }

    /// The terms of `buy`, with the price and the tiers of an offer in place of its own.
    pub fn sale_terms<'a>(&'a self, offer: Option<&'a Offer>) -> Result<SaleTerms<'a>> {
        let usual = self.buy_settings()?;
        let Some(offer) = offer else { return Ok(usual) };
        Ok(SaleTerms {
            price_per_1000: offer.price_per_1000.map_or(usual.price_per_1000, |price| price.0),
            tiers: offer.tiers.as_ref().unwrap_or(usual.tiers),
            ..usual
        })
    }

    pub fn redeem_rate(&self) -> Result<RedeemRate> {
        let example = r#""redeem": {"points": 100, "cents": 100}"#;
        self.redeem.ok_or_else(|| not_configured("take points as payment", example))
    }

    /// The rate at which an order earns when its member has this status.
    pub fn earning_rate(&self, status: Option<&Status>) -> EarningRate {
        self.earn.as_ref().map_or(EarningRate::NO_EARNING, |earn| EarningRate {
            points: earn.points.0,
            per_cents: earn.per_cents.0,
            bonus_bp: status.map_or(0, |status| status.earn_bonus_bp),
        })
    }
}

fn not_configured(feature: &str, example: &str) -> Error {
    Error::not_ready("not_configured", format!("this program does not {feature}"))
        .hint(format!("Turn it on with loyalty.configure_program('{{{example}}}')."))
}
