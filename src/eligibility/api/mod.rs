//! The SQL functions.

mod asking;
mod defining;
