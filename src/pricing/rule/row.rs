//! A stored version of a rule, before its definition is parsed.

use super::{Definition, Rule, StoredVersion};
use crate::document::JsonBuf;
use crate::error::{Error, Result, quoted};
use crate::pricing::code::Code;

/// A row of `_rules`.
pub struct RuleRow {
    pub stored: StoredVersion,
    pub name: String,
    pub document: JsonBuf,
    pub limit_counters: Option<Vec<i64>>,
    /// The definition's `code` as `_codes` spells it, which the document may not.
    pub code: Option<String>,
}

impl RuleRow {
    /// The definition as it was written, which can be compared with another that is only parsed.
    pub fn definition(&self) -> Result<Definition> {
        Definition::parse(self.document.as_json(), "a stored definition")
            .map_err(|error| error.detail(format!("It is rule {}.", quoted(&self.name))))
    }

    pub fn to_rule(&self) -> Result<Rule> {
        let (mut definition, owners) =
            (self.definition()?, self.limit_counters.as_deref().unwrap_or_default());
        if owners.len() != definition.scoped_limits.len() {
            return Err(Error::bug(format!("the limits of rule {} lack their counters", quoted(&self.name))));
        }
        definition.scoped_limits.iter_mut().zip(owners).for_each(|(limit, &owner)| limit.owner = owner);
        definition.code = self.code.as_deref().map(Code::stored);
        Ok(Rule { stored: Some(self.stored), name: self.name.as_str().into(), definition })
    }
}
