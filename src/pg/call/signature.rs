//! The SQL declaration of the function that was called.

use std::ffi::CStr;
use std::ptr;

use pgrx::pg_sys::{self, FunctionCallInfo, Oid};

use crate::error::Error;
use crate::pg::ffi::caught::Caught;
use crate::pg::value::small_list::SmallList;

/// The function's owner, and the types of its result and arguments.
pub struct Signature {
    pub owner: Oid,
    pub result: Oid,
    pub arguments: SmallList<Oid>,
}

impl Signature {
    /// # Safety
    /// PostgreSQL made `call`.
    pub unsafe fn of(call: FunctionCallInfo) -> Self {
        // SAFETY: the catalog row is held while it is read.
        unsafe {
            with_catalog_row(call, |row| {
                let function = &*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_proc>(row);
                let arguments = function.proargtypes.values.as_slice(function.pronargs as usize);
                Self { owner: function.proowner, result: function.prorettype, arguments: arguments.into() }
            })
        }
    }
}

/// The name of one of the function's arguments, if they have names.
///
/// # Safety
/// PostgreSQL made `call`, and the function has that argument. The current memory context lives for `'a`.
pub unsafe fn argument_name<'a>(call: FunctionCallInfo, index: usize) -> Option<&'a CStr> {
    let (mut types, mut names, mut modes) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
    // SAFETY: `names` is null, or has a copy of each argument's name.
    unsafe {
        with_catalog_row(call, |row| pg_sys::get_func_arg_info(row, &mut types, &mut names, &mut modes));
        (!names.is_null()).then(|| CStr::from_ptr(*names.add(index)))
    }
}

/// Gives `read` the function's row of `pg_proc`.
///
/// # Safety
/// PostgreSQL made `call`.
unsafe fn with_catalog_row<T>(call: FunctionCallInfo, read: impl FnOnce(pg_sys::HeapTuple) -> T) -> T {
    // SAFETY: the caller upholds the contract. The row is checked, and released after `read`.
    unsafe {
        let row = pg_sys::SearchSysCache1(
            pg_sys::SysCacheIdentifier::PROCOID as _,
            (*(*call).flinfo).fn_oid.into(),
        );
        if row.is_null() {
            Caught::from(Error::not_found("the loyalty extension was dropped while it was being called"))
                .rethrow();
        }
        let result = read(row);
        pg_sys::ReleaseSysCache(row);
        result
    }
}
