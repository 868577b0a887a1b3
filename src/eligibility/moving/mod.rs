//! Eligibility's part of `export_definitions` and `apply_definitions`.

mod pinned;
mod plan;
mod written;

use std::collections::BTreeMap;

pub use plan::{EligibilityPlan, PlannedDefinition};

pub use super::definitions::DefinitionKind;
use super::store;
use crate::document::JsonBuf;
use crate::error::Result;
use crate::program::Program;

/// The definitions of one kind, by name, in the form that `EligibilityPlan::new` reads.
pub fn export(program: &Program, kind: DefinitionKind) -> Result<BTreeMap<String, JsonBuf>> {
    Ok(BTreeMap::from_iter(store::portable_documents(program, kind)?))
}
