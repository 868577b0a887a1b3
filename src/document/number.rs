//! Exact numbers: PostgreSQL's binary `numeric`, and numbers that were sent as strings.

use std::fmt::{self, Write};

use smallvec::SmallVec;

#[cfg(target_endian = "big")]
compile_error!("the length word of a numeric is read and written as little-endian");

const BASE: i128 = 10_000;
const BASE_DIGITS: usize = 4;

/// The text of any ordinary number fits in this many characters.
pub(super) const ORDINARY_LENGTH: usize = 40;

// A `numeric` has a short header of one 16-bit word, or a long header of two. These are their fields.
const FORMAT_MASK: u16 = 0xC000;
const LONG_NEGATIVE: u16 = 0x4000;
const LONG_SCALE_MASK: u16 = 0x3FFF;
const SHORT: u16 = 0x8000;
const SHORT_NEGATIVE: u16 = 0x2000;
const SHORT_SCALE_SHIFT: u16 = 7;
const SHORT_WEIGHT_NEGATIVE: u16 = 0x40;
const SHORT_FIELD_MASK: u16 = 0x3F;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberFault {
    NotANumber,
    TooManyDecimals,
    OutOfRange,
}

/// A `numeric`, read in place. It displays every digit, as PostgreSQL does. Ten bytes can stand for 131,072
/// digits, so check `text_length` before displaying a user's number.
#[derive(Clone, Copy, Debug)]
pub struct Decimal<'a> {
    is_negative: bool,
    /// The power of `BASE` that the first digit counts.
    weight: i32,
    shown_decimals: u16,
    /// The digits in base `BASE`, with no zero at either end.
    digits: &'a [[u8; 2]],
}

impl<'a> Decimal<'a> {
    #[inline]
    pub(super) fn new(datum: &'a [u8]) -> Self {
        let length_word = if datum.first().is_some_and(|first| first & 1 == 1) { 1 } else { 4 };
        let words = datum.get(length_word..).unwrap_or_default().as_chunks().0;
        let word = |index: usize| words.get(index).map_or(0, |word| u16::from_ne_bytes(*word));
        let header = word(0);
        if header & FORMAT_MASK == SHORT {
            Self {
                is_negative: header & SHORT_NEGATIVE != 0,
                weight: i32::from(header & SHORT_FIELD_MASK) - i32::from(header & SHORT_WEIGHT_NEGATIVE),
                shown_decimals: (header >> SHORT_SCALE_SHIFT) & SHORT_FIELD_MASK,
                digits: words.get(1..).unwrap_or_default(),
            }
        } else {
            Self {
                is_negative: header & FORMAT_MASK == LONG_NEGATIVE,
                weight: word(1).cast_signed().into(),
                shown_decimals: header & LONG_SCALE_MASK,
                digits: words.get(2..).unwrap_or_default(),
            }
        }
    }

    /// The digit that counts `BASE` to this power.
    fn digit(&self, power: i32) -> u16 {
        let digit = usize::try_from(self.weight - power).ok().and_then(|index| self.digits.get(index));
        digit.map_or(0, |digit| u16::from_ne_bytes(*digit))
    }

    /// How many digits come before the decimal point.
    fn whole_digits(&self) -> usize {
        let first = self.weight.max(0);
        first as usize * BASE_DIGITS + self.digit(first).checked_ilog10().unwrap_or(0) as usize + 1
    }

    /// The length of the number's text, found without writing the text.
    pub fn text_length(&self) -> usize {
        let decimals = usize::from(self.shown_decimals);
        usize::from(self.is_negative) + self.whole_digits() + usize::from(decimals > 0) + decimals
    }

    /// The number's text. Only the characters that are taken are worked out.
    pub fn characters(&self) -> impl Iterator<Item = char> {
        let digit_at = |power_of_ten: i32| {
            let (power, place) = (power_of_ten.div_euclid(4), power_of_ten.rem_euclid(4));
            char::from(b'0' + (self.digit(power) / 10_u16.pow(place as u32) % 10) as u8)
        };
        let whole = (0..self.whole_digits() as i32).rev().map(digit_at);
        let decimals = (-i32::from(self.shown_decimals)..0).rev().map(digit_at);
        let (sign, point) = (self.is_negative.then_some('-'), (self.shown_decimals > 0).then_some('.'));
        sign.into_iter().chain(whole).chain(point).chain(decimals)
    }

