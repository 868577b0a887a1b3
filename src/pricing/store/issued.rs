//! The queries of issued codes.

use std::cell::Cell;

use crate::error::Result;
use crate::money::Cents;
use crate::pg::row::Joined;
use crate::pg::{record, row, sql};
use crate::pricing::code::Code;
use crate::program::Program;
use crate::time::Timestamp;

thread_local! {
    /// The id of the counter of the last code that this backend issued.
    static LAST_COUNTER: Cell<Option<i64>> = const { Cell::new(None) };
}

pub struct NewCode<'a> {
    pub code: &'a Code,
    pub rule_name: &'a str,
    pub family: i64,
    /// The only member who may use the code or, for a referral, the only member who may not.
    pub member: Option<&'a str>,
    pub is_referral: bool,
    pub usage_limit: Option<i64>,
    pub balance_cents: Option<Cents>,
    pub expires_at: Option<Timestamp>,
}

/// What asked for a code. Each origin makes at most one.
#[derive(Clone, Copy)]
pub enum CodeOrigin<'a> {
    /// The key of an `issue_code` call, which is per rule and member.
    Key(&'a str),
    /// An order, through its rule `given_by`.
    Order { order_id: &'a str, given_by: &'a str },
}

/// What a member paid for a code, and the balance that the member was told of.
#[derive(Clone, Copy, Default)]
pub struct Payment {
    pub points: i64,
    /// The number of the ledger entry that paid.
    pub entry: Option<i64>,
    pub balance: Option<i64>,
}

/// Gives false, and stores nothing, if `origin` has made a code already.
pub fn insert(program: &Program, new: &NewCode, origin: CodeOrigin, payment: Payment) -> Result<bool> {
    let query = sql!(
        "INSERT INTO loyalty._issued_codes (
             program, code, rule_name, member, expires_at, key, order_id, given_by, points, entry, balance)
         VALUES ($1, $2, $3, coalesce($4, ''), $5, $6, $7, $8, $9, $10, $11) ON CONFLICT DO NOTHING"
    );
    let origin = match origin {
        CodeOrigin::Key(key) => (Some(key), None, None),
        CodeOrigin::Order { order_id, given_by } => (None, Some(order_id), Some(given_by)),
    };
    let issued = Joined((program.name(), new.code, new.rule_name, new.member, new.expires_at), origin);
    if program.db.write(query, Joined(issued, (payment.points, payment.entry, payment.balance)))? == 0 {
        return Ok(false);
    }
    insert_code(program, new).map(|()| true)
}

fn insert_code(program: &Program, new: &NewCode) -> Result<()> {
    let query = sql!(
        "INSERT INTO loyalty._codes (
             program, code, counter, created_at, expires_at, family, usage_limit, balance_cents, member, referrer)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"
    );
    let counter = next_counter(program)?;
    let (member, referrer) = if new.is_referral { (None, new.member) } else { (new.member, None) };
    let terms = (new.expires_at, new.family, new.usage_limit, new.balance_cents, member, referrer);
    program.db.write(query, Joined((program.name(), new.code, counter, program.now()), terms))?;
    LAST_COUNTER.set(Some(counter));
    Ok(())
}

/// Draws a counter id, and keeps the sequence ahead of the stored ids. Every new code goes to the end of the index that
/// finds the last id, so under SERIALIZABLE reading that id would make any two issues conflict. A backend therefore
/// reads the id only for its first code, and when the sequence has gone back past its last code.
fn next_counter(program: &Program) -> Result<i64> {
    let draw = || program.db.next_value(c"_code_counters");
    if let Some(last) = LAST_COUNTER.get() {
        let drawn = draw()?;
        // The sequence counts down.
        if drawn < last {
            return Ok(drawn);
        }
    }
    super::codes::skip_taken_counters(program)?;
    draw()
}

/// What the call that made a code answered.
pub struct FirstAnswer {
    pub code: String,
    pub expires_at: Option<Timestamp>,
    pub points: i64,
    pub balance: Option<i64>,
}

row!(FirstAnswer { code, expires_at, points, balance });

