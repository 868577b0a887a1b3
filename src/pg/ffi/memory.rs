//! Memory contexts.

use pgrx::pg_sys;

/// Creates a child of `parent`.
///
/// # Safety
/// `parent` is a live memory context.
pub unsafe fn new_memory_context(parent: pg_sys::MemoryContext) -> pg_sys::MemoryContext {
    // PostgreSQL recycles contexts that have these default sizes, which makes a new context cheap.
    const FIRST_BLOCK_BYTES: usize = 8 << 10;
    const MAX_BLOCK_BYTES: usize = 8 << 20;
    // SAFETY: the name is static.
    unsafe {
        pg_sys::AllocSetContextCreateInternal(
            parent,
            c"loyalty".as_ptr(),
            0,
            FIRST_BLOCK_BYTES,
            MAX_BLOCK_BYTES,
        )
    }
}

/// Runs `body` with `memory` as the current memory context. If `body` unwinds, the abort changes the context.
///
/// # Safety
/// `memory` is a live memory context.
#[inline]
pub unsafe fn in_memory<T>(memory: pg_sys::MemoryContext, body: impl FnOnce() -> T) -> T {
    // SAFETY: the caller upholds the contract.
    unsafe {
        let outer = pg_sys::MemoryContextSwitchTo(memory);
        let result = body();
        pg_sys::MemoryContextSwitchTo(outer);
        result
    }
}

/// Runs `body` in the memory context `scratch`, and then frees everything in that context.
///
/// # Safety
/// `scratch` is live, and nothing that was allocated in it is used afterwards.
pub unsafe fn in_scratch<T>(scratch: pg_sys::MemoryContext, body: impl FnOnce() -> T) -> T {
    // SAFETY: the caller upholds the contract.
    unsafe {
        let result = in_memory(scratch, body);
        pg_sys::MemoryContextReset(scratch);
        result
    }
}

/// Runs `body` in a new memory context, which it is given, and then deletes that context. After an error the context
/// goes with its parent.
///
/// # Safety
/// Nothing that was allocated in the context is used afterwards.
#[inline]
pub unsafe fn in_new_memory<T>(body: impl FnOnce(pg_sys::MemoryContext) -> T) -> T {
    // SAFETY: the caller upholds the contract.
    unsafe {
        let memory = new_memory_context(pg_sys::CurrentMemoryContext);
        let result = in_memory(memory, || body(memory));
        pg_sys::MemoryContextDelete(memory);
        result
    }
}
