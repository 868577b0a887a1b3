//! Reads stored applications.

use super::CHUNK;
use crate::error::Result;
use crate::money::Cents;
use crate::pg::row::Joined;
use crate::pg::{check_interrupts, row, sql};
use crate::pricing::counting::ApplicationCounters;
use crate::pricing::rule::Rule;
use crate::pricing::shares::{Shares, line_index};
use crate::pricing::store::rules::{RuleRow, rule_columns};
use crate::pricing::store::taken_counters::RecordedCounters;
use crate::program::Program;

pub struct StoredApplication {
    pub rule_id: i64,
    pub rule_name: String,
    pub code: Option<String>,
    pub amount: Cents,
    pub shares: Shares,
}

struct ApplicationRow {
    rule_id: i64,
    rule_name: String,
    code: Option<String>,
    amount: Cents,
    line_numbers: Vec<i16>,
    line_cents: Vec<Cents>,
}

row!(ApplicationRow { rule_id, rule_name, code, amount, line_numbers, line_cents });

impl ApplicationRow {
    fn into_application(self, line_count: usize) -> StoredApplication {
        let Self { rule_id, rule_name, code, amount, line_numbers, line_cents } = self;
        let lines = line_numbers.into_iter().map(line_index);
        let shares = Shares::new(Vec::from_iter(lines.zip(line_cents)), line_count);
        StoredApplication { rule_id, rule_name, code, amount, shares }
    }
}

/// The applications of one revision of an order, in the order in which their rules ran.
pub fn of_order(
    program: &Program,
    order_id: &str,
    revision: i32,
    line_count: usize,
) -> Result<Vec<StoredApplication>> {
    let query = sql!(
        "SELECT rule_id, rule_name, code, discount_amount, lines, line_cents FROM loyalty._all_applications
         WHERE program = $1 AND order_id = $2 AND revision = $3 AND position > $4 AND position <= $5
         ORDER BY position"
    );
    let mut applications = Vec::new();
    loop {
        let (after, last) = (applications.len() as i32, (applications.len() + CHUNK) as i32);
        let rows: Vec<ApplicationRow> =
            program.db.read(query, (program.name(), order_id, revision, after, last))?;
        let is_last_chunk = rows.len() < CHUNK;
        applications.extend(rows.into_iter().map(|row| row.into_application(line_count)));
        if is_last_chunk {
            return Ok(applications);
        }
    }
}

/// A version of a rule, with what it gave an order.
pub struct StandingUse {
    pub rule: Rule,
    pub amount: Cents,
    pub code: Option<String>,
    /// Empty for an application that 0.1.0 stored.
    pub counters: ApplicationCounters,
}

/// The versions that were applied to one revision of an order, in the order in which they ran.
pub fn standing_uses(program: &Program, order_id: &str, revision: i32) -> Result<Vec<StandingUse>> {
    // OFFSET 0 makes each version be looked up by its whole key.
    let query = sql!(concat!(
        "SELECT a.discount_amount, a.code, a.limited_counters, a.counters, a.counter_holders, a.counter_periods, ",
        rule_columns!(),
        " FROM loyalty._all_applications a, LATERAL (
              SELECT * FROM loyalty._rules
              WHERE program = a.program AND name = a.rule_name AND version = a.rule_version OFFSET 0) r
          WHERE a.program = $1 AND a.order_id = $2 AND a.revision = $3 ORDER BY a.position"
    ));
    type Given = Joined<(Cents, Option<String>), RecordedCounters>;
    let rows: Vec<Joined<Given, RuleRow>> = program.db.read(query, (program.name(), order_id, revision))?;
    let rows = rows.into_iter().inspect(|_| check_interrupts());
    rows.map(|Joined(Joined((amount, code), recorded), row)| {
        let counters = recorded.into_counters().unwrap_or_default();
        Ok(StandingUse { rule: row.to_rule()?, amount, code, counters })
    })
    .collect()
}

/// Whether the member has used the rule `limit` times, over all of its versions.
pub fn member_has_reached(program: &Program, member: &str, rule: &Rule, limit: i64) -> Result<bool> {
    // The index for this count has only the applications of versions with a `per_member_limit`. If some version had
    // none, the count goes through the member's orders.
    let query = if rule.stored.is_some_and(|stored| stored.always_limits_members) {
        sql!(
            "SELECT count(*) FROM (
                 SELECT FROM loyalty._applications
                 WHERE program = $1 AND member = $2 AND rule_name = $3 AND limits_member AND reversed_at IS NULL
                 LIMIT $4) used"
        )
    } else {
        sql!(
            "SELECT count(*) FROM (
                 SELECT FROM loyalty._orders o, LATERAL (
                     SELECT FROM loyalty._all_applications
                     WHERE program = $1 AND order_id = o.order_id AND rule_name = $3 AND reversed_at IS NULL
                     OFFSET 0) a
                 WHERE o.program = $1 AND o.member = $2 LIMIT $4) used"
        )
    };
    Ok(program.db.read_one(query, (program.name(), member, &rule.name, limit))? == Some(limit))
}
