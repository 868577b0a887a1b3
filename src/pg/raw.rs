//! The C functions that `pg_sys` lacks, or whose errors must stay whole (see `guard`).

#![allow(non_snake_case, clippy::too_many_arguments, reason = "these are PostgreSQL's signatures")]

use std::ffi::{c_char, c_int, c_long};

use pgrx::pg_sys::{Datum, Oid, Portal, SPIPlanPtr, Snapshot};

/// Declares C functions, each behind `guarded`.
macro_rules! guarded_externs {
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?;)*) => {$(
        /// # Safety
        /// As for the C function.
        #[allow(non_snake_case, reason = "it has the C function's name")]
        pub(in crate::pg) unsafe fn $name($($argument: $type),*) $(-> $result)? {
            unsafe extern "C-unwind" {
                fn $name($($argument: $type),*) $(-> $result)?;
            }
            // SAFETY: one C call, whose arguments are plain data.
            unsafe { $crate::pg::guard::guarded(|| $name($($argument),*)) }
        }
    )*};
}
pub(super) use guarded_externs;

guarded_externs! {
    fn ProcessInterrupts();
    fn OidInputFunctionCall(function: Oid, text: *const c_char, parameter: Oid, modifier: c_int) -> Datum;
    fn SPI_prepare_cursor(text: *const c_char, count: c_int, types: *const Oid, options: c_int) -> SPIPlanPtr;
    fn SPI_execute_plan(
        plan: SPIPlanPtr, values: *const Datum, nulls: *const c_char, read_only: bool, limit: c_long,
    ) -> c_int;
    fn SPI_execute_snapshot(
        plan: SPIPlanPtr, values: *const Datum, nulls: *const c_char, snapshot: Snapshot, crosscheck: Snapshot,
        read_only: bool, fire_triggers: bool, limit: c_long,
    ) -> c_int;
    fn SPI_cursor_open(
        name: *const c_char, plan: SPIPlanPtr, values: *const Datum, nulls: *const c_char, read_only: bool,
    ) -> Portal;
    fn SPI_cursor_fetch(portal: Portal, forward: bool, count: c_long);
}

pub(super) mod unguarded {
    use pgrx::pg_sys::ErrorData;

    unsafe extern "C-unwind" {
        pub fn ReThrowError(error: *mut ErrorData);
        pub fn ThrowErrorData(error: *mut ErrorData);
    }
}
