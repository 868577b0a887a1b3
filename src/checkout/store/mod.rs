//! The queries of checkout, on the tables of `sql/checkout_tables.sql` and `sql/reservation_tables.sql`.

pub mod carts;
pub mod movements;
pub mod orders;
pub mod refunds;
pub mod reports;
pub mod reservations;
pub mod revisions;
