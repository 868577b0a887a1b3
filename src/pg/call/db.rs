//! `Db`, which every SQL function of the extension is given.
//!
//! After an error `close` is not called, since the abort that follows releases everything.

use std::cell::{Cell, RefCell};
use std::ffi::CString;
use std::ptr;
use std::rc::Rc;

use pgrx::pg_sys::{self, Oid};

use super::signature::Signature;
use crate::error::Result;
use crate::pg::backend::reloads::is_locked_by_query;
use crate::pg::backend::snapshot::{Snapshot, SnapshotStamp};
use crate::pg::cluster::shard::LocalShard;
use crate::pg::ffi::memory::new_memory_context;
use crate::pg::ffi::settings::{restore_standard_sql, set_at_this_level};
use crate::pg::ffi::text::owned_text;
use crate::time::Timestamp;

/// One call's access to the database. It connects to SPI, takes a snapshot and pins `search_path` only when each is
/// first needed. Its methods are spread over `pg`, by subject.
pub struct Db {
    pub(in crate::pg) call: pg_sys::FunctionCallInfo,
    pub(in crate::pg) signature: Signature,
    pub(in crate::pg) caller: Oid,
    /// The caller's memory context, in which the result must be made.
    pub(in crate::pg) memory: pg_sys::MemoryContext,
    /// The resource owner of the call, which outlives any subtransaction of the call.
    pub(in crate::pg) resources: pg_sys::ResourceOwner,
    /// The memory for one query's parameters and rows. It is null until the first query.
    scratch: Cell<pg_sys::MemoryContext>,
    is_connected: Cell<bool>,
    snapshot: Cell<Option<Rc<Snapshot>>>,
    /// Set while a scan runs or a query's parameters are converted. Another query would free memory that is in use.
    pub(in crate::pg) is_busy: Cell<bool>,
    /// The nesting level of settings at which `search_path` is pinned, if it is.
    pub(in crate::pg) pinned_level: Cell<Option<i32>>,
    pub(in crate::pg) now: Cell<Option<Timestamp>>,
    /// The shard that the call's queries use, if the tables are distributed.
    pub(in crate::pg) shard: RefCell<Option<Rc<LocalShard>>>,
    /// The subtransaction in which the call last locked the shard against moves.
    pub(in crate::pg) shard_locked_in: Cell<Option<pg_sys::SubTransactionId>>,
}

impl Db {
    /// # Safety
    /// PostgreSQL made `call`, which is under way.
    pub(in crate::pg) unsafe fn new(call: pg_sys::FunctionCallInfo) -> Self {
        // SAFETY: the caller upholds the contract.
        unsafe {
            Self {
                call,
                signature: Signature::of(call),
                caller: pg_sys::GetUserId(),
                memory: pg_sys::CurrentMemoryContext,
                resources: pg_sys::CurrentResourceOwner,
                scratch: Cell::new(ptr::null_mut()),
                is_connected: Cell::new(false),
                snapshot: Cell::new(None),
                is_busy: Cell::new(false),
                pinned_level: Cell::new(None),
                now: Cell::new(None),
                shard: RefCell::new(None),
                shard_locked_in: Cell::new(None),
            }
        }
    }

    /// Connects to SPI if necessary, and returns the memory for one query's parameters and rows.
    pub(in crate::pg) fn connect(&self) -> pg_sys::MemoryContext {
        if !self.is_connected.replace(true) {
            // SAFETY: `close` or an abort ends the connection.
            unsafe { pg_sys::SPI_connect() };
        }
        self.scratch()
    }

    /// The memory for one query's parameters and rows.
    pub(in crate::pg) fn scratch(&self) -> pg_sys::MemoryContext {
        if self.scratch.get().is_null() {
            // SAFETY: `close` frees the new memory context. After an error it goes with the caller's.
            self.scratch.set(unsafe { new_memory_context(self.memory) });
        }
        self.scratch.get()
    }

    /// The snapshot that the call's reads share. A write replaces it, and so does a table that proves to be newer.
    pub(in crate::pg) fn snapshot(&self) -> Rc<Snapshot> {
        // SAFETY: the snapshot belongs to the call's own resource owner, so it outlives a subtransaction.
        let snapshot =
            self.snapshot.take().unwrap_or_else(|| Rc::new(unsafe { Snapshot::take(self.resources) }));
        self.snapshot.set(Some(Rc::clone(&snapshot)));
        snapshot
    }

    /// Makes the call's reads see what its statement sees. A parallel worker can take no other snapshot.
    pub fn use_statement_snapshot(&self) {
        // SAFETY: the call's own resource owner outlives the snapshot.
        self.snapshot.set(unsafe { Snapshot::of_statement(self.resources) }.map(Rc::new));
    }