pub fn find_by_key(
    program: &Program,
    rule: &str,
    member: Option<&str>,
    key: &str,
) -> Result<Option<FirstAnswer>> {
    let query = sql!(
        "SELECT code, expires_at, points, balance FROM loyalty._issued_codes
         WHERE program = $1 AND rule_name = $2 AND member = $3 AND key = $4"
    );
    program.db.read_one(query, (program.name(), rule, member.unwrap_or_default(), key))
}

/// The member's referral code of a rule, unless the code is disabled or has expired.
pub fn find_live_referral(program: &Program, family: i64, member: &str) -> Result<Option<FirstAnswer>> {
    let query = sql!(
        "SELECT k.code, k.expires_at, i.points, i.balance
         FROM (SELECT * FROM loyalty._codes WHERE referrer = $3 OFFSET 0) k,
              LATERAL (SELECT * FROM loyalty._issued_codes WHERE (code, program) = (k.code, k.program) OFFSET 0) i
         WHERE k.program = $1 AND k.family = $2 AND k.is_active AND (k.expires_at > $4) IS NOT FALSE
         ORDER BY k.counter LIMIT 1"
    );
    program.db.read_one(query, (program.name(), family, member, program.now()))
}

/// What returning an issued code needs to know of the code.
pub struct IssuedRow {
    pub member: Option<String>,
    pub key: Option<String>,
    /// The code's end as it stands.
    pub expires_at: Option<Timestamp>,
    /// `Some` once the code has been returned.
    pub returned_balance: Option<i64>,
    pub points: i64,
    pub entry: Option<i64>,
}

row!(IssuedRow { member, key, expires_at, returned_balance, points, entry });

/// `code` is spelled as it is stored.
pub fn find(program: &Program, code: &str) -> Result<Option<IssuedRow>> {
    let query = sql!(
        "SELECT nullif(member, ''), key, (SELECT expires_at FROM loyalty._codes WHERE program = $1 AND code = $2),
                returned_balance, points, entry
         FROM loyalty._issued_codes WHERE program = $1 AND code = $2"
    );
    program.db.read_one(query, (program.name(), code))
}

/// Writes the code's row even if the code is disabled already, so that the row is locked at every isolation level.
pub fn disable(program: &Program, code: &str) -> Result<()> {
    let query = sql!("UPDATE loyalty._codes SET is_active = false WHERE program = $1 AND code = $2");
    program.db.write(query, (program.name(), code)).map(drop)
}

pub fn mark_returned(program: &Program, code: &str, balance: i64) -> Result<()> {
    let query = sql!(
        "UPDATE loyalty._issued_codes SET returned_at = $3, returned_balance = $4 WHERE program = $1 AND code = $2"
    );
    program.db.write(query, (program.name(), code, program.now(), balance)).map(drop)
}

/// The uses of a code by orders and by reservations, live or lapsed.
pub fn uses_counted(program: &Program, counter_id: i64) -> Result<i64> {
    let query = sql!(
        "SELECT coalesce(sum(uses), 0)::bigint FROM loyalty._counters
         WHERE program = $1 AND counter = $2 AND holder = '' AND period = '-infinity'"
    );
    Ok(program.db.read_one(query, (program.name(), counter_id))?.unwrap_or(0))
}

/// A code that an order gave, and the order's rule that gave it.
pub struct GivenCode {
    pub code: String,
    pub given_by: String,
}

row!(GivenCode { code, given_by });

/// Disabled codes are included.
pub fn given_by_order(program: &Program, order_id: &str) -> Result<Vec<GivenCode>> {
    let query = sql!("SELECT code, given_by FROM loyalty._issued_codes WHERE program = $1 AND order_id = $2");
    program.db.read(query, (program.name(), order_id))
}

/// As `given_by_order`, and locks the codes' rows.
pub fn lock_given_by_order(program: &Program, order_id: &str) -> Result<Vec<GivenCode>> {
    let mut given = given_by_order(program, order_id)?;
    given.sort_unstable_by(|a, b| a.code.cmp(&b.code));
    let query = sql!("SELECT true FROM loyalty._codes WHERE program = $1 AND code = $2 FOR NO KEY UPDATE");
    for GivenCode { code, .. } in &given {
        program.db.write_one::<bool>(query, (program.name(), code))?;
    }
    Ok(given)
}

