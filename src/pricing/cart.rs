//! A cart, parsed and checked. Serializing a cart gives the document that `PackedCart` stores.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Deserializer, Serialize};

use super::code::Code;
use crate::document::{Currency, Id, Json, Ranged, View, decode, problem};
use crate::error::{Error, Result, quoted};
use crate::money::{Cents, narrow};

pub const MAX_LINES: usize = 10_000;
const MAX_CODES: usize = 50;
pub const MAX_QUANTITY: i64 = 1_000_000_000;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Cart<'a> {
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub member: Option<Id<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<Currency>,
    /// Parsing sorts the codes and removes repeats.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub codes: Vec<Code>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shipping_cents: Ranged<0>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub facts: Option<Json<'a>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub redeem_points: Ranged<0>,
    #[serde(borrow, default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<&'a str, Values<'a>>,
    #[serde(borrow, default, skip_serializing)]
    pub identifiers: BTreeMap<&'a str, Option<Id<'a>>>,
    /// The order id of a reservation whose holdings a quote treats as free.
    #[serde(borrow, skip_serializing)]
    pub reservation: Option<Id<'a>>,
    #[serde(borrow, skip_serializing_if = "have_no_details")]
    pub lines: Vec<Line<'a>>,
}

/// A line of a cart. Unknown keys are ignored, so that a shop can pass a row of its own table as a line.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Line<'a> {
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    line_id: Option<Id<'a>>,
    #[serde(borrow, skip_serializing)]
    pub sku: Id<'a>,
    #[serde(skip_serializing)]
    pub quantity: Ranged<1>,
    #[serde(skip_serializing)]
    pub unit_price_cents: Ranged<0>,
    /// Parsing moves this category into `categories`.
    #[serde(borrow, skip_serializing)]
    category: Option<Id<'a>>,
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<Id<'a>>,
    #[serde(borrow, default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<&'a str, Values<'a>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: LineOptions,
    /// `discountable` and `earns` have no effect outside `options`. They are read only to warn of that mistake.
    #[serde(skip_serializing)]
    discountable: Option<LooseFlag>,
    #[serde(skip_serializing)]
    earns: Option<LooseFlag>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct LineOptions {
    pub discountable: bool,
    pub earns: bool,
    pub redeemable: bool,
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

/// A flag that accepts any value, because its key may be a column of the shop's own. It holds `None` for a value
/// that is not true or false.
#[derive(Clone, Copy, Debug)]
struct LooseFlag(Option<bool>);

impl<'de> Deserialize<'de> for LooseFlag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::deserialize(deserializer).map(|json| Self(decode(json, "").ok()))
    }
}

/// Whether every line is no more than a SKU, a quantity and a price.
fn have_no_details(lines: &[Line]) -> bool {
    lines.iter().all(|line| {
        line.line_id.is_none()
            && line.categories.is_empty()
            && line.attributes.is_empty()
            && is_default(&line.options)
    })
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The values of one attribute, sorted. They are kept as text, so that `42` and `"42"` are the same value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Values<'a>(pub Vec<Cow<'a, str>>);

impl<'de: 'a, 'a> Deserialize<'de> for Values<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const MAX_DECIMALS: u32 = 4;
        let text = |json: Json<'a>| match json.view() {
            View::String(text) => Ok(Cow::Borrowed(text)),
            View::Bool(_) => Ok(json.to_string().into()),
            View::Number(_) if json.scaled(MAX_DECIMALS).is_ok() => {
                Ok(json.scaled(0).map_or_else(|_| json.to_string(), |whole| whole.to_string()).into())
            }
            _ => {
                Err(problem(format!("must be a string, a short number or a list of them, found {json}"), ""))
            }
        };
        let json = Json::deserialize(deserializer)?;
        let mut values = match json.view() {
            View::Null => Vec::new(),
            View::Array(elements) => {
                elements.filter(|json| !json.is_null()).map(text).collect::<Result<_, _>>()?
            }
            _ => vec![text(json)?],
        };
        sort_unique(&mut values);
        Ok(Self(values))
    }
}

/// Sorts `values` and removes repeats.
pub fn sort_unique<T: Ord>(values: &mut Vec<T>) {
    if values.len() > 1 {
        values.sort_unstable();
        values.dedup();
    }
}

impl Line<'_> {
    /// What the line costs before discounts. `Cart::parse` has checked that the product cannot overflow.
    pub fn subtotal_cents(&self) -> Cents {
        self.quantity.0 * self.unit_price_cents.0 + self.spare_cents()
    }

    /// How many of the line's first units cost one cent more than `unit_price_cents`.
    pub fn spare_cents(&self) -> Cents {
        self.options.total_cents.map_or(0, |total| total.0 % self.quantity.0)
    }

    /// Whether the line's units cost less than their regular price.
    pub fn is_reduced(&self) -> bool {
        self.options.list_price_cents.is_some_and(|list_price| self.unit_price_cents.0 < list_price.0)
    }

    /// The line's `line_id`, or else its position counted from 1. `index` is the line's index in its cart.
    pub fn id(&self, index: usize) -> Cow<'_, str> {
        self.line_id.as_deref().map_or_else(|| (index + 1).to_string().into(), Cow::Borrowed)
    }

    /// Whether the two lines are equal in everything but their ids.
    fn is_same_as(&self, other: &Self) -> bool {
        (&self.sku, self.quantity, self.unit_price_cents)
            == (&other.sku, other.quantity, other.unit_price_cents)
            && (&self.categories, &self.attributes, self.options)
                == (&other.categories, &other.attributes, other.options)
    }
}

