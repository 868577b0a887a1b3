//! Random numbers that cannot be guessed, and that `setseed` does not affect.

use pgrx::pg_sys;

use crate::error::{Error, Result};

pub fn fill_random(bytes: &mut [u8]) -> Result<()> {
    // SAFETY: the C function writes exactly `bytes.len()` bytes.
    let is_filled = unsafe { pg_sys::pg_strong_random(bytes.as_mut_ptr().cast(), bytes.len()) };
    if is_filled { Ok(()) } else { Err(Error::bug("the system gave no random bytes")) }
}

pub fn random_i64() -> Result<i64> {
    let mut bytes = [0; 8];
    fill_random(&mut bytes).map(|()| i64::from_ne_bytes(bytes))
}
