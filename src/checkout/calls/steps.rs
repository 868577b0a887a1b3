//! The steps that an order goes through: price, claim, record, settle and give back. A call puts together those that
//! it needs.
//!
//! Every call takes its locks in one order, so that no two can deadlock: the order's id, the member, the reserved
//! claims, the counters.

use super::cart_member::{CartMember, LockedFor};
use super::quote::Bill;
use crate::checkout::movement::breakdown::Breakdown;
use crate::checkout::movement::{Movement, MovementKind};
use crate::checkout::order::{
    Earning, Order, OrderHeader, OrderState, PricingTerms, Refunded, Revision, stored_attributes,
};
use crate::checkout::priced_cart::PricedCart;
use crate::checkout::reservation::{Reservation, ReservationStatus, ReservedBill};
use crate::checkout::store::{carts, movements, orders, reservations, revisions};
use crate::counters::{Claim, Counters, reserved};
use crate::document::Id;
use crate::error::{Error, Result};
use crate::pg::Ending;
use crate::points;
use crate::points::orders::OrderChange;
use crate::points::reservations::ReservedPoints;
use crate::pricing::book::Book;
use crate::pricing::cart::Cart;
use crate::pricing::counting::ClaimedPricing;
use crate::pricing::engine::Pricing;
use crate::pricing::live::Live;
use crate::pricing::reserved::ReservedApplication;
use crate::pricing::store::applications::{self, NewApplications};
use crate::program::Program;
use crate::time::Timestamp;

/// A cart on its way to becoming an order or a reservation.
pub struct Checkout<'a> {
    program: &'a Program<'a>,
    order_id: &'a str,
    cart: &'a Cart<'a>,
    /// The reservation that had the id. The cart can have what that reservation holds.
    replaced: Option<&'a Reservation>,
    live: Live<'a, CartMember<'a>>,
}

impl<'a> Checkout<'a> {
    /// Locks the cart's member. The caller has taken the order's id, or has locked the reservation that is `replaced`.
    pub fn begin(
        program: &'a Program,
        order_id: &'a Id,
        cart: &'a Cart,
        locked_for: LockedFor,
        replaced: Option<&'a Reservation>,
    ) -> Result<Self> {
        require_lines(order_id, cart)?;
        if let Some(replaced) = replaced {
            carts::replace(program, order_id, cart)?;
            if let Some(member) =
                replaced.member.as_deref().filter(|&name| cart.member.as_deref() != Some(name))
            {
                points::reservations::replace(program, member, replaced.points, None)?;
            }
        }
        let member = CartMember::new(program, cart, program.now(), replaced)?.locked(order_id, locked_for)?;
        Ok(Self { program, order_id, cart, replaced, live: member.into_live()? })
    }

    /// `None` for a guest's cart.
    pub fn member_clock(&self) -> Option<Timestamp> {
        self.live.member.lock().map(|lock| lock.clock)
    }

    /// Prices the cart, and claims a use of each rule and code that applies. If another order takes a last use
    /// first, the cart is priced again without that rule.
    pub fn price_and_claim<'r>(&mut self, book: &'r Book) -> Result<ClaimedPricing<'r>> {
        loop {
            let pricing = self.live.price(book)?;
            if let Some(claimed) = self.live.claim(pricing)? {
                return Ok(claimed);
            }
        }
    }

    /// `book` is the one that priced the cart.
    pub fn terms(&self, book: &Book) -> PricingTerms {
        PricingTerms {
            priced_at: self.program.now(),
            last_rule_id: book.last_rule_id,
            settings_version: self.program.version(),
            status: self.live.member.locked_status(),
        }
    }

    /// Stores the applications and the amounts.
    pub fn record(&mut self, claimed: ClaimedPricing, terms: &PricingTerms) -> Result<PricedCart> {
        let Self { program, order_id, cart, live, .. } = self;
        record(program, order_id, cart, claimed, terms, |pricing| Bill::new(live, cart, pricing))
    }

    /// Takes the points that the order redeems from the member, and credits those that it earns.
    pub fn settle(&self, priced: &PricedCart) -> Result<()> {
        let Some(member) = &self.cart.member else { return Ok(()) };
        settle(self.program, self.order_id, member, self.replaced_points(member), priced)
    }

    /// In place of `record` and `settle`: stores a reservation, which holds the uses and the points until `deadline`.
    pub fn reserve(
        &mut self,
        claimed: ClaimedPricing,
        terms: PricingTerms,
        deadline: Timestamp,
    ) -> Result<PricedCart> {
        let (program, member) = (self.program, self.cart.member.as_deref());
        let claim_count = reserved::insert(program, self.order_id, claimed.claims(), deadline)?;
        let applications = ReservedApplication::all_of(&claimed);
        let Bill { priced, earning } = Bill::new(&mut self.live, self.cart, claimed.pricing)?;
        let points = self.live.member.lock().filter(|_| priced.points_redeemed > 0).map(|lock| {
            ReservedPoints { points: priced.points_redeemed, deadline, number: lock.reservation_count }
        });
        if let Some(member) = member {
            points::reservations::replace(program, member, self.replaced_points(member), points)?;
        }
        let bill =
            ReservedBill { priced, earning, terms, applications, attributes: stored_attributes(self.cart)? };
        let reservation = Reservation {
            order_id: self.order_id.to_owned(),
            status: ReservationStatus::Reserved,
            member: member.map(str::to_owned),
            currency: bill.priced.currency,
            reserved_at: program.now(),
            expires_at: deadline,
            claim_count,
            points,
            packed_bill: Some(bill.pack()?),
        };
        match self.replaced {
            None => reservations::insert(program, &reservation, &bill)?,
            Some(_) => reservations::replace(program, &reservation, &bill)?,
        }
        Ok(bill.priced)
    }

    fn replaced_points(&self, member: &str) -> Option<ReservedPoints> {
        self.replaced.and_then(|replaced| replaced.points_of(member))
    }
}

