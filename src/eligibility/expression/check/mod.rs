//! Turns syntax into a typed tree. Whatever is outside the language is refused, with its position.

mod checker;
mod coercion;
mod conditions;
mod names;
mod terms;
mod used_rules;

pub use checker::{NondeterministicColumns, Strictness, Vocabulary, check};
