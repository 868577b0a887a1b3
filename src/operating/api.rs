//! The SQL functions for a DBA.

use chrono::NaiveDate;

use super::moving::{self, DefinitionOutcome};
use super::revenue::{self, MonthRevenue};
use crate::document::{Id, Json, JsonBuf, decode};
use crate::error::{Error, Result};
use crate::pg::{Db, Rows, export, record};
use crate::program::Program;

export!(export_definitions, apply_definitions, health, points_revenue);

record!(DefinitionOutcome { kind, name, action });
record!(MonthRevenue {
    month,
    opening_cents,
    sold_cents,
    refunded_cents,
    redeemed_cents,
    lapsed_cents,
    closing_cents
});

fn export_definitions(db: &Db, program: Id) -> Result<JsonBuf> {
    moving::export(&Program::open(db, program)?)
}

fn apply_definitions<'a>(
    db: &'a Db,
    definitions: Json,
    options: Json,
    program: Id,
) -> Result<Rows<'a, DefinitionOutcome>> {
    let (definitions, options) = (decode(definitions, "definitions")?, decode(options, "options")?);
    let mut rows = db.rows();
    moving::apply(db, &program, &definitions, &options)?
        .into_iter()
        .try_for_each(|outcome| rows.push(outcome))?;
    Ok(rows)
}

fn health<'a>(db: &'a Db, program: Id) -> Result<Rows<'a, (&'static str, String, String)>> {
    let (program, mut rows) = (Program::open(db, program)?, db.rows());
    super::health::check(&program, &mut |name, subject, detail| {
        rows.push((name, subject.to_owned(), detail))
    })?;
    Ok(rows)
}

fn points_revenue<'a>(
    db: &'a Db,
    since: NaiveDate,
    until: NaiveDate,
    program: Id,
) -> Result<Rows<'a, MonthRevenue>> {
    if until < since {
        return Err(Error::invalid(format!("until must not be before since, found {until} and {since}")));
    }
    let (program, mut rows) = (Program::open(db, program)?, db.rows());
    revenue::by_month(&program, since..until, |month| rows.push(month))?;
    Ok(rows)
}
