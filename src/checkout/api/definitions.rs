//! The SQL functions that write price rules. They are here because several areas each check a part.

use crate::document::{Id, Json};
use crate::eligibility;
use crate::error::Result;
use crate::pg::{Db, export};
use crate::points::settings::PointsSettings;
use crate::pricing::rule::Definition;
use crate::pricing::versions::Author;
use crate::program::Program;

export!(create_price_rule, update_price_rule, define_price_rule);

fn create_price_rule(db: &Db, name: Id, definition: Json, program: Id) -> Result<i64> {
    Author { program: &Program::open_for_change(db, program)?, name: &name, check }.create(definition)
}

fn update_price_rule(db: &Db, name: Id, changes: Json, program: Id) -> Result<i64> {
    Author { program: &Program::open_for_change(db, program)?, name: &name, check }.update(changes)
}

fn define_price_rule(db: &Db, name: Id, definition: Json, program: Id) -> Result<i64> {
    Author { program: &Program::open_for_change(db, program)?, name: &name, check }.define(definition)
}

/// Refuses a rule that names a binding or a status which the program does not have.
pub fn check(program: &Program, definition: &Definition) -> Result<()> {
    check_names(program, definition, |binding| eligibility::orders::check_binding(program, binding))
}

/// As `check`, for a caller whose bindings may not be stored yet.
pub fn check_names(
    program: &Program,
    definition: &Definition,
    check_binding: impl FnOnce(&str) -> Result<()>,
) -> Result<()> {
    if let Some(binding) = &definition.eligibility {
        check_binding(binding).map_err(|error| error.at("eligibility:"))?;
    }
    if definition.statuses.is_empty() {
        return Ok(());
    }
    let settings = program.section::<PointsSettings>()?;
    definition.statuses.iter().try_for_each(|name| settings.status.require(name, "statuses"))
}
