//! A serde `Deserializer` over `Json`.

use std::iter::Enumerate;

use serde::de::value::{BorrowedStrDeserializer, U32Deserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Visitor};
use serde::forward_to_deserialize_any;

use super::format::JsonKind;
use super::interrupts::check_interrupts_at;
use super::json::{Elements, Json, JsonBuf, KeyValuePairs, View};
use super::number::NumberFault;
use super::problem::{PathStep, Problem};
use super::text::{text, tidy};
use crate::error::Error;

/// A `Json` field asks for a newtype struct of this name, and so is handed its value undecoded.
const RAW: &str = "$raw";

/// `document` is the word that starts any error's message, as in "cart lines[2].quantity must be ...".
pub fn decode<'a, T: Deserialize<'a>>(json: Json<'a>, document: &str) -> Result<T, Error> {
    T::deserialize(Decoder(json)).map_err(|problem| problem.into_error(document))
}

struct Decoder<'a>(Json<'a>);

impl<'a> Decoder<'a> {
    #[inline]
    fn object<V: Visitor<'a>>(
        self,
        fields: Option<&'static [&'static str]>,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match self.0.view() {
            View::Object(pairs) => visitor.visit_map(ObjectAccess { pairs, fields, key: &[], value: self.0 }),
            _ => Err(Problem::expected("an object", self.0)),
        }
    }
}

macro_rules! integers {
    ($($method:ident: $integer:ty),*) => {$(
        #[inline]
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
            let range = i64::from(<$integer>::MIN)..=i64::from(<$integer>::MAX);
            let narrowed = |wide| <$integer>::try_from(wide).map_err(|_| NumberFault::OutOfRange);
            match self.0.scaled(0).and_then(narrowed) {
                Ok(integer) => visitor.visit_i64(integer.into()),
                Err(fault) => Err(Problem::not_an_integer(fault, range, self.0)),
            }
        }
    )*};
}

impl<'a> de::Deserializer<'a> for Decoder<'a> {
    type Error = Problem;

    /// Always fails. Lenient reading and clear errors need to know the wanted type, so a field that may be
    /// anything must be a `Json`.
    fn deserialize_any<V: Visitor<'a>>(self, _: V) -> Result<V::Value, Problem> {
        Err(de::Error::custom("cannot be decoded"))
    }

    forward_to_deserialize_any! { <W: Visitor<'a>> u64 f32 f64 char bytes byte_buf unit unit_struct identifier }

    integers!(deserialize_i8: i8, deserialize_i16: i16, deserialize_i32: i32, deserialize_i64: i64);
    integers!(deserialize_u8: u8, deserialize_u16: u16, deserialize_u32: u32);

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.0.view() {
            View::Bool(value) => visitor.visit_bool(value),
            View::String(word) if is_keyword(word, "true") => visitor.visit_bool(true),
            View::String(word) if is_keyword(word, "false") => visitor.visit_bool(false),
            _ => Err(Problem::expected("true or false", self.0)),
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.0.view() {
            View::String(text) => visitor.visit_borrowed_str(text),
            _ => Err(Problem::expected("a string", self.0)),
        }
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'a>>(self, name: &str, visitor: V) -> Result<V::Value, Problem> {
        if name == RAW { visitor.visit_map(RawAccess(self.0)) } else { visitor.visit_newtype_struct(self) }
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.0.view() {
            View::Array(elements) => visitor.visit_seq(ArrayAccess(elements.enumerate())),
            _ => Err(Problem::expected("an array", self.0)),
        }
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, length: usize, visitor: V) -> Result<V::Value, Problem> {
        match self.0.view() {
            View::Array(elements) if elements.len() != length => {
                Err(de::Error::custom(format!("must have {length} elements, found {}", elements.len())))
            }
            _ => self.deserialize_seq(visitor),
        }
    }

    fn deserialize_tuple_struct<V: Visitor<'a>>(
        self,
        _: &str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.deserialize_tuple(length, visitor)
    }

    /// Unlike a struct, a map keeps its nulls: take `Option` values to drop them.
    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.object(None, visitor)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.object(Some(fields), visitor)
    }

    /// Reads a keyword. Only enums whose variants have no fields can be decoded.
    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let View::String(word) = self.0.view() else {
            return Err(Problem::expected(&format!("one of {}", variants.join(", ")), self.0));
        };
        match variants.iter().find(|variant| is_keyword(word, variant)) {
            Some(variant) => visitor.visit_enum(BorrowedStrDeserializer::new(variant)),
            None => Err(de::Error::unknown_variant(word, variants)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }
}

