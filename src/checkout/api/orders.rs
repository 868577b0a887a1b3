//! The SQL functions on carts and orders.

use super::options::NoOptions;
use crate::checkout::calls::quote::{self, RuleOutcome};
use crate::checkout::calls::{look_up, place};
use crate::checkout::priced_cart::PricedCart;
use crate::document::{Id, Json, decode};
use crate::error::Result;
use crate::money::Cents;
use crate::pg::{Db, Role, Rows, check_interrupts, export};
use crate::pricing::cart::Cart;
use crate::pricing::definition::parse_drafts;
use crate::program::Program;
use crate::time::Timestamp;

export!(preview_cart, price_cart, explain_cart, place_order, get_order);

/// Reads no table and no clock, so that it can be declared IMMUTABLE.
fn preview_cart(_: &Db, cart: Json, rules: Json) -> Result<PricedCart> {
    quote::preview(&Cart::parse(cart)?, &parse_drafts(rules, check_interrupts)?)
}

fn price_cart(db: &Db, cart: Json, at: Option<Timestamp>, program: Id) -> Result<PricedCart> {
    quote::price(&Program::open(db, program)?, &Cart::parse(cart)?, at)
}

fn explain_cart<'a>(
    db: &'a Db,
    cart: Json,
    at: Option<Timestamp>,
    program: Id,
) -> Result<Rows<'a, RuleOutcome>> {
    let mut rows = db.rows();
    for outcome in quote::explain(&Program::open(db, program)?, &Cart::parse(cart)?, at)? {
        rows.push(outcome)?;
    }
    Ok(rows)
}

fn place_order(
    db: &Db,
    order_id: Id,
    cart: Json,
    expected_total_cents: Option<Cents>,
    options: Json,
    program: Id,
) -> Result<PricedCart> {
    db.require_writable();
    let NoOptions {} = decode(options, "options")?;
    place::place(&Program::open(db, program)?, &order_id, &Cart::parse(cart)?, expected_total_cents)
}

fn get_order(db: &Db, order_id: Id, program: Id) -> Result<Option<PricedCart>> {
    let program = Program::open(db, program)?;
    let Some(mut priced) = look_up::find_priced_order(&program, &order_id)? else { return Ok(None) };
    // A reporter did not send the cart, and could spend a code of it that is still unused.
    if !db.caller_is(Role::App) {
        look_up::hide_unused_codes(&program, &mut priced)?;
    }
    Ok(Some(priced))
}
