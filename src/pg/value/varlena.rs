//! Values of variable length.

use std::ffi::{c_int, c_void};

use pgrx::pg_sys::{self, Datum};

use crate::error::{Error, Result};

const LENGTH_WORD: usize = pg_sys::VARHDRSZ;

/// As `palloc`, but without the cost of a guard, which is more than that of the allocation.
///
/// # Safety
/// `size` is below 1 GB.
unsafe fn allocate(size: usize) -> *mut c_void {
    unsafe extern "C" {
        fn palloc_extended(size: usize, flags: c_int) -> *mut c_void;
    }
    // SAFETY: with this flag and a valid size, the first function raises no error. If memory has run out, the second does.
    unsafe {
        let memory = palloc_extended(size, pg_sys::MCXT_ALLOC_NO_OOM.cast_signed());
        if memory.is_null() { pg_sys::palloc(size) } else { memory }
    }
}

/// Allocates a value with room for `length` bytes. Returns the value and a pointer to those uninitialised bytes.
pub fn allocate_varlena(length: usize) -> Result<(Datum, *mut u8)> {
    const MAX_LENGTH: usize = (1 << 30) - 1 - LENGTH_WORD;
    if length > MAX_LENGTH {
        return Err(Error::too_large(format!("a value of {length} bytes is too large for PostgreSQL")));
    }
    // SAFETY: the size has been checked, and has room for the length word and the contents.
    unsafe {
        let value = allocate(LENGTH_WORD + length).cast::<pg_sys::varlena>();
        pgrx::set_varsize_4b(value, (LENGTH_WORD + length) as i32);
        Ok((Datum::from(value), value.cast::<u8>().add(LENGTH_WORD)))
    }
}

/// Copies `bytes` into a new value in the current memory context.
pub fn varlena_from(bytes: &[u8]) -> Result<Datum> {
    let (datum, contents) = allocate_varlena(bytes.len())?;
    // SAFETY: `contents` is new and as long as `bytes`.
    unsafe { contents.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    Ok(datum)
}

/// The bytes of a value, which is fetched and decompressed if necessary.
///
/// # Safety
/// `datum` has variable length, and it and the current memory context live for `'a`.
pub unsafe fn contents_of<'a>(datum: Datum) -> &'a [u8] {
    // SAFETY: the caller upholds the contract.
    unsafe { pgrx::varlena_to_byte_slice(pg_sys::pg_detoast_datum_packed(datum.cast_mut_ptr())) }
}
