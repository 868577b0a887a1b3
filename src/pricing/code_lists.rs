//! The lists of codes that an admin passes.

use super::code::Code;
use super::codes;
use super::store::codes::CodeTerms;
use crate::audit::{self, About, NOTHING, details};
use crate::document::Id;
use crate::error::{Error, Result};
use crate::pg::check_interrupts;
use crate::program::Program;

const MAX_CODES_IN_A_LIST: usize = 1_000_000;

/// Adds codes to a rule, and returns how many are new or changed.
/// A code that the rule has already takes the new limit and member, and stays disabled if it is.
pub fn add(
    program: &Program,
    rule: &Id,
    typed: &[&str],
    usage_limit: Option<i64>,
    member: Option<&str>,
) -> Result<i64> {
    let (codes, terms) = (parse_codes(typed)?, codes::terms_for(program, rule)?);
    let count = codes::add(program, codes, &CodeTerms { usage_limit, member, ..terms })? as i64;
    if count > 0 {
        let after = details! { "codes": count, "usage_limit": usage_limit, "member": member };
        audit::record(program, "add_codes", About::Name(rule), NOTHING, after)?;
    }
    Ok(count)
}

pub fn parse_codes(typed: &[&str]) -> Result<Vec<Code>> {
    if typed.len() > MAX_CODES_IN_A_LIST {
        return Err(Error::too_large(format!(
            "codes has {} elements, more than {MAX_CODES_IN_A_LIST}",
            typed.len()
        )));
    }
    let parse = |(position, code): (usize, &&str)| {
        check_interrupts();
        Code::new(code).map_err(|error| error.at(format_args!("codes element {position}")))
    };
    (1..).zip(typed).map(parse).collect()
}
