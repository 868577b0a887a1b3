//! A line of a cart, parsed and checked.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::attributes::Attributes;
use crate::document::{Id, Ranged};
use crate::money::Cents;

/// Serializing a line gives its details: what it has besides a SKU, a quantity and a price.
#[derive(Clone, Debug, Serialize)]
pub struct Line<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) line_id: Option<Id<'a>>,
    #[serde(skip)]
    pub sku: Id<'a>,
    #[serde(skip)]
    pub quantity: Ranged<1>,
    /// Rounded down, if the line has `total_cents`.
    #[serde(skip)]
    pub unit_price_cents: Ranged<0>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<Id<'a>>,
    #[serde(skip_serializing_if = "Attributes::is_empty")]
    pub attributes: Attributes<'a>,
    #[serde(skip_serializing_if = "is_default")]
    pub options: LineOptions,
    /// The options that the line has outside `options`, where they have no effect.
    #[serde(skip)]
    pub(super) misplaced_options: Box<[&'static str]>,
}

/// Serializing leaves out each option that has its default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct LineOptions {
    #[serde(skip_serializing_if = "is_true")]
    pub discountable: bool,
    #[serde(skip_serializing_if = "is_true")]
    pub earns: bool,
    #[serde(skip_serializing_if = "is_true")]
    pub redeemable: bool,
    /// Parsing keeps this only if the quantity does not divide it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_cents: Option<Ranged<0>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list_price_cents: Option<Ranged<0>>,
    #[serde(skip_serializing_if = "is_default")]
    pub floor_cents: Ranged<0>,
}

impl Default for LineOptions {
    fn default() -> Self {
        Self {
            discountable: true,
            earns: true,
            redeemable: true,
            total_cents: None,
            list_price_cents: None,
            floor_cents: Ranged(0),
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn is_true(value: &bool) -> bool {
    *value
}

impl Line<'_> {
    /// What the line costs before discounts. `Cart::parse` has checked that the product cannot overflow.
    pub fn subtotal_cents(&self) -> Cents {
        self.options.total_cents.map_or_else(|| self.quantity.0 * self.unit_price_cents.0, |total| total.0)
    }

    /// How many of the line's first units cost one cent more than `unit_price_cents`.
    pub fn spare_cents(&self) -> Cents {
        self.options.total_cents.map_or(0, |total| total.0 - self.quantity.0 * self.unit_price_cents.0)
    }

    /// Whether the line's units cost less than their regular price. Spare cents come to less than a cent for each
    /// unit, so they never change the answer.
    pub fn is_reduced(&self) -> bool {
        self.options.list_price_cents.is_some_and(|list_price| self.unit_price_cents.0 < list_price.0)
    }

    /// Leaves `quantity` of the line's units, which cost `total` together. The unit price stays as it is, so that the
    /// line meets the same targets.
    pub fn keep_units(&mut self, quantity: i64, total: Cents) {
        (self.quantity.0, self.options.total_cents) = (quantity, Some(Ranged(total)));
    }

    /// The line's `line_id`, or else its position counted from 1. `index` is the line's index in its cart.
    pub fn id(&self, index: usize) -> Cow<'_, str> {
        self.line_id.as_deref().map_or_else(|| (index + 1).to_string().into(), Cow::Borrowed)
    }

    /// Whether the line is more than a SKU, a quantity and a price.
    pub fn has_details(&self) -> bool {
        self.line_id.is_some()
            || !self.categories.is_empty()
            || !self.attributes.is_empty()
            || !is_default(&self.options)
    }

    /// Whether the two lines are equal in everything but their ids.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        (&self.sku, self.quantity, self.unit_price_cents)
            == (&other.sku, other.quantity, other.unit_price_cents)
            && (&self.categories, &self.attributes, self.options)
                == (&other.categories, &other.attributes, other.options)
    }
}
