//! Everything that knows of Citus, with `sql/cluster_functions.sql`. Start with README.md.

mod conditions;
pub(super) mod context;
pub mod entry;
mod layout;
mod local;
pub mod presence;
mod raw_query;
mod remote;
pub mod shard;
mod two_phase;
mod views;
