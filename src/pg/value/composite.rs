//! A value of a composite type that is known only at run time, such as a row of a user's table.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Datum, Oid};

use super::convert::{FromSql, ToSql};
use super::row::{RowWriter, ToRow};
use super::sql_type::expect_type;
use super::varlena::{contents_of, varlena_from};
use crate::error::{Error, Result};

/// A copy of the value. Do not keep it beyond the call, since ALTER TABLE can change what its bytes mean.
pub struct Composite {
    type_oid: Oid,
    bytes: Vec<u8>,
}

impl Composite {
    pub(in crate::pg) fn type_oid(&self) -> Oid {
        self.type_oid
    }

    /// Copies the value into the current memory context.
    pub(in crate::pg) fn header(&self) -> Result<pg_sys::HeapTupleHeader> {
        varlena_from(&self.bytes).map(Datum::cast_mut_ptr)
    }

    pub fn field<T: for<'a> FromSql<'a>>(&self, name: &CStr) -> Result<T> {
        let mut is_null = true;
        // SAFETY: `GetAttributeByName` raises an error unless the type has the field, and the datum has the field's
        // type.
        unsafe {
            let datum = pg_sys::GetAttributeByName(self.header()?, name.as_ptr(), &mut is_null);
            let relation = pg_sys::get_typ_typrelid(self.type_oid);
            let declared = pg_sys::get_atttype(relation, pg_sys::get_attnum(relation, name.as_ptr()));
            T::from_nullable(datum, is_null, declared).map_err(|error| error.at(name.to_string_lossy()))
        }
    }
}

impl FromSql<'_> for Composite {
    unsafe fn from_datum(datum: Datum, declared: Oid) -> Result<Self> {
        // SAFETY: this is a catalog look-up, and then the caller upholds the contract: a row has variable length.
        unsafe {
            if !pg_sys::type_is_rowtype(declared) {
                return Err(Error::bug(format!("has SQL type {declared}, which is not composite")));
            }
            Ok(Self { type_oid: declared, bytes: contents_of(datum).to_vec() })
        }
    }
}

// SAFETY: `to_datum` checks the declared type.
unsafe impl ToSql for Composite {
    fn to_datum(&self, declared: Oid) -> Result<Option<Datum>> {
        expect_type(declared, self.type_oid).and_then(|()| varlena_from(&self.bytes)).map(Some)
    }
}

/// A query's parameters: a composite value as `$1`, and then the others.
pub struct WithRow<'a, T>(pub &'a Composite, pub T);

impl<T: ToRow> ToRow for WithRow<'_, T> {
    fn write(&self, columns: &mut RowWriter) -> Result<()> {
        columns.types.push(self.0.type_oid);
        columns.push(self.0)?;
        self.1.write(columns)
    }
}

/// A composite value as a tuple, without a copy.
///
/// # Safety
/// `header` starts a whole composite value that is not toasted.
pub unsafe fn tuple_of(header: pg_sys::HeapTupleHeader) -> pg_sys::HeapTupleData {
    // SAFETY: the caller upholds the contract.
    let t_len = unsafe { pgrx::varsize_4b(header.cast()) } as u32;
    pg_sys::HeapTupleData { t_len, t_data: header, ..Default::default() }
}
