//! Lanes, which let concurrent transactions write to different rows of a counter.
//!
//! A lane is a small number that a transaction holds with an advisory lock. No two running transactions have the
//! same lane, unless there are more transactions than lanes.

use std::cell::Cell;

use pgrx::pg_sys;

use super::database::database_id;
use super::memo::TransactionMemo;

/// Keeps these locks apart from those of `pg_advisory_lock`, which uses the spaces 1 and 2.
const LOCK_SPACE: u16 = 0x4C59;
const LOCK_MODE: pg_sys::LOCKMODE = pg_sys::ExclusiveLock.cast_signed();
const FOR_SESSION: bool = false;
/// How far `move_home` moves. A prime reaches every lane in the end, and this prime skips the home lanes of the
/// next few backends.
const HOME_STEP: i32 = 23;

thread_local! {
    static TRANSACTION_LANE: TransactionMemo<(), i16> = TransactionMemo::default();
    /// The sum of the moves that `move_home` has made.
    static HOME_OFFSET: Cell<i32> = const { Cell::new(0) };
}

/// The lane that this backend tries first.
pub fn home(lane_count: i16) -> i16 {
    // SAFETY: this only reads a global variable.
    #[cfg(any(feature = "pg15", feature = "pg16"))]
    let backend = unsafe { pg_sys::MyBackendId };
    // SAFETY: this only reads a global variable.
    #[cfg(not(any(feature = "pg15", feature = "pg16")))]
    let backend = unsafe { pg_sys::MyProcNumber };
    backend.wrapping_add(HOME_OFFSET.get()).rem_euclid(lane_count.max(1).into()) as i16
}

/// Gives this backend another home lane, and makes the transaction choose again. Call this on finding that another
/// backend has been using the same lane.
pub fn move_home() {
    HOME_OFFSET.set(HOME_OFFSET.get().wrapping_add(HOME_STEP));
    TRANSACTION_LANE.with(|kept| kept.forget(&()));
}

/// Returns the lane that the transaction has kept, or else locks a free lane. If every lane is locked, the home
/// lane is shared. A rollback of the current subtransaction releases a new lock.
pub fn choose(lane_count: i16) -> i16 {
    let kept = TRANSACTION_LANE.with(|kept| kept.get(&()));
    kept.or_else(|| lock_free_lane(lane_count)).unwrap_or_else(|| home(lane_count))
}

/// Makes `choose` return `lane` for the rest of the transaction. Call this after the subtransaction that chose the
/// lane has been kept.
pub fn keep(lane: i16) {
    TRANSACTION_LANE.with(|kept| kept.set((), lane));
}

/// Whether this transaction has kept a lane.
pub fn is_chosen() -> bool {
    TRANSACTION_LANE.with(|kept| kept.get(&()).is_some())
}

/// Offers `write` the transaction's lane, or else a free lane, which is kept only if `write` says that it has used it.
/// Unlike `choose`, this needs no subtransaction to release the lock.
pub fn offer<E>(lane_count: i16, write: impl FnOnce(i16) -> Result<bool, E>) -> Result<(), E> {
    if let Some(lane) = TRANSACTION_LANE.with(|kept| kept.get(&())) {
        return write(lane).map(drop);
    }
    let Some(lane) = lock_free_lane(lane_count) else { return Ok(()) };
    if write(lane)? {
        keep(lane);
    } else {
        // SAFETY: the lock has just been taken, and `LockRelease` only reads the tag.
        unsafe { pg_sys::LockRelease(&lock_tag(lane), LOCK_MODE, FOR_SESSION) };
    }
    Ok(())
}

fn lock_free_lane(lane_count: i16) -> Option<i16> {
    let (home, never_wait) = (home(lane_count), true);
    // SAFETY: `LockAcquire` only reads the tag. The lock ends with the transaction, also if that is prepared.
    (home..lane_count).chain(0..home).find(|&lane| unsafe {
        pg_sys::LockAcquire(&lock_tag(lane), LOCK_MODE, FOR_SESSION, never_wait)
            != pg_sys::LockAcquireResult::LOCKACQUIRE_NOT_AVAIL
    })
}

fn lock_tag(lane: i16) -> pg_sys::LOCKTAG {
    pg_sys::LOCKTAG {
        locktag_field1: database_id(),
        locktag_field2: 0,
        locktag_field3: lane as u32,
        locktag_field4: LOCK_SPACE,
        locktag_type: pg_sys::LockTagType::LOCKTAG_ADVISORY as u8,
        locktag_lockmethodid: pg_sys::USER_LOCKMETHOD as u8,
    }
}
