//! The queries behind the record of changes.

use crate::document::JsonBuf;
use crate::error::Result;
use crate::pg::sql;
use crate::program::Program;
use crate::program::ids::skip_taken_ids;

pub struct ChangeRow<'a> {
    pub function: &'a str,
    pub name: Option<&'a str>,
    pub member: Option<&'a str>,
    pub before: Option<JsonBuf>,
    pub after: Option<JsonBuf>,
}

pub fn insert(program: &Program, change: &ChangeRow) -> Result<()> {
    let query = sql!(
        "INSERT INTO loyalty._admin_changes
             (program, changed_at, changed_by, actor, kind, name, member, before, after)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING"
    );
    let (db, ChangeRow { function, name, member, before, after }) = (program.db, change);
    let row =
        (program.name(), program.now(), db.caller_name(), db.actor()?, function, name, member, before, after);
    while db.write(query, &row)? == 0 {
        // The id was taken, so the sequence is behind the table.
        let last_taken = db.read_one(sql!("SELECT max(change_id) FROM loyalty._admin_changes"), ())?;
        skip_taken_ids(db, "loyalty._change_ids", last_taken.flatten())?;
    }
    Ok(())
}
