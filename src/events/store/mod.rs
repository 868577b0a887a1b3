//! The queries on events.

pub mod reading;
pub mod writing;
