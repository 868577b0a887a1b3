//! What `apply_definitions` says of each definition.

use crate::pg::keyword;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Created,
    Changed,
    Unchanged,
    Deactivated,
}

impl Action {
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

keyword!(Action);

pub struct Outcome {
    pub kind: &'static str,
    pub name: String,
    pub action: Action,
}
