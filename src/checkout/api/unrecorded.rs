//! The private SQL functions through which the movement views show the refunds that 0.1.0 made.

use std::rc::Rc;

use crate::checkout::calls::unrecorded;
use crate::checkout::movement::MovementKind;
use crate::checkout::movement::breakdown::{LineAmounts, LineKey};
use crate::document::Id;
use crate::error::Result;
use crate::money::Cents;
use crate::pg::{Db, Rows, export, record};
use crate::program::Program;

export!(unrecorded_lines, unrecorded_discounts);

struct LineRow {
    sequence: i32,
    kind: MovementKind,
    line: LineKey,
    amounts: LineAmounts,
}

record!(LineRow {
    sequence, kind, line.line_id, line.sku,
    amounts.quantity, amounts.gross, amounts.discount, amounts.allowance, amounts.points, amounts.rounding,
});

/// The code is left out, since the view shows a code only to those who may see it.
struct DiscountRow {
    sequence: i32,
    rule_id: i64,
    rule_name: Rc<str>,
    line: LineKey,
    cents: Cents,
}

record!(DiscountRow { sequence, rule_id, rule_name, line.line_id, line.sku, cents });

fn unrecorded_lines<'a>(db: &'a Db, order_id: Id, key: Id, program: Id) -> Result<Rows<'a, LineRow>> {
    db.use_statement_snapshot();
    let (program, mut rows) = (Program::open(db, program)?, db.rows());
    let Some(movement) = unrecorded::movement(&program, &order_id, &key)? else { return Ok(rows) };
    let (sequence, kind) = (movement.sequence, movement.kind);
    for (line, &amounts) in movement.amounts.keys.iter().zip(&movement.amounts.rows) {
        rows.push(LineRow { sequence, kind, line: line.clone(), amounts })?;
    }
    Ok(rows)
}

fn unrecorded_discounts<'a>(db: &'a Db, order_id: Id, key: Id, program: Id) -> Result<Rows<'a, DiscountRow>> {
    db.use_statement_snapshot();
    let (program, mut rows) = (Program::open(db, program)?, db.rows());
    let Some(movement) = unrecorded::movement(&program, &order_id, &key)? else { return Ok(rows) };
    let sequence = movement.sequence;
    for discounts in &movement.amounts.rules {
        for (line, &cents) in
            movement.amounts.keys.iter().zip(&discounts.cents).filter(|(_, cents)| **cents != 0)
        {
            let (rule_id, rule_name) = (discounts.rule.rule_id, Rc::clone(&discounts.rule.rule_name));
            rows.push(DiscountRow { sequence, rule_id, rule_name, line: line.clone(), cents })?;
        }
    }
    Ok(rows)
}
