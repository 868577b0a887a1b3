//! Running SQL: through SPI or, for the simplest statements, directly.

mod direct;
pub mod execute;
pub mod handover;
pub mod own;
mod sequence;
pub mod statement;
