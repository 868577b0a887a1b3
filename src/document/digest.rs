//! A short text that stands for a document, where only equality matters.

use sha2::{Digest, Sha256};

use super::json::{Json, View};

/// With 128 bits, no two of a shop's values share a digest.
const DIGEST_BYTES: usize = 16;

impl Json<'_> {
    /// Values have the same digest when they are equal, so `2` has that of `2.0`. Digests are stored, so the result
    /// must never change.
    pub fn digest(self) -> String {
        let mut hash = Sha256::new();
        add_value(&mut hash, self);
        digest_text(&hash.finalize())
    }
}

/// Each value starts with its kind and its length, so that different values never give the same bytes.
fn add_value(hash: &mut Sha256, value: Json) {
    match value.view() {
        View::Null => hash.update(b"n"),
        View::Bool(value) => hash.update(if value { b"t" } else { b"f" }),
        View::Number(number) => add_bytes(hash, b'd', &number.canonical_bytes()),
        View::String(_) => add_bytes(hash, b's', value.bytes()),
        View::Array(elements) => {
            add_header(hash, b'a', elements.len());
            elements.for_each(|element| add_value(hash, element));
        }
        View::Object(pairs) => {
            add_header(hash, b'o', pairs.len());
            for (key, value) in pairs {
                add_bytes(hash, b's', key.as_bytes());
                add_value(hash, value);
            }
        }
    }
}

fn add_bytes(hash: &mut Sha256, kind: u8, bytes: &[u8]) {
    add_header(hash, kind, bytes.len());
    hash.update(bytes);
}

fn add_header(hash: &mut Sha256, kind: u8, length: usize) {
    hash.update([kind]);
    hash.update((length as u64).to_be_bytes());
}

/// The form in which a hash is stored.
pub fn digest_text(hash: &[u8]) -> String {
    hex(hash.get(..DIGEST_BYTES).unwrap_or(hash))
}

pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xF]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use serde_json::{Value, json};

    use crate::document::encode;

    fn digest(value: &Value) -> String {
        encode(value).unwrap().as_json().digest()
    }

    #[test]
    fn values_that_differ_have_digests_that_differ() {
        let values = json!([
            null, true, false, 0, 1, -1, 10_000, "1", "", [], {}, [[]], [[], []], [[[]]], ["a", "b"], ["ab"],
            ["b", "a"], {"a": "b"}, {"ab": ""}, {"a": null}, {"a": {"b": 1}}, {"a": {}, "b": 1},
        ]);
        let values = values.as_array().unwrap();
        assert_eq!(values.iter().map(digest).collect::<HashSet<_>>().len(), values.len());
    }

    #[test]
    fn a_stored_digest_stays_valid() {
        assert_eq!(digest(&json!({"age": 34})), "cfd4faabb80f7983e3b56267794ed429");
    }
}
