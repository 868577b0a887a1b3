//! The setting `buy_offers`: other prices and bonuses for bought points, for some members or for some time.

use std::collections::HashSet;
use std::ops::Deref;

use serde::{Deserialize, Deserializer};

use super::statuses::Statuses;
use crate::document::{Id, Ranged, When};
use crate::error::{Error, Result};
use crate::points::buying::BonusTiers;
use crate::time::{Calendar, Timestamp};

const MAX_OFFERS: usize = 100;
const MAX_STATUSES: usize = 1000;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Offer {
    pub name: Name,
    pub(super) price_per_1000: Option<Ranged<0>>,
    pub(super) tiers: Option<BonusTiers>,
    starts_at: Option<When>,
    ends_at: Option<When>,
    /// The binding that must find the buyer eligible.
    pub eligibility: Option<Name>,
    /// The statuses, of which the buyer must have one.
    pub statuses: Option<Vec<Name>>,
    pub per_member_limit: Option<Ranged<0>>,
}

impl Offer {
    /// The first instant at which the offer is open, and the first at which it no longer is.
    pub fn period(&self, calendar: &dyn Calendar) -> Result<(Timestamp, Timestamp)> {
        let start = self.starts_at.map_or(Ok(Timestamp::MIN), |when| when.start(calendar))?;
        Ok((start, self.ends_at.map_or(Ok(Timestamp::MAX), |when| when.end(calendar))?))
    }

    /// Refuses an offer that could never be open.
    fn check(&self, statuses: &Statuses, calendar: &dyn Calendar) -> Result<()> {
        let (start, end) = self.period(calendar)?;
        if end <= start {
            return Err(Error::invalid(format!("ends_at ({end}) must be after starts_at ({start})")));
        }
        if self.statuses.as_ref().is_some_and(Vec::is_empty) {
            return Err(
                Error::invalid("statuses must not be an empty list").hint("Leave the key out instead.")
            );
        }
        if let Some(count) = self.statuses.as_ref().map(Vec::len).filter(|&count| count > MAX_STATUSES) {
            return Err(Error::too_large(format!("statuses has {count} names, more than {MAX_STATUSES}")));
        }
        self.statuses.iter().flatten().try_for_each(|name| statuses.require(name, "statuses"))
    }
}

/// A program's offers, in the order in which they are tried.
#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Offers(Vec<Offer>);

impl Offers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Offer> {
        self.0.iter()
    }

    pub fn named(&self, name: &str) -> Option<&Offer> {
        self.iter().find(|offer| *offer.name == *name)
    }

    /// Refuses offers that cannot work. `check_binding` refuses a binding that an offer may not name.
    pub fn check(
        &self,
        statuses: &Statuses,
        calendar: &dyn Calendar,
        check_binding: impl Fn(&str) -> Result<()>,
    ) -> Result<()> {
        if self.0.len() > MAX_OFFERS {
            let count = self.0.len();
            return Err(Error::too_large(format!(
                "settings buy_offers has {count} offers, more than {MAX_OFFERS}"
            )));
        }
        let mut names = HashSet::new();
        for (index, offer) in self.iter().enumerate() {
            if !names.insert(&*offer.name) {
                return Err(Error::invalid(format!(
                    "settings buy_offers has the name {} twice",
                    offer.name.0
                )));
            }
            let place = format!("settings buy_offers[{index}]");
            offer.check(statuses, calendar).map_err(|error| error.at(&place))?;
            if let Some(binding) = &offer.eligibility {
                check_binding(binding).map_err(|error| error.at(format!("{place} eligibility:")))?;
            }
        }
        Ok(())
    }
}

/// An `Id` that outlives its document, as the cached settings do.
#[derive(Debug)]
pub struct Name(Id<'static>);

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Id::deserialize(deserializer)?.into_owned()))
    }
}
