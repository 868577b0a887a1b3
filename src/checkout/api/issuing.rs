//! The SQL functions of issued codes. They are here because a reward is a code that is paid for with points.

use super::options::NoOptions;
use crate::checkout::calls;
use crate::checkout::calls::issue_code::IssuedCode;
use crate::document::{Id, Json, decode};
use crate::error::Result;
use crate::pg::{Db, Rows, export, record};
use crate::points::Receipt;
use crate::pricing::store::issued::{self as store, UsableCode};
use crate::program::Program;

export!(issue_code, return_code, member_codes, order_codes);

record!(IssuedCode { accepted, reason, code, expires_at, points, balance, replayed });

fn issue_code(
    db: &Db,
    rule: Id,
    member: Option<Id>,
    key: Id,
    options: Json,
    program: Id,
) -> Result<IssuedCode> {
    db.require_writable();
    let NoOptions {} = decode(options, "options")?;
    calls::issue_code::issue_code(&Program::open(db, program)?, &rule, member.as_deref(), &key)
}

fn return_code(db: &Db, code: &str, program: Id) -> Result<Receipt> {
    db.require_writable();
    calls::return_code::return_code(&Program::open(db, program)?, code)
}

fn member_codes<'a>(db: &'a Db, member: Id, program: Id) -> Result<Rows<'a, UsableCode>> {
    to_rows(db, store::usable_of_member(&Program::open(db, program)?, &member)?)
}

fn order_codes<'a>(db: &'a Db, order_id: Id, program: Id) -> Result<Rows<'a, UsableCode>> {
    to_rows(db, store::of_order(&Program::open(db, program)?, &order_id)?)
}

fn to_rows(db: &Db, codes: Vec<UsableCode>) -> Result<Rows<'_, UsableCode>> {
    let mut rows = db.rows();
    codes.into_iter().try_for_each(|code| rows.push(code))?;
    Ok(rows)
}
