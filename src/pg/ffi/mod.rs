//! Calling PostgreSQL's C functions: errors, memory, lists, strings and settings.

pub mod caught;
pub mod guard;
pub mod memory;
pub mod nodes;
pub mod notice;
pub mod settings;
pub mod text;
