//! The harness for tests that drive the extension through real connections. Run them with `make test`,
//! which starts the private server that they use.
//!
//! A helper panics, naming the SQL, on anything that its caller did not ask for; the `try_` forms
//! return the server's error instead.

mod citus;
mod cluster;
mod concurrent;
mod connection;
mod database;
mod error;
pub mod history;
mod literal;
pub mod movements;
pub mod release;
pub mod shop;

pub use citus::{Citus, is_on_citus, replicate_new_tables};
pub use cluster::{Cluster, pg_config, sandbox_program};
pub use concurrent::{Isolation, at_once, wait_until};
pub use connection::Conn;
pub use database::{TestDb, unique_name};
pub use error::SqlError;
pub use fastrand::Rng;
pub use literal::{jsonb, quote};
pub use postgres;
pub use serde_json::{Value, json};

use std::path::PathBuf;
use std::process::Command;

/// A path in the repository. Cargo runs tests and benchmarks with their package's folder in the environment.
pub fn repo_path(relative: &str) -> PathBuf {
    let package = std::env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets CARGO_MANIFEST_DIR");
    PathBuf::from(package).join("..").join(relative)
}

/// How many times longer than usual the seeded tests run. `make soak` raises it.
pub fn soak_factor() -> usize {
    std::env::var("LOYALTY_SOAK").map_or(1, |factor| factor.parse().expect("LOYALTY_SOAK is a whole number"))
}

/// Runs a program that must succeed, and returns what it printed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} ended with {}\n{stdout}{stderr}", output.status);
    stdout
}
