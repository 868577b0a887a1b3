//! The SQL functions on codes, and `deactivate_price_rule`. `add_codes` and the functions that write a definition are
//! in `checkout`, because they can name things of other areas.

use super::batches::Batch;
use super::code::{Code, fold};
use super::code_lists::parse_codes;
use super::store::codes as store;
use super::versions;
use crate::audit::{self, About, NOTHING, details};
use crate::document::{Id, Ranged};
use crate::error::{Error, Result};
use crate::pg::{Db, Rows, export};
use crate::program::{Program, is_visible};
use crate::time::Timestamp;

export!(deactivate_price_rule, generate_codes, disable_codes, set_code_expiry, fold_code, is_code_used);

const MAX_GENERATED: i64 = 10_000_000;

fn deactivate_price_rule(db: &Db, name: Id, program: Id) -> Result<()> {
    versions::deactivate(&Program::open_for_change(db, program)?, &name)
}

fn generate_codes<'a>(
    db: &'a Db,
    rule: Id,
    count: Ranged<1>,
    key: Id,
    prefix: &str,
    usage_limit: Option<Ranged<0>>,
    program: Id,
) -> Result<Rows<'a, (String,)>> {
    db.require_writable();
    let program = Program::open(db, program)?;
    let (Ranged(count), usage_limit) = (count, usage_limit.map(|limit| limit.0));
    if count > MAX_GENERATED {
        return Err(Error::too_large(format!("count must be at most {MAX_GENERATED}, found {count}")));
    }
    let prefix = Code::or_blank(prefix).map_err(|error| error.at("prefix"))?;
    prefix.check_as_prefix().map_err(|error| error.at("a code with this prefix"))?;

    let mut rows = db.rows();
    let batch = Batch { rule: &rule, key: &key, count, prefix: &prefix, usage_limit };
    batch.generate_once(&program, |code| rows.push((code,)))?;
    Ok(rows)
}

/// A code that does not exist is passed over: the list may come from wherever the leak was found.
fn disable_codes(db: &Db, codes: Vec<&str>, program: Id) -> Result<i64> {
    let program = Program::open_for_change(db, program)?;
    let count = store::disable(&program, &parse_codes(&codes)?)?.cast_signed();
    if count > 0 {
        audit::record(&program, "disable_codes", About::Codes, NOTHING, details! { "codes": count })?;
    }
    Ok(count)
}

fn set_code_expiry(db: &Db, codes: Vec<&str>, at: Timestamp, program: Id) -> Result<i64> {
    let program = Program::open_for_change(db, program)?;
    let expires_at = (at != Timestamp::MAX).then_some(at);
    expires_at.map(Timestamp::to_utc).transpose().map_err(|error| error.at("at is out of range:"))?;
    let count = store::set_expiry(&program, &parse_codes(&codes)?, expires_at)?.cast_signed();
    if count > 0 {
        let after = details! { "codes": count, "expires_at": expires_at.map(|at| at.to_string()) };
        audit::record(&program, "set_code_expiry", About::Codes, NOTHING, after)?;
    }
    Ok(count)
}

/// `loyalty._fold_code`, which computes the key of the index on the codes that are not ASCII.
fn fold_code(_: &Db, code: &str) -> Result<String> {
    Ok(fold(code).into_owned())
}

/// `loyalty._is_code_used`, with which `rule_applications` decides whether to show a code. It is false for
/// a program that the caller may not see.
fn is_code_used(db: &Db, counter: i64, program: &str) -> Result<bool> {
    db.use_statement_snapshot();
    Ok(is_visible(db, program)? && store::is_used_by_counter(db, program, counter)?)
}
