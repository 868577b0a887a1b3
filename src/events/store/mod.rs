//! The queries on events.

pub mod reading;
pub mod subject;
pub mod writing;
