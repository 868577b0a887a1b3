//! An error on its way up the Rust stack, and the places where that way starts and ends.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;

use pgrx::pg_sys::panic::{CaughtError, ErrorReport, ErrorReportWithLevel};
use pgrx::{PgLogLevel, PgSqlErrorCode, pg_sys};

use super::memory::{in_memory, new_memory_context};
use super::text::owned_text;
use crate::error::{Error, Report, Result};

// These functions are declared without a guard, since their purpose is to `longjmp`.
unsafe extern "C-unwind" {
    fn ReThrowError(error: *mut pg_sys::ErrorData);
    fn ThrowErrorData(error: *mut pg_sys::ErrorData);
}

/// Runs `body`, and catches any error that unwinds out of it. PostgreSQL's state may then be half changed, so the
/// caller must roll a subtransaction back or raise the error again.
pub fn catch<T>(body: impl FnOnce() -> T) -> Result<T, Caught> {
    catch_unwind(AssertUnwindSafe(body)).map_err(Caught::from_payload)
}

/// Raises an error by unwinding, as PostgreSQL's own errors do. Use it for an error that no caller may handle as
/// an `Err`.
#[cold]
pub fn throw(sqlstate: PgSqlErrorCode, message: String, hint: &str) -> ! {
    ErrorReport::new(sqlstate, message, "throw").set_hint(hint).report(PgLogLevel::ERROR);
    unreachable!("reporting an error unwinds")
}

/// Runs `body` for a C caller, and raises any error as PostgreSQL does, with a `longjmp`.
///
/// # Safety
/// No Rust frame between this call and PostgreSQL has anything to drop.
#[inline]
pub unsafe fn raising_errors<T>(body: impl FnOnce() -> Result<T>) -> T {
    let error = match catch(|| body().map_err(Caught::from)) {
        Ok(Ok(value)) => return value,
        Ok(Err(returned)) => returned,
        Err(unwound) => unwound,
    };
    // SAFETY: the caller upholds the contract, and everything that `body` held has been dropped.
    unsafe { error.raise() }
}

/// Packs a SQLSTATE into an integer, as PostgreSQL's MAKE_SQLSTATE does.
fn encode_sqlstate(sqlstate: &str) -> i32 {
    sqlstate.bytes().rev().fold(0, |code, letter| code << 6 | i32::from(letter - b'0'))
}

/// An error in PostgreSQL's own form. It has a memory context of its own, so that it outlives a rollback.
pub struct Caught {
    data: *mut pg_sys::ErrorData,
    memory: pg_sys::MemoryContext,
    origin: Origin,
}

#[derive(Clone, Copy)]
enum Origin {
    /// PostgreSQL raised the error, and has already added its CONTEXT lines.
    Postgres,
    Rust,
}

/// The payload of the panic that carries a `Caught`.
struct Unwinding(Caught);

// SAFETY: a panic's payload must be `Send`. Only this file can open the payload, and only in the backend's thread.
unsafe impl Send for Unwinding {}

impl Caught {
    /// `fill` allocates the error's data, and runs in the new error's memory context.
    fn new(origin: Origin, fill: impl FnOnce() -> *mut pg_sys::ErrorData) -> Self {
        // SAFETY: the context is new, and the current one is restored.
        unsafe {
            let memory = new_memory_context(pg_sys::TopMemoryContext);
            Self { data: in_memory(memory, fill), memory, origin }
        }
    }

    /// # Safety
    /// PostgreSQL has just jumped here with an error.
    #[cold]
    pub(in crate::pg) unsafe fn take_pending(memory: pg_sys::MemoryContext) -> Self {
        // SAFETY: an error is pending, and its copy is made outside ErrorContext.
        unsafe {
            pg_sys::MemoryContextSwitchTo(memory);
            let caught = Self::new(Origin::Postgres, || pg_sys::CopyErrorData());
            pg_sys::FlushErrorState();
            caught
        }
    }

    fn from_parts(sqlstate: i32, message: &str, detail: Option<&str>, hint: Option<&str>) -> Self {
        // SAFETY: zeroes are a valid ErrorData, and each text is copied with its length.
        Self::new(Origin::Rust, || unsafe {
            let copy = |text: &str| pg_sys::pnstrdup(text.as_ptr().cast(), text.len());
            let data = pg_sys::palloc0(size_of::<pg_sys::ErrorData>()).cast::<pg_sys::ErrorData>();
            (*data).elevel = pg_sys::PGERROR.cast_signed();
            (*data).sqlerrcode = sqlstate;
            (*data).message = copy(message);
            (*data).detail = detail.map_or(ptr::null_mut(), copy);
            (*data).hint = hint.map_or(ptr::null_mut(), copy);
            data
        })
    }

