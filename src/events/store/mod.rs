//! The queries on events.

pub mod columns;
pub mod reading;
pub mod writing;
