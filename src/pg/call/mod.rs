//! `Db`: one call of a SQL function, with its caller, clock, snapshot and subtransactions.

pub mod actor;
pub mod clock;
pub mod db;
pub mod identity;
pub mod signature;
pub mod subtransaction;
