//! Reserves an order, or extends its reservation.

use super::cart_member::LockedFor;
use super::order_id::{self, TakenId};
use super::quote;
use super::steps::{Checkout, change_every_claim};
use super::total_check::{check_total, misses_to_name};
use crate::checkout::priced_cart::PricedCart;
use crate::checkout::reservation::Reservation;
use crate::checkout::store::reservations;
use crate::counters::reserved;
use crate::document::Id;
use crate::error::{Error, Result};
use crate::money::Cents;
use crate::points;
use crate::points::reservations::ReservedPoints;
use crate::pricing::cache;
use crate::pricing::cart::Cart;
use crate::program::Program;
use crate::time::{Calendar, Interval, Timestamp};

/// A reservation lasts at most so many days from its pricing, however often it is extended.
const MAX_DAYS: i64 = 90;

pub fn reserve(
    program: &Program,
    order_id: &Id,
    cart: &Cart,
    expected_total: Option<Cents>,
    ttl: Interval,
) -> Result<PricedCart> {
    quote::warn_of_misplaced_options(cart);
    let mut deadline = deadline_after(program, program.now(), ttl)?;
    // A write moves the call to a new snapshot, and the rules must be those of the program's token.
    let book = cache::book(program)?;
    let extend = |reservation: &_| extend(program, reservation, deadline);
    let replaced = match order_id::take_or_repeat(program, order_id, cart, &[], expected_total, extend)? {
        TakenId::Repeat(priced) => return Ok(*priced),
        TakenId::ForCart { replaced } => replaced.map(|locked| locked.reservation),
    };

    let mut checkout = Checkout::begin(program, order_id, cart, LockedFor::Reservation, replaced.as_ref())?;
    // A reservation is over once its member's clock has passed its deadline, so it must not start out that way.
    if let Some(clock) = checkout.member_clock().filter(|&clock| clock >= deadline) {
        deadline = deadline_after(program, clock, ttl)?;
    }
    let claimed = checkout.price_and_claim(&book)?;
    let missed = misses_to_name(&claimed.pricing, expected_total);
    let priced = checkout.reserve(claimed, checkout.terms(&book), deadline)?;
    check_total(order_id, &priced, expected_total, &missed)?;
    Ok(priced)
}

fn deadline_after(program: &Program, start: Timestamp, ttl: Interval) -> Result<Timestamp> {
    let deadline =
        program.zone().add_interval(start, ttl).map_err(|error| error.at("ttl is out of range:"))?;
    if deadline <= start || deadline > latest_deadline(program, start)? {
        return Err(Error::invalid(format!(
            "ttl must be positive and at most {MAX_DAYS} days, found one that ends at {deadline}"
        )));
    }
    Ok(deadline)
}

fn latest_deadline(program: &Program, priced_at: Timestamp) -> Result<Timestamp> {
    program.zone().add_months_and_days(priced_at, 0, MAX_DAYS)
}

/// Moves a live reservation's deadline toward `wanted`, and gives its first result. Gives `None`, and changes
/// nothing, if a call with a later clock has found the reservation lapsed.
fn extend(program: &Program, reservation: &Reservation, wanted: Timestamp) -> Result<Option<PricedCart>> {
    let order_id = &reservation.order_id;
    let deadline = wanted.min(latest_deadline(program, reservation.reserved_at)?).max(reservation.expires_at);
    if !change_every_claim(program, reservation, || reserved::set_deadline(program, order_id, deadline))? {
        return Ok(None);
    }
    if deadline > reservation.expires_at {
        let mut points = None;
        if let Some((member, held)) = reservation.member.as_deref().zip(reservation.points) {
            let number = points::orders::lock_member_to_reserve(program, member)?.reservation_count;
            points = Some(ReservedPoints { deadline, number, ..held });
            points::reservations::replace(program, member, Some(held), points)?;
        }
        reservations::set_deadline(program, order_id, deadline, points)?;
    }
    Ok(Some(PricedCart { replayed: true, ..reservation.bill()?.priced }))
}
