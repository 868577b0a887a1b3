//! One member's points, for the length of one call. `README.md` explains how they are kept.
//!
//! A call advances the account to the present (`clock`), moves points (`moves`), and posts an entry for what it
//! moved (`posting`). All of that happens in memory, so a call that ends in a refusal has nothing to undo.

mod clock;
mod inheriting;
mod loaded;
mod moves;
mod posting;
mod reserving;
mod state;
mod steps;
mod stored;
#[cfg(test)]
mod tests;

pub use inheriting::merge_request;
pub use loaded::RowChange;
pub use state::Account;
pub use stored::{AccountStore, MemberRow, inconsistent};
