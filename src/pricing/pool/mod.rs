//! Shares out a cart's units among the rules of a pool, so that the customer saves the most.

mod terms;

pub use terms::{OffSet, PoolTerms, TargetedSlot};
