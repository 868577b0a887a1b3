//! The SQL functions for a member's rights.

use super::{erasing, merging, purging, store};
use crate::document::{Id, JsonBuf, Ranged};
use crate::error::{Error, Result};
use crate::pg::{Db, export};
use crate::points::Receipt;
use crate::points::succession;
use crate::program::Program;
use crate::time::Timestamp;

export!(export_member, erase_member, merge_members, purge);

fn export_member(db: &Db, member: Id, program: Id) -> Result<JsonBuf> {
    let program = Program::open(db, program)?;
    store::export(&program, &succession::all_ids(&program, &member)?)
}

fn erase_member(db: &Db, member: Id, program: Id) -> Result<Option<String>> {
    db.require_writable();
    erasing::erase(&Program::open(db, program)?, &member)
}

fn merge_members(db: &Db, member: Id, into_member: Id, key: Id, program: Id) -> Result<Receipt> {
    db.require_writable();
    if member == into_member {
        return Err(Error::invalid(format!("into_member must be another member, found {member} for both")));
    }
    merging::merge(&Program::open(db, program)?, &member, &into_member, &key)
}

fn purge(db: &Db, what: Id, before: Timestamp, max_rows: Ranged<1>, program: Id) -> Result<i64> {
    db.require_writable();
    purging::purge(&Program::open(db, program)?, &what, before, max_rows.0)
}
