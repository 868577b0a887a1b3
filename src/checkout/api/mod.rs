//! The SQL functions of checkout.

mod buying;
mod changes;
mod codes;
pub mod definitions;
mod issuing;
mod items;
mod options;
mod orders;
mod pools;
mod reports;
mod require;
mod reservations;
mod results;
pub mod settings;
mod unrecorded;
