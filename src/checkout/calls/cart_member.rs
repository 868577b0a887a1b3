//! Answers what pricing asks about a cart's member, from points, eligibility and past orders. Each answer is read
//! when it is first needed.

use foldhash::HashMap;

use crate::checkout::order::base_rate;
use crate::checkout::reservation::Reservation;
use crate::checkout::store::{orders, reservations};
use crate::document::Currency;
use crate::eligibility::orders::{CartEligibility, judge};
use crate::error::{Error, Result};
use crate::money::Cents;
use crate::points;
use crate::points::orders::{
    MemberLock, MemberStanding, lock_member, lock_member_to_reserve, read_member, standing_then,
};
use crate::pricing::cart::{Cart, Facts};
use crate::pricing::engine::PointsTerms;
use crate::pricing::live::{self, Live};
use crate::pricing::miss::{Miss, Stop};
use crate::program::Program;
use crate::time::Timestamp;

/// What a locked member's cart is to become.
#[derive(Clone, Copy)]
pub enum LockedFor {
    Order,
    Reservation,
}

/// The order that a cart is to amend. It does not count as an earlier order of its member.
#[derive(Clone, Copy)]
pub struct AmendedOrder<'a> {
    pub order_id: &'a str,
    /// The status that the member had when the order was first priced.
    pub status: Option<&'a str>,
    /// The program with the settings that it had then.
    pub program_then: &'a Program<'a>,
    /// The points that the order has redeemed and not given back.
    pub points_spent: i64,
}

pub struct CartMember<'a> {
    program: &'a Program<'a>,
    cart: &'a Cart<'a>,
    priced_at: Timestamp,
    /// The reservation that the cart would replace. Its uses and points count as free.
    replaced: Option<&'a Reservation>,
    amended: Option<AmendedOrder<'a>>,
    /// `None` for a quote, whose eligibility decisions are not recorded.
    order_id: Option<&'a str>,
    /// `None` for a quote, and for a guest.
    lock: Option<MemberLock>,
    standing: Option<MemberStanding>,
    has_live_reservation: Option<bool>,
    eligibility_by_binding: HashMap<String, CartEligibility>,
}

impl<'a> CartMember<'a> {
    /// The member as a quote sees them, with no lock.
    pub fn new(
        program: &'a Program,
        cart: &'a Cart,
        priced_at: Timestamp,
        replaced: Option<&'a Reservation>,
    ) -> Result<Self> {
        if cart.member.is_none() && cart.redeem_points.0 > 0 {
            return Err(Error::invalid("cart redeem_points needs a member, and the cart has none"));
        }
        Ok(Self {
            program,
            cart,
            priced_at,
            replaced,
            amended: None,
            order_id: None,
            lock: None,
            standing: None,
            has_live_reservation: None,
            eligibility_by_binding: HashMap::default(),
        })
    }

    /// Locks the member, so that no other order of theirs is reserved, placed or refunded until the transaction ends.
    /// That is what makes `first_order` and `per_member_limit` exact.
    pub fn locked(mut self, order_id: &'a str, locked_for: LockedFor) -> Result<Self> {
        self.order_id = Some(order_id);
        if let Some(member) = &self.cart.member {
            self.lock = Some(match locked_for {
                LockedFor::Order => lock_member(self.program, member)?,
                LockedFor::Reservation => lock_member_to_reserve(self.program, member)?,
            });
            self.standing(member)?;
        }
        Ok(self)
    }

    pub fn lock(&self) -> Option<MemberLock> {
        self.lock
    }

