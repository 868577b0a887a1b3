//! The text of a promotion code.

use serde::{Deserialize, Deserializer, Serialize, de};
use unicode_normalization::UnicodeNormalization;

use crate::document::{Id, Json, View, tidy};
use crate::error::Result;

/// No two of these look alike in print or in handwriting.
const ALPHABET: &[u8; 24] = b"34679ACDEFGHJKMNPQRTVWXY";
/// 24 to this power is past 2 to the 64th.
pub const GENERATED_LENGTH: usize = 14;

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

    /// `self` followed by letters drawn from `random_bytes`, or `None` if those run out.
    pub fn with_random_end(&self, random_bytes: &mut impl Iterator<Item = u8>) -> Option<Self> {
        // Bytes past the last whole alphabet would favour its first letters.
        let fair = random_bytes.map(usize::from).filter(|&byte| byte < 256 / ALPHABET.len() * ALPHABET.len());
        let letters = fair.filter_map(|byte| ALPHABET.get(byte % ALPHABET.len())).take(GENERATED_LENGTH);
        let mut code = self.0.clone();
        code.extend(letters.map(|&letter| char::from(letter)));
        (code.len() == self.0.len() + GENERATED_LENGTH).then_some(Self(code))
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
