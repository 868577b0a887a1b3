//! Reads a line as a caller writes it.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::attributes::{Attributes, remove_empty, sort_unique};
use super::line::{Line, LineOptions};
use crate::document::{Id, Json, NumberFault, Ranged, decode, problem};

/// Unknown keys are ignored, so that a shop can pass a row of its own table as a line.
#[derive(Deserialize)]
struct WrittenLine<'a, Quantity> {
    #[serde(borrow)]
    line_id: Option<Id<'a>>,
    #[serde(borrow)]
    sku: Id<'a>,
    quantity: Option<Quantity>,
    unit_price_cents: Option<Ranged<0>>,
    #[serde(borrow)]
    category: Option<Id<'a>>,
    #[serde(borrow, default)]
    categories: Vec<Id<'a>>,
    #[serde(borrow, default)]
    attributes: Attributes<'a>,
    #[serde(default)]
    options: LineOptions,
    // These have no effect outside `options`, and are read only to warn of that mistake. They take any value, because
    // each may be a column of the shop's own.
    discountable: Option<IfValid<bool>>,
    earns: Option<IfValid<bool>>,
    redeemable: Option<IfValid<bool>>,
    total_cents: Option<IfValid<i64>>,
    list_price_cents: Option<IfValid<i64>>,
    floor_cents: Option<IfValid<i64>>,
}

/// Takes any value, and keeps it only if it is a `T`.
#[derive(Clone, Copy)]
struct IfValid<T>(Option<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for IfValid<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::deserialize(deserializer).map(|json| Self(decode(json, "").ok()))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Line<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = WrittenLine::<WholeQuantity>::deserialize(deserializer)?;
        let WholeQuantity(quantity) = written.quantity.ok_or_else(|| D::Error::missing_field("quantity"))?;
        written.into_line(quantity)
    }
}

/// A line that stands for one unit of a product.
pub(super) struct ItemLine<'a>(pub Line<'a>);

impl<'de: 'a, 'a> Deserialize<'de> for ItemLine<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = WrittenLine::<IfValid<Ranged<1>>>::deserialize(deserializer)?;
        // The quantity may be anything, such as a stock of 0. It serves only to divide `total_cents`.
        let quantity = written.quantity.and_then(|quantity| quantity.0).unwrap_or(Ranged(1));
        let mut line = written.into_line::<D::Error>(quantity)?;
        (line.quantity.0, line.options.total_cents) = (1, None);
        Ok(Self(line))
    }
}

impl<'a, Quantity> WrittenLine<'a, Quantity> {
    #[inline]
    fn into_line<E: serde::de::Error>(self, quantity: Ranged<1>) -> Result<Line<'a>, E> {
        let unit_price_cents = self.unit_price(quantity.0)?;
        let misplaced_options = self.misplaced_options(quantity.0, unit_price_cents.0);
        let Self { line_id, sku, category, mut categories, mut attributes, mut options, .. } = self;
        categories.extend(category);
        sort_unique(&mut categories);
        remove_empty(&mut attributes);
        options.total_cents = options.total_cents.filter(|total| total.0 % quantity.0 != 0);
        Ok(Line {
            line_id,
            sku,
            quantity,
            unit_price_cents,
            categories,
            attributes,
            options,
            misplaced_options,
        })
    }

    fn unit_price<E: serde::de::Error>(&self, quantity: i64) -> Result<Ranged<0>, E> {
        match (self.unit_price_cents, self.options.total_cents) {
            (Some(price), None) => Ok(price),
            (Some(Ranged(price)), Some(Ranged(total))) if price != total / quantity => Err(problem(
                format!(
                    "has unit_price_cents {price}, but options.total_cents {total} for {quantity} units makes it {}",
                    total / quantity
                ),
                "Give only one of the two.",
            )),
            (_, Some(total)) => Ok(Ranged(total.0 / quantity)),
            (None, None) if self.total_cents.is_some() => Err(problem(
                "has no unit_price_cents",
                "To stand in its place, total_cents must be inside the line's \"options\".",
            )),
            (None, None) => Err(E::missing_field("unit_price_cents")),
        }
    }

    /// The keys outside `options` that say something other than `options` does.
    #[inline]
    fn misplaced_options(&self, quantity: i64, unit_price: i64) -> Box<[&'static str]> {
        let options = &self.options;
        let differs = |flag: Option<IfValid<bool>>, value| flag.is_some_and(|flag| flag.0 != Some(value));
        let cents = |written: Option<IfValid<i64>>| written?.0;
        // A shop's own total often includes tax. So a total counts only if the unit price is that total's quotient.
        let has_spare_cents = |total| total / quantity == unit_price && total % quantity != 0;
        let keys = [
            ("discountable", differs(self.discountable, options.discountable)),
            ("earns", differs(self.earns, options.earns)),
            ("redeemable", differs(self.redeemable, options.redeemable)),
            (
                "total_cents",
                options.total_cents.is_none() && cents(self.total_cents).is_some_and(has_spare_cents),
            ),
            (
                "list_price_cents",
                options.list_price_cents.is_none()
                    && cents(self.list_price_cents).is_some_and(|list| list > unit_price),
            ),
            ("floor_cents", cents(self.floor_cents).is_some_and(|floor| floor != options.floor_cents.0)),
        ];
        if keys.iter().all(|&(_, is_misplaced)| !is_misplaced) {
            return Box::default();
        }
        keys.into_iter().filter(|&(_, is_misplaced)| is_misplaced).map(|(key, _)| key).collect()
    }
}

#[derive(Clone, Copy)]
struct WholeQuantity(Ranged<1>);

impl<'de> Deserialize<'de> for WholeQuantity {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        decode(json, "").map(Self).map_err(|error| {
            let hint = match json.scaled(0) {
                Err(NumberFault::TooManyDecimals) => {
                    "Send weighed goods as one unit, with the price of the whole weight as its unit_price_cents."
                }
                _ => "",
            };
            problem(error.to_string().trim_start(), hint)
        })
    }
}
