//! The queries of the extension's own tables, and of PostgreSQL's catalog.

mod catalog;
mod definitions;
mod records;
mod rules;

pub use catalog::{
    CatalogLiterals, find_provider_function, function, jwt_subject, nondeterministic_columns, relation,
};
pub use definitions::*;
pub use records::{DecisionRecord, link, linked_id, record_decision, unlink};
pub use rules::{add_version, find_rule, rule, rules_using, versions_with};
