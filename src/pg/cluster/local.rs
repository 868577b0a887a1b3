//! Points a call at its program's shard on this node, and keeps the shard from moving under the call's writes.

use std::rc::Rc;

use pgrx::pg_sys::{self, Datum, Oid};

use super::layout::{Layout, Shard};
use super::presence::{is_citus_loaded, is_serving_another_node};
use super::shard::{LocalShard, hash_of, moved};
use crate::error::{Error, Result, quoted};
use crate::pg::backend::reloads::has_transaction_snapshot;
use crate::pg::call::db::Db;
use crate::pg::ffi::caught::{Caught, catch};
use crate::pg::ffi::guard::guarded_externs;
use crate::pg::query::own::sql;
use crate::pg::value::convert::ToSql;

/// For each shard. Forgetting a program costs one query.
const MAX_KNOWN_PROGRAMS: usize = 10_000;
const SHORT_WAIT_MS: i32 = 200;

guarded_externs! {
    fn OidFunctionCall2Coll(function: Oid, collation: Oid, first: Datum, second: Datum) -> Datum;
}

pub fn is_elsewhere(subject: &str) -> Error {
    Error::unsupported(format!("{subject} is on another node of the cluster")).hint(
        "A statement that Citus runs on a shard can use only that shard's programs. Colocate its table with \
         loyalty's, and name the row's own program in each call and for each view.",
    )
}

impl Db {
    /// Whether `go_to_program` would succeed. On one server it always does.
    pub fn is_program_here(&self, program: &str) -> Result<bool> {
        let Some(layout) = self.layout()? else {
            return Ok(true);
        };
        Ok(layout.shard_of(program.as_bytes())?.is_here)
    }

    /// Makes the call's queries use the program's shard, if the tables are distributed. This comes before the first
    /// query on a program's rows.
    #[inline]
    pub fn go_to_program(&self, program: &str) -> Result<()> {
        if is_citus_loaded() { self.go_to_shard_of(program) } else { Ok(()) }
    }

    fn go_to_shard_of(&self, program: &str) -> Result<()> {
        let hash = hash_of(program.as_bytes());
        if self.shard().is_some_and(|shard| shard.hashes.contains(&hash)) {
            return Ok(());
        }
        let Some(layout) = self.layout()? else { return Ok(()) };
        match layout.shard_of(program.as_bytes())? {
            shard if shard.is_here => self.go_to_shard_for(program, shard),
            _ => Err(is_elsewhere(&format!("program {}", quoted(program)))),
        }
    }

    /// As `go_to_shard`, for a call that may write the program's rows.
    pub(super) fn go_to_shard_for(&self, program: &str, shard: &Shard) -> Result<()> {
        self.go_to_shard(shard)?.first_program.get_or_init(|| program.to_owned());
        Ok(())
    }

    pub(super) fn go_to_shard(&self, shard: &Shard) -> Result<Rc<LocalShard>> {
        let local = self.open_shard(shard)?;
        if has_transaction_snapshot() {
            self.require_snapshot_after_move(shard)?;
        }
        self.shard.replace(Some(Rc::clone(&local)));
        self.shard_locked_in.set(None);
        Ok(local)
    }

    /// A snapshot from before a move sees only those of the shard's rows that had been copied by then.
    pub(super) fn require_snapshot_after_move(&self, shard: &Shard) -> Result<()> {
        // SAFETY: this only reads a global variable. A parallel worker's leader has made this check.
        if unsafe { pg_sys::IsInParallelMode() } {
            return Ok(());
        }
        let query = sql!(
            "SELECT true FROM pg_dist_placement JOIN pg_dist_local_group USING (groupid) WHERE shardid = $1"
        );
        self.read_one::<bool>(query, (shard.id,))?.map(drop).ok_or_else(moved)
    }

    #[inline]
    pub(in crate::pg) fn shard(&self) -> Option<Rc<LocalShard>> {
        self.shard.borrow().clone()
    }

    pub fn is_on_a_shard(&self) -> bool {
        self.shard.borrow().is_some()
    }

    /// Changes when the call's program has left this node and come back. On one server it is `None`.
    pub fn placement(&self) -> Option<Oid> {
        self.shard().map(|shard| shard.placement)
    }

    /// Runs `catch_up` if the program may have come from another node since this backend last did so.
    #[inline]
    pub fn after_possible_move(&self, program: &str, catch_up: impl FnOnce() -> Result<()>) -> Result<()> {
        if let Some(shard) = self.shard().filter(|shard| !shard.known_programs.borrow().contains(program)) {
            catch_up()?;
            let mut known = shard.known_programs.borrow_mut();
            if known.len() == MAX_KNOWN_PROGRAMS {
                known.clear();
            }
            known.insert(program.into());
        }
        Ok(())
    }

    /// Holds off any move of the call's shard until the transaction ends. Fails if the shard has moved already, since
    /// a write to the copy that it left behind would be lost.
    pub(in crate::pg) fn keep_shard_here(&self, local: &LocalShard) -> Result<()> {
        // SAFETY: this only reads a global variable.
        let subtransaction = Some(unsafe { pg_sys::GetCurrentSubTransactionId() });
        // The lock ends with its subtransaction, if that is rolled back.
        if self.shard_locked_in.get() == subtransaction {
            return Ok(());
        }
        let check = || {
            let layout = self.layout()?.ok_or_else(moved)?;
            let shard = layout.shards.iter().find(|shard| shard.id == local.id && shard.is_here);
            if self.open_shard(shard.ok_or_else(moved)?)?.placement == local.placement {
                Ok(layout)
            } else {
                Err(moved())
            }
        };
        // The first check is for a shard that has been split, whose id Citus no longer knows.
        let layout = check()?;
        let lock = || self.lock_against_moves(&layout, local.id);
        let is_sent = is_serving_another_node();
        if is_sent { without_long_wait(lock) } else { lock() }?;
        check()?;
        // The sender of a statement already counts it as a write.
        if !is_sent {
            self.show_write_to_citus(local)?;
        }
        self.shard_locked_in.set(subtransaction);
        Ok(())
    }

    /// Takes the lock that Citus's own writes take. A move takes it exclusively, on every node, before it switches over.
    pub(super) fn lock_against_moves(&self, layout: &Layout, shard_id: i64) -> Result<()> {
        let ids = [shard_id].as_slice().to_datum(pg_sys::INT8ARRAYOID)?;
        let (mode, ids) =
            (Datum::from(pg_sys::ShareLock), ids.ok_or_else(|| Error::bug("an array is NULL"))?);
        // SAFETY: the function was looked up by its arguments, which are an `int` and a `bigint[]`.
        self.as_owner(|| unsafe { OidFunctionCall2Coll(layout.lock_function, Oid::INVALID, mode, ids) });
        Ok(())
    }
}

/// Raises 40001 rather than wait long for a move. A move locks all the workers at once, so it may have this node's
/// lock while it waits for the node that sent the statement. Citus would not always see that deadlock.
fn without_long_wait(lock: impl FnOnce() -> Result<()>) -> Result<()> {
    // SAFETY: this is a plain global variable, and no user's code runs until it is restored.
    let callers_timeout = unsafe { (&raw mut pg_sys::LockTimeout).replace(SHORT_WAIT_MS) };
    let outcome = catch(lock);
    // SAFETY: as above.
    unsafe { pg_sys::LockTimeout = callers_timeout };
    outcome.unwrap_or_else(|caught| {
        if caught.sqlstate() == "55P03" { Caught::from(moved()) } else { caught }.rethrow()
    })
}
