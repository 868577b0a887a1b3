//! Reads binary `jsonb` in place.
//!
//! Damaged bytes read as wrong values, never as a panic.

use std::fmt;

use smallvec::SmallVec;

use super::format::{IS_OBJECT, IS_SCALAR, JsonKind, SIZE_MASK, WORD, end_of, kind_of};
use super::number::{Decimal, NumberFault, ORDINARY_LENGTH, scaled_text};
use super::text::{text, tidy};
use crate::error::{Error, Result, quoted};

pub(super) const MAX_BYTES: usize = 8 << 20;
const MAX_DEPTH: usize = 32;

/// Any JSON value. As a field of a decoded struct it keeps that part of the document as it came.
#[derive(Clone, Copy, Debug)]
pub struct Json<'a> {
    pub(super) kind: JsonKind,
    pub(super) bytes: &'a [u8],
}

/// An owned `Json`.
#[derive(Clone, Debug)]
pub struct JsonBuf {
    pub(super) kind: JsonKind,
    pub(super) bytes: ValueBytes,
}

/// Most keys and numbers fit without an allocation, which would be most of the cost of encoding them.
pub(super) type ValueBytes = SmallVec<[u8; 24]>;

impl JsonBuf {
    pub fn as_json(&self) -> Json<'_> {
        Json { kind: self.kind, bytes: &self.bytes }
    }
}

/// A `Json` taken apart, for matching.
#[derive(Clone, Debug)]
pub enum View<'a> {
    Null,
    Bool(bool),
    Number(Decimal<'a>),
    String(&'a str),
    Array(Elements<'a>),
    Object(KeyValuePairs<'a>),
}

impl<'a> Json<'a> {
    pub const EMPTY_OBJECT: Self = Self { kind: JsonKind::Container, bytes: &IS_OBJECT.to_ne_bytes() };

    /// `bytes` is a `jsonb` datum without its length word.
    pub fn from_datum_bytes(bytes: &'a [u8]) -> Self {
        let whole = Self { kind: JsonKind::Container, bytes };
        match whole.header() & IS_SCALAR {
            0 => whole,
            _ => whole.children().next().unwrap_or(Self { kind: JsonKind::Null, bytes: &[] }),
        }
    }

    // Most callers want one kind, and once this is inlined the compiler drops the others.
    #[inline(always)]
    pub fn view(self) -> View<'a> {
        match self.kind {
            JsonKind::Null => View::Null,
            JsonKind::False => View::Bool(false),
            JsonKind::True => View::Bool(true),
            JsonKind::Number => View::Number(Decimal::new(self.bytes)),
            JsonKind::String => View::String(text(self.bytes)),
            JsonKind::Container if self.header() & IS_OBJECT == 0 => View::Array(self.children()),
            JsonKind::Container => View::Object(KeyValuePairs::new(self.children())),
        }
    }

    pub fn is_null(self) -> bool {
        self.kind == JsonKind::Null
    }

    /// An object's value for `key`, a JSON null included.
    pub fn get(self, key: &str) -> Option<Self> {
        let View::Object(mut pairs) = self.view() else { return None };
        pairs.find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// Reads a number, or a string that spells a number, times ten to the power of `decimals` (at most 4):
    /// `12.5` and `"12.50"` at two decimals are 1250.
    #[inline]
    pub fn scaled(self, decimals: u32) -> Result<i128, NumberFault> {
        match self.view() {
            View::Number(number) => number.scaled(decimals),
            View::String(text) => scaled_text(tidy(text), decimals as usize),
            _ => Err(NumberFault::NotANumber),
        }
    }

    /// The number times 100, if it has at most two decimals and fits.
    pub fn hundredths(self) -> Option<i64> {
        self.scaled(2).ok().and_then(|scaled| i64::try_from(scaled).ok())
    }

    /// The value's bytes as `jsonb` stores them. Two objects with the same bytes are equal.
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    pub fn to_buf(self) -> JsonBuf {
        JsonBuf { kind: self.kind, bytes: ValueBytes::from_slice(self.bytes) }
    }

    /// Fails if the value is nested too deep. Everything that recurses over a user's document relies on this.
    pub fn check_depth(self) -> Result<()> {
        if self.is_deeper_than(MAX_DEPTH) {
            return Err(Error::too_large(format!("is nested more than {MAX_DEPTH} deep")));
        }
        Ok(())
    }

    fn is_deeper_than(self, depth: usize) -> bool {
        // Each level takes a header and a word for its child, so a short value needs no walk.
        self.kind == JsonKind::Container
            && (depth == 0
                || (self.bytes.len() >= depth * 2 * WORD
                    && self.children().any(|child| child.is_deeper_than(depth - 1))))
    }

    /// Whether every string and key is UTF-8. PostgreSQL has checked this already, except in a SQL_ASCII
    /// database.
    pub fn is_utf8(self) -> bool {
        match self.kind {
            JsonKind::String => str::from_utf8(self.bytes).is_ok(),
            JsonKind::Container => self.children().all(Self::is_utf8),
            _ => true,
        }
    }

    fn header(self) -> u32 {
        self.bytes.first_chunk().map_or(0, |word| u32::from_ne_bytes(*word))
    }

    #[inline]
    fn children(self) -> Elements<'a> {
        let header = self.header();
        let count = (header & SIZE_MASK) as usize * if header & IS_OBJECT == 0 { 1 } else { 2 };
        let (words, data) =
            self.bytes.get(WORD..).and_then(|rest| rest.split_at_checked(count * WORD)).unwrap_or_default();
        Elements { words: words.as_chunks().0, data, offset: 0 }
    }
}

/// Fails if a document is too large. The caller adds the error's place, with `Error::at`.
pub fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        return Err(Error::too_large(format!("is {bytes} bytes, more than the limit of {MAX_BYTES} (8 MB)")));
    }
    Ok(())
}

