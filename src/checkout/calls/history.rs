//! Works out an order's position from its movements, of which only some are stored.

use super::look_up;
use crate::checkout::movement::breakdown::{Breakdown, BreakdownSum};
use crate::checkout::movement::unrecorded::derive_movements;
use crate::checkout::movement::{Movement, MovementKind};
use crate::checkout::order::{Earning, Order, Revision};
use crate::checkout::store::{movements, refunds};
use crate::error::Result;
use crate::pg::check_interrupts;
use crate::pricing::cart::Cart;
use crate::program::Program;

/// What a change to an order starts from.
pub struct History {
    pub earning: Earning,
    /// The position in which the order's latest revision was priced.
    pub placed: Breakdown,
    /// The position now.
    pub position: Breakdown,
    /// The sequence of the movement that is about to be made.
    pub next_sequence: i32,
}

impl History {
    /// `cart` is the order's own.
    pub fn read(program: &Program, order_id: &str, order: &Order, cart: &Cart) -> Result<Self> {
        let priced = look_up::latest_result(program, order_id, order, cart)?;
        let placed = Breakdown::of_priced(cart, &priced);
        let (mut sum, mut last_sequence) = (BreakdownSum::new(placed.emptied()), 0);
        each_derived(program, order_id, order, &placed, |movement| {
            sum.add(&movement.amounts);
            last_sequence = movement.sequence;
            Ok(())
        })?;
        let last_sequence = movements::add_to(program, order_id, &mut sum)?.unwrap_or(last_sequence);
        let earning = order.earning(cart, &priced);
        Ok(Self { earning, placed, position: sum.into_own_lines(), next_sequence: last_sequence + 1 })
    }

    /// Stores the movements that were derived from the order's first revision, which an amendment is about to replace.
    pub fn store_derived(&self, program: &Program, order_id: &str, order: &Order) -> Result<()> {
        each_derived(program, order_id, order, &self.placed, |movement| {
            movements::insert(program, Revision::first(order_id), &movement)
        })
    }
}

/// Visits the movements that are not stored: the placing of an order, and the refunds that 0.1.0 made.
pub(super) fn each_derived(
    program: &Program,
    order_id: &str,
    order: &Order,
    placed: &Breakdown,
    mut each: impl FnMut(Movement) -> Result<()>,
) -> Result<()> {
    if order.revision > 1 || order.is_imported {
        return Ok(());
    }
    each(Movement::first(MovementKind::Placed, order.placed_at, placed))?;
    if order.refunded.quantities.is_empty() {
        return Ok(());
    }
    derive_movements(placed, &refunds::unrecorded(program, order_id)?)
        .inspect(|_| check_interrupts())
        .try_for_each(each)
}
