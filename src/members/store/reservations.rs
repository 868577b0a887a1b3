//! A locked member's live reservations.

use crate::error::Result;
use crate::pg::sql;
use crate::program::Program;

/// The condition for the live reservations of member `$2`, as of `$3`.
macro_rules! is_live {
    () => {
        " program = $1 AND member = $2 AND status = 'reserved'
          AND expires_at > (SELECT greatest($3, clock) FROM loyalty._members WHERE program = $1 AND member = $2) "
    };
}

pub fn has_live(program: &Program, member: &str) -> Result<bool> {
    let query = sql!(concat!("SELECT true FROM loyalty._reservations WHERE", is_live!(), "LIMIT 1"));
    Ok(program.db.read_one(query, (program.name(), member, program.now()))?.unwrap_or(false))
}

/// Marks the member's live reservations as released, and gives their ids. The caller must give back their points and
/// their claims.
pub fn release_live(program: &Program, member: &str) -> Result<Vec<String>> {
    let query = sql!(concat!(
        "UPDATE loyalty._reservations
         SET status = 'released', ended_at = $3, points = NULL, points_number = NULL, rule_names = NULL,
             bill = NULL, share_ends = NULL, share_lines = NULL, share_cents = NULL
         WHERE",
        is_live!(),
        "RETURNING order_id"
    ));
    program.db.write_returning(query, (program.name(), member, program.now()))
}
