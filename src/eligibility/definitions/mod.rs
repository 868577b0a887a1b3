//! Subjects, providers, eligibility rules, purposes and bindings.
//!
//! Their options are stored as they are decoded here, with every default filled in. So two definitions mean
//! the same exactly when their rows are equal.

mod binding;
mod kind;
mod provider;
mod rule;
mod subject;

pub use binding::{Binding, BindingOptions, CallerKind, Purpose};
pub use kind::DefinitionKind;
pub use provider::{Provider, ProviderOptions, Providers};
pub use rule::{EligibilityRule, EligibilityRuleOptions, NewVersion, RuleText};
pub use subject::{FieldDisplay, Subject, SubjectOptions, Tenant, canonical_id, check_name};
