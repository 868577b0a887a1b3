//! Eligibility: rules over the shop's own tables that answer yes, no or unknown, and say why.
//!
//! A question goes from `api` through `access` (may this caller ask it?) to the binding's `evaluator`, which
//! reads the truth of each condition with generated SQL and folds them in Rust. `decision` then applies the
//! policy, explains, records and caches.

mod access;
mod api;
mod cache;
mod circuit;
mod decision;
mod definitions;
mod evaluator;
mod explain;
mod expression;
mod facts;
mod logic;
pub mod orders;
mod outcome;
mod population;
mod providers;
mod registry;
mod request;
mod sources;
mod store;
