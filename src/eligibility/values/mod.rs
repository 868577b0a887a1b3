//! The types of the values that rules work with, and how those values are written.

mod layout;
mod literal;
mod types;

pub use layout::{ColumnTypes, Layout, OWN_COLUMNS};
pub use literal::{LiteralChecker, MAX_DIGITS, array_literal, is_uuid, literal, push_element, time_literal};
pub use types::{Operator, Type};
