//! Makes a write on this node commit together with the transaction's writes on other nodes.
//!
//! Citus commits in two phases only if it knows that two nodes have written, and it cannot see a write that goes straight
//! to a shard. On PostgreSQL 16 and later its library hides the function that would tell it. So it is given an UPDATE of
//! the same shard that matches no row. A transaction that stays on this node still commits in one phase.

use std::borrow::Cow;
use std::cell::Cell;

use pgrx::pg_sys;

use super::shard::LocalShard;
use crate::error::{Error, Result};
use crate::pg::backend::memo::TransactionPoint;
use crate::pg::call::db::Db;
use crate::pg::ffi::settings::set_at_this_level;
use crate::pg::query::execute::Access;
use crate::pg::query::statement::{Planning, Statement};

/// No token is null. Citus would not count a statement whose condition is plainly false.
const UPDATE_NO_ROW: &str = "UPDATE loyalty._programs SET token = token WHERE program = $1 AND token IS NULL";

thread_local! {
    // It is leaked, since a backend that is exiting cannot free a plan.
    static STATEMENT: &'static Statement =
        Box::leak(Box::new(Statement::new(Cow::Borrowed(UPDATE_NO_ROW), Planning::Once)));
    static LAST_SHOWN: Cell<Option<TransactionPoint>> = const { Cell::new(None) };
}

impl Db {
    pub(super) fn show_write_to_citus(&self, shard: &LocalShard) -> Result<()> {
        // SAFETY: this only reads a global variable.
        let is_whole_transaction = !unsafe { pg_sys::IsTransactionBlock() } && self.is_whole_statement();
        if is_whole_transaction || LAST_SHOWN.get().is_some_and(TransactionPoint::is_not_undone) {
            return Ok(());
        }
        let program = shard.first_program.get().ok_or_else(|| Error::bug("a write names no program"))?;
        self.pin_search_path();
        // SAFETY: the level is closed below, or by the abort that follows an error.
        let level = unsafe { pg_sys::NewGUCNestLevel() };
        // The call may come from a statement that Citus is running on a shard.
        set_at_this_level(c"citus.allow_nested_distributed_execution", c"on");
        let update =
            |statement: &&Statement| self.execute(statement, &(program,), Access::Write, &mut |_| Ok(()));
        self.as_owner(|| STATEMENT.with(update))?;
        // SAFETY: this is the level that was opened above.
        unsafe { pg_sys::AtEOXact_GUC(true, level) };
        LAST_SHOWN.set(Some(TransactionPoint::now()));
        Ok(())
    }
}
