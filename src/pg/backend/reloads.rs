//! Finds the tables that were reloaded after a snapshot was taken.
//!
//! After `TRUNCATE`, or a rewrite by `ALTER TABLE`, an older snapshot sees the table as empty. Plain SQL avoids
//! this by taking its snapshot after its locks. A call cannot, because it learns which tables it needs as it goes.
//! So the call checks after each read. PostgreSQL announces a changed table to a backend that locks it (a relcache
//! invalidation), so without an announcement there is nothing to check.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use pgrx::PgSqlErrorCode;
// PostgreSQL 18's `pg_sys` has functions with the same names as `htup`'s, so the path must say which.
use pgrx::pg_sys::submodules::htup;
use pgrx::pg_sys::{self, Datum, HeapTuple, Oid, XactEvent};

use super::database::database_id;
use crate::pg::cluster::presence::without_shard_id;
use crate::pg::ffi::caught::throw;
use crate::pg::ffi::guard::check_interrupts;
use crate::pg::ffi::text::owned_text;

const KEPT_ANNOUNCEMENTS: usize = 256;
pub const SHARE_LOCK: pg_sys::LOCKMODE = pg_sys::AccessShareLock.cast_signed();

thread_local! {
    /// How many changes to relations PostgreSQL has announced to this backend.
    static ANNOUNCEMENT_COUNT: Cell<u64> = const { Cell::new(0) };
    /// A ring of the relations that were announced last. An invalid id stands for all relations.
    static ANNOUNCED: [Cell<Oid>; KEPT_ANNOUNCEMENTS] =
        const { [const { Cell::new(Oid::INVALID) }; KEPT_ANNOUNCEMENTS] };
    /// The tables that are newer than the transaction's snapshot, under REPEATABLE READ and SERIALIZABLE.
    pub(super) static TRANSACTION_NEWER_TABLES: Cell<NewerTables> = Cell::default();
}

/// Raises 40001 if a statement that wrote has met a reloaded table. Under READ COMMITTED that cannot happen, since
/// the statement takes a new snapshot after its locks.
pub fn check_after_write() {
    if has_transaction_snapshot() {
        refuse_hidden_tables(is_locked_by_query);
    }
}

/// The tables whose row in `pg_class` is newer than some snapshot.
#[derive(Clone, Default)]
pub struct NewerTables {
    /// How many announcements `tables` accounts for. `None` means that any table may have changed unnoticed.
    examined_count: Option<u64>,
    pub tables: Vec<Oid>,
}

impl NewerTables {
    pub fn from_now_on() -> Self {
        Self { examined_count: Some(ANNOUNCEMENT_COUNT.get()), tables: Vec::new() }
    }

    /// Every relation that may have changed, or `None` if they are not all known. This reads no catalog.
    pub fn with_later_announcements(&self) -> Option<impl Iterator<Item = Oid>> {
        Some(self.tables.iter().copied().chain(announced_since(self.examined_count?)?))
    }

    /// Adds the tables that have been announced since the last look.
    ///
    /// # Safety
    /// `snapshot` is live.
    #[inline]
    pub unsafe fn brought_up_to_date(self, snapshot: pg_sys::Snapshot) -> Self {
        if self.examined_count == Some(ANNOUNCEMENT_COUNT.get()) {
            return self;
        }
        // SAFETY: the caller upholds the contract.
        unsafe { self.examine_announcements(snapshot) }
    }

    /// # Safety
    /// `snapshot` is live.
    #[cold]
    unsafe fn examine_announcements(self, snapshot: pg_sys::Snapshot) -> Self {
        let (examined_count, mut tables) = (Some(ANNOUNCEMENT_COUNT.get()), self.tables);
        // SAFETY: the snapshot is live, and each row of pg_class is held while it is read.
        unsafe {
            if let Some(relations) = self.examined_count.and_then(announced_since) {
                for relation in relations {
                    let row =
                        pg_sys::SearchSysCache1(pg_sys::SysCacheIdentifier::RELOID as _, relation.into());
                    if !row.is_null() {
                        tables.extend(newer_table(row, snapshot));
                        pg_sys::ReleaseSysCache(row);
                    }
                }
            } else {
                let catalog = pg_sys::relation_open(pg_sys::RelationRelationId, SHARE_LOCK);
                any_row(catalog, ptr::null_mut(), |row| {
                    tables.extend(newer_table(row, snapshot));
                    false
                });
                pg_sys::relation_close(catalog, SHARE_LOCK);
            }
        }
        tables.sort_by_key(|table| table.to_u32());
        tables.dedup();
        Self { examined_count, tables }
    }
}

