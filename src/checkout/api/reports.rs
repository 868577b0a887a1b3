//! The SQL functions that report on orders, and `verify`.

use crate::checkout::store::reports::{self as store, RuleFigures};
use crate::document::{Id, Json};
use crate::error::Result;
use crate::events;
use crate::money::Cents;
use crate::pg::{Db, Rows, check_interrupts, export, record};
use crate::points::{self, Fault};
use crate::pricing::cart::Cart;
use crate::pricing::definition::parse_drafts;
use crate::pricing::draft::price_draft;
use crate::program::Program;
use crate::time::Timestamp;

export!(backtest, rule_report, verify);

struct BacktestRow {
    order_id: String,
    actual_cents: Cents,
    draft_cents: Cents,
}

record!(BacktestRow { order_id, actual_cents, draft_cents });
record!(RuleFigures { rule_name, currency, orders, members, discount_cents, revenue_cents });

fn backtest<'a>(
    db: &'a Db,
    rules: Json,
    since: Timestamp,
    until: Timestamp,
    program: Id,
) -> Result<Rows<'a, BacktestRow>> {
    let program = Program::open(db, program)?;
    let (rules, mut rows) = (parse_drafts(rules, check_interrupts)?, db.rows());
    store::each_order_placed(&program, since..until, |order| {
        let document = order.cart.unpack()?;
        let cart = Cart { currency: Some(order.currency), ..Cart::parse_stored(document.as_json())? };
        let draft_cents = price_draft(&cart, &rules, check_interrupts)?.discount();
        rows.push(BacktestRow { order_id: order.order_id, actual_cents: order.discount_cents, draft_cents })
    })?;
    Ok(rows)
}

fn rule_report<'a>(
    db: &'a Db,
    since: Timestamp,
    until: Timestamp,
    program: Id,
) -> Result<Rows<'a, RuleFigures>> {
    let (program, mut rows) = (Program::open(db, program)?, db.rows());
    store::each_rules_figures(&program, since..until, |figures| rows.push(figures))?;
    Ok(rows)
}

/// Every query reads the same snapshot, so this can run beside live traffic.
fn verify<'a>(db: &'a Db, program: Id) -> Result<Rows<'a, Fault>> {
    let (program, mut rows) = (Program::open(db, program)?, db.rows());
    points::find_faults(&program, |fault| rows.push(fault))?;
    store::find_faults(&program, |fault| rows.push(fault))?;
    events::each_fault(&program, |fault| rows.push(fault))?;
    Ok(rows)
}
