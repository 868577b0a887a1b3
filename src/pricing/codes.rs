//! Gives codes to rules.

use foldhash::HashMap;

use super::cart::sort_unique;
use super::code::Code;
use super::store::codes::{self as store, CHUNK, CodeTerms, StoredCode};
use super::store::rules;
use crate::counters::Counters;
use crate::error::{Error, Result, quoted};
use crate::money::Cents;
use crate::pg::{Ending, check_interrupts};
use crate::program::Program;

/// The most codes for which one call prepares the counters' quotas. A longer list is taken to have a code for each
/// person, whose orders do not compete, so each code's first order prepares its counter.
const MAX_DEALT_AHEAD: usize = 1000;

/// The terms of new codes for a rule, with no limit and for anybody. A rule that has no use for codes is refused.
pub fn terms_for(program: &Program, name: &str) -> Result<CodeTerms<'static>> {
    let latest = rules::require_latest(program, name)?;
    let definition = latest.definition()?;
    if !definition.requires_code {
        return Err(Error::invalid(format!("rule {} applies without a code", quoted(name)))
            .hint("Give it \"requires_code\": true first."));
    }
    if let Some(lender) = &definition.codes_of {
        return Err(Error::invalid(format!(
            "rule {} takes the codes of rule {}",
            quoted(name),
            quoted(lender)
        ))
        .hint("Give the codes to that rule."));
    }
    let mut balance_cents = definition.code_balance();
    if latest.stored.starts_at > program.now() {
        balance_cents = rules::in_force(program, name)?.definition()?.code_balance().or(balance_cents);
    }
    let family = latest.stored.family;
    Ok(CodeTerms { family, usage_limit: None, member: None, is_inline: false, batch: None, balance_cents })
}

/// The spelling under which the `code` key of a definition is stored. A spelling of another rule's code is refused.
pub fn stored_spelling(program: &Program, family: i64, code: &Code) -> Result<Code> {
    let mut code = code.clone();
    unify_spellings(program, std::slice::from_mut(&mut code), family)?;
    Ok(code)
}

/// Stores the `code` key of a definition, in its `stored_spelling`. A code that the rule has already is left unchanged.
pub fn add_inline(program: &Program, family: i64, code: &Code, balance_cents: Option<Cents>) -> Result<()> {
    let terms =
        CodeTerms { family, usage_limit: None, member: None, is_inline: true, batch: None, balance_cents };
    if store::insert(program, std::slice::from_ref(code), &terms)?.is_empty() {
        require_own(program, code.as_str(), family)?;
    }
    Ok(())
}

/// Adds codes to a rule, or gives new terms to codes that the rule has. Returns how many are new or changed.
pub fn add(program: &Program, mut codes: Vec<Code>, terms: &CodeTerms) -> Result<usize> {
    unify_spellings(program, &mut codes, terms.family)?;
    sort_unique(&mut codes);
    // If all the codes are new or unchanged, the program is not locked, so handing out codes makes nothing queue.
    let added_without_lock = program.db.subtransaction(|| {
        let Insertion { added, to_change } = insert_new(program, &codes, terms)?;
        Ok(if to_change.is_empty() { Ending::Keep(Some(added)) } else { Ending::Undo(None) })
    })?;
    if let Some(added) = added_without_lock {
        return Ok(added);
    }
    // Changes wait for each other, and lock in the same order as a change of rule: program, codes, counters.
    Program::open_for_change(program.db, program.name())?;
    let Insertion { added, mut to_change } = insert_new(program, &codes, terms)?;
    to_change.sort_unstable_by_key(|old| old.counter_id);
    to_change.iter().try_for_each(|old| change_terms(program, old, terms))?;
    Ok(added + to_change.len())
}

/// Keeps one code from being stored under two spellings. A new spelling is replaced by the stored spelling, or else
/// by the first in the list, and a new spelling of another rule's code is refused. A stored spelling always stays.
fn unify_spellings(program: &Program, codes: &mut [Code], family: i64) -> Result<()> {
    let is_all_ascii = codes.iter().all(|code| code.as_str().is_ascii());
    let mut first_spellings: HashMap<String, Code> = HashMap::default();
    for chunk in codes.chunks_mut(CHUNK) {
        let alike = store::find_alike(program, chunk)?;
        if is_all_ascii && alike.is_empty() {
            continue;
        }
        for code in chunk {
            check_interrupts();
            let folded = code.folded().into_owned();
            match alike.get(&folded).map(Vec::as_slice) {
                Some(alike) if store::is_stored_as_spelt(program, code, alike)? => {}
                Some(alike @ [first, ..]) => {
                    if let Some(other) = alike.iter().find(|stored| stored.family != family) {
                        let detail = format!("It is another spelling of {}.", quoted(&other.code));
                        return Err(taken_by_another_rule(code.as_str()).detail(detail));
                    }
                    *code = Code::stored(&first.code);
                }
                _ => *code = first_spellings.entry(folded).or_insert_with(|| code.clone()).clone(),
            }
        }
    }
    Ok(())
}

struct Insertion {
    added: usize,
    /// The codes that the rule has already, on other terms.
    to_change: Vec<StoredCode>,
}

fn insert_new(program: &Program, codes: &[Code], terms: &CodeTerms) -> Result<Insertion> {
    let mut insertion = Insertion { added: 0, to_change: Vec::new() };
    for chunk in codes.chunks(CHUNK) {
        let inserted = insert(program, chunk, terms, codes.len())?;
        insertion.added += inserted.len();
        let mut inserted = inserted.iter().peekable();
        for code in chunk {
            let is_new = inserted.next_if(|new| new.code == code.as_str()).is_some();
            if !is_new {
                check_interrupts();
                let old = require_own(program, code.as_str(), terms.family)?;
                if !terms.are_those_of(&old) {
                    insertion.to_change.push(old);
                }
            }
        }
    }
    Ok(insertion)
}

/// Inserts one chunk of a call's `codes_in_call` codes, and gives the codes that were new.
pub fn insert(
    program: &Program,
    chunk: &[Code],
    terms: &CodeTerms,
    codes_in_call: usize,
) -> Result<Vec<StoredCode>> {
    let inserted = store::insert(program, chunk, terms)?;
    if codes_in_call <= MAX_DEALT_AHEAD && terms.usage_limit > Some(1) && terms.balance_cents.is_none() {
        inserted.iter().try_for_each(|code| Counters::deal_ahead(program, code.counter()))?;
    }
    Ok(inserted)
}

/// Finds a stored code, which must belong to the rule `family`.
fn require_own(program: &Program, code: &str, family: i64) -> Result<StoredCode> {
    store::find(program, code)?
        .filter(|stored| stored.family == family)
        .ok_or_else(|| taken_by_another_rule(code))
}

fn taken_by_another_rule(code: &str) -> Error {
    Error::conflict(format!("code {} belongs to another rule", quoted(code)))
        .hint("A code is never reused, so that old orders keep their meaning.")
}

fn change_terms(program: &Program, old: &StoredCode, terms: &CodeTerms) -> Result<()> {
    match store::update_terms(program, &old.code, terms)? {
        Some(new) if new.usage_limit != old.usage_limit => {
            let counter =
                if old.usage_limit.is_none() { new.counter().over_every_slot() } else { new.counter() };
            Counters::deal_ahead(program, counter)
        }
        _ => Ok(()),
    }
}
