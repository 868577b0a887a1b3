//! Reads a cart as a caller writes it, or as an order stored it.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::attributes::{Attributes, remove_empty, sort_unique};
use super::line::Line;
use super::written_line::ItemLine;
use super::{Cart, Facts, Identifier, MAX_LINES, MAX_QUANTITY};
use crate::document::{Currency, Id, Json, MAX_ID_BYTES, Ranged, View, decode};
use crate::error::{Error, Result, quoted};
use crate::money::{add, narrow};
use crate::pricing::code::Code;

const MAX_CODES: usize = 50;
const MAX_IDENTIFIERS: usize = 10;
const MAX_ATTRIBUTES: usize = 100;
const MAX_ATTRIBUTE_VALUES: usize = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenCart<'a, L> {
    #[serde(borrow)]
    member: Option<Id<'a>>,
    currency: Option<Currency>,
    #[serde(default)]
    codes: Vec<Code>,
    #[serde(default)]
    shipping_cents: Ranged<0>,
    facts: Option<Json<'a>>,
    #[serde(default)]
    redeem_points: Ranged<0>,
    #[serde(borrow, default)]
    attributes: Attributes<'a>,
    identifiers: Option<Json<'a>>,
    #[serde(borrow)]
    reservation: Option<Id<'a>>,
    lines: Vec<L>,
}

/// Who wrote a cart's document.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    Caller,
    /// The document has hashes in place of the identifiers and, unless 0.1.0 stored it, a digest in place of the facts.
    Store,
}

impl<'a> Cart<'a> {
    /// Reads a caller's cart.
    pub fn parse(document: Json<'a>) -> Result<Self> {
        Self::read(document, Author::Caller, |lines| lines)?.check_total()
    }

    /// Reads what `PackedCart::unpack` gives.
    pub fn parse_stored(document: Json<'a>) -> Result<Self> {
        Self::read(document, Author::Store, |lines| lines)?.check_total()
    }

    /// Reads a caller's list of products. Each line becomes one unit, whatever `quantity` it has or lacks. The
    /// lines are to be priced one at a time, and their sum need not fit a `bigint`.
    pub fn parse_items(document: Json<'a>) -> Result<Self> {
        let cart = Self::read(document, Author::Caller, |items| {
            items.into_iter().map(|ItemLine(line)| line).collect()
        })?;
        let dearest = cart.lines.iter().map(Line::subtotal_cents).max().unwrap_or(0);
        add(dearest, cart.shipping_cents.0, "the cart's total")?;
        Ok(cart)
    }

    fn read<L: Deserialize<'a>>(
        document: Json<'a>,
        author: Author,
        into_lines: impl FnOnce(Vec<L>) -> Vec<Line<'a>>,
    ) -> Result<Self> {
        check_lengths(document)?;
        let written: WrittenCart<L> = decode(document, "cart")?;
        let mut cart = Self {
            member: written.member,
            currency: written.currency,
            codes: written.codes,
            shipping_cents: written.shipping_cents,
            facts: written.facts.map_or(Ok(None), |facts| read_facts(facts, author))?,
            redeem_points: written.redeem_points,
            attributes: written.attributes,
            identifiers: written
                .identifiers
                .map_or(Ok(BTreeMap::new()), |json| read_identifiers(json, author))?,
            reservation: written.reservation,
            lines: into_lines(written.lines),
        };
        sort_unique(&mut cart.codes);
        remove_empty(&mut cart.attributes);
        check_attributes(&cart.attributes)?;
        if cart.lines.iter().any(|line| line.line_id.is_some()) {
            // This refuses two lines with the same id.
            cart.line_indexes()?;
        }
        Ok(cart)
    }

    fn check_total(self) -> Result<Self> {
        let mut total = i128::from(self.shipping_cents.0);
        for (index, line) in self.lines.iter().enumerate() {
            if line.quantity.0 > MAX_QUANTITY {
                let found = line.quantity.0;
                return Err(Error::too_large(format!(
                    "cart lines[{index}].quantity must be at most {MAX_QUANTITY}, found {found}"
                )));
            }
            total += i128::from(line.quantity.0) * i128::from(line.unit_price_cents.0)
                + i128::from(line.spare_cents());
        }
        // Every amount that pricing works out is a part of this total, so none of them can overflow.
        narrow(total, "the cart's total")?;
        Ok(self)
    }
}

fn read_facts(facts: Json, author: Author) -> Result<Option<Facts>> {
    match facts.view() {
        View::Object(entries) => Ok((entries.len() > 0).then_some(Facts::Plain(facts))),
        View::String(digest) if author == Author::Store => Ok(Some(Facts::Digest(digest))),
        _ => Err(Error::invalid(format!("cart facts must be an object, found {facts}"))),
    }
}

/// Errors reach the server's log, so none of these shows a value.
fn read_identifiers(identifiers: Json<'_>, author: Author) -> Result<BTreeMap<&str, Identifier<'_>>> {
    let View::Object(entries) = identifiers.view() else {
        return Err(Error::invalid("cart identifiers must be an object").hint(r#"Write {"card": "fp_81"}."#));
    };
    let entries = entries.filter(|(_, value)| !value.is_null());
    let count = entries.clone().count();
    if count > MAX_IDENTIFIERS {
        return Err(Error::too_large(format!("cart has {count} identifiers, more than {MAX_IDENTIFIERS}")));
    }
    let mut read = BTreeMap::new();
    for (name, value) in entries {
        Id::new(name).map_err(|error| error.at("cart identifiers has a name that"))?;
        let value = decode(value, "").map_err(|_| {
            let name = quoted(name);
            Error::invalid(format!(
                "cart identifiers {name} must be a whole number, or a string of 1 to {MAX_ID_BYTES} bytes"
            ))
            .hint("If the cart has no such identifier, leave it out or write null.")
        })?;
        read.insert(
            name,
            if author == Author::Store { Identifier::Hashed(value) } else { Identifier::Plain(value) },
        );
    }
    Ok(read)
}

fn check_attributes(attributes: &Attributes) -> Result<()> {
    if attributes.len() > MAX_ATTRIBUTES {
        let count = attributes.len();
        return Err(Error::too_large(format!("cart has {count} attributes, more than {MAX_ATTRIBUTES}")));
    }
    match attributes.iter().find(|(_, values)| values.0.len() > MAX_ATTRIBUTE_VALUES) {
        Some((name, values)) => Err(Error::too_large(format!(
            "cart attributes {} has {} values, more than {MAX_ATTRIBUTE_VALUES}",
            quoted(name),
            values.0.len()
        ))),
        None => Ok(()),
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
