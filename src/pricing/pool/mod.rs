//! Shares out a cart's units among the rules of a pool, so that the customer saves the most. README.md explains how.

#![allow(clippy::indexing_slicing, reason = "every index here is made by this module, for a list of its own")]

mod award;
mod deal;
mod fill;
mod picking;
mod plan;
mod problem;
mod saving;
mod score;
mod seating;
mod solve;
mod steps;
mod table;
mod terms;
mod walk;

#[cfg(test)]
mod tests;

pub use award::Award;
pub use deal::Deal;
pub use seating::MAX_SLOTS;
pub use solve::{miss_if_useless, solve, why_useless};
pub use steps::StepBound;
pub use terms::{PoolTerms, SetDiscount, TargetedSlot};
