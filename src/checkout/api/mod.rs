//! The SQL functions of checkout.

mod buying;
mod changes;
mod definitions;
mod issuing;
mod items;
mod orders;
mod pools;
mod reports;
mod require;
mod reservations;
mod results;
mod settings;
mod unrecorded;
