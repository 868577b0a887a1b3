//! `explain_pools`.

use crate::checkout::calls::quote;
use crate::document::{Id, Json};
use crate::error::Result;
use crate::money::Cents;
use crate::pg::{Db, Rows, export, record};
use crate::pricing::cache;
use crate::pricing::cart::Cart;
use crate::pricing::engine::PoolOutcome;
use crate::program::Program;
use crate::time::Timestamp;

export!(explain_pools);

struct PoolRow {
    pool: String,
    discount_cents: Cents,
    is_best: bool,
}

record!(PoolRow { pool, discount_cents, is_best });

fn explain_pools<'a>(
    db: &'a Db,
    cart: Json,
    at: Option<Timestamp>,
    program: Id,
) -> Result<Rows<'a, PoolRow>> {
    let (program, cart) = (Program::open(db, program)?, Cart::parse(cart)?);
    let (book, named) = (cache::book(&program)?, quote::named_reservation(&program, &cart)?);
    let pricing = quote::begin_quote(&program, &cart, at, named.as_ref())?.price(&book)?;
    let mut rows = db.rows();
    for PoolOutcome { name, amount, is_best } in pricing.pools {
        rows.push(PoolRow { pool: name.into(), discount_cents: amount, is_best })?;
    }
    Ok(rows)
}
