//! Where a version of a row lies in its table.

use pgrx::pg_sys::{self, ItemPointerData};

use super::datum::{Datum, FromSql, Oid, ToSql, expect_type};
use crate::error::Result;

/// A `ctid`.
#[derive(Clone, Copy)]
pub struct Tid(ItemPointerData);

impl ToSql for Tid {
    const OIDS: (Oid, Oid) = (pg_sys::TIDOID, pg_sys::TIDARRAYOID);

    fn to_datum(&self, declared: Oid) -> Result<Option<Datum>> {
        expect_type(declared, pg_sys::TIDOID)?;
        // SAFETY: palloc gives aligned memory of that size, or raises.
        unsafe {
            let copy = pg_sys::palloc(size_of::<ItemPointerData>()).cast::<ItemPointerData>();
            copy.write(self.0);
            Ok(Some(Datum::from(copy)))
        }
    }
}

impl FromSql<'_> for Tid {
    unsafe fn from_datum(datum: Datum, declared: Oid) -> Result<Self> {
        expect_type(declared, pg_sys::TIDOID)?;
        // SAFETY: a tid is passed by reference.
        Ok(Self(unsafe { datum.cast_mut_ptr::<ItemPointerData>().read() }))
    }
}
