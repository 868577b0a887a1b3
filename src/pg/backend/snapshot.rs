//! The snapshot that a call's reads share.

use std::cell::Cell;

use pgrx::pg_sys::{self, Oid};

use super::reloads::{NewerTables, TRANSACTION_NEWER_TABLES, has_transaction_snapshot, refuse_hidden_tables};

/// Identifies what a snapshot sees. Two snapshots of one transaction that have equal stamps see the same rows,
/// unless a savepoint was rolled back in between.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SnapshotStamp {
    /// PostgreSQL leaves this 0 in a copied snapshot, such as a statement's. The next two fields tell those apart.
    transactions_ended: u64,
    first_unseen: pg_sys::TransactionId,
    running: (u32, i32),
    command: pg_sys::CommandId,
}

/// A snapshot that stays registered with PostgreSQL for as long as this value lives.
pub struct Snapshot {
    pub raw: pg_sys::Snapshot,
    pub stamp: SnapshotStamp,
    owner: pg_sys::ResourceOwner,
    newer: Cell<NewerTables>,
}

impl Snapshot {
    /// # Safety
    /// `owner` outlives the value.
    pub unsafe fn take(owner: pg_sys::ResourceOwner) -> Self {
        // SAFETY: the caller upholds the contract, and the snapshot is registered before another is taken.
        unsafe {
            // This lets the snapshot see the rows that the calling statement has written so far.
            pg_sys::CommandCounterIncrement();
            Self::register(pg_sys::GetTransactionSnapshot(), owner)
        }
    }

    /// A snapshot of all that has been committed. Even a parallel worker can take it.
    ///
    /// # Safety
    /// `owner` outlives the value.
    pub unsafe fn latest(owner: pg_sys::ResourceOwner) -> Self {
        // SAFETY: the caller upholds the contract. PostgreSQL takes a new snapshot for a table that it has no cache of.
        unsafe { Self::register(pg_sys::GetCatalogSnapshot(Oid::INVALID), owner) }
    }

    /// The snapshot of the calling statement, if it has one.
    ///
    /// # Safety
    /// `owner` outlives the value.
    pub unsafe fn of_statement(owner: pg_sys::ResourceOwner) -> Option<Self> {
        // SAFETY: the caller upholds the contract, and the active snapshot is live.
        unsafe { pg_sys::ActiveSnapshotSet().then(|| Self::register(pg_sys::GetActiveSnapshot(), owner)) }
    }

    /// # Safety
    /// `snapshot` is live, and `owner` outlives the value.
    unsafe fn register(snapshot: pg_sys::Snapshot, owner: pg_sys::ResourceOwner) -> Self {
        // SAFETY: the caller upholds the contract.
        unsafe {
            let seen = &*snapshot;
            let stamp = SnapshotStamp {
                transactions_ended: seen.snapXactCompletionCount,
                first_unseen: seen.xmax,
                running: (seen.xcnt, seen.subxcnt),
                command: seen.curcid,
            };
            let raw = pg_sys::RegisterSnapshotOnOwner(snapshot, owner);
            Self { raw, stamp, owner, newer: Cell::new(NewerTables::from_now_on()) }
        }
    }

    /// The tables that are known so far to be newer than this snapshot.
    pub fn newer_tables(&self) -> NewerTables {
        let update = |known: &Cell<NewerTables>| {
            // SAFETY: the snapshot is registered.
            let newer = unsafe { known.take().brought_up_to_date(self.raw) };
            known.set(newer.clone());
            newer
        };
        if has_transaction_snapshot() { TRANSACTION_NEWER_TABLES.with(update) } else { update(&self.newer) }
    }

    /// Whether the read that has just run must be repeated under a new snapshot, because a table that `was_read`
    /// accepts is newer than this snapshot. If the isolation level allows no new snapshot, this raises 40001
    /// instead.
    pub fn is_outdated(&self, mut was_read: impl FnMut(Oid) -> bool) -> bool {
        // SAFETY: this only reads a global variable. A parallel query can take no other snapshot than its statement's.
        if unsafe { pg_sys::IsInParallelMode() } {
            return false;
        }
        if has_transaction_snapshot() {
            refuse_hidden_tables(was_read);
            return false;
        }
        // SAFETY: the snapshot is registered.
        let newer = unsafe { self.newer.take().brought_up_to_date(self.raw) };
        // `any` would stop early, and `was_read` must be shown every table.
        let is_outdated = newer.tables.iter().filter(|&&table| was_read(table)).count() > 0;
        self.newer.set(newer);
        is_outdated
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        // SAFETY: the snapshot was registered once, with this owner.
        unsafe { pg_sys::UnregisterSnapshotFromOwner(self.raw, self.owner) }
    }
}
