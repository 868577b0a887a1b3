//! `add_codes`. It is here because a personal code names a member, who may have been merged.

use crate::document::{Id, Ranged};
use crate::error::Result;
use crate::pg::{Db, export};
use crate::points::succession;
use crate::pricing::code_lists;
use crate::program::Program;

export!(add_codes);

fn add_codes(
    db: &Db,
    rule: Id,
    codes: Vec<&str>,
    usage_limit: Option<Ranged<0>>,
    member: Option<Id>,
    program: Id,
) -> Result<i64> {
    db.require_writable();
    let program = &Program::open(db, program)?;
    if let Some(member) = &member {
        succession::require_unmerged(program, member)?;
    }
    code_lists::add(program, &rule, &codes, usage_limit.map(|limit| limit.0), member.as_deref())
}
