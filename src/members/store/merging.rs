//! What only a merge rewrites. Ledgers, keys, decisions and logins stay under the id that they were made under.

use crate::error::Result;
use crate::pg::sql;
use crate::program::Program;

pub fn move_codes(program: &Program, member: &str, heir: &str) -> Result<()> {
    let query = sql!(
        "UPDATE loyalty._codes
         SET member = CASE member WHEN $2 THEN $3 ELSE member END,
             referrer = CASE referrer WHEN $2 THEN $3 ELSE referrer END
         WHERE program = $1 AND (member = $2 OR referrer = $2)"
    );
    program.db.write(query, (program.name(), member, heir)).map(drop)
}

/// Under READ COMMITTED, lets the call's next read see what has been committed since its last write.
pub fn renew_snapshot(program: &Program) -> Result<()> {
    program.db.write(sql!("SELECT true"), ()).map(drop)
}
