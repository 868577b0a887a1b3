//! A serde `Serializer` that writes binary `jsonb`.

use std::cell::Cell;
use std::fmt::Display;

use serde::ser::{self, Impossible, Serialize, Serializer};

use super::format::{HAS_OFFSET, IS_ARRAY, IS_OBJECT, IS_SCALAR, JsonKind, KIND_SHIFT, SIZE_MASK, WORD};
use super::interrupts::check_interrupts_at;
use super::json::{Json, JsonBuf, MAX_BYTES, ValueBytes, View};
use super::number::{Decimal, ORDINARY_LENGTH, numeric_datum};
use crate::error::{Error, Result};

/// One child in this many stores its offset in place of its length, which lets PostgreSQL seek.
const OFFSET_STRIDE: usize = 32;

/// Refuses a document whose numbers are huge as text: a row that PostgreSQL cannot print would stop
/// `pg_dump`.
pub fn encode(value: &impl Serialize) -> Result<JsonBuf> {
    value.serialize(Encoder { long_digits: &Cell::new(0) })
}

impl<'a> Json<'a> {
    /// The value as a `jsonb` datum without its length word. A datum wraps a scalar in an array.
    pub fn to_datum_bytes(self) -> Result<std::borrow::Cow<'a, [u8]>> {
        Ok(match self.kind {
            JsonKind::Container => self.bytes.into(),
            _ => container(IS_ARRAY | IS_SCALAR, 1, [self].into_iter())?.bytes.into_vec().into(),
        })
    }
}

fn container<'a>(
    flags: u32,
    count: usize,
    children: impl Iterator<Item = Json<'a>> + Clone,
) -> Result<JsonBuf> {
    let size = |size: usize| {
        let size = u32::try_from(size).ok().filter(|&size| size <= SIZE_MASK);
        size.ok_or_else(|| Error::too_large("a result is too large for jsonb"))
    };
    let padding = |child: Json, at: usize| if child.kind.is_aligned() { at.wrapping_neg() % WORD } else { 0 };

    let mut bytes = Vec::with_capacity(children.clone().map(|child| child.bytes.len() + 2 * WORD).sum());
    bytes.extend((flags | size(count)?).to_ne_bytes());
    let mut end = 0;
    for (index, child) in children.clone().enumerate() {
        check_interrupts_at(index);
        let length = padding(child, end) + child.bytes.len();
        end += length;
        let extent = if index % OFFSET_STRIDE == 0 { HAS_OFFSET | size(end)? } else { size(length)? };
        bytes.extend(((child.kind as u32) << KIND_SHIFT | extent).to_ne_bytes());
    }
    size(end)?;
    for child in children {
        bytes.resize(bytes.len() + padding(child, bytes.len()), 0);
        bytes.extend_from_slice(child.bytes);
    }
    Ok(JsonBuf { kind: JsonKind::Container, bytes: bytes.into() })
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.view() {
            View::Null => serializer.serialize_unit(),
            View::Bool(value) => serializer.serialize_bool(value),
            View::Number(_) => serializer.serialize_bytes(self.bytes),
            View::String(text) => serializer.serialize_str(text),
            View::Array(elements) => serializer.collect_seq(elements),
            View::Object(pairs) => serializer.collect_map(pairs),
        }
    }
}

impl Serialize for JsonBuf {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_json().serialize(serializer)
    }
}

impl ser::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::bug(message)
    }
}

#[derive(Clone, Copy)]
struct Encoder<'a> {
    /// The total length so far of the texts of numbers that are longer than `ORDINARY_LENGTH`.
    long_digits: &'a Cell<usize>,
}

fn scalar(kind: JsonKind, bytes: &[u8]) -> Result<JsonBuf> {
    Ok(JsonBuf { kind, bytes: ValueBytes::from_slice(bytes) })
}

macro_rules! integers {
    ($($method:ident: $integer:ty),*) => {$(
        fn $method(self, value: $integer) -> Result<JsonBuf> {
            Ok(JsonBuf { kind: JsonKind::Number, bytes: numeric_datum(value.into()) })
        }
    )*};
}

macro_rules! unsupported {
    ($($method:ident($($argument:ty),*) -> $result:ty;)*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<$result> {
            Err(Error::bug("a value has no jsonb form"))
        }
    )*};
}

impl<'a> Serializer for Encoder<'a> {
    type Ok = JsonBuf;
    type Error = Error;
    type SerializeSeq = ArrayEncoder<'a>;
    type SerializeTuple = ArrayEncoder<'a>;
    type SerializeMap = ObjectEncoder<'a>;
    type SerializeStruct = ObjectEncoder<'a>;
    type SerializeTupleStruct = Impossible<JsonBuf, Error>;
    type SerializeTupleVariant = Impossible<JsonBuf, Error>;
    type SerializeStructVariant = Impossible<JsonBuf, Error>;