    /// Runs `body`, whose reads see all that has been committed, whatever the isolation level is.
    pub(in crate::pg) fn with_latest_snapshot<T>(&self, body: impl FnOnce() -> T) -> T {
        // SAFETY: the call's own resource owner outlives the snapshot.
        let outer = self.snapshot.replace(Some(Rc::new(unsafe { Snapshot::latest(self.resources) })));
        let result = body();
        self.snapshot.set(outer);
        result
    }

    pub fn snapshot_stamp(&self) -> SnapshotStamp {
        self.snapshot().stamp
    }

    /// Makes the next read take a new snapshot.
    pub fn forget_snapshot(&self) {
        self.snapshot.set(None);
    }

    /// Keeps the caller's objects and settings from changing what a query means, until `unpin_search_path`.
    pub(in crate::pg) fn pin_search_path(&self) {
        if self.pinned_level.get().is_none() {
            // SAFETY: `unpin_search_path`, or the end of the subtransaction, closes the level.
            self.pinned_level.set(Some(unsafe { pg_sys::NewGUCNestLevel() }));
            set_at_this_level(c"search_path", c"pg_catalog, pg_temp");
            restore_standard_sql();
        }
    }

    pub(in crate::pg) fn unpin_search_path(&self) {
        if let Some(level) = self.pinned_level.take() {
            // SAFETY: `pin_search_path` opened this level.
            unsafe { pg_sys::AtEOXact_GUC(true, level) }
        }
    }

    /// Releases what the call has taken.
    ///
    /// # Safety
    /// No query, scan or subtransaction of the call is running.
    pub(in crate::pg) unsafe fn close(&self) {
        self.unpin_search_path();
        self.forget_snapshot();
        // SAFETY: `connect` opened the connection, and `scratch` made the memory context.
        unsafe {
            if self.is_connected.take() {
                pg_sys::SPI_finish();
            }
            if !self.scratch.get().is_null() {
                pg_sys::MemoryContextDelete(self.scratch.replace(ptr::null_mut()));
            }
        }
    }

    /// The name of the SQL function that was called, such as "loyalty.place_order".
    pub(in crate::pg) fn function_name(&self) -> String {
        // SAFETY: this is a catalog look-up that gives a C string or null.
        format!("loyalty.{}", unsafe { owned_text(pg_sys::get_func_name((*(*self.call).flinfo).fn_oid)) })
    }

    /// Makes the extension's own queries fail until the returned value is dropped.
    pub(in crate::pg) fn mark_busy(&self) -> Busy<'_> {
        Busy { db: self, was_busy: self.is_busy.replace(true) }
    }

    pub fn is_read_only(&self) -> bool {
        // SAFETY: this only reads a global variable. On a standby every transaction is read-only.
        unsafe { pg_sys::XactReadOnly }
    }

    /// Raises 25006 in a read-only transaction. A function that may write calls this first, so that it fails in the
    /// same way whether or not it would have written.
    pub fn require_writable(&self) {
        if self.is_read_only() {
            let name = CString::new(format!("{}()", self.function_name())).unwrap_or_default();
            // SAFETY: the C function only reads the name, and raises the error.
            unsafe { pg_sys::PreventCommandIfReadOnly(name.as_ptr()) }
        }
    }

    /// Runs `read`, and repeats it under a new snapshot if a table that it locked is newer than the call's
    /// snapshot. `discard` is given the result of each run that is repeated.
    pub(in crate::pg) fn read_current<T>(
        &self,
        mut read: impl FnMut(&Snapshot) -> Result<T>,
        discard: impl Fn(T),
    ) -> Result<T> {
        // Each table causes at most one repeat: the table stays locked, so it cannot be emptied again. Otherwise a
        // stream of GRANTs could repeat the read for ever.
        let mut already_reread = Vec::new();
        loop {
            let snapshot = self.snapshot();
            let value = read(&snapshot)?;
            let is_outdated = snapshot.is_outdated(|table| {
                let is_new = is_locked_by_query(table) && !already_reread.contains(&table);
                already_reread.extend(is_new.then_some(table));
                is_new
            });
            if !is_outdated {
                return Ok(value);
            }
            discard(value);
            self.forget_snapshot();
        }
    }
}

/// Keeps `Db::is_busy` set until it is dropped, by unwinding or otherwise.
pub struct Busy<'a> {
    db: &'a Db,
    was_busy: bool,
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.db.is_busy.set(self.was_busy);
    }
}
