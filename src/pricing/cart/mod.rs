//! A cart, parsed and checked. `written` reads one, and `PackedCart` is the form in which an order stores it.

mod attributes;
mod line;
mod written;
mod written_line;

use std::borrow::Cow;
use std::collections::BTreeMap;

pub use attributes::{Attributes, Values, sort_unique};
use foldhash::{HashMap, HashMapExt};
pub use line::Line;

use super::code::Code;
use crate::document::{Currency, Id, Json, Ranged};
use crate::error::{Error, Result, quoted};
use crate::money::{Cents, allocate};

pub const MAX_LINES: usize = 10_000;
pub const MAX_QUANTITY: i64 = 1_000_000_000;

#[derive(Clone, Debug)]
pub struct Cart<'a> {
    pub member: Option<Id<'a>>,
    pub currency: Option<Currency>,
    /// Parsing sorts the codes and removes duplicates.
    pub codes: Vec<Code>,
    pub shipping_cents: Ranged<0>,
    pub facts: Option<Facts<'a>>,
    pub redeem_points: Ranged<0>,
    pub attributes: Attributes<'a>,
    /// By name. `pricing::identifiers` gives their hashes.
    pub identifiers: BTreeMap<&'a str, Identifier<'a>>,
    /// The order id of a reservation whose uses and points a quote treats as free.
    pub reservation: Option<Id<'a>>,
    pub lines: Vec<Line<'a>>,
}

/// What a cart tells eligibility rules. An order keeps only the digest, which is all that a repeat needs.
#[derive(Clone, Copy, Debug)]
pub enum Facts<'a> {
    Plain(Json<'a>),
    Digest(&'a str),
}

impl<'a> Facts<'a> {
    pub fn plain(self) -> Option<Json<'a>> {
        match self {
            Self::Plain(facts) => Some(facts),
            Self::Digest(_) => None,
        }
    }

    pub fn digest(self) -> Cow<'a, str> {
        match self {
            Self::Plain(facts) => facts.digest().into(),
            Self::Digest(digest) => digest.into(),
        }
    }
}

/// A card, an address or the like, by which limits count. An order keeps only the hash.
#[derive(Clone, Debug)]
pub enum Identifier<'a> {
    Plain(Id<'a>),
    Hashed(Id<'a>),
}

impl Cart<'_> {
    /// What the lines cost before discounts, without shipping.
    pub fn subtotal(&self) -> Cents {
        self.lines.iter().map(Line::subtotal_cents).sum()
    }

    /// What points may pay of each line, given each line's price after its discounts.
    pub fn redeemable(&self, prices: impl Iterator<Item = Cents>) -> impl Iterator<Item = Cents> {
        self.lines.iter().zip(prices).map(|(line, cents)| if line.options.redeemable { cents } else { 0 })
    }

    /// What points worth `cents` pay of each line. They pay for the redeemable lines first, in proportion to their
    /// `prices`, and then for the shipping.
    pub fn share_points(&self, prices: impl Iterator<Item = Cents>, cents: Cents) -> Vec<Cents> {
        let owed = Vec::from_iter(self.redeemable(prices));
        allocate(cents.min(owed.iter().sum()), &owed)
    }

    /// For each option that some line has outside `options`, the path of the first such mistake.
    pub fn misplaced_options(&self) -> Vec<String> {
        let mut first_lines: Vec<(&str, usize)> = Vec::new();
        for (index, line) in self.lines.iter().enumerate() {
            for &key in &line.misplaced_options {
                if first_lines.iter().all(|&(seen, _)| seen != key) {
                    first_lines.push((key, index));
                }
            }
        }
        first_lines.sort_unstable();
        first_lines.into_iter().map(|(key, index)| format!("lines[{index}].{key}")).collect()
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
    ///
    /// The identifiers are not compared, because that takes the program's key.
    pub fn repeats(&self, first: &Self, currency: Currency, default: Currency) -> Result<Option<Vec<usize>>> {
        let is_same_order = (self.currency == first.currency || self.currency.unwrap_or(default) == currency)
            && (&self.member, &self.codes, &self.attributes)
                == (&first.member, &first.codes, &first.attributes)
            && self.facts.map(Facts::digest) == first.facts.map(Facts::digest)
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
