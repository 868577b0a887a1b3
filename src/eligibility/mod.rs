//! Eligibility: rules over the shop's own tables that answer yes, no or unknown, and say why.
//!
//! A request goes from `api` to `deciding`, which has `access` admit it and `compiled` find its binding.
//! `answering` reads the truth of each condition with generated SQL, and calls providers if that does not
//! decide. `deciding` then applies the binding's policy, explains, records and caches. A checkout comes in
//! through `orders`. `drafts` checks new rules, `defining` stores definitions, and `moving` exports and applies
//! them all at once. README.md follows the whole way from an expression to a decision.

mod access;
mod answering;
mod api;
mod cache;
mod compiled;
mod deciding;
mod decision;
mod defining;
mod definitions;
mod drafts;
mod evaluator;
mod explain;
mod expression;
mod facts;
mod finding;
pub mod health;
mod logic;
pub mod moving;
pub mod orders;
mod population;
mod providers;
mod question;
mod reading;
mod request;
mod sources;
mod store;
mod values;

pub use values::is_uuid;
