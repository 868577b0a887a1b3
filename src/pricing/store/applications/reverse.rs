//! Reverses the applications of an order that is cancelled or amended.

use crate::counters::Claim;
use crate::error::{Error, Result};
use crate::money::Cents;
use crate::pg::row::Joined;
use crate::pg::{check_interrupts, row, sql};
use crate::pricing::counting::{ApplicationCounters, claims_on, counters_of};
use crate::pricing::store::taken_counters::RecordedCounters;
use crate::pricing::store::{codes, rules};
use crate::program::Program;

struct ReversedRow {
    rule_name: String,
    rule_version: i32,
    code: Option<String>,
    amount: Cents,
}

row!(ReversedRow { rule_name, rule_version, code, amount });

/// Marks the applications of one revision of an order as reversed, and gives the claims that they had taken.
/// The caller has locked the order, and must give the claims back to the counters.
pub fn reverse(program: &Program, order_id: &str, revision: i32) -> Result<Vec<Claim>> {
    unpack(program, order_id)?;
    let query = sql!(
        "UPDATE loyalty._applications SET reversed_at = $4
         WHERE program = $1 AND order_id = $2 AND revision = $3
         RETURNING rule_name, rule_version, code, discount_amount,
                   limited_counters, counters, counter_holders, counter_periods"
    );
    let rows: Vec<Joined<ReversedRow, RecordedCounters>> =
        program.db.write_returning(query, (program.name(), order_id, revision, program.now()))?;
    let mut claims = Vec::new();
    for Joined(row, recorded) in rows {
        check_interrupts();
        let counters = match recorded.into_counters() {
            Some(counters) => counters,
            None => unrecorded_counters(program, &row)?,
        };
        claims.extend(claims_on(&counters, row.amount));
    }
    Ok(claims)
}

/// Moves the order's packed applications, if it has any, into rows. Only a row can be marked as reversed.
fn unpack(program: &Program, order_id: &str) -> Result<()> {
    let copy = sql!(
        "INSERT INTO loyalty._applications
         SELECT * FROM loyalty._packed_applications WHERE program = $1 AND order_id = $2"
    );
    let clear = sql!(
        "UPDATE loyalty._orders
         SET rule_ids = NULL, rule_versions = NULL, rule_names = NULL, rule_codes = NULL, rule_cents = NULL,
             share_ends = NULL, share_lines = NULL, share_cents = NULL, counter_ends = NULL, limited_counters = NULL,
             counters = NULL, counter_holders = NULL, counter_periods = NULL, rule_points = NULL
         WHERE program = $1 AND order_id = $2"
    );
    if program.db.write(copy, (program.name(), order_id))? > 0 {
        program.db.write(clear, (program.name(), order_id))?;
    }
    Ok(())
}

/// Works out the counters of an application that 0.1.0 stored, which recorded none.
fn unrecorded_counters(program: &Program, row: &ReversedRow) -> Result<ApplicationCounters> {
    let version = rules::find(program, &row.rule_name, row.rule_version)?;
    let rule = version.ok_or_else(|| Error::bug("an application's rule is missing"))?.to_rule()?;
    let code = match &row.code {
        Some(code) => codes::find(program, code)?,
        None => None,
    };
    Ok(counters_of(&rule, code.map(|code| code.counter())))
}
