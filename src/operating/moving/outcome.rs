//! What `apply_definitions` says of each definition.

use crate::pg::keyword;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DefinitionAction {
    Created,
    Changed,
    Unchanged,
    Deactivated,
}

impl DefinitionAction {
    pub fn of(exists: bool, changes: bool) -> Self {
        match (changes, exists) {
            (false, _) => Self::Unchanged,
            (true, false) => Self::Created,
            (true, true) => Self::Changed,
        }
    }

    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Changed => "changed",
            Self::Unchanged => "unchanged",
            Self::Deactivated => "deactivated",
        }
    }
}

keyword!(DefinitionAction);

pub struct DefinitionOutcome {
    pub kind: &'static str,
    pub name: String,
    pub action: DefinitionAction,
}
