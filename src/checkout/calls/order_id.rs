//! Takes an order's id, or finds out what has it.
//!
//! The first call under an id takes it by inserting a cart, which only `purge` deletes. If that call reserves, the
//! reservation's row is the id's lock from then on, and every call that changes what has the id updates that row.

use super::look_up;
use super::referrers::{lock_in_order, referrers_in_cart, referrers_of};
use super::repeat::repeat;
use super::total_check::check_total;
use crate::checkout::order::{Order, Revision};
use crate::checkout::priced_cart::PricedCart;
use crate::checkout::reservation::{Reservation, ReservationStatus};
use crate::checkout::store::{carts, orders, reservations};
use crate::document::Id;
use crate::error::{Error, Result};
use crate::money::Cents;
use crate::pg::check_interrupts;
use crate::pricing::cart::Cart;
use crate::program::Program;

/// What has an id.
pub enum IdOwner {
    Order(Box<Order>),
    /// The id is no order's. The reservation may have ended.
    Reservation(Box<LockedReservation>),
}

/// A reservation whose row and whose member are locked.
pub struct LockedReservation {
    pub reservation: Reservation,
    /// It has not ended, and neither the caller's clock nor its member's clock has reached its deadline.
    pub is_live: bool,
}

impl LockedReservation {
    /// The status that the reservation ends with if an order with another cart takes its id.
    pub fn status_if_replaced(&self) -> ReservationStatus {
        match self.reservation.status {
            ReservationStatus::Reserved if self.is_live => ReservationStatus::Released,
            ReservationStatus::Reserved => ReservationStatus::Expired,
            ended => ended,
        }
    }

    /// If the reservation is live and `cart` repeats its cart, gives the index in its cart of each of `cart`'s lines.
    fn repeated_by(&self, program: &Program, cart: &Cart) -> Result<Option<Vec<usize>>> {
        if !self.is_live {
            return Ok(None);
        }
        let first_cart = carts::read(program, Revision::first(&self.reservation.order_id))?;
        look_up::repeated_lines(
            program,
            cart,
            &Cart::parse_stored(first_cart.as_json())?,
            self.reservation.currency,
        )
    }
}

/// What came of taking an id for a cart that is to be placed or reserved.
pub enum TakenId {
    /// The call is a repeat, and has this result.
    Repeat(Box<PricedCart>),
    /// The cart is to be priced. It takes the place of any reservation that had the id.
    ForCart { replaced: Option<Box<LockedReservation>> },
}

/// Takes the id, unless `cart` repeats the order or the live reservation that has it. `repeat_reservation` does what
/// the call does with such a reservation, and gives `None` if it turns out to have lapsed.
pub fn take_or_repeat(
    program: &Program,
    order_id: &Id,
    cart: &Cart,
    referrers: &[String],
    expected_total: Option<Cents>,
    repeat_reservation: impl FnOnce(&Reservation) -> Result<Option<PricedCart>>,
) -> Result<TakenId> {
    let locked = match take(program, order_id, cart, referrers)? {
        None => return Ok(TakenId::ForCart { replaced: None }),
        Some(IdOwner::Order(order)) => {
            return Ok(TakenId::Repeat(
                repeat(program, order_id, &order, Some(cart), expected_total)?.into(),
            ));
        }
        Some(IdOwner::Reservation(locked)) => locked,
    };
    if let Some(first_indexes) = locked.repeated_by(program, cart)?
        && let Some(mut priced) = repeat_reservation(&locked.reservation)?
    {
        priced.rearrange_lines(&first_indexes, check_interrupts);
        check_total(order_id, &priced, expected_total, &[])?;
        return Ok(TakenId::Repeat(priced.into()));
    }
    Ok(TakenId::ForCart { replaced: Some(locked) })
}

/// Takes a new id by storing `cart` under it, and gives `None`. For an id that was used before, it gives the owner.
/// If that is a reservation, the cart's member and its `referrers` are locked with it.
pub fn take(program: &Program, order_id: &str, cart: &Cart, referrers: &[String]) -> Result<Option<IdOwner>> {
    if carts::insert_if_free(program, Revision::first(order_id), cart)? {
        return Ok(None);
    }
    if let Some(order) = orders::find(program, order_id)? {
        return Ok(Some(IdOwner::Order(Box::new(order))));
    }
    let new_cart = Some(NewCart { cart, has_referrers: !referrers.is_empty() });
    if let Some(owner) = lock_owner_for(program, order_id, new_cart)? {
        return Ok(Some(owner));
    }
    // `purge` has just freed the id, and another call may take it first.
    if carts::insert_if_free(program, Revision::first(order_id), cart)? {
        return Ok(None);
    }
    let owner = lock_owner_for(program, order_id, new_cart)?
        .ok_or_else(|| Error::damaged("a stored cart has no order and no reservation"))?;
    Ok(Some(owner))
}

/// A cart that may take a reservation's place.
#[derive(Clone, Copy)]
struct NewCart<'a> {
    cart: &'a Cart<'a>,
    has_referrers: bool,
}

/// Finds what has an id. With a reservation it locks that reservation's member and referrers.
pub fn lock_owner(program: &Program, order_id: &str) -> Result<Option<IdOwner>> {
    lock_owner_for(program, order_id, None)
}

/// As `lock_owner`. With a reservation it locks the member and the referrers of `new_cart` too.
fn lock_owner_for(program: &Program, order_id: &str, new_cart: Option<NewCart>) -> Result<Option<IdOwner>> {
    let reservation = reservations::lock(program, order_id)?;
    let is_open = reservation.as_ref().is_some_and(|found| found.status == ReservationStatus::Reserved);
    if !is_open && let Some(order) = orders::find(program, order_id)? {
        return Ok(Some(IdOwner::Order(Box::new(order))));
    }
    let Some(reservation) = reservation else { return Ok(None) };

    let referrals = reservation.perks()?.referrals;
    let referrers = || {
        let mut referrers = referrers_of(program, &referrals)?;
        if let Some(NewCart { cart, has_referrers: true }) = new_cart {
            referrers.extend(referrers_in_cart(program, cart)?);
        }
        Ok::<_, Error>(referrers)
    };
    let members = [reservation.member.as_deref(), new_cart.and_then(|new| new.cart.member.as_deref())];
    let lock = lock_in_order(program, members, referrers()?, referrers)?;
    let clock = lock.map_or(program.now(), |lock| lock.clock.max(program.now()));
    let is_live = is_open && clock < reservation.expires_at;
    Ok(Some(IdOwner::Reservation(Box::new(LockedReservation { reservation, is_live }))))
}
