//! The text of a promotion code.

use serde::{Deserialize, Deserializer, Serialize, de};
use unicode_normalization::UnicodeNormalization;

use crate::document::{Id, Json, View, tidy};
use crate::error::Result;

/// No two of these look alike in print or in handwriting.
const ALPHABET: &[u8; 24] = b"34679ACDEFGHJKMNPQRTVWXY";
const LETTERS: u128 = ALPHABET.len() as u128;
pub const GENERATED_LENGTH: usize = 14;
/// More than 2 to the 64th.
pub const GENERATED_CODES: u128 = LETTERS.pow(GENERATED_LENGTH as u32);

/// In the one form in which codes are stored and compared: trimmed, in upper case, with accents composed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Code(String);

impl Code {
    /// A code that can be stored. The error still needs its place.
    pub fn new(typed: &str) -> Result<Self> {
        let typed = tidy(typed);
        let code = if typed.is_ascii() {
            typed.to_ascii_uppercase()
        } else {
            typed.nfd().flat_map(char::to_uppercase).nfc().collect()
        };
        Id::new(code.as_str())?;
        Ok(Self(code))
    }

    /// What a shopper typed. An empty box is a code that nobody has, and no error.
    pub fn or_blank(typed: &str) -> Result<Self> {
        if tidy(typed).is_empty() { Ok(Self::default()) } else { Self::new(typed) }
    }

    /// `self` followed by the letters of `number`, which is below `GENERATED_CODES`. They sort as it does.
    pub fn with_end(&self, mut number: u128) -> Self {
        let mut letters = [0; GENERATED_LENGTH];
        for letter in letters.iter_mut().rev() {
            *letter = ALPHABET.get((number % LETTERS) as usize).copied().unwrap_or_default();
            number /= LETTERS;
        }
        Self(self.0.chars().chain(letters.map(char::from)).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Code {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        match (json.view(), json.scaled(0)) {
            (View::String(typed), _) => Self::or_blank(typed).map_err(de::Error::custom),
            (_, Ok(number)) => Ok(Self(number.to_string())),
            _ => Err(de::Error::custom(format!("must be a string, found {json}"))),
        }
    }
}
