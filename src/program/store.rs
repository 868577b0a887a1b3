//! The queries on programs.

use super::{Program, Settings};
use crate::document::{Json, JsonBuf};
use crate::error::{Error, Result};
use crate::pg::{Db, row, sql};

pub struct Row {
    pub token: i64,
    pub version: i32,
    pub settings: JsonBuf,
}

row!(Row { token, version, settings });

impl Row {
    pub fn unconfigured() -> Self {
        Self { token: 0, version: 0, settings: Json::EMPTY_OBJECT.to_buf() }
    }
}

/// The only query of most quotes.
pub fn token(db: &Db, name: &str) -> Result<Option<i64>> {
    let query = sql!("SELECT token FROM loyalty._programs WHERE program OPERATOR(pg_catalog.=) $1");
    Ok(db.read_qualified(query, (name,))?.pop())
}

pub fn row(db: &Db, name: &str) -> Result<Option<Row>> {
    db.read_one(sql!("SELECT token, version, settings FROM loyalty._programs WHERE program = $1"), (name,))
}

pub fn renew_token(db: &Db, name: &str, token: i64, may_create: bool) -> Result<Option<Row>> {
    let query = if may_create {
        sql!(
            "INSERT INTO loyalty._programs (program, token) VALUES ($1, $2)
             ON CONFLICT (program) DO UPDATE SET token = $2 RETURNING token, version, settings"
        )
    } else {
        sql!("UPDATE loyalty._programs SET token = $2 WHERE program = $1 RETURNING token, version, settings")
    };
    db.write_one(query, (name, token))
}

pub fn add_version(program: &Program, document: Json, settings: &Settings) -> Result<i32> {
    let query = sql!(
        "WITH changed AS (
             UPDATE loyalty._programs SET version = version + 1, settings = $2, time_zone = $3, roles = $4
             WHERE program = $1 RETURNING version)
         INSERT INTO loyalty._program_versions (program, version, settings, created_at, created_by)
         SELECT $1, version, $2, $5, $6 FROM changed RETURNING version"
    );
    let (db, zone) = (program.db, settings.zone.name());
    let version = db.write_one(
        query,
        (program.name(), document, zone, &settings.roles, program.now(), db.caller_name()),
    )?;
    version.ok_or_else(|| Error::bug("a locked program has no row"))
}
