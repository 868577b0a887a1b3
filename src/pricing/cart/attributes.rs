//! The attributes of a cart or of a line.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use crate::document::{Json, View, problem};

/// Parsing removes each name that has no value.
pub type Attributes<'a> = BTreeMap<&'a str, Values<'a>>;

pub(super) fn remove_empty(attributes: &mut Attributes) {
    if !attributes.is_empty() {
        attributes.retain(|_, values| !values.0.is_empty());
    }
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

/// Sorts `values` and removes duplicates.
pub fn sort_unique<T: Ord>(values: &mut Vec<T>) {
    if values.len() > 1 {
        values.sort_unstable();
        values.dedup();
    }
}
