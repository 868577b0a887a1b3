//! Buying points, and each member's ledger.
//!
//! A call enters at `api` or, from `checkout`, at `orders`, `reservations`, `rewards` or `selling`, and from
//! `members` at `succession`. `ledger` loads the member's `account`, one of `calls` changes the account in memory, and
//! `store` writes the difference. `account` and `calls` know nothing of the database.
//! `account/README.md` explains lots, waits, debt and the member's clock.

mod account;
mod api;
mod buying;
mod calls;
mod entry;
pub mod kind;
mod ledger;
mod lot;
pub mod orders;
mod policy;
mod rates;
mod report_rows;
mod reports;
pub mod reservations;
pub mod rewards;
pub mod selling;
pub mod settings;
mod status;
mod store;
pub mod succession;

pub use calls::receipt::Receipt;
pub use store::faults::{Fault, find_faults};
