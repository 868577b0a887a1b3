//! A large array of rows that is written straight into the row that holds it.
//!
//! Made in the usual way it would be in memory four times over, and fresh memory is what makes that slow. So it
//! goes as an "expanded object", which PostgreSQL asks for its size and then to write itself.

use std::ffi::c_void;

use pgrx::pg_sys::{self, ExpandedObjectHeader, ExpandedObjectMethods};

use super::array::{Header, header_of};
use super::datum::{Datum, Oid, ToSql};
use super::db::in_scratch;
use super::guard::{Caught, catch, check_interrupts, new_memory_context};
use crate::error::{Error, Result};

/// Of every row.
const ALIGNMENT: usize = 8;
const START: usize = pg_sys::VARHDRSZ + size_of::<Header>();

/// PostgreSQL sees only the first field.
#[repr(C)]
struct Unwritten<'a, T> {
    object: ExpandedObjectHeader,
    methods: ExpandedObjectMethods,
    rows: &'a [T],
    row_type: Oid,
    size: usize,
}

/// For a `ToSql` of a composite's field, which `rows`, not empty, belong to.
pub fn bulky_array<T: ToSql>(rows: &[T], declared: Oid) -> Result<Datum> {
    // SAFETY: a catalog look-up.
    let row_type = unsafe { pg_sys::get_element_type(declared) };
    let mut size = START;
    each_row(rows, row_type, |bytes| size += bytes.len().next_multiple_of(ALIGNMENT))?;

    let methods =
        ExpandedObjectMethods { get_flat_size: Some(size_of_array::<T>), flatten_into: Some(write::<T>) };
    // SAFETY: the object lives in the current memory context, and `rows` as long as the composite is being formed,
    // which is when PostgreSQL calls the methods. A read-only pointer keeps it from changing or freeing the object.
    unsafe {
        let unwritten = pg_sys::palloc(size_of::<Unwritten<T>>()).cast::<Unwritten<T>>();
        unwritten.write(Unwritten { object: Default::default(), methods, rows, row_type, size });
        pg_sys::EOH_init_header(
            unwritten.cast(),
            &raw const (*unwritten).methods,
            pg_sys::CurrentMemoryContext,
        );
        Ok(Datum::from(&raw const (*unwritten).object.eoh_ro_ptr))
    }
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

unsafe extern "C-unwind" fn size_of_array<T>(object: *mut ExpandedObjectHeader) -> usize {
    // SAFETY: this is the object that `bulky_array` made.
    unsafe { (*object.cast::<Unwritten<T>>()).size }
}

unsafe extern "C-unwind" fn write<T: ToSql>(
    object: *mut ExpandedObjectHeader,
    array: *mut c_void,
    size: usize,
) {
    // SAFETY: this is the object that `bulky_array` made, and `array` has `size` zeroed bytes, suitably aligned.
    // An error goes back as PostgreSQL's own, with nothing here left to drop.
    unsafe {
        let &Unwritten::<T> { rows, row_type, .. } = &*object.cast();
        let outcome = catch(|| {
            pgrx::set_varsize_4b(array.cast(), size as i32);
            array.byte_add(pg_sys::VARHDRSZ).cast::<Header>().write(header_of(rows, row_type)?);
            let mut rest = std::slice::from_raw_parts_mut(array.cast::<u8>().add(START), size - START);
            each_row(rows, row_type, |bytes| {
                let place = rest.split_off_mut(..bytes.len().next_multiple_of(ALIGNMENT));
                if let Some(place) = place.and_then(|place| place.get_mut(..bytes.len())) {
                    place.copy_from_slice(bytes);
                }
            })
        });
        if let Err(error) = outcome.and_then(|written| written.map_err(Caught::from)) {
            error.raise()
        }
    }
}
