//! Lets a transaction remember what it has learned about rows.
//!
//! A remembered value is forgotten when the transaction ends. It is also forgotten when a rollback to a savepoint,
//! or dropping the extension, could have made it untrue.

use std::borrow::Borrow;
use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::ptr;

use foldhash::HashMap;
use pgrx::pg_sys::{self, SubTransactionId, SubXactEvent, XactEvent};

/// A memo that holds this many values is emptied, which costs only time.
const MAX_VALUES: usize = 100_000;

thread_local! {
    static TRANSACTION_NUMBER: Cell<u64> = const { Cell::new(0) };
    /// Goes up when any function changes, which may mean that the extension was dropped.
    static FUNCTION_CHANGES: Cell<u64> = const { Cell::new(0) };
    /// The highest subtransaction id of any `TransactionPoint` in this transaction.
    static LATEST_SUBTRANSACTION: Cell<SubTransactionId> = const { Cell::new(0) };
    /// The ids of the subtransactions that wrote and were then rolled back, in ascending order.
    static ROLLED_BACK: RefCell<Vec<RangeInclusive<SubTransactionId>>> = const { RefCell::new(Vec::new()) };
    static ROLLBACK_COUNT: Cell<u64> = const { Cell::new(0) };
}

/// Tells a cache that outlives transactions when to empty itself. The count goes up whenever this backend's writes
/// are rolled back, or are prepared and so may yet be rolled back.
pub fn rollback_count() -> u64 {
    ROLLBACK_COUNT.get()
}

/// Whether the current subtransaction, or a child of it, has written or locked a row.
fn has_written() -> bool {
    // SAFETY: this only reads a global variable.
    unsafe { pg_sys::GetCurrentTransactionIdIfAny() != pg_sys::InvalidTransactionId }
}

/// Records in which transaction and subtransaction of this backend something happened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TransactionPoint {
    transaction: u64,
    subtransaction: SubTransactionId,
    function_changes: u64,
}

impl TransactionPoint {
    pub fn now() -> Self {
        // SAFETY: this only reads a global variable.
        let subtransaction = unsafe { pg_sys::GetCurrentSubTransactionId() };
        LATEST_SUBTRANSACTION.set(LATEST_SUBTRANSACTION.get().max(subtransaction));
        Self {
            transaction: TRANSACTION_NUMBER.get(),
            subtransaction,
            function_changes: FUNCTION_CHANGES.get(),
        }
    }

    /// Whether what was learned of the extension's rows at this point is still true.
    pub fn is_still_valid(self) -> bool {
        self.function_changes == FUNCTION_CHANGES.get() && self.is_not_undone()
    }

    /// Whether the transaction is still running, and no rollback has undone what it had written or locked at this
    /// point.
    pub fn is_not_undone(self) -> bool {
        self.transaction == TRANSACTION_NUMBER.get()
            && ROLLED_BACK.with_borrow(|ranges| {
                let range = ranges.get(ranges.partition_point(|range| *range.end() < self.subtransaction));
                range.is_none_or(|range| !range.contains(&self.subtransaction))
            })
    }
}

/// A map that forgets each value when the point at which it was set becomes invalid. Keep it in a `thread_local!`.
pub struct TransactionMemo<K, V> {
    transaction: Cell<u64>,
    values: RefCell<HashMap<K, (TransactionPoint, V)>>,
}

impl<K, V> Default for TransactionMemo<K, V> {
    fn default() -> Self {
        Self { transaction: Cell::new(0), values: RefCell::default() }
    }
}

impl<K: Hash + Eq, V: Clone> TransactionMemo<K, V> {
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.values
            .borrow()
            .get(key)
            .filter(|(point, _)| point.is_still_valid())
            .map(|(_, value)| value.clone())
    }

    pub fn set(&self, key: K, value: V) {
        let (now, mut values) = (TransactionPoint::now(), self.values.borrow_mut());
        if self.transaction.replace(now.transaction) != now.transaction || values.len() >= MAX_VALUES {
            values.clear();
            values.shrink_to(16);
        }
        values.insert(key, (now, value));
    }

    pub fn forget<Q: Hash + Eq + ?Sized>(&self, key: &Q)
    where
        K: Borrow<Q>,
    {
        self.values.borrow_mut().remove(key);
    }
}

pub fn watch_transactions() {
    // SAFETY: the callbacks live as long as the backend, and never raise an error or panic.
    unsafe {
        pg_sys::RegisterXactCallback(Some(on_transaction), ptr::null_mut());
        pg_sys::RegisterSubXactCallback(Some(on_subtransaction), ptr::null_mut());
        let functions = pg_sys::SysCacheIdentifier::PROCOID;
        pg_sys::CacheRegisterSyscacheCallback(functions as _, Some(on_function_change), 0.into());
    }
}

/// Notices DROP EXTENSION, which drops the extension's functions. A change to any other function empties the memos
/// needlessly, which does no harm.
extern "C-unwind" fn on_function_change(_: pg_sys::Datum, _: c_int, function_hash: u32) {
    // A hash of 0 means that this backend missed changes by other backends. Those backends cannot have dropped a
    // table that this transaction has used.
    if function_hash != 0 {
        FUNCTION_CHANGES.set(FUNCTION_CHANGES.get().wrapping_add(1));
    }
}

extern "C-unwind" fn on_transaction(event: XactEvent::Type, _: *mut c_void) {
    if event == XactEvent::XACT_EVENT_PREPARE || (event == XactEvent::XACT_EVENT_ABORT && has_written()) {
        ROLLBACK_COUNT.set(ROLLBACK_COUNT.get() + 1);
    }
    TRANSACTION_NUMBER.set(TRANSACTION_NUMBER.get().wrapping_add(1));
    LATEST_SUBTRANSACTION.set(0);
    ROLLED_BACK.set(Vec::new());
}

extern "C-unwind" fn on_subtransaction(
    event: SubXactEvent::Type,
    id: SubTransactionId,
    _: SubTransactionId,
    _: *mut c_void,
) {
    if event != SubXactEvent::SUBXACT_EVENT_ABORT_SUB || !has_written() {
        return;
    }
    ROLLBACK_COUNT.set(ROLLBACK_COUNT.get() + 1);
    if id <= LATEST_SUBTRANSACTION.get() {
        ROLLED_BACK.with_borrow_mut(|ranges| {
            ranges.truncate(ranges.partition_point(|range| *range.start() < id));
            ranges.push(id..=LATEST_SUBTRANSACTION.get());
        });
    }
}
