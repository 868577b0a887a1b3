//! Turns a reservation into an order, at exactly the reserved amounts.

use super::cart_member::{CartMember, LockedFor};
use super::order_id::{self, IdOwner, LockedReservation};
use super::placed_event;
use super::repeat::repeat;
use super::steps::{change_every_claim, settle};
use super::total_check::check_total;
use crate::checkout::order::{OrderHeader, Revision};
use crate::checkout::priced_cart::PricedCart;
use crate::checkout::reservation::{Reservation, ReservationStatus, ReservedBill};
use crate::checkout::store::{carts, orders, reservations};
use crate::counters::reserved;
use crate::document::{Id, Json, JsonBuf};
use crate::error::{Error, Result, quoted};
use crate::money::Cents;
use crate::points;
use crate::pricing::cart::Cart;
use crate::pricing::reserved::RefusedRule;
use crate::pricing::store::applications::NewApplications;
use crate::program::Program;

/// What confirming does with a reservation that has lapsed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfLapsed {
    Refuse,
    /// Confirms it if all of its uses and points can be taken again.
    TakeAgain,
}

pub fn confirm(
    program: &Program,
    order_id: &Id,
    expected_total: Option<Cents>,
    if_lapsed: IfLapsed,
) -> Result<PricedCart> {
    let LockedReservation { reservation, is_live } = match order_id::lock_owner(program, order_id)? {
        None => return Err(Error::not_found(format!("reservation {order_id} does not exist"))),
        Some(IdOwner::Order(order)) => return repeat(program, order_id, &order, None, expected_total),
        Some(IdOwner::Reservation(locked)) => *locked,
    };
    if reservation.status == ReservationStatus::Released {
        return Err(Error::refused("released", format!("reservation {order_id} has been released"))
            .hint("Reserve or place the cart again."));
    }
    let priced = match if_lapsed {
        // If a claim is missing, the next arm raises an error, which undoes `make_lasting` with no subtransaction.
        IfLapsed::Refuse
            if is_live && reserved::make_lasting(program, order_id)? == reservation.claim_count =>
        {
            record(program, &reservation, reservation.bill()?)?
        }
        IfLapsed::Refuse => {
            return Err(expired(&reservation)
                .hint(r#"If it has been paid for, confirm it with the option {"late": true}."#));
        }
        IfLapsed::TakeAgain => {
            let in_time = if is_live { confirm_live(program, &reservation)? } else { None };
            in_time.map_or_else(|| confirm_late(program, &reservation), Ok)?
        }
    };
    check_total(order_id, &priced, expected_total, &[])?;
    Ok(priced)
}

/// Confirms a live reservation. Gives `None`, and changes nothing, if a call with a later clock has found it lapsed.
pub(super) fn confirm_live(program: &Program, reservation: &Reservation) -> Result<Option<PricedCart>> {
    let order_id = &reservation.order_id;
    if !change_every_claim(program, reservation, || reserved::make_lasting(program, order_id))? {
        return Ok(None);
    }
    record(program, reservation, reservation.bill()?).map(Some)
}

fn confirm_late(program: &Program, reservation: &Reservation) -> Result<PricedCart> {
    let order_id = &reservation.order_id;
    let mut bill = reservation.bill()?;
    let refused = |cause: String| expired(reservation).detail(cause).hint("Quote the cart again.");
    if let Some((member, held)) = reservation.member.as_deref().zip(reservation.points) {
        let spendable = points::reservations::spendable_with(program, member, held)?;
        if spendable < held.points {
            return Err(refused(format!("it needs {} points, and the member has {spendable}", held.points)));
        }
    }
    let cart_document = carts::read(program, Revision::first(order_id))?;
    let cart = Cart::parse_stored(cart_document.as_json())?;
    let mut live = CartMember::new(program, &cart, program.now(), Some(reservation))?
        .locked(order_id, LockedFor::Order)?
        .into_live()?;
    if let Some(RefusedRule { name, miss }) = live.claim_again(&mut bill.applications)? {
        return Err(refused(format!("{name} cannot be used again ({})", miss.reason())));
    }
    record(program, reservation, bill)
}

/// Writes the order, moves its points and gives its perks. Its uses are counted already.
fn record(program: &Program, reservation: &Reservation, bill: ReservedBill) -> Result<PricedCart> {
    let (order_id, member) = (&reservation.order_id, reservation.member.as_deref());
    let packed = NewApplications::of_reserved(&bill.applications, bill.shares())
        .pack_or_insert(program, order_id, member)?;
    let header = OrderHeader { order_id, member, attributes: bill.attributes.as_ref() };
    orders::insert(program, header, &bill.priced, bill.earning.as_ref(), &bill.perks, &bill.terms, &packed)?;
    reservations::close(program, order_id, ReservationStatus::Confirmed)?;
    let attributes = bill.attributes.as_ref().map_or(Json::EMPTY_OBJECT, JsonBuf::as_json);
    placed_event::announce(program, order_id, member, attributes, &bill.priced)?;
    settle(program, order_id, member, reservation.points, &bill.priced, &bill.perks)?;
    Ok(bill.priced)
}

fn expired(reservation: &Reservation) -> Error {
    let (order_id, deadline) = (quoted(&reservation.order_id), reservation.expires_at);
    Error::refused("expired", format!("reservation {order_id} expired at {deadline}"))
}