    /// The number's text, with an exponent in place of a long run of zeros.
    pub fn compact(&self) -> String {
        if self.text_length() <= self.digits.len() * BASE_DIGITS + ORDINARY_LENGTH {
            return self.to_string();
        }
        let digits: String =
            self.digits.iter().map(|digit| format!("{:04}", u16::from_ne_bytes(*digit))).collect();
        let significant = digits.trim_end_matches('0');
        if significant.is_empty() {
            return "0".to_owned();
        }
        let exponent = (i64::from(self.weight) + 1) * BASE_DIGITS as i64 - significant.len() as i64;
        format!("{}{significant}e{exponent}", if self.is_negative { "-" } else { "" })
    }

    /// The same bytes for equal numbers, however many zeros they show.
    pub(super) fn canonical_bytes(&self) -> Vec<u8> {
        let digits = self.digits.iter().flat_map(|digit| u16::from_ne_bytes(*digit).to_be_bytes());
        [u8::from(self.is_negative)].into_iter().chain(self.weight.to_be_bytes()).chain(digits).collect()
    }

    /// The number times ten to the power of `decimals`, which is at most 4.
    #[inline]
    pub(super) fn scaled(&self, decimals: u32) -> Result<i128, NumberFault> {
        const LARGEST_WEIGHT: i32 = 7;
        // Nearly every number in a cart is a small whole number, which needs no wide arithmetic.
        let small = match (self.weight, self.digits.len()) {
            (0, 0 | 1) => Some(i64::from(self.digit(0))),
            (1, 1 | 2) => Some(i64::from(self.digit(1)) * BASE as i64 + i64::from(self.digit(0))),
            _ => None,
        };
        if let Some(whole) = small.filter(|_| decimals == 0) {
            return Ok(if self.is_negative { -whole } else { whole }.into());
        }
        let decimal_digits =
            i64::try_from(self.digits.len()).unwrap_or(i64::MAX) - 1 - i64::from(self.weight);
        if self.weight > LARGEST_WEIGHT {
            return Err(NumberFault::OutOfRange);
        }
        let whole = (0..=self.weight).rev().fold(0, |sum, power| sum * BASE + i128::from(self.digit(power)));
        let (scale, mut fraction) = (10_i32.pow(decimals), 0);
        if decimal_digits > 0 && !self.digits.is_empty() {
            let ten_thousandths = i128::from(self.digit(-1)) * i128::from(scale);
            if decimal_digits > 1 || ten_thousandths % BASE != 0 {
                return Err(NumberFault::TooManyDecimals);
            }
            fraction = ten_thousandths / BASE;
        }
        let magnitude = whole * i128::from(scale) + fraction;
        Ok(if self.is_negative { -magnitude } else { magnitude })
    }
}

impl PartialEq for Decimal<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.is_negative, self.weight, self.digits) == (other.is_negative, other.weight, other.digits)
    }
}

impl fmt::Display for Decimal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.characters().try_for_each(|character| f.write_char(character))
    }
}

/// The `numeric` datum of an `i64` or a `u64`.
pub(super) fn numeric_datum(value: i128) -> SmallVec<[u8; 24]> {
    // The least significant digit comes first.
    let mut digits = SmallVec::<[u16; 8]>::new();
    let mut rest = value.unsigned_abs() as u64;
    while rest != 0 {
        digits.push((rest % BASE as u64) as u16);
        rest /= BASE as u64;
    }
    let weight = digits.len().saturating_sub(1) as u16;
    let header = SHORT | if value < 0 { SHORT_NEGATIVE } else { 0 } | weight;
    let trailing_zeros = digits.iter().take_while(|&&digit| digit == 0).count();

    let length = 6 + 2 * (digits.len() - trailing_zeros);
    let mut datum = SmallVec::new();
    datum.extend_from_slice(&((length as u32) << 2).to_le_bytes());
    datum.extend_from_slice(&header.to_ne_bytes());
    for digit in digits.iter().skip(trailing_zeros).rev() {
        datum.extend_from_slice(&digit.to_ne_bytes());
    }
    datum
}

/// Does for a number that was sent as a string what `Decimal::scaled` does.
pub(super) fn scaled_text(text: &str, decimals: usize) -> Result<i128, NumberFault> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if whole.len() + fraction.len() == 0
        || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
    {
        return Err(NumberFault::NotANumber);
    }
    let fraction = fraction.trim_end_matches('0');
    if fraction.len() > decimals {
        return Err(NumberFault::TooManyDecimals);
    }
    let magnitude: i128 =
        format!("0{whole}{fraction:0<decimals$}").parse().map_err(|_| NumberFault::OutOfRange)?;
    Ok(if text.starts_with('-') { -magnitude } else { magnitude })
}