/// The relations that were announced after the first `count` announcements, or `None` if they are not all known.
fn announced_since(count: u64) -> Option<Vec<Oid>> {
    let numbers = count..ANNOUNCEMENT_COUNT.get();
    if numbers.end - numbers.start > KEPT_ANNOUNCEMENTS as u64 {
        return None;
    }
    let relation =
        |number| ANNOUNCED.with(|ring| Some(ring.get(number as usize % KEPT_ANNOUNCEMENTS)?.get()));
    numbers.map(|number| relation(number).filter(|&relation| relation != Oid::INVALID)).collect()
}

/// The table that `row` describes, if a transaction that `snapshot` cannot see wrote the row.
///
/// # Safety
/// `row` is a live row of `pg_class`, and `snapshot` is live.
unsafe fn newer_table(row: HeapTuple, snapshot: pg_sys::Snapshot) -> Option<Oid> {
    // SAFETY: the caller upholds the contract.
    unsafe {
        let class = &*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_class>(row);
        let is_lasting_table = [pg_sys::RELKIND_RELATION, pg_sys::RELKIND_MATVIEW]
            .contains(&(class.relkind as u8))
            && class.relpersistence as u8 != pg_sys::RELPERSISTENCE_TEMP;
        let writer = htup::HeapTupleHeaderGetXmin((*row).t_data);
        (is_lasting_table && !is_own_write(row) && pg_sys::XidInMVCCSnapshot(writer, snapshot))
            .then_some(class.oid)
    }
}

/// Raises 40001 if a table that `was_read` accepts is hidden: the transaction's snapshot wrongly sees it as empty.
pub fn refuse_hidden_tables(mut was_read: impl FnMut(Oid) -> bool) {
    // SAFETY: at the isolation levels that call this, the snapshot lasts for the whole transaction.
    unsafe {
        let snapshot = pg_sys::GetTransactionSnapshot();
        let mut newer = TRANSACTION_NEWER_TABLES.take().brought_up_to_date(snapshot);
        newer.tables.retain(|&table| !(was_read(table) && check_not_hidden(table, snapshot)));
        TRANSACTION_NEWER_TABLES.set(newer);
    }
}

/// Raises 40001 if the table has rows and `snapshot` sees none. `VACUUM FULL` and most other changes keep the rows
/// visible, and so pass. Returns false if another backend's lock prevents the check.
///
/// # Safety
/// `snapshot` is live.
#[cold]
unsafe fn check_not_hidden(table: Oid, snapshot: pg_sys::Snapshot) -> bool {
    // SAFETY: the table is locked and open while its rows are read, and both snapshots are live.
    unsafe {
        if !pg_sys::ConditionalLockRelationOid(table, SHARE_LOCK) {
            return false;
        }
        let relation = pg_sys::try_relation_open(table, pg_sys::NoLock.cast_signed());
        if !relation.is_null() {
            let has_rows = |snapshot| any_row(relation, snapshot, |row| !is_own_write(row));
            let is_heap = (*(*relation).rd_rel).relam == pg_sys::HEAP_TABLE_AM_OID;
            if is_heap && !has_rows(snapshot) && has_rows(&raw mut pg_sys::SnapshotSelfData) {
                let name = owned_text((*(*relation).rd_rel).relname.data.as_ptr());
                let name = without_shard_id(&name, (*(*relation).rd_rel).relnamespace);
                throw(
                    PgSqlErrorCode::ERRCODE_T_R_SERIALIZATION_FAILURE,
                    format!(
                        "could not serialize access: table \"{name}\" was reloaded during this transaction"
                    ),
                    "Run the transaction again.",
                );
            }
            pg_sys::relation_close(relation, pg_sys::NoLock.cast_signed());
        }
        pg_sys::UnlockRelationOid(table, SHARE_LOCK);
        true
    }
}

