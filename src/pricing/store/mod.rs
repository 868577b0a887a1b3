//! The queries of pricing.

pub mod applications;
pub(super) mod codes;
pub(super) mod counters;
pub(super) mod rules;
