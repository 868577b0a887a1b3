//! Places an order, which is to reserve and confirm it at once.

use super::cart_member::LockedFor;
use super::order_id::{self, TakenId};
use super::referrers::{lock_with_referrers, referrers_in_cart};
use super::steps::Checkout;
use super::total_check::{check_total, misses_to_name};
use super::{confirm, placed_event, quote};
use crate::checkout::priced_cart::PricedCart;
use crate::checkout::store::reservations;
use crate::document::Id;
use crate::error::Result;
use crate::money::Cents;
use crate::pricing::cache;
use crate::pricing::cart::Cart;
use crate::program::Program;

pub fn place(
    program: &Program,
    order_id: &Id,
    cart: &Cart,
    expected_total: Option<Cents>,
) -> Result<PricedCart> {
    quote::warn_of_misplaced_options(cart);
    // A write moves the call to a new snapshot, and the rules must be those of the program's token.
    let book = cache::book(program)?;
    let referrers = if book.has_referrals { referrers_in_cart(program, cart)? } else { Vec::new() };
    let confirm = |reservation: &_| confirm::confirm_live(program, reservation);
    let replaced =
        match order_id::take_or_repeat(program, order_id, cart, &referrers, expected_total, confirm)? {
            TakenId::Repeat(priced) => return Ok(*priced),
            TakenId::ForCart { replaced } => replaced,
        };
    if let Some(locked) = &replaced {
        reservations::close(program, order_id, locked.status_if_replaced())?;
    }

    let replaced = replaced.map(|locked| locked.reservation);
    lock_with_referrers(program, cart.member.as_deref(), referrers, || referrers_in_cart(program, cart))?;
    let mut checkout = Checkout::begin(program, order_id, cart, LockedFor::Order, replaced.as_ref())?;
    let claimed = checkout.price_and_claim(&book)?;
    let missed = misses_to_name(&claimed.pricing, expected_total);
    let bill = checkout.record(claimed, &checkout.terms(&book))?;
    check_total(order_id, &bill.priced, expected_total, &missed)?;
    placed_event::announce(program, order_id, cart.member.as_deref(), &cart.attributes, &bill.priced)?;
    checkout.settle(&bill)?;
    Ok(bill.priced)
}
