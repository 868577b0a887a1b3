//! The queries on programs.

use super::settings::ProgramSettings;
use crate::document::{Json, JsonBuf};
use crate::error::{Error, Result};
use crate::pg::{Db, row, sql};
use crate::time::Timestamp;

pub struct ProgramRow {
    pub token: i64,
    pub settings_version: i32,
    pub document: JsonBuf,
}

row!(ProgramRow { token, settings_version, document });

impl ProgramRow {
    /// What a program has before anything is defined in it.
    pub fn unconfigured() -> Self {
        Self { token: 0, settings_version: 0, document: Json::EMPTY_OBJECT.to_buf() }
    }
}

pub fn token(db: &Db, name: &str) -> Result<Option<i64>> {
    db.read_one(sql!("SELECT token FROM loyalty._programs WHERE program = $1"), (name,))
}

/// The program's `roles` setting. `None` means that the program is open to every role.
pub fn roles(db: &Db, name: &str) -> Result<Option<Vec<String>>> {
    Ok(db.read_one(sql!("SELECT roles FROM loyalty._programs WHERE program = $1"), (name,))?.flatten())
}

pub fn find(db: &Db, name: &str) -> Result<Option<ProgramRow>> {
    db.read_one(sql!("SELECT token, version, settings FROM loyalty._programs WHERE program = $1"), (name,))
}

/// A version of the program's settings. Version 0 has no row.
pub fn find_version(db: &Db, name: &str, version: i32) -> Result<Option<ProgramRow>> {
    let query = sql!(
        "SELECT 0::bigint, version, settings FROM loyalty._program_versions WHERE program = $1 AND version = $2"
    );
    db.read_one(query, (name, version))
}

pub fn version_at(db: &Db, name: &str, instant: Timestamp) -> Result<i32> {
    let query =
        sql!("SELECT max(version) FROM loyalty._program_versions WHERE program = $1 AND created_at <= $2");
    Ok(db.read_one::<Option<i32>>(query, (name, instant))?.flatten().unwrap_or(0))
}

/// What `lock` does about a program that has no row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfMissing {
    Create,
    Skip,
}

/// Locks the program's row by updating it. Above READ COMMITTED, a mere lock would let a change go on from a snapshot
/// that lacks the change before it.
pub fn lock(db: &Db, name: &str, if_missing: IfMissing) -> Result<Option<ProgramRow>> {
    if if_missing == IfMissing::Create {
        let query = sql!(
            "INSERT INTO loyalty._programs AS p (program, token) VALUES ($1, $2)
             ON CONFLICT (program) DO UPDATE SET token = p.token RETURNING token, version, settings"
        );
        return db.write_one(query, (name, ProgramRow::unconfigured().token));
    }
    let query = sql!(
        "UPDATE loyalty._programs SET token = token WHERE program = $1 RETURNING token, version, settings"
    );
    db.write_one(query, (name,))
}

pub fn set_token(db: &Db, name: &str, token: i64) -> Result<()> {
    let query = sql!("UPDATE loyalty._programs SET token = $2 WHERE program = $1 RETURNING true");
    db.write_one::<bool>(query, (name, token))?.map(drop).ok_or_else(no_row)
}

pub struct NewSettings<'a> {
    pub document: Json<'a>,
    pub parsed: &'a ProgramSettings,
    pub token: i64,
    pub created_at: Timestamp,
}

/// Stores the next version of a locked program's settings, and gives its number.
pub fn add_version(db: &Db, name: &str, new: &NewSettings) -> Result<i32> {
    let query = sql!(
        "WITH changed AS (
             UPDATE loyalty._programs
             SET version = version + 1, settings = $2, time_zone = $3, roles = $4, token = $7
             WHERE program = $1 RETURNING version)
         INSERT INTO loyalty._program_versions (program, version, settings, created_at, created_by)
         SELECT $1, version, $2, $5, $6 FROM changed RETURNING version"
    );
    let &NewSettings { document, parsed, token, created_at } = new;
    let parameters = (name, document, parsed.zone.name(), &parsed.roles, created_at, db.caller_name(), token);
    db.write_one(query, parameters)?.ok_or_else(no_row)
}

pub fn identifier_key(db: &Db, name: &str) -> Result<Option<String>> {
    db.read_one(sql!("SELECT key FROM loyalty._identifier_keys WHERE program = $1"), (name,))
}

/// Leaves alone a key that the program has. Above READ COMMITTED, a key that the snapshot lacks raises 40001.
pub fn insert_identifier_key(db: &Db, name: &str, key: &str) -> Result<()> {
    let query =
        sql!("INSERT INTO loyalty._identifier_keys (program, key) VALUES ($1, $2) ON CONFLICT DO NOTHING");
    db.write(query, (name, key)).map(drop)
}

/// Whether `sequence` has yet to reach `id`, whichever way it counts.
pub fn is_sequence_behind(db: &Db, sequence: &str, id: Option<i64>) -> Result<bool> {
    let query = sql!("SELECT abs(coalesce(pg_sequence_last_value($1::regclass), 0)) < abs($2)");
    Ok(db.read_one::<Option<bool>>(query, (sequence, id))? == Some(Some(true)))
}

/// Holds off other callers of this function until the transaction ends. Ids can still be drawn.
pub fn lock_sequence(db: &Db, sequence: &str) -> Result<()> {
    let query = sql!("SELECT FROM pg_advisory_xact_lock('pg_class'::regclass::int, $1::regclass::int)");
    db.write(query, (sequence,)).map(drop)
}

/// Takes `sequence` to the first of its own values from `id` on. On a cluster, the values between are other nodes'.
/// Other programs may be drawing ids meanwhile, and `setval` would go back over theirs if they passed `id`. So a short
/// gap is closed by drawing.
pub fn advance_sequence(db: &Db, sequence: &str, id: Option<i64>) -> Result<()> {
    let query = sql!(
        "SELECT CASE WHEN steps > 1000000
                     THEN setval(seqrelid, $2 + ((seqstart - $2) % seqincrement + seqincrement) % seqincrement)
                     ELSE (SELECT max(id) FROM (SELECT nextval(seqrelid) FROM generate_series(1, steps)) drawn (id)) END
         FROM pg_sequence, LATERAL (
             SELECT ceil(($2::bigint::numeric - coalesce(pg_sequence_last_value(seqrelid), seqstart - seqincrement))
                         / seqincrement)) gap (steps)
         WHERE seqrelid = $1::regclass"
    );
    db.write(query, (sequence, id)).map(drop)
}

/// The name of each sequence, with the program's last id from it. For codes, it is the last id in the whole shard.
pub fn last_ids(db: &Db, name: &str) -> Result<Vec<(String, Option<i64>)>> {
    let query = sql!(
        "VALUES ('loyalty._change_ids', (SELECT max(change_id) FROM loyalty._admin_changes WHERE program = $1)),
                ('loyalty._decision_ids', (SELECT max(decision_id) FROM loyalty._decisions WHERE program = $1)),
                ('loyalty._code_counters', (SELECT min(counter) FROM loyalty._codes))"
    );
    db.read(query, (name,))
}

fn no_row() -> Error {
    Error::bug("a locked program has no row")
}