impl<'a> Cart<'a> {
    pub fn parse(document: Json<'a>) -> Result<Self> {
        check_lengths(document)?;
        let mut cart: Self = decode(document, "cart")?;
        sort_unique(&mut cart.codes);
        cart.facts = match cart.facts.map(|facts| (facts, facts.view())) {
            None => None,
            Some((facts, View::Object(entries))) => (entries.len() > 0).then_some(facts),
            Some((facts, _)) => {
                return Err(Error::invalid(format!("cart facts must be an object, found {facts}")));
            }
        };

        let mut total = i128::from(cart.shipping_cents.0);
        for (index, line) in cart.lines.iter_mut().enumerate() {
            if line.quantity.0 > MAX_QUANTITY {
                let found = line.quantity.0;
                return Err(Error::too_large(format!(
                    "cart lines[{index}].quantity must be at most {MAX_QUANTITY}, found {found}"
                )));
            }
            total += i128::from(line.quantity.0) * i128::from(line.unit_price_cents.0);
            line.categories.extend(line.category.take());
            sort_unique(&mut line.categories);
            if !line.attributes.is_empty() {
                line.attributes.retain(|_, values| !values.0.is_empty());
            }
        }
        // Every amount that pricing works out is a part of this total, so none of them can overflow.
        narrow(total, "the cart's total")?;
        if cart.lines.iter().any(|line| line.line_id.is_some()) {
            // This refuses two lines with the same id.
            cart.line_indexes()?;
        }
        Ok(cart)
    }

    /// What the lines cost before discounts, without shipping.
    pub fn subtotal(&self) -> Cents {
        self.lines.iter().map(Line::subtotal_cents).sum()
    }

    /// For each option that a line has outside `options`, with a value that `options` does not have, the path of the
    /// first such mistake.
    pub fn misplaced_options(&self) -> Vec<String> {
        let first_path = |key: &str, is_misplaced: fn(&Line) -> bool| {
            self.lines.iter().position(is_misplaced).map(|index| format!("lines[{index}].{key}"))
        };
        let discountable = first_path("discountable", |line| {
            line.discountable.is_some_and(|flag| flag.0 != Some(line.options.discountable))
        });
        let earns =
            first_path("earns", |line| line.earns.is_some_and(|flag| flag.0 != Some(line.options.earns)));
        discountable.into_iter().chain(earns).collect()
    }

    /// Maps each line's id to the line's index. Two lines with the same id are an error.
    pub fn line_indexes(&self) -> Result<HashMap<Cow<'_, str>, usize>> {
        let mut indexes = HashMap::with_capacity(self.lines.len());
        for (index, line) in self.lines.iter().enumerate() {
            if let Some(first) = indexes.insert(line.id(index), index) {
                let id = quoted(&line.id(index));
                return Err(Error::invalid(format!(
                    "cart lines[{index}].line_id {id} is also that of lines[{first}]"
                ))
                .hint("A line with no line_id has its position, counted from 1."));
            }
        }
        Ok(indexes)
    }

    /// Tests whether this cart repeats `first`, the cart of an order that was placed in `currency`. If so, returns the
    /// index in `first` of each of this cart's lines. `default` is the program's present currency.
    pub fn repeats(&self, first: &Self, currency: Currency, default: Currency) -> Result<Option<Vec<usize>>> {
        let is_same_order = (self.currency == first.currency || self.currency.unwrap_or(default) == currency)
            && (&self.member, &self.codes, self.facts) == (&first.member, &first.codes, first.facts)
            && (self.shipping_cents, self.redeem_points) == (first.shipping_cents, first.redeem_points)
            && self.lines.len() == first.lines.len();
        let indexes = first.line_indexes()?;
        let place = |(index, line): (usize, &Line)| {
            let &place = indexes.get(&line.id(index))?;
            line.is_same_as(first.lines.get(place)?).then_some(place)
        };
        Ok(self.lines.iter().enumerate().map(place).collect::<Option<_>>().filter(|_| is_same_order))
    }
}

/// Checks the numbers of lines and codes before decoding, so that a cart past a limit is refused at once.
fn check_lengths(document: Json) -> Result<()> {
    let View::Object(entries) = document.view() else { return Ok(()) };
    for (key, value) in entries {
        let limit = match key {
            "lines" => MAX_LINES,
            "codes" => MAX_CODES,
            _ => continue,
        };
        match value.view() {
            View::Array(elements) if elements.len() > limit => {
                return Err(Error::too_large(format!(
                    "cart has {} {key}, more than {limit}",
                    elements.len()
                )));
            }
            View::Null if key == "lines" => {
                return Err(Error::invalid("cart lines must be an array, found null").hint(
                    "jsonb_agg of no rows is null. If the lines are inserted after their order, use a deferred \
                     trigger (CREATE CONSTRAINT TRIGGER ... DEFERRABLE INITIALLY DEFERRED), and insert the \
                     header and its lines in one transaction.",
                ));
            }
            _ => {}
        }
    }
    Ok(())
}
