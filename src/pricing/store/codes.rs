//! The queries on codes.

use foldhash::HashMap;

use crate::counters::Counter;
use crate::error::Result;
use crate::money::Cents;
use crate::pg::{Db, keyword, row, sql};
use crate::pricing::code::{Code, fold};
use crate::pricing::counting::code_counter;
use crate::program::Program;
use crate::program::ids::skip_taken_ids;
use crate::time::Timestamp;

keyword!(Code);

/// Codes are looked up and written so many at a time, which bounds the memory that a call takes.
pub const CHUNK: usize = 10_000;

pub struct StoredCode {
    pub code: String,
    pub counter_id: i64,
    /// The family of the rule that the code opens.
    pub family: i64,
    pub usage_limit: Option<i64>,
    limits_version: i32,
    pub is_active: bool,
    /// The code comes from a definition's `code` key, and opens only the versions that name it.
    pub is_inline: bool,
    /// The only member who may use the code.
    pub member: Option<String>,
    pub expires_at: Option<Timestamp>,
    /// What the code is worth over all of its orders, if it keeps a balance.
    pub balance_cents: Option<Cents>,
    /// The owner of a referral code.
    pub referrer: Option<String>,
}

row!(StoredCode {
    code,
    counter_id,
    family,
    usage_limit,
    limits_version,
    is_active,
    is_inline,
    member,
    expires_at,
    balance_cents,
    referrer
});

/// A query with the columns of a `StoredCode` between its two parts.
macro_rules! stored_codes {
    ($before:literal $(, $after:literal)?) => {
        sql!(concat!(
            $before,
            " code, counter, family, usage_limit, limits_version, is_active, is_inline, member,
              expires_at, balance_cents, referrer ",
            $($after)?
        ))
    };
}

impl StoredCode {
    pub fn counter(&self) -> Counter {
        code_counter(self.counter_id, self.usage_limit, self.balance_cents, self.limits_version)
    }
}

/// What all the codes that one call adds have in common.
pub struct CodeTerms<'a> {
    pub family: i64,
    pub usage_limit: Option<i64>,
    pub member: Option<&'a str>,
    pub is_inline: bool,
    /// The id of the `generate_codes` call that makes the codes.
    pub batch: Option<i64>,
    /// Only a new code gets this balance.
    pub balance_cents: Option<Cents>,
}

impl CodeTerms<'_> {
    /// Whether adding `stored` again on these terms would change nothing.
    pub fn are_those_of(&self, stored: &StoredCode) -> bool {
        stored.usage_limit == self.usage_limit
            && stored.member.as_deref() == self.member
            && stored.is_inline == self.is_inline
    }
}

/// Finds a code by its exact spelling.
pub fn find(program: &Program, code: &str) -> Result<Option<StoredCode>> {
    let query = stored_codes!("SELECT", "FROM loyalty._codes WHERE program = $1 AND code = $2");
    program.db.read_one(query, (program.name(), code))
}

/// Finds the code that a shopper means: the code with that spelling, or else the first with the same folded form.
pub fn find_typed(program: &Program, typed: &Code) -> Result<Option<StoredCode>> {
    match find(program, typed.as_str())? {
        None => Ok(find_alike(program, std::slice::from_ref(typed))?.into_values().flatten().next()),
        exact => Ok(exact),
    }
}

/// Finds other spellings of `codes`: the stored codes with the same folded form, sorted and keyed by that form.
/// An ASCII code is not looked up under its own spelling. Use `find` for that.
pub fn find_alike(program: &Program, codes: &[Code]) -> Result<HashMap<String, Vec<StoredCode>>> {
    // OFFSET 0 makes each code be looked up by its whole key, even in a plan that was made for a small table.
    let among_other_codes = stored_codes!(
        "SELECT",
        "FROM unnest($2) folded, LATERAL (
             SELECT * FROM loyalty._codes
             WHERE program = $1 AND code ~ '[^[:ascii:]]' AND loyalty._fold_code(code) = folded OFFSET 0) k"
    );
    let among_ascii_codes = stored_codes!(
        "SELECT",
        "FROM unnest($2) folded, LATERAL (SELECT * FROM loyalty._codes WHERE program = $1 AND code = folded OFFSET 0) k"
    );
    let folded = Vec::from_iter(codes.iter().map(Code::folded));
    let mut found: Vec<StoredCode> = Vec::new();
    if codes.len() == 1 || has_code_beyond_ascii(program)? {
        let all_forms = Vec::from_iter(folded.iter().map(|form| &**form));
        found = program.db.read(among_other_codes, (program.name(), all_forms))?;
    }
    // A stored ASCII code is its own folded form.
    let changed_by_folding = folded.iter().zip(codes).filter(|(form, code)| **form != code.as_str());
    let ascii_forms =
        Vec::from_iter(changed_by_folding.map(|(form, _)| &**form).filter(|form| form.is_ascii()));
    if !ascii_forms.is_empty() {
        found.extend(program.db.read::<StoredCode>(among_ascii_codes, (program.name(), ascii_forms))?);
    }
    found.sort_unstable_by(|a, b| a.code.cmp(&b.code));
    found.dedup_by(|a, b| a.code == b.code);
    let mut alike: HashMap<String, Vec<StoredCode>> = HashMap::default();
    for stored in found {
        alike.entry(fold(&stored.code).into_owned()).or_default().push(stored);
    }
    Ok(alike)
}

