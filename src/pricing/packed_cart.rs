//! The form in which an order stores its cart.
//!
//! As `jsonb`, every line would repeat its keys. So the SKUs, quantities and prices go into arrays, which take a
//! third of the space, and the document keeps the rest.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::cart::{Attributes, Cart, Facts, Line};
use super::code::Code;
use crate::document::{Currency, Id, Json, JsonBuf, View, decode, encode};
use crate::error::Result;
use crate::money::Cents;

pub struct PackedCart<Sku = String> {
    /// The cart without what the arrays hold. It has no `lines` if that leaves nothing of them.
    pub document: JsonBuf,
    /// The arrays are `None` in a cart that 0.1.0 stored, whose document is whole.
    pub skus: Option<Vec<Sku>>,
    pub quantities: Option<Vec<i32>>,
    pub unit_prices: Option<Vec<Cents>>,
}

/// The keyed hash of each of a cart's identifiers, by name.
pub type IdentifierHashes<'a> = BTreeMap<&'a str, String>;

/// A cart's `document`. A key that has its default is left out.
#[derive(Serialize)]
struct StoredDocument<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    member: Option<&'a Id<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    currency: Option<Currency>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    codes: &'a [Code],
    #[serde(skip_serializing_if = "is_zero")]
    shipping_cents: Cents,
    /// The digest of the facts.
    #[serde(skip_serializing_if = "Option::is_none")]
    facts: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "is_zero")]
    redeem_points: i64,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    attributes: &'a Attributes<'a>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    identifiers: &'a IdentifierHashes<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lines: Option<&'a [Line<'a>]>,
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}

impl<'a> PackedCart<&'a str> {
    /// `identifiers` are those of `cart`.
    pub fn pack(cart: &'a Cart, identifiers: &IdentifierHashes) -> Result<Self> {
        let lines = || cart.lines.iter();
        let document = StoredDocument {
            member: cart.member.as_ref(),
            currency: cart.currency,
            codes: &cart.codes,
            shipping_cents: cart.shipping_cents.0,
            facts: cart.facts.map(Facts::digest),
            redeem_points: cart.redeem_points.0,
            attributes: &cart.attributes,
            identifiers,
            lines: lines().any(Line::has_details).then_some(&cart.lines),
        };
        Ok(Self {
            document: encode(&document)?,
            skus: Some(lines().map(|line| line.sku.as_ref()).collect()),
            // Parsing has held each quantity to a limit that fits.
            quantities: Some(lines().map(|line| line.quantity.0 as i32).collect()),
            unit_prices: Some(lines().map(|line| line.unit_price_cents.0).collect()),
        })
    }
}

impl<Sku: AsRef<str>> PackedCart<Sku> {
    /// Gives the whole document, for `Cart::parse_stored`.
    pub fn unpack(self) -> Result<JsonBuf> {
        let (Some(skus), Some(quantities), Some(unit_prices)) =
            (self.skus, self.quantities, self.unit_prices)
        else {
            return Ok(self.document);
        };
        let mut cart: BTreeMap<&str, Json> = decode(self.document.as_json(), "a stored cart")?;
        let details: Vec<Json> = cart.get("lines").map_or(Ok(Vec::new()), |&lines| decode(lines, "lines"))?;
        let mut details = details.into_iter();
        let mut lines = Vec::with_capacity(skus.len());
        for ((sku, quantity), unit_price_cents) in skus.iter().zip(quantities).zip(unit_prices) {
            let details = details.next().unwrap_or(Json::EMPTY_OBJECT);
            lines.push(WholeLine { sku: sku.as_ref(), quantity, unit_price_cents, details });
        }
        let lines = encode(&lines)?;
        cart.insert("lines", lines.as_json());
        encode(&cart)
    }
}

struct WholeLine<'a> {
    sku: &'a str,
    quantity: i32,
    unit_price_cents: Cents,
    /// An object with the line's other keys.
    details: Json<'a>,
}

impl Serialize for WholeLine<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut line = serializer.serialize_map(None)?;
        line.serialize_entry("sku", self.sku)?;
        line.serialize_entry("quantity", &self.quantity)?;
        line.serialize_entry("unit_price_cents", &self.unit_price_cents)?;
        if let View::Object(mut details) = self.details.view() {
            details.try_for_each(|(key, value)| line.serialize_entry(key, &value))?;
        }
        line.end()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Packs a cart, checks that it comes back the same, and gives the packed document.
    fn round_trip(written: &Value) -> JsonBuf {
        let written = encode(written).unwrap();
        let cart = Cart::parse(written.as_json()).unwrap();
        let packed = PackedCart::pack(&cart, &IdentifierHashes::new()).unwrap();
        let document = packed.document.clone();
        let whole = packed.unpack().unwrap();
        assert_eq!(format!("{:?}", Cart::parse_stored(whole.as_json()).unwrap()), format!("{cart:?}"));
        document
    }

    #[test]
    fn plain_lines_leave_nothing_in_the_document() {
        let line = json!({"sku": "a", "quantity": 1_000_000_000, "unit_price_cents": 3});
        for (written, left) in [
            (json!({"member": "m", "lines": [line, line]}), json!({"member": "m"})),
            (json!({"lines": []}), json!({})),
        ] {
            assert_eq!(round_trip(&written).as_json(), encode(&left).unwrap().as_json());
        }
    }

    #[test]
    fn options_that_have_their_default_are_not_stored() {
        let options = json!({"earns": false, "redeemable": true, "floor_cents": 0, "total_cents": 9});
        let document = round_trip(&json!({"lines": [{"sku": "a", "quantity": 3, "options": options}]}));
        let left = encode(&json!({"lines": [{"options": {"earns": false}}]})).unwrap();
        assert_eq!(document.as_json(), left.as_json());
    }

    #[test]
    fn each_detail_of_a_line_comes_back_to_its_own_line() {
        let plain = json!({"sku": "a", "quantity": 1, "unit_price_cents": 3});
        for (key, value) in [
            ("line_id", json!("x")),
            ("categories", json!(["t"])),
            ("attributes", json!({"s": ["m"]})),
            ("options", json!({"earns": false, "discountable": true})),
            ("options", json!({"total_cents": 11, "redeemable": false})),
            ("options", json!({"list_price_cents": 0, "floor_cents": 2})),
        ] {
            let mut detailed = json!({"sku": "b", "quantity": 2, "unit_price_cents": 5});
            detailed[key] = value;
            let document = round_trip(&json!({"lines": [plain, detailed]}));
            assert!(matches!(document.as_json().get("lines").map(Json::view), Some(View::Array(_))));
        }
    }
}
