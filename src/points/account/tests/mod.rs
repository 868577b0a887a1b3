//! Tests of the account that need no server.

mod backlog;
mod earnings;
mod examples;
mod histories;
mod memory;
