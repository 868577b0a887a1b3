//! A program is a tenant: it has settings, and every stored row belongs to one.
//!
//! A call that touches stored data starts with `Program::open` (`access`), which gets the program's settings from the
//! `cache` or the `store`, and checks the caller's roles. A call that changes definitions starts with
//! `Program::open_for_change` (`change`), and `configuring` changes the settings. README.md explains the token, which
//! keeps every backend's caches right.

mod access;
mod api;
mod cache;
mod change;
mod configuring;
mod identifier_key;
pub mod ids;
mod loaded;
mod settings;
mod store;

pub use access::Program;
pub use api::is_visible;
pub use cache::DEFAULT;
pub use loaded::Section;
pub use settings::ProgramSettings;
