//! What each call does to an account, with no database behind it.
//!
//! A call first looks for its own earlier entry, before any check whose answer could have changed since. It then
//! refuses, or moves points and posts an entry.

pub mod direct;
pub mod holds;
pub mod import;
pub mod keys;
pub mod orders;
pub mod purchases;
pub mod receipt;
pub mod reservations;
