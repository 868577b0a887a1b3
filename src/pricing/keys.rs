//! Sets of keys of a rule's definition, and the values that several kinds of rule take.
//!
//! A definition is one flat object that mixes the keys of every rule with those of its kind. Serde's `flatten`
//! would lose the path that an error names, so `keys!` declares a set that can be filled one key at a time.

use serde::de::MapAccess;
use serde::{Deserialize, Deserializer};

use super::cart::MAX_QUANTITY;
use crate::document::{Json, Ranged, problem};
use crate::error::{Error, Result};
use crate::money::WHOLE_BASIS_POINTS;

/// A struct with an optional value for each of its keys.
pub trait Keys<'a>: Default {
    const NAMES: &'static [&'static str];

    /// Reads the next value of `map` as that of `key`. False, with nothing read, if the key is not in this set.
    fn read<M: MapAccess<'a>>(&mut self, key: &str, map: &mut M) -> Result<bool, M::Error>;

    /// Whether `key` has a value that has not been taken.
    fn has(&self, key: &str) -> bool;
}

/// Declares a struct that implements `Keys`. Each field `key: Type` becomes an `Option<Type>`. A struct that borrows
/// from the document must call its lifetime `'a`.
macro_rules! keys {
    ($(#[$attribute:meta])* pub struct $name:ident $(<$lifetime:lifetime>)? { $($key:ident: $type:ty,)* }) => {
        $(#[$attribute])*
        #[derive(Default)]
        pub struct $name $(<$lifetime>)? {
            $(pub $key: Option<$type>,)*
        }

        impl<'a> $crate::pricing::keys::Keys<'a> for $name $(<$lifetime>)? {
            const NAMES: &'static [&'static str] = &[$(stringify!($key),)*];

            fn read<M: serde::de::MapAccess<'a>>(&mut self, key: &str, map: &mut M) -> Result<bool, M::Error> {
                match key {
                    $(stringify!($key) => self.$key = map.next_value()?,)*
                    _ => return Ok(false),
                }
                Ok(true)
            }

            fn has(&self, key: &str) -> bool {
                match key {
                    $(stringify!($key) => self.$key.is_some(),)*
                    _ => false,
                }
            }
        }
    };
}
pub(super) use keys;

/// The value of a `max_...` key that was left out.
pub const NO_MAXIMUM: i64 = i64::MAX;

pub fn take_required<T>(value: &mut Option<T>, key: &str) -> Result<T> {
    value.take().ok_or_else(|| Error::invalid(format!("{key} is required for this kind")))
}

pub fn take_maximum(value: &mut Option<Ranged<1>>) -> i64 {
    value.take().map_or(NO_MAXIMUM, |maximum| maximum.0)
}

/// A number of units.
pub type Quantity = Ranged<1, MAX_QUANTITY>;

/// A percentage above 0 and at most 100, with at most two decimals.
pub struct Percent {
    pub basis_points: i64,
}

impl<'de> Deserialize<'de> for Percent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        match json.hundredths() {
            Some(basis_points @ 1..=WHOLE_BASIS_POINTS) => Ok(Self { basis_points }),
            _ => Err(problem(
                format!("must be above 0 and at most 100, with at most two decimals, found {json}"),
                "Write 12.5 for 12.5%.",
            )),
        }
    }
}
