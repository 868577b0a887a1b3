//! `price_items`.

use crate::checkout::calls::quote::{begin_quote, named_reservation};
use crate::document::{Id, Json};
use crate::error::Result;
use crate::pg::{Db, Rows, export, record};
use crate::pricing::cache;
use crate::pricing::cart::Cart;
use crate::pricing::items::{Items, PricedItem};
use crate::program::Program;
use crate::time::Timestamp;

export!(price_items);

record!(PricedItem { line_id, sku, unit_price_cents, price_cents, rule_names, offers });

fn price_items<'a>(
    db: &'a Db,
    cart: Json,
    at: Option<Timestamp>,
    program: Id,
) -> Result<Rows<'a, PricedItem>> {
    let (program, cart) = (&Program::open(db, program)?, &Cart::parse_items(cart)?);
    let (book, named) = (&cache::book(program)?, named_reservation(program, cart)?);
    let mut live = begin_quote(program, cart, at, named.as_ref())?;
    let items = Items { cart, book, candidates: &live.candidates(book)?, at: at.unwrap_or(program.now()) };
    let mut rows = db.rows();
    items.price(&mut live, |item| rows.push(item))?;
    Ok(rows)
}
