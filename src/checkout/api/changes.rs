//! The SQL functions that refund, cancel, amend and import orders.

use super::options::NoOptions;
use crate::checkout::amendment::Amendment;
use crate::checkout::calls::{amend, import, refund};
use crate::checkout::priced_cart::PricedCart;
use crate::checkout::refund::plan::Refund;
use crate::checkout::refund::request::RefundRequest;
use crate::document::{Id, Json, decode};
use crate::error::Result;
use crate::money::Cents;
use crate::pg::{Db, export};
use crate::pricing::cart::Cart;
use crate::program::Program;
use crate::time::Timestamp;

export!(refund_order, quote_refund, cancel_order, amend_order, quote_amendment, import_order);

fn refund_order(db: &Db, order_id: Id, key: Id, lines: Json, options: Json, program: Id) -> Result<Refund> {
    db.require_writable();
    let request = RefundRequest::parse_return(lines, options)?;
    refund::refund(&Program::open(db, program)?, &order_id, &key, &request)
}

fn quote_refund(db: &Db, order_id: Id, lines: Json, options: Json, program: Id) -> Result<Refund> {
    let request = RefundRequest::parse_return(lines, options)?;
    refund::quote(&Program::open(db, program)?, &order_id, &request)
}

fn cancel_order(db: &Db, order_id: Id, key: Id, program: Id) -> Result<Refund> {
    db.require_writable();
    refund::refund(&Program::open(db, program)?, &order_id, &key, &RefundRequest::Cancel)
}

fn amend_order(
    db: &Db,
    order_id: Id,
    key: Id,
    cart: Json,
    expected_difference_cents: Option<Cents>,
    options: Json,
    program: Id,
) -> Result<Amendment> {
    db.require_writable();
    let NoOptions {} = decode(options, "options")?;
    amend::amend(
        &Program::open(db, program)?,
        &order_id,
        &key,
        &Cart::parse(cart)?,
        expected_difference_cents,
    )
}

fn quote_amendment(db: &Db, order_id: Id, cart: Json, options: Json, program: Id) -> Result<Amendment> {
    let NoOptions {} = decode(options, "options")?;
    amend::quote(&Program::open(db, program)?, &order_id, &Cart::parse(cart)?)
}

fn import_order(
    db: &Db,
    order_id: Id,
    cart: Json,
    placed_at: Timestamp,
    discounts: Json,
    options: Json,
    program: Id,
) -> Result<PricedCart> {
    db.require_writable();
    let NoOptions {} = decode(options, "options")?;
    import::import(&Program::open(db, program)?, &order_id, &Cart::parse(cart)?, placed_at, discounts)
}