    /// Converts a panic's payload. An error from `guarded`, `pg_sys` or pgrx's `ereport!` keeps its SQLSTATE.
    fn from_payload(payload: Box<dyn Any + Send>) -> Self {
        let payload = match payload.downcast::<Unwinding>() {
            Ok(unwinding) => return unwinding.0,
            Err(payload) => payload,
        };
        let report = match payload.downcast_ref() {
            Some(
                CaughtError::PostgresError(error)
                | CaughtError::ErrorReport(error)
                | CaughtError::RustPanic { ereport: error, .. },
            ) => Some(error),
            None => payload.downcast_ref::<ErrorReportWithLevel>(),
        };
        if let Some(error) = report {
            return Self::from_parts(
                error.sql_error_code() as i32,
                error.message(),
                error.detail(),
                error.hint(),
            );
        }
        let text = payload.downcast_ref::<String>().map(String::as_str);
        Error::bug(text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic")).into()
    }

    fn data(&self) -> &pg_sys::ErrorData {
        // SAFETY: the data lives in `self.memory`.
        unsafe { &*self.data }
    }

    pub fn sqlstate(&self) -> String {
        let letter = |place: i32| char::from(b'0' + (self.data().sqlerrcode >> (6 * place) & 0x3F) as u8);
        (0..5).map(letter).collect()
    }

    pub fn message(&self) -> String {
        // SAFETY: the message is null or a C string.
        unsafe { owned_text(self.data().message) }
    }

    /// The message before it was translated and filled in. It is empty for an error that came from Rust.
    pub(in crate::pg) fn message_format(&self) -> String {
        // SAFETY: the format is null or a C string.
        unsafe { owned_text(self.data().message_id) }
    }

    /// The file of PostgreSQL's source that raised the error. The name is empty for an error that came from Rust.
    pub(in crate::pg) fn source_file(&self) -> String {
        // SAFETY: the name is null or a C string.
        unsafe { owned_text(self.data().filename) }
    }

    /// Whether a PL/pgSQL RAISE or another server chose the SQLSTATE. Such a SQLSTATE says nothing about the state
    /// of this backend.
    pub(in crate::pg) fn has_foreign_sqlstate(&self) -> bool {
        // These are the source files of PL/pgSQL, postgres_fdw and dblink.
        ["pl_exec.c", "connection.c", "dblink.c"].contains(&self.source_file().as_str())
    }

    /// The position of the error in its SQL text, in characters from 1, or 0 if the error has no position.
    pub fn position(&self) -> i32 {
        self.data().cursorpos
    }

    /// Removes the CONTEXT lines, which quote the statements that were running.
    pub(in crate::pg) fn without_context(self) -> Self {
        // SAFETY: the data lives in `self.memory`.
        let data = unsafe { &mut *self.data };
        // Some drivers cannot read an error that has a position in a query, but not the query.
        (data.context, data.internalquery, data.internalpos) = (ptr::null_mut(), ptr::null_mut(), 0);
        self
    }

    /// Goes on unwinding, with the error unchanged.
    pub fn rethrow(self) -> ! {
        resume_unwind(Box::new(Unwinding(self)))
    }

    /// Hands the error to PostgreSQL.
    ///
    /// # Safety
    /// No Rust frame between here and PostgreSQL has anything left to drop.
    unsafe fn raise(self) -> ! {
        let Self { data, memory, origin } = self;
        std::mem::forget(self);
        // SAFETY: both functions copy the error and jump. The abort that follows frees `memory` with its new
        // parent.
        unsafe {
            pg_sys::MemoryContextSetParent(memory, pg_sys::CurTransactionContext);
            match origin {
                Origin::Postgres => ReThrowError(data),
                Origin::Rust => ThrowErrorData(data),
            }
        }
        std::process::abort()
    }
}

impl From<Error> for Caught {
    fn from(error: Error) -> Self {
        let Report { sqlstate, message, detail, hint } = error.report();
        Self::from_parts(encode_sqlstate(sqlstate), message, detail.as_deref(), hint.as_deref())
    }
}

impl Drop for Caught {
    fn drop(&mut self) {
        // SAFETY: nothing else refers to the memory context.
        unsafe { pg_sys::MemoryContextDelete(self.memory) }
    }
}