/// Whether `test` accepts any row that `snapshot` sees. A null `snapshot` stands for the catalog snapshot.
///
/// # Safety
/// `relation` is an open table, and `snapshot` is live or null.
unsafe fn any_row(
    relation: pg_sys::Relation,
    snapshot: pg_sys::Snapshot,
    mut test: impl FnMut(HeapTuple) -> bool,
) -> bool {
    // SAFETY: the caller upholds the contract. If `test` unwinds, the abort ends the scan.
    unsafe {
        let scan = pg_sys::systable_beginscan(relation, Oid::INVALID, false, snapshot, 0, ptr::null_mut());
        let mut rows =
            std::iter::from_fn(|| Some(pg_sys::systable_getnext(scan)).filter(|row| !row.is_null()));
        let is_found = rows.any(|row| {
            check_interrupts();
            test(row)
        });
        pg_sys::systable_endscan(scan);
        is_found
    }
}

/// Whether this transaction wrote `row`.
///
/// # Safety
/// `row` is live.
unsafe fn is_own_write(row: HeapTuple) -> bool {
    // SAFETY: the caller upholds the contract.
    unsafe { pg_sys::TransactionIdIsCurrentTransactionId(htup::HeapTupleHeaderGetXmin((*row).t_data)) }
}

/// Whether this backend holds one of the locks that a query takes on `table`.
pub fn is_locked_by_query(table: Oid) -> bool {
    let tag = pg_sys::LOCKTAG {
        locktag_field1: database_id(),
        locktag_field2: table.to_u32(),
        locktag_type: pg_sys::LockTagType::LOCKTAG_RELATION as u8,
        locktag_lockmethodid: pg_sys::DEFAULT_LOCKMETHOD as u8,
        ..Default::default()
    };
    // SAFETY: this is a look-up in the backend's own table of locks.
    [pg_sys::AccessShareLock, pg_sys::RowShareLock, pg_sys::RowExclusiveLock].into_iter().any(|mode| unsafe {
        #[cfg(any(feature = "pg15", feature = "pg16"))]
        return pg_sys::LockHeldByMe(&tag, mode.cast_signed());
        #[cfg(not(any(feature = "pg15", feature = "pg16")))]
        return pg_sys::LockHeldByMe(&tag, mode.cast_signed(), false);
    })
}

/// Whether the isolation level is REPEATABLE READ or SERIALIZABLE.
pub fn has_transaction_snapshot() -> bool {
    // SAFETY: this only reads a global variable.
    unsafe { pg_sys::XactIsoLevel >= pg_sys::XACT_REPEATABLE_READ.cast_signed() }
}

pub fn watch_relations() {
    extern "C-unwind" fn on_announcement(_: Datum, relation: Oid) {
        let number = ANNOUNCEMENT_COUNT.replace(ANNOUNCEMENT_COUNT.get() + 1);
        ANNOUNCED.with(|ring| ring.get(number as usize % KEPT_ANNOUNCEMENTS).map(|slot| slot.set(relation)));
    }
    extern "C-unwind" fn on_transaction_end(_: XactEvent::Type, _: *mut c_void) {
        // A backend that is exiting aborts its transaction, and may have dropped the variable by then.
        _ = TRANSACTION_NEWER_TABLES.try_with(|newer| newer.set(NewerTables::from_now_on()));
    }
    // SAFETY: the callbacks live as long as the backend, and never raise an error or panic.
    unsafe {
        pg_sys::CacheRegisterRelcacheCallback(Some(on_announcement), 0.into());
        pg_sys::RegisterXactCallback(Some(on_transaction_end), ptr::null_mut());
    }
}