/// The SQL type `loyalty.usable_code`.
pub struct UsableCode {
    code: String,
    rule_name: String,
    description: Option<String>,
    uses_left: Option<i64>,
    cents_left: Option<Cents>,
    expires_at: Option<Timestamp>,
    is_referral: bool,
}

row!(UsableCode { code, rule_name, description, uses_left, cents_left, expires_at, is_referral });
record!(UsableCode { code, rule_name, description, uses_left, cents_left, expires_at, is_referral });

/// A query for the `UsableCode` of each row of `_codes` that `$codes` gives and that meets `$condition`, as of `$3`.
/// OFFSET 0 makes everything be looked up from those rows, whatever the statistics say.
macro_rules! usable_codes {
    ($codes:literal, $condition:literal) => {
        sql!(concat!(
            "SELECT k.code, r.name, v.description,
                    CASE WHEN NOT u.is_usable THEN 0 ELSE l.uses END,
                    CASE WHEN NOT u.is_usable AND l.cents IS NOT NULL THEN 0 ELSE l.cents END,
                    nullif(least(k.expires_at, v.closes_at), 'infinity'), k.referrer IS NOT NULL
             FROM (",
            $codes,
            " OFFSET 0) k,
             LATERAL (SELECT name FROM loyalty._rules WHERE id = k.family AND program = $1 OFFSET 0) r,
             LATERAL (SELECT max(least(ends_at, retires_at)) AS closes_at,
                             (array_agg(definition ->> 'description' ORDER BY starts_at))[1] AS description
                      FROM loyalty._rules
                      WHERE program = $1 AND name = r.name AND is_active AND least(ends_at, retires_at) > $3
                        AND (starts_at < k.expires_at) IS NOT FALSE) v,
             LATERAL (SELECT CASE WHEN k.balance_cents IS NULL THEN k.usage_limit - coalesce(sum(uses), 0) END::bigint,
                             (k.balance_cents - coalesce(sum(cents), 0))::bigint
                      FROM (SELECT uses, cents FROM loyalty._counters
                            WHERE (program, counter, holder, period) = ($1, k.counter, '', '-infinity')
                            UNION ALL
                            SELECT -uses, -cents FROM loyalty._reserved_claims
                            WHERE (program, counter, holder, period) = ($1, k.counter, '', '-infinity')
                              AND expires_at <= $3) less_lapsed) l (uses, cents),
             LATERAL (SELECT k.is_active AND v.closes_at IS NOT NULL
                             AND (k.expires_at > $3 AND l.uses > 0 AND l.cents > 0) IS NOT FALSE) u (is_usable)
             WHERE ",
            $condition,
            " ORDER BY k.counter DESC"
        ))
    };
}

/// The member's personal and referral codes that can be used now or later, the oldest first.
pub fn usable_of_member(program: &Program, member: &str) -> Result<Vec<UsableCode>> {
    let query = usable_codes!(
        "SELECT * FROM (SELECT * FROM loyalty._codes WHERE member = $2 AND referrer IS NULL
                        UNION ALL
                        SELECT * FROM loyalty._codes WHERE referrer = $2 OFFSET 0) of_any_program
         WHERE program = $1 AND is_active AND (expires_at > $3) IS NOT FALSE",
        "u.is_usable"
    );
    program.db.read(query, (program.name(), member, program.now()))
}

/// The codes that an order gave. Nothing is left of a code that can no longer be used.
pub fn of_order(program: &Program, order_id: &str) -> Result<Vec<UsableCode>> {
    let query = usable_codes!(
        "SELECT k.* FROM loyalty._issued_codes i,
              LATERAL (SELECT * FROM loyalty._codes WHERE program = $1 AND code = i.code OFFSET 0) k
         WHERE i.program = $1 AND i.order_id = $2",
        "true"
    );
    program.db.read(query, (program.name(), order_id, program.now()))
}
