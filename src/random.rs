//! Random numbers that cannot be guessed, and that `setseed` does not affect.
//!
//! They come straight from the operating system. PostgreSQL's `pg_strong_random` goes through OpenSSL, where one small
//! draw costs as much as reading a row.

use crate::error::{Error, Result};

pub fn fill_random(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes).map_err(|cause| Error::bug(format!("the system gave no random bytes: {cause}")))
}

pub fn random_i64() -> Result<i64> {
    let mut bytes = [0; 8];
    fill_random(&mut bytes).map(|()| i64::from_ne_bytes(bytes))
}
