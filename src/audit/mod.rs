//! The record of what admins changed, which the view `changes` shows.
//!
//! A function that only an admin may call records its change once it knows that there is one. The view is open to
//! reporters, so no code's text goes in. A member's id goes only in `About::Member`, or under the key `member` of
//! `before` or `after`, so that it can be found again.

mod store;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::document::{Json, JsonBuf, decode, encode};
use crate::error::Result;
use crate::program::Program;

/// What a change is about. The view shows it as `name`.
#[derive(Clone, Copy)]
pub enum About<'a> {
    /// A definition, an order or the program.
    Name(&'a str),
    Member(&'a str),
    /// Codes, of any rules.
    Codes,
}

/// The `before` of something new, or the `after` of something that is gone.
pub const NOTHING: Option<()> = None;

/// Makes an object for `before` or `after`, as in `details! { "codes": count }`. It returns early on an error.
macro_rules! details {
    ($($key:literal: $value:expr),* $(,)?) => {
        std::collections::BTreeMap::from([$(($key, $crate::document::encode(&$value)?)),*])
    };
}
pub(crate) use details;

/// Records one change. `function` is the name of the SQL function that makes it.
pub fn record(
    program: &Program,
    function: &str,
    about: About,
    before: impl Serialize,
    after: impl Serialize,
) -> Result<()> {
    let (name, member) = match about {
        About::Name(name) => (Some(name), None),
        About::Member(member) => (None, Some(member)),
        About::Codes => (None, None),
    };
    let (before, after) = (unless_null(before)?, unless_null(after)?);
    store::insert(program, &store::ChangeRow { function, name, member, before, after })
}

/// Records a change to a price rule's definition, with a count in place of the definition's `code`.
pub fn record_rule(
    program: &Program,
    function: &str,
    name: &str,
    before: Option<Json>,
    after: Option<Json>,
) -> Result<()> {
    let (before, after) = (before.map(without_code).transpose()?, after.map(without_code).transpose()?);
    record(program, function, About::Name(name), before, after)
}

/// Records that a program, which was opened before its settings were written, has the settings of `version`.
pub fn record_settings(before: &Program, version: i32) -> Result<()> {
    if version == before.version() {
        return Ok(());
    }
    let (old, new) = (before.settings_document(before.version())?, before.settings_document(version)?);
    record(before, "configure_program", About::Name(before.name()), old, new)
}

fn without_code(definition: Json) -> Result<JsonBuf> {
    if definition.get("code").is_none() {
        return Ok(definition.to_buf());
    }
    let one = encode(&1)?;
    let mut keys: BTreeMap<&str, Json> = decode(definition, "a stored definition")?;
    keys.insert("code", one.as_json());
    encode(&keys)
}

fn unless_null(value: impl Serialize) -> Result<Option<JsonBuf>> {
    Ok(Some(encode(&value)?).filter(|document| !document.as_json().is_null()))
}
