//! A reservation as it is stored: an order that awaits its payment.

use serde::{Deserialize, Serialize};

use super::order::{Earning, PricingTerms};
use super::perks::Perks;
use super::priced_cart::{Application, LineDiscounts, PricedCart};
use crate::document::{Currency, JsonBuf, decode, encode};
use crate::error::{Error, Result};
use crate::points::reservations::ReservedPoints;
use crate::pricing::reserved::ReservedApplication;
use crate::pricing::shares::{ShareArrays, Shares};
use crate::time::Timestamp;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReservationStatus {
    /// Live until its deadline. After that it has lapsed, though its row still says `reserved`.
    Reserved,
    Confirmed,
    Released,
    /// It has lapsed, and its claims have been given back.
    Expired,
}

impl ReservationStatus {
    pub const ALL: [Self; 4] = [Self::Reserved, Self::Confirmed, Self::Released, Self::Expired];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Reserved => "reserved",
            Self::Confirmed => "confirmed",
            Self::Released => "released",
            Self::Expired => "expired",
        }
    }
}

/// The latest reservation under an order id.
pub struct Reservation {
    pub order_id: String,
    pub status: ReservationStatus,
    pub member: Option<String>,
    pub currency: Currency,
    pub reserved_at: Timestamp,
    pub expires_at: Timestamp,
    /// How many reserved claims it wrote.
    pub claim_count: u64,
    /// `None` if it set no points aside, or they have been spent or released.
    pub points: Option<ReservedPoints>,
    /// `None` once it is confirmed or released, and in a reservation that was read for a quote.
    pub packed_bill: Option<PackedBill>,
}

impl Reservation {
    pub fn bill(&self) -> Result<ReservedBill> {
        let missing = || Error::damaged("a stored reservation has no amounts");
        self.packed_bill.as_ref().ok_or_else(missing)?.unpack()
    }

    /// The perks that confirming would give. This reads only that part of the bill.
    pub fn perks(&self) -> Result<Perks> {
        let stored = self.packed_bill.as_ref().and_then(|bill| bill.document.as_json().get("perks"));
        stored.map_or_else(|| Ok(Perks::default()), |perks| decode(perks, "a stored reservation"))
    }

    /// The points that the reservation has set aside, if it is `member`'s.
    pub fn points_of(&self, member: &str) -> Option<ReservedPoints> {
        self.points.filter(|_| self.member.as_deref() == Some(member))
    }
}

/// All that confirming needs in order to write the order exactly as it was reserved. It is stored as JSON with these
/// field names, without the applications' shares.
#[derive(Serialize, Deserialize)]
pub struct ReservedBill {
    pub priced: PricedCart,
    pub earning: Option<Earning>,
    #[serde(default, skip_serializing_if = "Perks::is_empty")]
    pub perks: Perks,
    pub terms: PricingTerms,
    /// An element for each of `priced.applications`.
    pub applications: Vec<ReservedApplication>,
    /// The cart's attributes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes: Option<JsonBuf>,
}

/// The form in which a bill is stored. There can be more shares than a JSON document holds, so they go in arrays.
pub struct PackedBill {
    pub document: JsonBuf,
    pub shares: ShareArrays,
}

impl ReservedBill {
    pub fn shares(&self) -> impl Iterator<Item = &Shares> {
        self.priced.applications.iter().map(|application| &application.line_discounts.shares)
    }

    pub fn pack(&self) -> Result<PackedBill> {
        Ok(PackedBill { document: encode(self)?, shares: ShareArrays::new(self.shares()) })
    }
}

impl PackedBill {
    fn unpack(&self) -> Result<ReservedBill> {
        let mut bill: ReservedBill = decode(self.document.as_json(), "a stored reservation")?;
        let line_count = bill.priced.line_discounts.len();
        let application = |(reserved, shares): (&ReservedApplication, Shares)| Application {
            rule_id: Some(reserved.rule_id),
            rule_name: reserved.rule_name.as_str().into(),
            code: reserved.code.clone(),
            discount_amount: reserved.amount,
            line_discounts: LineDiscounts { line_count, shares },
        };
        bill.priced.applications =
            bill.applications.iter().zip(self.shares.shares(line_count)).map(application).collect();
        Ok(bill)
    }
}
