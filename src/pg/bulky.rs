//! A large array of rows that are mostly zeros, made as a compressed value.
//!
//! PostgreSQL copies a function's result several times, and fresh memory is what makes that slow. It unpacks a
//! compressed field only for a query that reads it.

use pgrx::pg_sys;

use super::array::{self, header_of};
use super::datum::{Datum, Oid, ToSql, allocate_varlena};
use super::db::in_scratch;
use super::guard::{check_interrupts, new_memory_context};
use super::pglz::Compressor;
use crate::error::{Error, Result};

/// `rows` is not empty.
pub fn bulky_array<T: ToSql>(rows: &[T], declared: Oid) -> Result<Datum> {
    const PADDING: [u8; 8] = [0; 8];
    // SAFETY: a catalog look-up.
    let row_type = unsafe { pg_sys::get_element_type(declared) };
    let mut compressor = Compressor::default();
    compressor.push(header_of(rows, row_type)?.map(i32::to_ne_bytes).as_flattened());
    each_row(rows, row_type, |bytes| {
        compressor.push(bytes);
        compressor.push(PADDING.split_at(bytes.len().wrapping_neg() % PADDING.len()).0);
    })?;
    let (length, compressed) = (compressor.input_length(), compressor.finish());
    // Once it is stored, PostgreSQL knows that a value is compressed only by its being smaller.
    if compressed.len() > length / 2 {
        return array::build(rows, declared);
    }
    compressed_value(length, &compressed)
}

fn compressed_value(length: usize, compressed: &[u8]) -> Result<Datum> {
    const IS_COMPRESSED: u8 = 0b10;
    // The bits above the length name the method, and pglz is 0.
    let length = u32::try_from(length).ok().filter(|length| length >> pg_sys::VARLENA_EXTSIZE_BITS == 0);
    let length = length.ok_or_else(|| Error::too_large("an array is too large for PostgreSQL"))?;
    let (datum, contents) = allocate_varlena(size_of_val(&length) + compressed.len())?;
    // SAFETY: `contents` is aligned, and has room for both. The first byte of a little-endian length word has its flags.
    unsafe {
        contents.cast::<u32>().write(length);
        contents.add(size_of_val(&length)).copy_from_nonoverlapping(compressed.as_ptr(), compressed.len());
        *datum.cast_mut_ptr::<u8>() |= IS_COMPRESSED;
    }
    Ok(datum)
}

/// Makes each row in memory that the next one reuses.
fn each_row<T: ToSql>(rows: &[T], row_type: Oid, mut visit: impl FnMut(&[u8])) -> Result<()> {
    // SAFETY: a row is a value of variable length with a whole length word, and is not used after `visit`.
    unsafe {
        let scratch = new_memory_context(pg_sys::CurrentMemoryContext);
        for row in rows {
            check_interrupts();
            in_scratch(scratch, || {
                let datum = row.to_datum(row_type)?.filter(|_| pg_sys::type_is_rowtype(row_type));
                let value = datum.ok_or_else(|| Error::bug("a bulky array holds only rows"))?.cast_mut_ptr();
                visit(std::slice::from_raw_parts(value as *const u8, pgrx::varsize_4b(value)));
                Ok::<_, Error>(())
            })?;
        }
        pg_sys::MemoryContextDelete(scratch);
    }
    Ok(())
}
