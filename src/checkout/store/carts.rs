//! The queries on carts.

use crate::checkout::order::Revision;
use crate::document::JsonBuf;
use crate::error::{Error, Result};
use crate::pg::{row, sql};
use crate::pricing::cart::Cart;
use crate::pricing::identifiers;
use crate::pricing::packed_cart::PackedCart;
use crate::program::Program;

row!(PackedCart { document, skus, quantities, unit_prices });

/// Says whether the revision was free. It first waits for any transaction that is inserting the same one.
pub fn insert_if_free(program: &Program, revision: Revision, cart: &Cart) -> Result<bool> {
    let query = sql!(
        "INSERT INTO loyalty._carts (program, order_id, revision, cart, skus, quantities, unit_prices)
         VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING"
    );
    let PackedCart { document, skus, quantities, unit_prices } = pack(program, cart)?;
    let row = (program.name(), revision.order_id, revision.number, document, skus, quantities, unit_prices);
    Ok(program.db.write(query, row)? == 1)
}

/// Replaces the cart that a reservation left under an order's id. The caller has locked that reservation.
pub fn replace(program: &Program, order_id: &str, cart: &Cart) -> Result<()> {
    let query = sql!(
        "UPDATE loyalty._carts SET cart = $3, skus = $4, quantities = $5, unit_prices = $6
         WHERE program = $1 AND order_id = $2 AND revision = 1"
    );
    let PackedCart { document, skus, quantities, unit_prices } = pack(program, cart)?;
    program.db.write(query, (program.name(), order_id, document, skus, quantities, unit_prices)).map(drop)
}

fn pack<'a>(program: &Program, cart: &'a Cart) -> Result<PackedCart<&'a str>> {
    if !cart.identifiers.is_empty() {
        program.create_identifier_key()?;
    }
    PackedCart::pack(cart, &identifiers::hashes(program, cart)?)
}

/// The whole document of a revision that exists.
pub fn read(program: &Program, revision: Revision) -> Result<JsonBuf> {
    let query = sql!(
        "SELECT cart, skus, quantities, unit_prices FROM loyalty._carts
         WHERE program = $1 AND order_id = $2 AND revision = $3"
    );
    let packed: Option<PackedCart> =
        program.db.read_one(query, (program.name(), revision.order_id, revision.number))?;
    packed.ok_or_else(|| Error::damaged("a stored order has no cart"))?.unpack()
}
