//! Which lines a rule is about.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::cart::{Attributes, Line, Values, sort_unique};
use crate::document::{Id, Ranged};
use crate::error::{Error, Result, quoted};
use crate::money::Cents;

/// A target as a definition writes it. `Target::new` checks it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenTarget<'a> {
    #[serde(borrow)]
    skus: Option<Vec<Id<'a>>>,
    categories: Option<Vec<Id<'a>>>,
    #[serde(borrow, default)]
    attributes: WrittenAttributes<'a>,
    exclude_skus: Option<Vec<Id<'a>>>,
    exclude_categories: Option<Vec<Id<'a>>>,
    #[serde(borrow, default)]
    exclude_attributes: WrittenAttributes<'a>,
    min_unit_price_cents: Option<Ranged<0>>,
    max_unit_price_cents: Option<Ranged<0>>,
    reduced: Option<bool>,
    discounted: Option<bool>,
}

pub type WrittenAttributes<'a> = BTreeMap<&'a str, Option<Values<'a>>>;

/// A set of names, kept sorted for binary search.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Names(Box<[Box<str>]>);

impl Names {
    /// `place` names the list in an error. An absent list gives no names, but an empty list is refused.
    pub fn new(list: Option<Vec<impl AsRef<str>>>, place: impl FnOnce() -> String) -> Result<Self> {
        if list.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::invalid("must not be an empty list")
                .at(place())
                .hint("Leave the key out instead."));
        }
        let mut names = list.iter().flatten().map(|name| name.as_ref().into()).collect();
        sort_unique(&mut names);
        Ok(Self(names.into()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(AsRef::as_ref)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.binary_search_by(|listed| listed.as_ref().cmp(name)).is_ok()
    }

    fn has_any(&self, names: &[impl AsRef<str>]) -> bool {
        !self.is_empty() && names.iter().any(|name| self.has(name.as_ref()))
    }
}

const MAX_ATTRIBUTES: usize = 100;
const MAX_VALUES: usize = 1000;

/// The names of some attributes, each with a list of values.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct AttributeLists(Box<[(Box<str>, Names)]>);

impl AttributeLists {
    /// `place` names the object in an error.
    pub fn new(written: WrittenAttributes, place: impl Fn() -> String) -> Result<Self> {
        let list = |(name, values): (&str, Values)| {
            Ok((name.into(), Names::new(Some(values.0), || format!("{}.{}", place(), quoted(name)))?))
        };
        let written = written.into_iter().filter_map(|(name, values)| Some((name, values?)));
        Ok(Self(written.map(list).collect::<Result<_>>()?))
    }

    /// As `new`, with limits on the numbers of names and values. A target's `attributes` has no such limits, because
    /// stored rules must stay readable.
    pub fn limited(written: WrittenAttributes, place: impl Fn() -> String) -> Result<Self> {
        let lists = Self::new(written, &place)?;
        if lists.0.len() > MAX_ATTRIBUTES || lists.iter().any(|(_, values)| values.0.len() > MAX_VALUES) {
            return Err(Error::too_large(format!(
                "{} must have at most {MAX_ATTRIBUTES} names, with at most {MAX_VALUES} values each",
                place()
            )));
        }
        Ok(lists)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Names)> {
        self.0.iter().map(|(name, values)| (name.as_ref(), values))
    }

    /// The first name whose values are all in the list that `other` has for that name.
    pub fn first_within(&self, other: &Self) -> Option<&str> {
        let is_within = |&(name, values): &(&str, &Names)| {
            let index = other.0.binary_search_by(|(listed, _)| listed.as_ref().cmp(name)).ok();
            let listed = index.and_then(|index| other.0.get(index));
            listed.is_some_and(|(_, listed)| values.iter().all(|value| listed.has(value)))
        };
        self.iter().find(is_within).map(|(name, _)| name)
    }

    /// The first list that `attributes` fail: they have none of its values.
    pub fn first_unmet(&self, attributes: &Attributes) -> Option<(&str, &Names)> {
        self.iter().find(|&(name, listed)| !has_listed_value(attributes, name, listed))
    }

    /// The first list that `attributes` meet: they have at least one of its values.
    pub fn first_met(&self, attributes: &Attributes) -> Option<(&str, &Names)> {
        self.iter().find(|&(name, listed)| has_listed_value(attributes, name, listed))
    }
}