    integers!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64);
    integers!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64);

    unsupported! {
        serialize_f32(f32) -> JsonBuf;
        serialize_f64(f64) -> JsonBuf;
        serialize_char(char) -> JsonBuf;
        serialize_unit_struct(&'static str) -> JsonBuf;
        serialize_tuple_struct(&'static str, usize) -> Self::SerializeTupleStruct;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Self::SerializeTupleVariant;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Self::SerializeStructVariant;
    }

    fn serialize_bool(self, value: bool) -> Result<JsonBuf> {
        scalar(if value { JsonKind::True } else { JsonKind::False }, &[])
    }

    fn serialize_str(self, text: &str) -> Result<JsonBuf> {
        scalar(JsonKind::String, text.as_bytes())
    }

    /// JSON has no bytes, so this method is free to carry a `Json` number through serde unrounded.
    fn serialize_bytes(self, numeric_datum: &[u8]) -> Result<JsonBuf> {
        let length = Decimal::new(numeric_datum).text_length();
        if length > ORDINARY_LENGTH {
            self.long_digits.set(self.long_digits.get() + length);
        }
        if self.long_digits.get() > MAX_BYTES {
            return Err(Error::too_large(format!(
                "a document's numbers are more than {MAX_BYTES} bytes (8 MB) long when they are written out"
            ))
            .hint("Look for numbers with a huge exponent, or with thousands of decimals."));
        }
        scalar(JsonKind::Number, numeric_datum)
    }

    fn serialize_unit(self) -> Result<JsonBuf> {
        scalar(JsonKind::Null, &[])
    }

    fn serialize_none(self) -> Result<JsonBuf> {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<JsonBuf> {
        value.serialize(self)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result<JsonBuf> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<JsonBuf> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<JsonBuf> {
        self.collect_map([(variant, value)])
    }

    fn serialize_seq(self, length: Option<usize>) -> Result<ArrayEncoder<'a>> {
        Ok(ArrayEncoder { encoder: self, elements: Vec::with_capacity(length.unwrap_or(0)) })
    }

    fn serialize_tuple(self, length: usize) -> Result<ArrayEncoder<'a>> {
        self.serialize_seq(Some(length))
    }

    fn serialize_map(self, length: Option<usize>) -> Result<ObjectEncoder<'a>> {
        Ok(ObjectEncoder { encoder: self, pairs: Vec::with_capacity(length.unwrap_or(0)), key: None })
    }

    fn serialize_struct(self, _: &'static str, length: usize) -> Result<ObjectEncoder<'a>> {
        self.serialize_map(Some(length))
    }
}

struct ArrayEncoder<'a> {
    encoder: Encoder<'a>,
    elements: Vec<JsonBuf>,
}

impl ser::SerializeSeq for ArrayEncoder<'_> {
    type Ok = JsonBuf;
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        check_interrupts_at(self.elements.len());
        value.serialize(self.encoder).map(|element| self.elements.push(element))
    }

    fn end(self) -> Result<JsonBuf> {
        container(IS_ARRAY, self.elements.len(), self.elements.iter().map(JsonBuf::as_json))
    }
}

impl ser::SerializeTuple for ArrayEncoder<'_> {
    type Ok = JsonBuf;
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        ser::SerializeSeq::serialize_element(self, value)
    }

    fn end(self) -> Result<JsonBuf> {
        ser::SerializeSeq::end(self)
    }
}

struct ObjectEncoder<'a> {
    encoder: Encoder<'a>,
    pairs: Vec<(JsonBuf, JsonBuf)>,
    key: Option<JsonBuf>,
}

impl ser::SerializeMap for ObjectEncoder<'_> {
    type Ok = JsonBuf;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        check_interrupts_at(self.pairs.len());
        key.serialize(self.encoder).map(|key| self.key = Some(key))
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let key = self.key.take().filter(|key| key.kind == JsonKind::String);
        self.pairs
            .push((key.ok_or_else(|| Error::bug("a key is not text"))?, value.serialize(self.encoder)?));
        Ok(())
    }

    fn end(mut self) -> Result<JsonBuf> {
        // PostgreSQL searches the keys by length and then by bytes.
        self.pairs.sort_by(|(a, _), (b, _)| (a.bytes.len(), &a.bytes).cmp(&(b.bytes.len(), &b.bytes)));
        self.pairs.dedup_by(|(a, _), (b, _)| a.bytes == b.bytes);
        let keys = self.pairs.iter().map(|(key, _)| key.as_json());
        let values = self.pairs.iter().map(|(_, value)| value.as_json());
        container(IS_OBJECT, self.pairs.len(), keys.chain(values))
    }
}

impl ser::SerializeStruct for ObjectEncoder<'_> {
    type Ok = JsonBuf;
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, key: &'static str, value: &T) -> Result<()> {
        ser::SerializeMap::serialize_entry(self, key, value)
    }

    fn end(self) -> Result<JsonBuf> {
        ser::SerializeMap::end(self)
    }
}