/// Equal as `jsonb` values are: `2` equals `2.0`.
impl PartialEq for Json<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self.view(), other.view()) {
            (View::Number(a), View::Number(b)) => a == b,
            (View::Array(a), View::Array(b)) => a.eq(b),
            (View::Object(a), View::Object(b)) => a.eq(b),
            _ => self.kind == other.kind && self.bytes == other.bytes,
        }
    }
}

/// Shows the value as an error message does after "found": a scalar itself, but only a container's kind.
impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.view() {
            View::Null => f.write_str("null"),
            View::Bool(value) => write!(f, "{value}"),
            View::Number(number) => {
                let start: String = number.characters().take(ORDINARY_LENGTH).collect();
                write!(f, "{start}{}", if number.text_length() > ORDINARY_LENGTH { "..." } else { "" })
            }
            View::String(text) => f.write_str(&quoted(text)),
            View::Array(_) => f.write_str("an array"),
            View::Object(_) => f.write_str("an object"),
        }
    }
}

/// The children of a container, in their order.
#[derive(Clone, Debug)]
pub struct Elements<'a> {
    words: &'a [[u8; WORD]],
    data: &'a [u8],
    offset: usize,
}

impl<'a> Elements<'a> {
    /// As `next`, for an object's keys. They are strings, which have no padding.
    #[inline]
    fn next_key(&mut self) -> Option<&'a [u8]> {
        let (word, rest) = self.words.split_first()?;
        let (start, end) = (self.offset, end_of(u32::from_ne_bytes(*word), self.offset));
        (self.words, self.offset) = (rest, end.max(start));
        Some(self.data.get(start..end).unwrap_or_default())
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = Json<'a>;

    #[inline]
    fn next(&mut self) -> Option<Json<'a>> {
        let (word, rest) = self.words.split_first()?;
        let word = u32::from_ne_bytes(*word);
        let (kind, end) = (kind_of(word), end_of(word, self.offset));
        let start = if kind.is_aligned() { self.offset.next_multiple_of(WORD) } else { self.offset };
        // The offset never goes back. Children that overlapped in damaged bytes could make a walk
        // exponential.
        (self.words, self.offset) = (rest, end.max(self.offset));
        Some(Json { kind, bytes: self.data.get(start..end).unwrap_or_default() })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.words.len(), Some(self.words.len()))
    }
}

impl ExactSizeIterator for Elements<'_> {}

/// An object's keys and values, in `jsonb`'s order: shorter keys come first.
#[derive(Clone, Debug)]
pub struct KeyValuePairs<'a> {
    keys: Elements<'a>,
    values: Elements<'a>,
}

impl<'a> KeyValuePairs<'a> {
    #[inline]
    fn new(children: Elements<'a>) -> Self {
        let (keys, values) = children.words.split_at(children.words.len() / 2);
        let offset = keys.iter().fold(0, |start, word| end_of(u32::from_ne_bytes(*word), start));
        Self {
            keys: Elements { words: keys, ..children },
            values: Elements { words: values, offset, ..children },
        }
    }

    /// Gives the key as bytes, which spares the UTF-8 check where keys are only compared.
    #[inline(always)]
    pub(super) fn next_unchecked(&mut self) -> Option<(&'a [u8], Json<'a>)> {
        Some((self.keys.next_key()?, self.values.next()?))
    }
}

impl<'a> Iterator for KeyValuePairs<'a> {
    type Item = (&'a str, Json<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        self.next_unchecked().map(|(key, value)| (text(key), value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.keys.size_hint()
    }
}

impl ExactSizeIterator for KeyValuePairs<'_> {}
