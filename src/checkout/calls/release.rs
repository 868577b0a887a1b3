//! Ends reservations, and gives back what they hold.

use super::order_id::{self, IdOwner, LockedReservation};
use crate::checkout::reservation::{Reservation, ReservationStatus};
use crate::checkout::store::reservations;
use crate::counters::{Claim, Counters, reserved};
use crate::document::Id;
use crate::error::{Error, Result};
use crate::points;
use crate::program::Program;

/// Says whether it ended a live reservation.
pub fn release(program: &Program, order_id: &Id) -> Result<bool> {
    let reservation = match order_id::lock_owner(program, order_id)? {
        Some(IdOwner::Reservation(locked)) if locked.is_live => locked.reservation,
        Some(IdOwner::Reservation(_)) | None => return Ok(false),
        Some(IdOwner::Order(_)) => {
            return Err(Error::refused("placed", format!("order {order_id} has been placed"))
                .hint("loyalty.cancel_order undoes an order."));
        }
    };
    if let Some(member) = &reservation.member {
        points::reservations::replace(program, member, reservation.points, None)?;
    }
    Counters::new(program).give_back(reserved::delete(program, order_id)?)?;
    reservations::close(program, order_id, ReservationStatus::Released)?;
    Ok(true)
}

/// Closes a reservation that is no longer live, so that its id can go to an imported order. It gives the claims that
/// the reservation still had. The caller must give those back together with its own, to keep the order of locks.
pub fn close_for_import(program: &Program, ended: &LockedReservation) -> Result<Vec<Claim>> {
    let Reservation { order_id, member, points, .. } = &ended.reservation;
    if let Some(member) = member {
        points::reservations::replace(program, member, *points, None)?;
    }
    reservations::close(program, order_id, ended.status_if_replaced())?;
    reserved::delete(program, order_id)
}

/// Gives back the claims of up to `max_orders` lapsed reservations, and gives their number. Their points have
/// returned by themselves, so it locks no member.
pub fn expire(program: &Program, max_orders: i64) -> Result<i64> {
    let order_ids = reservations::expire(program, max_orders)?;
    Counters::new(program).give_back(reserved::delete_all(program, &order_ids)?)?;
    Ok(order_ids.len() as i64)
}
