//! What a DBA does across all the areas. No other module uses this one.
//!
//! `api` has the SQL functions. `moving` exports and applies definitions, `health` runs a monitor's checks, and
//! `revenue` follows the money behind bought points. Each has its queries in a `store` of its own.

mod api;
mod health;
mod moving;
mod revenue;
