//! Building and reading PostgreSQL's arrays.

use std::ffi::c_char;
use std::ptr;

use pgrx::pg_sys::{self, Datum, Oid};

use super::small_list::SmallList;
use super::sql_type::expect_type;
use super::varlena::allocate_varlena;
use crate::error::{Error, Result};

/// The type of an array's elements, and how they are stored.
struct ElementType {
    oid: Oid,
    length: i32,
    is_by_value: bool,
    alignment: c_char,
}

impl ElementType {
    fn of(array_type: Oid) -> Result<Self> {
        let (mut length, mut is_by_value, mut alignment) = (0, false, 0);
        // SAFETY: these are catalog look-ups that write to these locals.
        unsafe {
            let oid = pg_sys::get_element_type(array_type);
            if oid == Oid::INVALID {
                return Err(not_an_array(array_type));
            }
            pg_sys::get_typlenbyvalalign(oid, &mut length, &mut is_by_value, &mut alignment);
            Ok(Self { oid, length: length.into(), is_by_value, alignment })
        }
    }
}

pub fn not_an_array(declared: Oid) -> Error {
    Error::bug(format!("has SQL type {declared}, where the library expects an array"))
}

fn length_of<T>(elements: &[T]) -> Result<i32> {
    i32::try_from(elements.len()).map_err(|_| Error::too_large("an array is too long for PostgreSQL"))
}

/// The words between the length word and the elements, in an array of one dimension with no nulls.
type ArrayHeader = [i32; 5];

pub fn array_header<T>(elements: &[T], element_type: Oid) -> Result<ArrayHeader> {
    let (dimensions, nulls_offset, first_index) = (1, 0, 1);
    Ok([dimensions, nulls_offset, element_type.to_u32().cast_signed(), length_of(elements)?, first_index])
}

/// Makes an array of the `declared` type in the current memory context.
///
/// # Safety
/// `convert` returns a valid value of the type that it is given.
pub unsafe fn build_array<T>(
    elements: &[T],
    declared: Oid,
    convert: impl Fn(&T, Oid) -> Result<Option<Datum>>,
) -> Result<Datum> {
    let element = ElementType::of(declared)?;
    let (mut values, mut nulls) = (SmallList::new(), SmallList::new());
    for value in elements {
        let datum = convert(value, element.oid)?;
        values.push(datum.unwrap_or(Datum::from(0)));
        nulls.push(datum.is_none());
    }
    let (mut length, mut first_index) = (length_of(elements)?, 1);
    // SAFETY: there are `length` values and null flags, of the element type.
    Ok(Datum::from(unsafe {
        pg_sys::construct_md_array(
            values.as_mut_ptr(),
            nulls.as_mut_ptr(),
            1,
            &mut length,
            &mut first_index,
            element.oid,
            element.length,
            element.is_by_value,
            element.alignment,
        )
    }))
}

/// Makes a `bigint[]` with a single copy. Every priced cart has several such arrays.
pub fn bigint_array(elements: &[i64], declared: Oid) -> Result<Datum> {
    if elements.is_empty() {
        // SAFETY: there is no element to convert.
        return unsafe { build_array(elements, declared, |_, _| Ok(None)) };
    }
    expect_type(declared, pg_sys::INT8ARRAYOID)?;
    let header = array_header(elements, pg_sys::INT8OID)?;
    let (datum, contents) = allocate_varlena(size_of_val(&header) + size_of_val(elements))?;
    // SAFETY: `contents` has room for the header and the elements, and the header's size keeps the elements
    // aligned.
    unsafe {
        contents.cast::<ArrayHeader>().write(header);
        contents.add(size_of_val(&header)).cast::<i64>().copy_from(elements.as_ptr(), elements.len());
    }
    Ok(datum)
}

/// Reads each element of an array with `read`, which is given the datum, its null flag and its type.
///
/// # Safety
/// `datum` is a live value of the `declared` type.
pub unsafe fn read_array<T>(
    datum: Datum,
    declared: Oid,
    read: impl Fn(Datum, bool, Oid) -> Result<T>,
) -> Result<Vec<T>> {
    let element = ElementType::of(declared)?;
    let (mut values, mut nulls, mut count) = (ptr::null_mut(), ptr::null_mut(), 0);
    // SAFETY: the caller upholds the contract, and `deconstruct_array` makes `count` values and null flags.
    unsafe {
        pg_sys::deconstruct_array(
            pg_sys::pg_detoast_datum(datum.cast_mut_ptr()).cast(),
            element.oid,
            element.length,
            element.is_by_value,
            element.alignment,
            &mut values,
            &mut nulls,
            &mut count,
        );
        let read_element = |index: usize| {
            read(*values.add(index), *nulls.add(index), element.oid)
                .map_err(|error| error.at(format_args!("element {}", index + 1)))
        };
        (0..count as usize).map(read_element).collect()
    }
}
