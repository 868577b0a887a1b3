//! A timer that cancels part of a statement, beside the caller's `statement_timeout`, which it leaves alone.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};

use pgrx::pg_sys;

use super::raw::guarded_externs;

// From utils/timeout.h, which pg_sys lacks.
const STATEMENT_TIMEOUT: c_int = 3;
const USER_TIMEOUT: c_int = if cfg!(any(feature = "pg15", feature = "pg16")) { 12 } else { 13 };

guarded_externs! {
    fn RegisterTimeout(id: c_int, handler: extern "C" fn()) -> c_int;
    fn enable_timeout_after(id: c_int, milliseconds: c_int);
    fn disable_timeout(id: c_int, keep_indicator: bool);
    fn get_timeout_active(id: c_int) -> bool;
}

thread_local! {
    // SAFETY: the handler lives as long as the backend, and is safe in a signal handler.
    static TIMER: c_int = unsafe { RegisterTimeout(USER_TIMEOUT, on_expiry) };
    static IS_RUNNING: Cell<bool> = const { Cell::new(false) };
}

/// Whether the timer, and nobody else, asked for the cancel.
static HAS_CANCELLED: AtomicBool = AtomicBool::new(false);

/// Runs in a signal handler, which then wakes the backend.
extern "C" fn on_expiry() {
    // SAFETY: these flags are made to be set by signal handlers.
    unsafe {
        if (&raw const pg_sys::QueryCancelPending).read_volatile() == 0 {
            HAS_CANCELLED.store(true, Ordering::SeqCst);
            (&raw mut pg_sys::QueryCancelPending).write_volatile(1);
            (&raw mut pg_sys::InterruptPending).write_volatile(1);
        }
    }
}

/// Stops the timer when it is dropped, unwinding or not.
pub(super) struct Deadline<'a> {
    has_passed: &'a Cell<bool>,
    had_statement_timer: bool,
}

impl<'a> Deadline<'a> {
    /// Inside another deadline there is none: the outer one holds.
    pub(super) fn start(milliseconds: i32, has_passed: &'a Cell<bool>) -> Option<Self> {
        if IS_RUNNING.replace(true) {
            return None;
        }
        // SAFETY: both timers are registered.
        unsafe {
            let deadline = Self { has_passed, had_statement_timer: get_timeout_active(STATEMENT_TIMEOUT) };
            enable_timeout_after(TIMER.with(|timer| *timer), milliseconds);
            Some(deadline)
        }
    }
}

impl Drop for Deadline<'_> {
    fn drop(&mut self) {
        IS_RUNNING.set(false);
        // SAFETY: both timers are registered, so neither call raises. The flag is a signal handler's.
        unsafe {
            disable_timeout(TIMER.with(|timer| *timer), false);
            // Two cancels are one to PostgreSQL, and the caller's must not be lost in ours.
            let caller_timed_out = self.had_statement_timer && !get_timeout_active(STATEMENT_TIMEOUT);
            if HAS_CANCELLED.swap(false, Ordering::SeqCst) && !caller_timed_out {
                (&raw mut pg_sys::QueryCancelPending).write_volatile(0);
                self.has_passed.set(true);
            }
        }
    }
}
