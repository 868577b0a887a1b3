//! The locks that erasing, merging and purging take.

use crate::error::Result;
use crate::pg::{Ending, SubtransactionError, sql};
use crate::program::Program;

/// Lets one transaction at a time erase or merge in a program. Two would deadlock if each rewrote the other's rows.
pub fn wait_for_other_rewrites(program: &Program) -> Result<()> {
    let query = sql!("SELECT true FROM pg_advisory_xact_lock(hashtext('loyalty members'), hashtext($1))");
    program.db.write(query, (program.name(),)).map(drop)
}

/// A query that locks the member's reservations and then their orders, and says whether it got them all.
macro_rules! lock_orders {
    ($waiting:literal) => {
        sql!(concat!(
            "SELECT (SELECT count(*) FROM (SELECT FROM loyalty._reservations WHERE program = $1 AND member = $2
                                           FOR NO KEY UPDATE ",
            $waiting,
            ") locked) + (SELECT count(*) FROM (SELECT FROM loyalty._orders WHERE program = $1 AND member = $2
                                                FOR NO KEY UPDATE ",
            $waiting,
            ") locked) = (SELECT count(*) FROM loyalty._reservations WHERE program = $1 AND member = $2)
                         + (SELECT count(*) FROM loyalty._orders WHERE program = $1 AND member = $2)"
        ))
    };
}

pub fn wait_for_orders(program: &Program, member: &str) -> Result<()> {
    program.db.write(lock_orders!(""), (program.name(), member)).map(drop)
}

/// Locks the member's orders that have no stored terms. No call makes more of these.
pub fn wait_for_orders_without_terms(program: &Program, member: &str) -> Result<()> {
    let query = sql!(
        "SELECT true FROM loyalty._orders WHERE program = $1 AND member = $2 AND settings_version IS NULL
         FOR NO KEY UPDATE"
    );
    program.db.write(query, (program.name(), member)).map(drop)
}

/// Gives false if another transaction has locked one of the member's orders or reservations.
pub fn try_orders(program: &Program, member: &str) -> Result<bool> {
    Ok(program.db.write_one(lock_orders!("SKIP LOCKED"), (program.name(), member))?.unwrap_or(false))
}

/// Takes the table lock that deleting a reserved claim needs, and deletes nothing.
pub fn wait_for_table_of_claims(program: &Program) -> Result<()> {
    let query = sql!("DELETE FROM loyalty._reserved_claims WHERE program = $1 AND false");
    program.db.write(query, (program.name(),)).map(drop)
}

/// Runs `work`, and undoes it if it meets a lock of another transaction's.
pub fn unless_it_would_wait(program: &Program, work: impl FnOnce() -> Result<()>) -> Result<()> {
    const LOCK_NOT_AVAILABLE: &str = "55P03";
    let db = program.db;
    let set_timeout = |value: &str| db.write(sql!("SELECT set_config('lock_timeout', $1, true)"), (value,));
    let outcome = db.try_subtransaction(|| {
        let callers_timeout: Option<String> =
            db.read_one(sql!("SELECT current_setting('lock_timeout')"), ())?;
        set_timeout("1ms")?;
        work()?;
        set_timeout(callers_timeout.as_deref().unwrap_or("0"))?;
        Ok(Ending::Keep(()))
    });
    match outcome {
        Err(SubtransactionError::Raised(caught)) if caught.sqlstate() == LOCK_NOT_AVAILABLE => Ok(()),
        other => other.map_err(SubtransactionError::pass_on),
    }
}
