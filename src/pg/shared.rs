//! A small table that all backends share, which no rollback touches and which needs no preloading.

use std::cell::Cell;
use std::ffi::CString;
use std::ptr;

use pgrx::pg_sys;

/// AddinShmemInitLock's place among PostgreSQL's own locks. A new lock would need preloading.
const LOCK_INDEX: usize = 21;

/// Keep one in a `thread_local!`. `T` holds no pointer, and the name is given to no other type.
pub struct Shared<T, const SLOTS: usize> {
    name: &'static str,
    slots: Cell<*mut [T; SLOTS]>,
}

impl<T: Copy + Default, const SLOTS: usize> Shared<T, SLOTS> {
    pub const fn new(name: &'static str) -> Self {
        Self { name, slots: Cell::new(ptr::null_mut()) }
    }

    /// `visit` is brief, and calls nothing of PostgreSQL's.
    pub fn with<R>(&self, visit: impl FnOnce(&mut [T]) -> R) -> R {
        // SAFETY: the lock makes the reference the only one, and an abort releases it. The memory lasts as
        // long as the server, has this size, and is filled before any backend can see it.
        unsafe {
            let lock = &raw mut (*pg_sys::MainLWLockArray.add(LOCK_INDEX)).lock;
            pg_sys::LWLockAcquire(lock, pg_sys::LWLockMode::LW_EXCLUSIVE);
            if self.slots.get().is_null() {
                let (bytes, mut existed) = (size_of::<[T; SLOTS]>(), false);
                // A newer library with another layout, loaded beside this one, gets a table of its own.
                let name = CString::new(format!("{} {bytes}", self.name)).unwrap_or_default();
                #[cfg(any(feature = "pg15", feature = "pg16"))]
                let memory = pg_sys::ShmemInitStruct(name.as_ptr(), bytes, &mut existed);
                #[cfg(not(any(feature = "pg15", feature = "pg16")))]
                let memory = pg_sys::GetNamedDSMSegment(name.as_ptr(), bytes, None, &mut existed);
                self.slots.set(memory.cast());
                if !existed {
                    self.slots.get().write([T::default(); SLOTS]);
                }
            }
            let result = visit(&mut *self.slots.get());
            pg_sys::LWLockRelease(lock);
            result
        }
    }
}

/// Tells this database's entries from those of a copy of it on the same server.
pub fn database_id() -> u32 {
    // SAFETY: it reads a global.
    unsafe { pg_sys::MyDatabaseId }.to_u32()
}
