//! The queries of pricing.

pub mod applications;
pub mod codes;
pub(super) mod counters;
pub(super) mod rules;
