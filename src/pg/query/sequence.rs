//! Draws from a sequence without a statement, which would cost many times as much.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Oid};

use crate::error::{Error, Result};
use crate::pg::call::db::Db;
use crate::pg::ffi::guard::guarded_externs;

guarded_externs! {
    fn nextval_internal(sequence: Oid, checks_rights: bool) -> i64;
}

impl Db {
    /// `nextval` of the extension's own sequence with this name. The caller needs no right to the sequence.
    pub fn next_value(&self, sequence: &'static CStr) -> Result<i64> {
        // SAFETY: these are catalog look-ups, and `nextval_internal` refuses a relation that is no sequence.
        unsafe {
            let schema = pg_sys::get_namespace_oid(c"loyalty".as_ptr(), false);
            match pg_sys::get_relname_relid(sequence.as_ptr(), schema) {
                Oid::INVALID => Err(Error::damaged(format!("the sequence {sequence:?} is missing"))),
                id => Ok(nextval_internal(id, false)),
            }
        }
    }
}
