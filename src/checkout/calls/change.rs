//! The steps that amending and refunding share. They lock in the order that `steps` gives.

use crate::checkout::movement::breakdown::Breakdown;
use crate::checkout::movement::{Movement, MovementKind};
use crate::checkout::order::{Earning, Order, OrderState, Refunded, Revision, stored_attributes};
use crate::checkout::priced_cart::PricedCart;
use crate::checkout::store::{carts, movements, orders, revisions};
use crate::counters::{Claim, Counters};
use crate::error::Result;
use crate::points;
use crate::points::orders::{EarnedPoints, OrderChange};
use crate::pricing::cart::Cart;
use crate::pricing::counting::ClaimedPricing;
use crate::pricing::store::applications::{self, NewApplications};
use crate::program::Program;

/// An amendment or a refund of an order that the caller has locked.
pub struct Change<'a> {
    pub program: &'a Program<'a>,
    pub order_id: &'a str,
    pub key: &'a str,
    /// The order as it was before the change.
    pub order: &'a Order,
    /// The sequence number that the change's movement gets.
    pub sequence: i32,
}

impl Change<'_> {
    /// Reverses the order's applications, and gives the claims that would give their uses back.
    pub fn reverse_applications(&self) -> Result<Vec<Claim>> {
        applications::reverse(self.program, self.order_id, self.order.revision)
    }

    pub fn give_back_uses(&self) -> Result<()> {
        Counters::new(self.program).give_back(self.reverse_applications()?)
    }

    /// Stores the applications of the order's next revision.
    pub fn record_applications(&self, cart: &Cart, claimed: &ClaimedPricing) -> Result<()> {
        let (revision, member) = (self.next_revision().number, cart.member.as_deref());
        NewApplications::of_claimed(claimed).insert(self.program, self.order_id, revision, member)
    }

    /// Moves the locked member's points by these differences, under the settings that `program` has.
    pub fn settle(&self, program: &Program, member: &str, redeemed: i64, earned: EarnedPoints) -> Result<()> {
        let &Self { order_id, key, order, .. } = self;
        let change = OrderChange { order_id, key, placed_at: order.placed_at, redeemed, earned };
        points::orders::revise(program, member, &change)
    }

    /// Stores the cart and the amounts of the order's next revision.
    pub fn record_revision(&self, cart: &Cart, priced: &PricedCart, earning: Option<&Earning>) -> Result<()> {
        carts::insert_if_free(self.program, self.next_revision(), cart)?;
        revisions::replace(self.program, self.next_revision(), stored_attributes(cart)?, priced, earning)
    }

    /// Stores the change's movement, and where it leaves the order.
    pub fn record_movement(
        &self,
        kind: MovementKind,
        amounts: Breakdown,
        refunded: &Refunded,
        state: OrderState,
    ) -> Result<()> {
        let &Self { program, order_id, key, order, sequence } = self;
        let revision = match kind {
            MovementKind::Amended => self.next_revision(),
            _ => Revision { order_id, number: order.revision },
        };
        let movement = Movement { sequence, kind, key: Some(key), occurred_at: program.now(), amounts };
        movements::insert(program, revision, &movement)?;
        orders::update_refunded(program, order_id, refunded, state)
    }

    fn next_revision(&self) -> Revision<'_> {
        Revision { order_id: self.order_id, number: self.order.revision + 1 }
    }
}
