//! What a refund gives back, worked out without the database.
//!
//! `request` reads what the caller asked for. `units` works out what the returned units give, with `arithmetic` until
//! the order has an allowance, and with `repricing` if the request asks for that. `plan` then takes the amounts, has
//! `perks` judge what is kept, and puts the result together.

mod arithmetic;
mod perks;
pub mod plan;
pub mod repricing;
pub mod request;
pub mod units;
