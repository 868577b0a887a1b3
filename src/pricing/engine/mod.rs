//! Runs rules over a cart, in order, each on what the earlier rules left. README.md explains how.

mod by_code;
mod candidate;
mod conditions;
mod context;
mod groups;
mod outcome;
mod perks;
mod pools;
mod proposal;
mod run;

#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;

pub use candidate::Candidate;
pub use context::{CodeToTry, CodeUse, Context, PointsTerms};
pub use outcome::{Applied, AppliedRule, PoolOutcome, Pricing};
pub use perks::PaidCart;
pub use run::price;

pub use super::kinds::BaseRate;