    /// Begins the pricing of the member's cart.
    pub fn into_live(self) -> Result<Live<'a, Self>> {
        let replaced = self.replaced_order_id();
        let mut live = Live::new(self.program, self.cart, self.priced_at, self)?;
        if let Some(order_id) = replaced {
            live.replace_reservation(order_id);
        }
        Ok(live)
    }

    /// Answers on the terms of `order`, which the cart is to amend.
    pub fn amending(self, order: AmendedOrder<'a>) -> Self {
        Self { amended: Some(order), ..self }
    }

    /// `None` where no points move: for a guest, and in another currency than the program's.
    pub fn standing_in(&mut self, currency: Currency) -> Result<Option<&MemberStanding>> {
        let program = self.amended.map_or(self.program, |order| order.program_then);
        match &self.cart.member {
            Some(member) if currency == program.currency() => self.standing(member).map(Some),
            _ => Ok(None),
        }
    }

    /// The status of a member who has been locked.
    pub fn locked_status(&self) -> Option<String> {
        self.standing.as_ref().and_then(|standing| standing.status.clone())
    }

    fn standing(&mut self, member: &str) -> Result<&MemberStanding> {
        let standing = match (self.standing.take(), self.amended) {
            (Some(known), _) => known,
            (None, Some(order)) => {
                standing_then(order.program_then, member, order.status, order.points_spent)?
            }
            (None, None) => read_member(
                self.program,
                member,
                self.replaced.and_then(|replaced| replaced.points_of(member)),
            )?,
        };
        Ok(self.standing.insert(standing))
    }

    fn replaced_order_id(&self) -> Option<&'a str> {
        self.replaced.map(|replaced| replaced.order_id.as_str())
    }

    fn has_live_reservation(&mut self, member: &str) -> Result<bool> {
        if let Some(known) = self.has_live_reservation {
            return Ok(known);
        }
        if let Some(lock) = self.lock {
            if lock.reservation_count == 0 {
                return Ok(false);
            }
            // This order may get a use that a lapsed reservation had. Moving the member's clock past its deadline
            // keeps a call whose own clock is behind from confirming it.
            if reservations::has_lapsed_since(self.program, member, lock.clock)? {
                points::reservations::advance_clock(self.program, member)?;
            }
        }
        let count = reservations::count_live(self.program, member, self.replaced_order_id(), None, 1)?;
        Ok(*self.has_live_reservation.insert(count > 0))
    }
}

impl live::MemberLookup for CartMember<'_> {
    fn has_an_order(&mut self, member: &str) -> Result<bool> {
        let except = self.amended.map(|order| order.order_id);
        Ok(orders::member_has_an_order(self.program, member, except)? || self.has_live_reservation(member)?)
    }

    fn reserved_uses(&mut self, member: &str, rule_name: &str, most: i64) -> Result<i64> {
        if !self.has_live_reservation(member)? {
            return Ok(0);
        }
        reservations::count_live(self.program, member, self.replaced_order_id(), Some(rule_name), most)
    }

    fn status(&mut self, member: &str) -> Result<Option<&str>> {
        match self.amended {
            Some(order) => Ok(order.status),
            None => Ok(self.standing(member)?.status.as_deref()),
        }
    }

    fn points_terms(&mut self, member: &str, redeemable: Cents) -> Result<PointsTerms> {
        let offered = self.cart.redeem_points.0;
        let standing = self.standing(member)?;
        // If the points cannot pay, making the bill raises the error. An explanation makes no bill, and goes on.
        let paid_by_points =
            standing.redemption(offered, redeemable).map_or(0, |redemption| redemption.cents);
        Ok(PointsTerms { rate: base_rate(standing.earning_rate), paid_by_points, allowances: Vec::new() })
    }

    fn is_eligible(&mut self, member: &str, binding: &str) -> Result<(), Stop> {
        if !self.eligibility_by_binding.contains_key(binding) {
            let facts = self.cart.facts.and_then(Facts::plain);
            let eligibility = judge(self.program, binding, member, facts, self.priced_at, self.order_id)?;
            self.eligibility_by_binding.insert(binding.to_owned(), eligibility);
        }
        match self.eligibility_by_binding.get(binding) {
            Some(CartEligibility::Eligible) => Ok(()),
            Some(CartEligibility::Suspended) => Err(Miss::Suspended.into()),
            _ => Err(Miss::NotEligible.into()),
        }
    }
}
