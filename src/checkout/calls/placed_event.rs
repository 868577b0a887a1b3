//! Announces a new order from what the call has in hand. Every checkout does this, so it reads nothing back.

use serde::Serialize;

use crate::checkout::priced_cart::PricedCart;
use crate::document::{Currency, encode};
use crate::error::Result;
use crate::events::{self, EventKind};
use crate::money::Cents;
use crate::program::Program;

/// A row of the view `orders`. The test pgrx-tests/tests/events/kinds.rs holds the two together.
#[derive(Serialize)]
struct OrdersViewRow<'a, A> {
    program: &'a str,
    order_id: &'a str,
    member: Option<&'a str>,
    status: &'a str,
    currency: Currency,
    subtotal_cents: Cents,
    shipping_cents: Cents,
    discount_cents: Cents,
    points_cents: Cents,
    total_cents: Cents,
    refunded_cents: Cents,
    placed_at: String,
    shipping_discount_cents: Cents,
    points_redeemed: i64,
    points_earned: i64,
    revision: i32,
    is_imported: bool,
    attributes: A,
}

pub fn announce(
    program: &Program,
    order_id: &str,
    member: Option<&str>,
    attributes: impl Serialize,
    priced: &PricedCart,
) -> Result<()> {
    if !events::is_wanted(program, EventKind::OrderPlaced)? {
        return Ok(());
    }
    let row = OrdersViewRow {
        program: program.name(),
        order_id,
        member,
        status: "placed",
        currency: priced.currency,
        subtotal_cents: priced.subtotal_cents,
        shipping_cents: priced.shipping_cents,
        discount_cents: priced.discount_cents,
        points_cents: priced.points_cents,
        total_cents: priced.total_cents,
        refunded_cents: 0,
        placed_at: program.now().to_json_text()?,
        shipping_discount_cents: priced.shipping_discount_cents,
        points_redeemed: priced.points_redeemed,
        points_earned: priced.points_earned,
        revision: 1,
        is_imported: false,
        attributes,
    };
    events::order_placed(program, order_id, member, &encode(&row)?)
}
