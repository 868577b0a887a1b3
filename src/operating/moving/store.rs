//! The queries behind exporting and applying definitions.

use std::collections::BTreeMap;

use crate::document::{Json, JsonBuf};
use crate::error::Result;
use crate::pg::{Db, sql};
use crate::program::Program;

/// A program that does not exist has no settings.
pub fn settings(db: &Db, program: &str) -> Result<JsonBuf> {
    let stored =
        db.read_one(sql!("SELECT settings FROM loyalty._programs WHERE program = $1"), (program,))?;
    Ok(stored.unwrap_or_else(|| Json::EMPTY_OBJECT.to_buf()))
}

/// Each active rule's definitions, in the order in which they take effect. Those that have been replaced are left out.
pub fn active_rules(program: &Program) -> Result<BTreeMap<String, Vec<JsonBuf>>> {
    let query = sql!(
        "SELECT name, definition FROM loyalty._rules WHERE program = $1 AND is_active AND $2 < retires_at
         ORDER BY name, version"
    );
    let mut rules = BTreeMap::<String, Vec<JsonBuf>>::new();
    program.db.stream(query, (program.name(), program.now()), |(name, definition)| {
        rules.entry(name).or_default().push(definition);
        Ok(())
    })?;
    Ok(rules)
}
