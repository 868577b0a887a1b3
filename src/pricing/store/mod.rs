//! The queries of pricing.

pub mod applications;
pub mod batches;
pub mod codes;
pub mod issued;
pub mod limit_faults;
pub mod rules;
mod taken_counters;
