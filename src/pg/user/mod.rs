//! Users' tables, views and functions: describing them, and running them with limited rights.

mod arguments;
pub mod catalog;
pub mod deadline;
pub mod defaults;
pub mod reader;
pub mod released_locks;
pub mod scan;
pub mod table_column;
pub mod trigger;