/// Most programs have only ASCII codes, and asking once spares them a look-up for each code of a list.
/// The ORDER BY makes the planner use the index of the codes that are not ASCII.
fn has_code_beyond_ascii(program: &Program) -> Result<bool> {
    let query = sql!(
        "SELECT true FROM loyalty._codes WHERE program = $1 AND code ~ '[^[:ascii:]]'
         ORDER BY loyalty._fold_code(code) LIMIT 1"
    );
    Ok(program.db.read_one(query, (program.name(),))?.unwrap_or(false))
}

/// Whether `code` is stored under its own spelling. `alike` is what `find_alike` gave for its folded form.
pub fn is_stored_as_spelt(program: &Program, code: &Code, alike: &[StoredCode]) -> Result<bool> {
    let text = code.as_str();
    Ok(alike.iter().any(|stored| stored.code == text) || (text.is_ascii() && find(program, text)?.is_some()))
}

pub fn is_used(program: &Program, code: &str) -> Result<bool> {
    let query = sql!("SELECT true FROM loyalty._used_codes WHERE program = $1 AND code = $2");
    Ok(program.db.read_one(query, (program.name(), code))?.unwrap_or(false))
}

pub fn is_used_by_counter(db: &Db, program: &str, counter_id: i64) -> Result<bool> {
    let query = sql!("SELECT true FROM loyalty._used_codes WHERE program = $1 AND counter = $2");
    Ok(db.read_one(query, (program, counter_id))?.unwrap_or(false))
}

/// Inserts the codes that are not stored yet, and gives their rows in the order of `codes`.
pub fn insert(program: &Program, codes: &[Code], terms: &CodeTerms) -> Result<Vec<StoredCode>> {
    skip_taken_counters(program)?;
    let query = stored_codes!(
        "INSERT INTO loyalty._codes (
             program, code, counter, family, usage_limit, member, is_inline, batch, created_at, balance_cents)
         SELECT $1, typed, nextval('loyalty._code_counters'), $3, $4, $5, $6, $7, $8, $9 FROM unnest($2) typed
         ON CONFLICT DO NOTHING RETURNING"
    );
    let &CodeTerms { family, usage_limit, member, is_inline, batch, balance_cents } = terms;
    program.db.write_returning(
        query,
        (program.name(), codes, family, usage_limit, member, is_inline, batch, program.now(), balance_cents),
    )
}

/// Keeps the sequence of counter ids ahead of the stored ids. Batches draw from it too, but before their codes do,
/// so the last id taken is always a code's.
pub(super) fn skip_taken_counters(program: &Program) -> Result<()> {
    let last_taken = program.db.read_one(sql!("SELECT min(counter) FROM loyalty._codes"), ())?.flatten();
    skip_taken_ids(program.db, "loyalty._code_counters", last_taken)
}

/// Gives a stored code a new limit and member.
pub fn update_terms(program: &Program, code: &str, terms: &CodeTerms) -> Result<Option<StoredCode>> {
    let query = stored_codes!(
        "UPDATE loyalty._codes
         SET limits_version = limits_version + (usage_limit IS DISTINCT FROM $3)::int,
             usage_limit = $3, member = $4, is_inline = false
         WHERE program = $1 AND code = $2 RETURNING"
    );
    program.db.write_one(query, (program.name(), code, terms.usage_limit, terms.member))
}

/// Disables the stored codes that `codes` would find in a cart, and gives how many were active.
pub fn disable(program: &Program, codes: &[Code]) -> Result<u64> {
    let query = sql!(
        "UPDATE loyalty._codes SET is_active = false WHERE program = $1 AND code = ANY ($2) AND is_active"
    );
    program.db.write(query, (program.name(), stored_spellings(program, codes)?))
}

/// Sets the end of the stored codes that `codes` would find in a cart, and gives how many had another end.
pub fn set_expiry(program: &Program, codes: &[Code], expires_at: Option<Timestamp>) -> Result<u64> {
    let query = sql!(
        "UPDATE loyalty._codes SET expires_at = $3
         WHERE program = $1 AND code = ANY ($2) AND expires_at IS DISTINCT FROM $3"
    );
    program.db.write(query, (program.name(), stored_spellings(program, codes)?, expires_at))
}

/// Gives a balance to each of a rule's codes that lacks one. `amounts[n]` holds from `starts[n]`. A code gets the last
/// amount that had started when the code was made, or else the first amount.
pub fn give_balances(program: &Program, family: i64, starts: &[Timestamp], amounts: &[Cents]) -> Result<()> {
    let query = sql!(
        "UPDATE loyalty._codes
         SET limits_version = limits_version + 1,
             balance_cents = $4[(SELECT coalesce(max(n), 1) FROM generate_subscripts($3, 1) n WHERE $3[n] <= created_at)]
         WHERE program = $1 AND family = $2 AND balance_cents IS NULL"
    );
    program.db.write(query, (program.name(), family, starts, amounts)).map(drop)
}

/// Replaces each code that is stored only under another spelling with that spelling.
fn stored_spellings(program: &Program, codes: &[Code]) -> Result<Vec<Code>> {
    let mut meant = Vec::with_capacity(codes.len());
    for chunk in codes.chunks(CHUNK) {
        let alike = find_alike(program, chunk)?;
        for code in chunk {
            meant.push(match alike.get(code.folded().as_ref()).map(Vec::as_slice) {
                Some(alike @ [first, ..]) if !is_stored_as_spelt(program, code, alike)? => {
                    Code::stored(&first.code)
                }
                _ => code.clone(),
            });
        }
    }
    Ok(meant)
}