fn has_listed_value(attributes: &Attributes, name: &str, listed: &Names) -> bool {
    attributes.get(name).is_some_and(|values| listed.has_any(&values.0))
}

/// The lines that a rule is about. The default target matches every discountable line.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Target {
    pub skus: Names,
    pub categories: Names,
    /// Most targets have no filter, and a program can have many rules, so the filters are boxed.
    filters: Option<Box<Filters>>,
}

/// What a line must pass besides being listed.
#[derive(Debug, Default, PartialEq, Eq)]
struct Filters {
    attributes: AttributeLists,
    exclude_attributes: AttributeLists,
    exclude_skus: Names,
    exclude_categories: Names,
    min_unit_price_cents: Cents,
    max_unit_price_cents: Option<Cents>,
    reduced: Option<bool>,
    discounted: Option<bool>,
}

impl Target {
    /// `key` is the key under which the definition has this target, and starts an error's message.
    pub fn new(written: WrittenTarget, key: &str) -> Result<Self> {
        let names = |list, name: &str| Names::new(list, || format!("{key}.{name}"));
        let (skus, categories) = (names(written.skus, "skus")?, names(written.categories, "categories")?);
        let filters = Filters {
            attributes: AttributeLists::new(written.attributes, || format!("{key}.attributes"))?,
            exclude_attributes: AttributeLists::limited(written.exclude_attributes, || {
                format!("{key}.exclude_attributes")
            })?,
            exclude_skus: names(written.exclude_skus, "exclude_skus")?,
            exclude_categories: names(written.exclude_categories, "exclude_categories")?,
            min_unit_price_cents: written.min_unit_price_cents.unwrap_or_default().0,
            max_unit_price_cents: written.max_unit_price_cents.map(|cents| cents.0),
            reduced: written.reduced,
            discounted: written.discounted,
        };
        filters.check(key)?;
        Ok(Self { skus, categories, filters: (filters != Filters::default()).then(|| Box::new(filters)) })
    }

    pub fn lists_skus_or_categories(&self) -> bool {
        !(self.skus.is_empty() && self.categories.is_empty())
    }

    pub fn has_filters(&self) -> bool {
        self.filters.is_some()
    }

    /// Whether a line must have had a discount, or must not. Only a basket knows, so `Basket::matching` tests this,
    /// and the methods below do not.
    pub fn discounted(&self) -> Option<bool> {
        self.filters.as_ref()?.discounted
    }

    pub fn matches(&self, line: &Line) -> bool {
        line.options.discountable && self.describes(line)
    }

    /// As `matches`, whether or not the line is discountable.
    pub fn describes(&self, line: &Line) -> bool {
        let is_listed = !self.lists_skus_or_categories()
            || self.skus.has(&line.sku)
            || self.categories.has_any(&line.categories);
        is_listed && self.passes_filters(line)
    }

    /// As `matches`, for a line whose SKU or category the target is already known to list.
    pub fn matches_listed(&self, line: &Line) -> bool {
        line.options.discountable && self.passes_filters(line)
    }

    fn passes_filters(&self, line: &Line) -> bool {
        self.filters.as_ref().is_none_or(|filters| filters.pass(line))
    }
}

impl Filters {
    fn check(&self, key: &str) -> Result<()> {
        let minimum = self.min_unit_price_cents;
        if let Some(maximum) = self.max_unit_price_cents.filter(|&maximum| maximum < minimum) {
            return Err(Error::invalid(format!(
                "{key}.min_unit_price_cents ({minimum}) must not be above max_unit_price_cents ({maximum})"
            )));
        }
        match self.attributes.first_within(&self.exclude_attributes) {
            Some(name) => Err(Error::invalid(format!(
                "{key}.exclude_attributes.{} rules out every value that attributes asks for",
                quoted(name)
            ))),
            None => Ok(()),
        }
    }

    fn pass(&self, line: &Line) -> bool {
        let price = line.unit_price_cents.0;
        self.attributes.first_unmet(&line.attributes).is_none()
            && self.exclude_attributes.first_met(&line.attributes).is_none()
            && !self.exclude_skus.has(&line.sku)
            && !self.exclude_categories.has_any(&line.categories)
            && price >= self.min_unit_price_cents
            && self.max_unit_price_cents.is_none_or(|maximum| price <= maximum)
            && self.reduced.is_none_or(|wanted| wanted == line.is_reduced())
    }
}
