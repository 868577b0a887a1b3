//! Structs as composite values, and as arrays of composite values.

use pgrx::pg_sys::{self, Datum, Oid};

use super::array::{array_header, not_an_array};
use super::row::{RowWriter, ToRow, column_types};
use crate::error::{Error, Result};
use crate::pg::ffi::guard::check_interrupts;
use crate::pg::ffi::memory::{in_memory, in_new_memory};

/// Forms a tuple in `memory`. Its columns are first made in the current memory context, where together they are as large
/// as the tuple.
///
/// # Safety
/// `description` is a live tuple descriptor whose columns have `types`, and `memory` is a live memory context.
unsafe fn form_tuple(
    row: &dyn ToRow,
    description: pg_sys::TupleDesc,
    types: &[Oid],
    memory: pg_sys::MemoryContext,
) -> Result<pg_sys::HeapTuple> {
    // SAFETY: the caller upholds the contract, and there is a value and a null flag for each column.
    unsafe {
        let mut columns = RowWriter::new();
        columns.fill(row, types)?;
        let (values, nulls) = (columns.values.as_mut_ptr(), columns.nulls.as_mut_ptr());
        Ok(in_memory(memory, || pg_sys::heap_form_tuple(description, values, nulls)))
    }
}

/// Gives `form` the descriptor of a composite type, which is live until `form` returns.
fn with_description<T>(row_type: Oid, form: impl FnOnce(pg_sys::TupleDesc) -> Result<T>) -> Result<T> {
    // SAFETY: this is a catalog look-up, whose descriptor is checked and then pinned.
    unsafe {
        let description =
            (*pg_sys::lookup_type_cache(row_type, pg_sys::TYPECACHE_TUPDESC.cast_signed())).tupDesc;
        if description.is_null() {
            return Err(Error::bug(format!("SQL type {row_type} is not composite")));
        }
        pg_sys::IncrTupleDescRefCount(description);
        let formed = form(description);
        pg_sys::DecrTupleDescRefCount(description);
        formed
    }
}

/// Makes a value of the composite type `declared`.
pub fn record_to_datum(row: &dyn ToRow, declared: Oid) -> Result<Option<Datum>> {
    // SAFETY: the descriptor is live. A tuple's data is a composite value, with its own copy of each column.
    with_description(declared, |description| unsafe {
        let outer = pg_sys::CurrentMemoryContext;
        let tuple = in_new_memory(|_| form_tuple(row, description, &column_types(description), outer))?;
        Ok(Some(Datum::from((*tuple).t_data)))
    })
}

/// Makes a value of the array type `declared`. Each row is freed once it is appended. PostgreSQL's
/// `construct_array` needs all rows at once, which doubles the memory that a large array takes.
pub fn records_to_array<T: ToRow>(rows: &[T], declared: Oid) -> Result<Datum> {
    // SAFETY: this is a catalog look-up.
    let row_type = unsafe { pg_sys::get_element_type(declared) };
    if row_type == Oid::INVALID {
        return Err(not_an_array(declared));
    }
    if rows.is_empty() {
        // SAFETY: `row_type` is the declared type's element.
        return Ok(Datum::from(unsafe { pg_sys::construct_empty_array(row_type) }));
    }
    let mut array = pgrx::StringInfo::new();
    array.push_bytes(&[0; pg_sys::VARHDRSZ]);
    array.push_bytes(array_header(rows, row_type)?.map(i32::to_ne_bytes).as_flattened());
    // SAFETY: the descriptor is live, and a tuple's data is `t_len` bytes long. The array grows in its own memory.
    with_description(row_type, |description| unsafe {
        let types = column_types(description);
        in_new_memory(|scratch| {
            for row in rows {
                check_interrupts();
                let tuple = form_tuple(row, description, &types, scratch)?;
                array.push_bytes(std::slice::from_raw_parts((*tuple).t_data.cast(), (*tuple).t_len as usize));
                pg_sys::MemoryContextReset(scratch);
                // Every composite type is aligned as a double is.
                let padding = [0; pg_sys::ALIGNOF_DOUBLE as usize];
                let missing = array.len().wrapping_neg() % padding.len();
                if missing > 0 {
                    array.push_bytes(padding.split_at(missing).0);
                }
            }
            Ok(())
        })
    })?;
    let (length, value) = (array.len(), array.into_char_ptr().cast_mut());
    // SAFETY: the buffer starts with room for its length word, and PostgreSQL keeps it below 1 GB.
    unsafe { pgrx::set_varsize_4b(value.cast(), length as i32) };
    Ok(Datum::from(value))
}

/// Makes a struct a function's composite result, a row of `Rows`, or a query's parameters. The fields are
/// listed in the columns' order: `record!(Receipt { accepted, reason })`.
macro_rules! record {
    ($type:ty { $($field:ident $(. $inner:tt)*),* $(,)? }) => {
        impl $crate::pg::row::ToRow for $type {
            fn write(&self, columns: &mut $crate::pg::row::RowWriter) -> $crate::error::Result<()> {
                $(columns.push(&self.$field $(. $inner)*)?;)*
                Ok(())
            }
        }

        // SAFETY: both functions read the declared type from the catalog, and check each field against it.
        #[allow(unsafe_code, reason = "the macro upholds the trait's contract")]
        unsafe impl $crate::pg::ToSql for $type {
            fn to_datum(&self, declared: $crate::pg::Oid) -> $crate::error::Result<Option<$crate::pg::Datum>> {
                $crate::pg::macro_support::record_to_datum(self, declared)
            }

            fn slice_to_datum(rows: &[Self], declared: $crate::pg::Oid) -> $crate::error::Result<$crate::pg::Datum> {
                $crate::pg::macro_support::records_to_array(rows, declared)
            }
        }
    };
}
pub(crate) use record;
