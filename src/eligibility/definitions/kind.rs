//! The five kinds of definition.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DefinitionKind {
    Subject,
    Provider,
    Rule,
    Purpose,
    Binding,
}

impl DefinitionKind {
    /// The name that `_eligibility_definitions` and `apply_definitions` give the kind.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Subject => "subject",
            Self::Provider => "provider",
            Self::Rule => "eligibility",
            Self::Purpose => "purpose",
            Self::Binding => "binding",
        }
    }

    /// The SQL function that defines one.
    pub fn function(self) -> &'static str {
        match self {
            Self::Subject => "define_subject",
            Self::Provider => "define_provider",
            Self::Rule => "define_eligibility",
            Self::Purpose => "define_purpose",
            Self::Binding => "bind_eligibility",
        }
    }
}
