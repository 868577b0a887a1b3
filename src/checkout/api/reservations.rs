//! The SQL functions on reservations.

use serde::Deserialize;

use super::options::NoOptions;
use crate::checkout::calls::confirm::{self, IfLapsed};
use crate::checkout::calls::{release, reserve};
use crate::checkout::priced_cart::PricedCart;
use crate::document::{Id, Json, Ranged, decode};
use crate::error::Result;
use crate::money::Cents;
use crate::pg::{Db, export};
use crate::pricing::cart::Cart;
use crate::program::Program;
use crate::time::Interval;

export!(reserve_order, confirm_order, release_order, expire_reservations);

/// One sweep keeps the ids of all its reservations in memory.
const MAX_SWEPT: i64 = 1_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfirmOptions {
    #[serde(default)]
    late: bool,
}

fn reserve_order(
    db: &Db,
    order_id: Id,
    cart: Json,
    expected_total_cents: Option<Cents>,
    ttl: Interval,
    options: Json,
    program: Id,
) -> Result<PricedCart> {
    db.require_writable();
    let NoOptions {} = decode(options, "options")?;
    reserve::reserve(&Program::open(db, program)?, &order_id, &Cart::parse(cart)?, expected_total_cents, ttl)
}

fn confirm_order(
    db: &Db,
    order_id: Id,
    expected_total_cents: Option<Cents>,
    options: Json,
    program: Id,
) -> Result<PricedCart> {
    db.require_writable();
    let ConfirmOptions { late } = decode(options, "options")?;
    let if_lapsed = if late { IfLapsed::TakeAgain } else { IfLapsed::Refuse };
    confirm::confirm(&Program::open(db, program)?, &order_id, expected_total_cents, if_lapsed)
}

fn release_order(db: &Db, order_id: Id, program: Id) -> Result<bool> {
    db.require_writable();
    release::release(&Program::open(db, program)?, &order_id)
}

/// A `max_orders` above the limit is no error, since the caller learns how many were done and can call again.
fn expire_reservations(db: &Db, max_orders: Ranged<1>, program: Id) -> Result<i64> {
    db.require_writable();
    release::expire(&Program::open(db, program)?, max_orders.0.min(MAX_SWEPT))
}
