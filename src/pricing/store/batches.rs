//! The queries on batches of generated codes.

use super::codes::skip_taken_counters;
use crate::error::Result;
use crate::pg::row::Joined;
use crate::pg::{row, sql};
use crate::program::Program;

/// What a `generate_codes` call asked for. A repeat under the same key must ask for the same.
#[derive(PartialEq, Eq)]
pub struct BatchRequest {
    pub family: i64,
    pub count: i64,
    pub prefix: String,
    pub usage_limit: Option<i64>,
}

row!(BatchRequest { family, count, prefix, usage_limit });

pub struct StoredBatch {
    pub id: i64,
    pub request: BatchRequest,
}

/// Gives the new batch's id, or `None` if the key is taken.
pub fn insert_batch(program: &Program, key: &str, request: &BatchRequest) -> Result<Option<i64>> {
    skip_taken_counters(program)?;
    let query = sql!(
        "INSERT INTO loyalty._code_batches (program, key, batch, family, count, prefix, usage_limit)
         VALUES ($1, $2, nextval('loyalty._code_counters'), $3, $4, $5, $6) ON CONFLICT DO NOTHING RETURNING batch"
    );
    let BatchRequest { family, count, prefix, usage_limit } = request;
    program.db.write_one(query, (program.name(), key, family, count, prefix, usage_limit))
}

pub fn find_batch(program: &Program, key: &str) -> Result<Option<StoredBatch>> {
    let query = sql!(
        "SELECT batch, family, count, prefix, usage_limit FROM loyalty._code_batches WHERE program = $1 AND key = $2"
    );
    let found = program.db.read_one(query, (program.name(), key))?;
    Ok(found.map(|Joined(id, request)| StoredBatch { id, request }))
}

/// Visits a batch's codes in the order in which they were made. Only a repeated call needs this, which is too rare
/// to be worth an index.
pub fn each_of_batch(program: &Program, batch: i64, each: impl FnMut(String) -> Result<()>) -> Result<()> {
    let query =
        sql!("SELECT code FROM loyalty._codes WHERE program = $1 AND batch = $2 ORDER BY counter DESC");
    program.db.stream(query, (program.name(), batch), each)
}