fn is_keyword(word: &str, keyword: &str) -> bool {
    tidy(word).eq_ignore_ascii_case(keyword)
}

struct ArrayAccess<'a>(Enumerate<Elements<'a>>);

impl<'a> de::SeqAccess<'a> for ArrayAccess<'a> {
    type Error = Problem;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>, Problem> {
        let Some((index, element)) = self.0.next() else { return Ok(None) };
        check_interrupts_at(index);
        seed.deserialize(Decoder(element)).map(Some).map_err(|problem| problem.inside(PathStep::Index(index)))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

struct ObjectAccess<'a> {
    pairs: KeyValuePairs<'a>,
    /// The names of a struct's fields, or None when a map is decoded.
    fields: Option<&'static [&'static str]>,
    /// The key that was read last, and its value.
    key: &'a [u8],
    value: Json<'a>,
}

impl<'a> de::MapAccess<'a> for ObjectAccess<'a> {
    type Error = Problem;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>, Problem> {
        while let Some((key, value)) = self.pairs.next_unchecked() {
            check_interrupts_at(self.pairs.len());
            // A null counts as an absent field. A misspelt key is not skipped, so that it is reported.
            if value.is_null() && self.fields.unwrap_or_default().iter().any(|field| field.as_bytes() == key)
            {
                continue;
            }
            (self.key, self.value) = (key, value);
            return if self.fields.is_none() {
                let key_problem = |problem: Problem| problem.inside(PathStep::Key(text(key).to_owned()));
                seed.deserialize(MapKey(key)).map(Some).map_err(key_problem)
            } else {
                seed.deserialize(de::value::BorrowedBytesDeserializer::new(key)).map(Some)
            };
        }
        Ok(None)
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        let (key, value) = (self.key, self.value);
        seed.deserialize(Decoder(value))
            .map_err(|problem| problem.inside(PathStep::Key(text(key).to_owned())))
    }
}

/// Decodes a map's key: as text, or as a `Json` string for a type such as `Id` that asks for a `Json`.
struct MapKey<'a>(&'a [u8]);

impl<'a> de::Deserializer<'a> for MapKey<'a> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_borrowed_str(text(self.0))
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        Decoder(Json { kind: JsonKind::String, bytes: self.0 }).deserialize_newtype_struct(name, visitor)
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>> bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// Passes a `Json` through serde as a map of one pair, whose key is the kind and whose value is the bytes.
struct RawAccess<'a>(Json<'a>);

impl<'a> de::MapAccess<'a> for RawAccess<'a> {
    type Error = Problem;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>, Problem> {
        seed.deserialize(U32Deserializer::new(self.0.kind as u32)).map(Some)
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        seed.deserialize(de::value::BorrowedBytesDeserializer::new(self.0.bytes))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    #[inline]
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct RawVisitor;

        impl<'a> Visitor<'a> for RawVisitor {
            type Value = Json<'a>;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a JSON value")
            }

            #[inline]
            fn visit_map<M: de::MapAccess<'a>>(self, mut raw: M) -> Result<Json<'a>, M::Error> {
                let kind = raw.next_key()?.map_or(JsonKind::Null, JsonKind::from_code);
                Ok(Json { kind, bytes: raw.next_value()? })
            }
        }

        deserializer.deserialize_newtype_struct(RAW, RawVisitor)
    }
}

impl<'de> Deserialize<'de> for JsonBuf {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::deserialize(deserializer).map(Json::to_buf)
    }
}
