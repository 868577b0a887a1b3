//! What each change to an order did to each line, worked out without the database. README.md has the rules.

pub mod breakdown;
mod change;
pub mod reshaping;
pub mod unrecorded;

#[cfg(test)]
mod tests;

pub use change::{Movement, MovementKind, RefundKind};
