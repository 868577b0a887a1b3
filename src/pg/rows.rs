//! The result of a function that returns a set. Rows spill to disk past `work_mem`.

use std::marker::PhantomData;

use pgrx::pg_sys;

use super::datum::{Datum, Oid, ToSql};
use super::db::{Db, in_scratch};
use super::guard::{check_interrupts, new_memory_context};
use super::row::{Columns, Short, ToRow, column_types};
use crate::error::Result;

pub struct Rows<T> {
    pub(super) result: *mut pg_sys::ReturnSetInfo,
    types: Short<Oid>,
    scratch: pg_sys::MemoryContext,
    row: PhantomData<T>,
}

impl Db {
    /// Call it once, and outside any subtransaction, which would take the spill file with it.
    pub fn rows<T: ToRow>(&self) -> Rows<T> {
        // SAFETY: InitMaterializedSRF raises unless the caller takes a set, and fills in its ReturnSetInfo.
        unsafe {
            pg_sys::InitMaterializedSRF(self.call, pg_sys::MAT_SRF_USE_EXPECTED_DESC);
            let result = (*self.call).resultinfo.cast::<pg_sys::ReturnSetInfo>();
            let scratch = new_memory_context(self.memory);
            Rows { result, types: column_types((*result).setDesc), scratch, row: PhantomData }
        }
    }
}

impl<T: ToRow> Rows<T> {
    pub fn push(&mut self, row: T) -> Result<()> {
        check_interrupts();
        // SAFETY: the store copies a value for each of its columns before the scratch memory is reset.
        unsafe {
            in_scratch(self.scratch, || {
                let mut columns = Columns::default();
                columns.fill(&row, &self.types)?;
                let (values, nulls) = (columns.values.as_mut_ptr(), columns.nulls.as_mut_ptr());
                pg_sys::tuplestore_putvalues((*self.result).setResult, (*self.result).setDesc, values, nulls);
                Ok(())
            })
        }
    }
}

/// PostgreSQL already has the rows, and ignores the function's value.
impl<T> ToSql for Rows<T> {
    fn to_datum(&self, _: Oid) -> Result<Option<Datum>> {
        // SAFETY: this is the result of the call, so no row follows, and the context is this value's alone.
        unsafe { pg_sys::MemoryContextDelete(self.scratch) };
        Ok(Some(Datum::from(0)))
    }
}
