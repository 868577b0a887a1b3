//! The steps that an order goes through: price, claim, record and settle. A call puts together those that it needs.
//!
//! Every call takes its locks in one order, so that no two can deadlock: the order's id, the member and any
//! referrers by name, the codes that the order gave, the reserved claims, the counters.

use super::bill::Bill;
use super::cart_member::{CartMember, LockedFor};
use super::perks;
use crate::checkout::movement::breakdown::Breakdown;
use crate::checkout::movement::{Movement, MovementKind};
use crate::checkout::order::{OrderHeader, PricingTerms, Revision, stored_attributes};
use crate::checkout::perks::Perks;
use crate::checkout::priced_cart::PricedCart;
use crate::checkout::reservation::{Reservation, ReservationStatus, ReservedBill};
use crate::checkout::store::{carts, movements, orders, reservations};
use crate::counters::reserved;
use crate::document::Id;
use crate::error::{Error, Result};
use crate::pg::Ending;
use crate::points;
use crate::points::orders::EarnedPoints;
use crate::points::reservations::ReservedPoints;
use crate::pricing::book::Book;
use crate::pricing::cart::Cart;
use crate::pricing::counting::ClaimedPricing;
use crate::pricing::engine::Pricing;
use crate::pricing::live::Live;
use crate::pricing::reserved::ReservedApplication;
use crate::pricing::store::applications::NewApplications;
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
    pub fn record(&mut self, claimed: ClaimedPricing, terms: &PricingTerms) -> Result<Bill> {
        let Self { program, order_id, cart, live, .. } = self;
        record(program, order_id, cart, claimed, terms, |pricing| Bill::new(live, cart, pricing))
    }

    /// Moves the order's points, and gives its perks.
    pub fn settle(&self, bill: &Bill) -> Result<()> {
        let member = self.cart.member.as_deref();
        let reserved = member.and_then(|member| self.replaced_points(member));
        settle(self.program, self.order_id, member, reserved, &bill.priced, &bill.perks)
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
        let Bill { priced, earning, perks } = Bill::new(&mut self.live, self.cart, claimed.pricing)?;
        let points = self.live.member.lock().filter(|_| priced.points_redeemed > 0).map(|lock| {
            ReservedPoints { points: priced.points_redeemed, deadline, number: lock.reservation_count }
        });
        if let Some(member) = member {
            points::reservations::replace(program, member, self.replaced_points(member), points)?;
        }
        let bill = ReservedBill {
            priced,
            earning,
            perks,
            terms,
            applications,
            attributes: stored_attributes(self.cart)?,
        };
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
) -> Result<Bill> {
    let member = cart.member.as_deref();
    let packed = NewApplications::of_claimed(&claimed).pack_or_insert(program, order_id, member)?;
    let bill = bill(claimed.pricing)?;
    let attributes = stored_attributes(cart)?;
    let header = OrderHeader { order_id, member, attributes: attributes.as_ref() };
    orders::insert(program, header, &bill.priced, bill.earning.as_ref(), &bill.perks, terms, &packed)?;
    Ok(bill)
}

/// Marks a recorded order as imported, and stores its first movement, which is dated now and not when it was placed.
pub fn record_import(program: &Program, order_id: &str, cart: &Cart, priced: &PricedCart) -> Result<()> {
    orders::mark_imported(program, order_id)?;
    let movement =
        Movement::first(MovementKind::Imported, program.now(), &Breakdown::of_priced(cart, priced));
    movements::insert(program, Revision::first(order_id), &movement)
}

/// Takes the points that an order redeems, first from those that are `reserved`, credits those that it earns, and
/// gives its other perks.
pub fn settle(
    program: &Program,
    order_id: &str,
    member: Option<&str>,
    reserved: Option<ReservedPoints>,
    priced: &PricedCart,
    perks: &Perks,
) -> Result<()> {
    let (redeemed, from_rules) = (priced.points_redeemed, perks.bonus_points);
    let earned = EarnedPoints { for_status: priced.points_earned - from_rules, from_rules };
    match (member, reserved) {
        (Some(member), Some(held)) => {
            points::reservations::settle(program, member, order_id, held, redeemed, earned)?
        }
        (Some(member), None) => points::orders::settle(program, member, order_id, redeemed, earned)?,
        (None, _) => {}
    }
    perks::give(program, order_id, member, program.now(), perks)
}

/// Runs `write`, which changes a reservation's claims and gives their number. If any claim is missing, a call with a
/// later clock has found the reservation lapsed. The write is then undone, and this gives false.
pub fn change_every_claim(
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