pub fn require_lines(order_id: &Id, cart: &Cart) -> Result<()> {
    if cart.lines.is_empty() {
        return Err(Error::refused("empty_cart", format!("order {order_id} has no lines")));
    }
    Ok(())
}

/// Stores a new order's applications, and the amounts that `bill` makes of its pricing.
pub fn record(
    program: &Program,
    order_id: &str,
    cart: &Cart,
    claimed: ClaimedPricing,
    terms: &PricingTerms,
    bill: impl FnOnce(Pricing) -> Result<Bill>,
) -> Result<PricedCart> {
    let member = cart.member.as_deref();
    let packed = NewApplications::of_claimed(&claimed).pack_or_insert(program, order_id, member)?;
    let Bill { priced, earning } = bill(claimed.pricing)?;
    let attributes = stored_attributes(cart)?;
    let header = OrderHeader { order_id, member, attributes: attributes.as_ref() };
    orders::insert(program, header, &priced, earning.as_ref(), terms, &packed)?;
    Ok(priced)
}

/// Marks a recorded order as imported, and stores its first movement, which is dated now and not when it was placed.
pub fn record_import(program: &Program, order_id: &str, cart: &Cart, priced: &PricedCart) -> Result<()> {
    orders::mark_imported(program, order_id)?;
    let movement =
        Movement::first(MovementKind::Imported, program.now(), &Breakdown::of_priced(cart, priced));
    movements::insert(program, Revision::first(order_id), &movement)
}

/// Takes the points that an order redeems, first from those that are `reserved`, and credits those that it earns.
pub fn settle(
    program: &Program,
    order_id: &str,
    member: &str,
    reserved: Option<ReservedPoints>,
    priced: &PricedCart,
) -> Result<()> {
    let (redeemed, earned) = (priced.points_redeemed, priced.points_earned);
    match reserved {
        Some(reserved) => points::reservations::settle(program, member, order_id, reserved, redeemed, earned),
        None => points::orders::settle(program, member, order_id, redeemed, earned),
    }
}

/// Runs `write`, which changes a reservation's claims and gives their number. If any claim is missing, a call with a
/// later clock has found the reservation lapsed. The write is then undone, and this gives false.
pub fn on_every_claim(
    program: &Program,
    reservation: &Reservation,
    write: impl FnOnce() -> Result<u64>,
) -> Result<bool> {
    if reservation.claim_count == 0 {
        return Ok(true);
    }
    program.db.subtransaction(|| {
        Ok(if write()? == reservation.claim_count { Ending::Keep(true) } else { Ending::Undo(false) })
    })
}

/// An amendment or a refund of an order that the caller has locked.
pub struct Change<'a> {
    pub program: &'a Program<'a>,
    pub order_id: &'a str,
    pub key: &'a str,
    /// As it was before the change.
    pub order: &'a Order,
    /// That of the change's movement.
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
    pub fn settle(&self, program: &Program, member: &str, redeemed: i64, earned: i64) -> Result<()> {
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
