//! Hashes a cart's identifiers under the program's secret key, so that no table holds a card or an address.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::access::Program;
use super::store;
use crate::document::{digest_text, hex};
use crate::error::{Error, Result};
use crate::random::fill_random;

const KEY_BYTES: usize = 32;

impl Program<'_> {
    /// Gives the program a key, unless it has one. Call this before any hash is stored. Of two first callers, the
    /// second waits for the first, and then uses the first's key.
    pub fn create_identifier_key(&self) -> Result<()> {
        if self.identifier_key()?.is_none() {
            let mut key = [0; KEY_BYTES];
            fill_random(&mut key)?;
            store::insert_identifier_key(self.db, self.name(), &hex(&key))?;
        }
        Ok(())
    }

    /// Writes nothing. A program that has no key has stored no hash, so the empty key gives it the same answers.
    pub fn hash_identifier(&self, name: &str, value: &str) -> Result<String> {
        keyed_hash(self.identifier_key()?.unwrap_or_default(), name, value)
    }

    fn identifier_key(&self) -> Result<Option<&str>> {
        if self.identifier_key.get().is_none()
            && let Some(key) = store::identifier_key(self.db, self.name())?
        {
            self.identifier_key.get_or_init(|| key);
        }
        Ok(self.identifier_key.get().map(String::as_str))
    }
}

/// The hashes are stored, so the result must never change.
fn keyed_hash(key: &str, name: &str, value: &str) -> Result<String> {
    let mut hash = Hmac::<Sha256>::new_from_slice(key.as_bytes()).map_err(Error::bug)?;
    // No text in PostgreSQL holds a zero byte, so no other name and value give the same bytes.
    for part in [name, "\0", value] {
        hash.update(part.as_bytes());
    }
    Ok(digest_text(&hash.finalize().into_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_the_first_half_of_hmac_sha256() {
        assert_eq!(keyed_hash("secret", "card", "fp_81").unwrap(), "836e37944349cd495cd08f813813945d");
    }
}
