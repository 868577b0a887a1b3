//! The private SQL functions that the views call.

use super::access::caller_may_use;
use super::store;
use crate::error::Result;
use crate::pg::{Db, export};
use crate::time::Timestamp;

export!(now);
export!(is_visible as row_filter);

/// The clock, for the views. They cannot read `loyalty.now` themselves: until the library loads, anyone can set it.
fn now(db: &Db) -> Result<Timestamp> {
    db.now()
}

/// Whether the program's `roles` setting lets the caller see its rows.
pub fn is_visible(db: &Db, program: &str) -> Result<bool> {
    db.use_statement_snapshot();
    Ok(caller_may_use(db, store::roles(db, program)?.as_deref()))
}
