//! The queries on movements.

use std::collections::BTreeMap;

use crate::checkout::movement::breakdown::{
    Breakdown, BreakdownSum, LineAmounts, LineKey, RuleDiscounts, RuleKey,
};
use crate::checkout::movement::{Movement, MovementKind};
use crate::checkout::order::Revision;
use crate::error::Result;
use crate::money::Cents;
use crate::pg::row::Joined;
use crate::pg::{keyword, row, sql};
use crate::program::Program;

keyword!(MovementKind);

/// `revision` is the order's after the movement.
pub fn insert(program: &Program, revision: Revision, movement: &Movement) -> Result<()> {
    let Movement { sequence, kind, key, occurred_at, amounts } = movement;
    let query = sql!(
        "INSERT INTO loyalty._movements (
             program, order_id, sequence, revision, kind, key, occurred_at, money_cents,
             line_ids, skus, quantities, gross_cents, discount_cents, allowance_cents, points_cents, rounding_cents)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)"
    );
    let place = (program.name(), revision.order_id, sequence);
    let column = |amount: fn(&LineAmounts) -> i64| Vec::from_iter(amounts.rows.iter().map(amount));
    let lines = (
        Vec::from_iter(amounts.keys.iter().map(|key| &key.line_id)),
        Vec::from_iter(amounts.keys.iter().map(|key| &key.sku)),
        column(|row| row.quantity),
        column(|row| row.gross),
        column(|row| row.discount),
        column(|row| row.allowance),
        column(|row| row.points),
        column(|row| row.rounding),
    );
    let change = (revision.number, kind, key, occurred_at, amounts.money());
    program.db.write(query, Joined(Joined(place, change), lines))?;

    let query = sql!(
        "INSERT INTO loyalty._discount_movements (program, order_id, sequence, position, rule_id, rule_name, code, cents)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"
    );
    for (position, RuleDiscounts { rule, cents }) in (1_i32..).zip(&amounts.rules) {
        program
            .db
            .write(query, Joined(place, (position, rule.rule_id, &rule.rule_name, &rule.code, cents)))?;
    }
    Ok(())
}

struct MovementRow {
    sequence: i32,
    line_ids: Vec<Option<String>>,
    skus: Vec<Option<String>>,
    quantities: Vec<i64>,
    gross: Vec<Cents>,
    discounts: Vec<Cents>,
    allowances: Vec<Cents>,
    points: Vec<Cents>,
    roundings: Vec<Cents>,
}

row!(MovementRow { sequence, line_ids, skus, quantities, gross, discounts, allowances, points, roundings });

impl MovementRow {
    fn without_rules(self) -> Breakdown {
        let row = |index: usize| {
            let of = |column: &[i64]| column.get(index).copied().unwrap_or(0);
            LineAmounts {
                quantity: of(&self.quantities),
                gross: of(&self.gross),
                discount: of(&self.discounts),
                allowance: of(&self.allowances),
                points: of(&self.points),
                rounding: of(&self.roundings),
            }
        };
        let rows = (0..self.line_ids.len()).map(row).collect();
        let keys = self.line_ids.into_iter().zip(self.skus).map(|(line_id, sku)| LineKey { line_id, sku });
        Breakdown { keys: keys.collect(), rows, rules: Vec::new() }
    }
}

/// Adds an order's stored movements to `sum`, and gives the sequence of the last. It runs at most two queries.
pub fn add_to(program: &Program, order_id: &str, sum: &mut BreakdownSum) -> Result<Option<i32>> {
    let query = sql!(
        "SELECT sequence, line_ids, skus, quantities, gross_cents, discount_cents, allowance_cents, points_cents,
                rounding_cents
         FROM loyalty._movements WHERE program = $1 AND order_id = $2 ORDER BY sequence"
    );
    let mut row_indexes = BTreeMap::new();
    program.db.stream(query, (program.name(), order_id), |row: MovementRow| {
        row_indexes.insert(row.sequence, sum.add_rows(&row.without_rules()));
        Ok(())
    })?;
    let Some(&last_sequence) = row_indexes.keys().next_back() else { return Ok(None) };

    let query = sql!(
        "SELECT sequence, rule_id, rule_name, code, cents FROM loyalty._discount_movements
         WHERE program = $1 AND order_id = $2 ORDER BY sequence, position"
    );
    program.db.stream(query, (program.name(), order_id), |row: (i32, _, String, _, _)| {
        let (sequence, rule_id, rule_name, code, cents) = row;
        let discounts = RuleDiscounts { rule: RuleKey { rule_id, rule_name: rule_name.into(), code }, cents };
        sum.add_rule(row_indexes.get(&sequence).map_or(&[], Vec::as_slice), &discounts);
        Ok(())
    })?;
    Ok(Some(last_sequence))
}

pub struct StoredAmendment {
    /// The revision that it made.
    pub revision: i32,
    pub difference_cents: Cents,
}

row!(StoredAmendment { revision, difference_cents });

pub fn find_amendment(program: &Program, order_id: &str, key: &str) -> Result<Option<StoredAmendment>> {
    let query = sql!(
        "SELECT revision, money_cents FROM loyalty._movements
         WHERE program = $1 AND order_id = $2 AND key = $3 AND kind = 'amended'"
    );
    program.db.read_one(query, (program.name(), order_id, key))
}
