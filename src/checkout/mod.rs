//! Whatever spans pricing, points and eligibility: quotes, reservations, orders, refunds and issued codes.
//!
//! A call enters at `api` or `trigger`. `calls` takes it through its steps, and `store` has the queries. The other
//! modules are plain data and arithmetic.

mod amendment;
pub mod api;
mod calls;
mod movement;
mod order;
mod perks;
mod priced_cart;
mod refund;
mod reservation;
mod store;
mod trigger;

pub use calls::terms::store_missing_terms;
