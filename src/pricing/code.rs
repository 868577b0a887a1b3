//! The text of a promotion code.

use std::borrow::Cow;

use caseless::Caseless;
use serde::{Deserialize, Deserializer, Serialize, de};
use unicode_normalization::UnicodeNormalization;

use crate::document::{Id, Json, View, tidy};
use crate::error::Result;

/// The characters of a generated code. No two look alike in print or in handwriting.
const ALPHABET: &[u8; 24] = b"34679ACDEFGHJKMNPQRTVWXY";
const ALPHABET_SIZE: u128 = ALPHABET.len() as u128;
/// How many random characters follow the prefix of a generated code.
const GENERATED_LENGTH: usize = 14;
/// How many codes can be generated with one prefix: more than 2 to the 64th.
pub const GENERATED_CODES: u128 = ALPHABET_SIZE.pow(GENERATED_LENGTH as u32);

/// Text longer than this cannot be a spelling of any code. It is not normalized, because Unicode normalization can
/// make a text many times longer.
const MAX_SPELLING_BYTES: usize = 1000;

/// A code in the form in which codes are stored and shown: trimmed, in upper case, with accents composed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Code(String);

impl Code {
    /// Makes a code that is to be stored, and refuses a blank or long text. The caller adds the error's place.
    pub fn new(typed: &str) -> Result<Self> {
        let code = Self::typed(typed);
        code.check_length().map(|()| code)
    }

    /// As `new`, but a blank text is allowed, as the prefix of generated codes may be blank.
    pub fn or_blank(typed: &str) -> Result<Self> {
        if tidy(typed).is_empty() { Ok(Self::default()) } else { Self::new(typed) }
    }

    /// Makes a code from what a shopper typed. A blank or long text is no error: it just matches no stored code.
    pub fn typed(typed: &str) -> Self {
        let typed = tidy(typed);
        Self(if typed.is_ascii() || typed.len() > MAX_SPELLING_BYTES {
            typed.to_ascii_uppercase()
        } else {
            typed.nfd().flat_map(char::to_uppercase).nfc().collect()
        })
    }

    /// Wraps text that was read from the tables, and so is in the stored form already.
    pub fn stored(text: &str) -> Self {
        Self(text.to_owned())
    }

    /// Refuses a code that is too short or too long to be stored. The caller adds the error's place.
    pub fn check_length(&self) -> Result<()> {
        Id::new(self.as_str()).map(drop)
    }

    /// Refuses a prefix that would make generated codes too long. The caller adds the error's place.
    pub fn check_as_prefix(&self) -> Result<()> {
        self.with_end(0).check_length()
    }

    /// See `fold`.
    pub fn folded(&self) -> Cow<'_, str> {
        fold(&self.0)
    }

    /// Makes a generated code: this prefix, followed by `number` written in `ALPHABET`. The number must be below
    /// `GENERATED_CODES`. Codes with one prefix sort in the order of their numbers.
    pub fn with_end(&self, mut number: u128) -> Self {
        let mut letters = [0; GENERATED_LENGTH];
        for letter in letters.iter_mut().rev() {
            *letter = ALPHABET.get((number % ALPHABET_SIZE) as usize).copied().unwrap_or_default();
            number /= ALPHABET_SIZE;
        }
        Self(self.0.chars().chain(letters.map(char::from)).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Gives the form that all the spellings of a code share, by which a typed code is matched. `code` must be in the
/// stored form. The result is Unicode's compatibility caseless form, with the Turkish dotted and dotless i as a
/// plain I. An ASCII code is its own folded form.
///
/// An index holds these values, so a change to them needs an upgrade script that rebuilds `_codes_by_folded`.
pub fn fold(code: &str) -> Cow<'_, str> {
    const DOT_ABOVE: char = '\u{307}';
    if code.is_ascii() || code.len() > MAX_SPELLING_BYTES {
        return code.into();
    }
    let mut folded = String::with_capacity(code.len());
    for letter in code.nfd().default_case_fold().nfkd().default_case_fold().nfkd() {
        match letter {
            DOT_ABOVE if folded.ends_with('I') => {}
            'ı' => folded.push('I'),
            _ => folded.push(letter.to_ascii_uppercase()),
        }
    }
    folded.into()
}

impl<'de> Deserialize<'de> for Code {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        match (json.view(), json.scaled(0)) {
            (View::String(typed), _) => Ok(Self::typed(typed)),
            (_, Ok(number)) => Ok(Self(number.to_string())),
            _ => Err(de::Error::custom(format!("must be a string, found {json}"))),
        }
    }
}
