//! Makes another cart an order's next revision, or says what that would come to.

use super::bill::Bill;
use super::cart_member::{AmendedOrder, CartMember, LockedFor};
use super::change::Change;
use super::history::History;
use super::referrers::{lock_with_referrers, referrers_in_cart, referrers_of};
use super::total_check::check_difference;
use super::{look_up, perks, quote, terms};
use crate::checkout::amendment::{Amendment, NewPosition, carried_over, check_cart, identifiers_changed};
use crate::checkout::movement::MovementKind;
use crate::checkout::movement::breakdown::Breakdown;
use crate::checkout::order::{Earning, Order, OrderState, PricingTerms, Revision};
use crate::checkout::perks::{Perks, Revocable};
use crate::checkout::store::movements::{self, StoredAmendment};
use crate::checkout::store::{orders, refunds, revisions};
use crate::document::Id;
use crate::error::{Error, Result};
use crate::events;
use crate::money::Cents;
use crate::points::orders::EarnedPoints;
use crate::pricing::amending::{Amending, RulesThen};
use crate::pricing::book::Book;
use crate::pricing::cache;
use crate::pricing::cart::Cart;
use crate::pricing::engine::Pricing;
use crate::pricing::identifiers;
use crate::pricing::store::applications;
use crate::pricing::store::issued::{self, GivenCode};
use crate::program::Program;

pub fn quote(program: &Program, order_id: &Id, cart: &Cart) -> Result<Amendment> {
    let book = cache::book(program)?;
    let order = orders::require(program, order_id)?;
    let cart = &*look_up::under_present_id(program, cart, order.member()?)?;
    let to_amend = OrderToAmend::read(program, &book, order_id, &order, cart)?;
    let given = if order.has_had_perks() { issued::given_by_order(program, order_id)? } else { Vec::new() };
    let mut amending = to_amend.amending(cart, to_amend.member(cart)?, &given)?;
    let pricing = amending.price(&book)?;
    Ok(to_amend.work_out(cart, &mut amending, pricing)?.result)
}

pub fn amend(
    program: &Program,
    order_id: &Id,
    key: &Id,
    cart: &Cart,
    expected_difference: Option<Cents>,
) -> Result<Amendment> {
    // A write moves the call to a new snapshot, and the rules must be those of the program's token.
    let book = cache::book(program)?;
    let order = orders::lock(program, order_id)?;
    let cart = &*look_up::under_present_id(program, cart, order.member()?)?;
    if let Some(first) = movements::find_amendment(program, order_id, key)? {
        let result = repeat(program, order_id, key, &order, cart, &first)?;
        check_difference(order_id, &result, expected_difference)?;
        return Ok(result);
    }
    if refunds::find(program, order_id, key)?.is_some() {
        return Err(Error::conflict(format!("key {key} has already refunded order {order_id}"))
            .hint("An order's amendments and refunds share its keys."));
    }

    let to_amend = OrderToAmend::read(program, &book, order_id, &order, cart)?;
    let mut amending = to_amend.lock(&book, cart)?;
    let change = Change { program, order_id, key, order: &order, sequence: to_amend.history.next_sequence };
    let claimed = amending.price_and_claim(&book, &change.reverse_applications()?)?;
    change.record_applications(cart, &claimed)?;

    let UnsavedAmendment { result, earning, amended, perks } =
        to_amend.work_out(cart, &mut amending, claimed.pricing)?;
    check_difference(order_id, &result, expected_difference)?;
    let OrderToAmend { program_then, history, .. } = &to_amend;
    if let Some(member) = &cart.member {
        let at_rate_before = history.earning.points_after(order.refunded.earning_cents)?;
        let earned = EarnedPoints {
            for_status: result.priced.points_earned - perks.bonus_points - at_rate_before,
            from_rules: perks.bonus_points - order.bonus_points.unwrap_or(0),
        };
        change.settle(program_then, member, result.priced.points_redeemed - order.points_spent(), earned)?;
    }
    if order.has_had_perks() || !perks.is_empty() {
        orders::set_bonus_points(program, order_id, perks.bonus_points)?;
        perks::take_back(program, order_id, &to_amend.revocable.without(&perks))?;
        perks::give(program, order_id, cart.member.as_deref(), order.placed_at, &perks)?;
    }
    history.store_derived(program, order_id, &order)?;
    change.record_revision(cart, &result.priced, earning.as_ref())?;
    let movement = amended.position.movement_from(&history.position);
    change.record_movement(MovementKind::Amended, movement, &amended.refunded, OrderState::Placed)?;
    events::order_amended(program, order_id)?;
    Ok(result)
}

fn repeat(
    program: &Program,
    order_id: &Id,
    key: &Id,
    order: &Order,
    cart: &Cart,
    first: &StoredAmendment,
) -> Result<Amendment> {
    let revision = Revision { order_id, number: first.revision };
    let priced = look_up::replay(program, revision, order, Some(cart))?.ok_or_else(|| {
        Error::conflict(format!("key {key} has already amended order {order_id}, to a different cart"))
    })?;
    Ok(Amendment { revision: first.revision, difference_cents: first.difference_cents, priced })
}

/// An order that is about to be amended, with the terms on which it was first priced.
struct OrderToAmend<'a> {
    program: &'a Program<'a>,
    /// The program with the settings that it had then.
    program_then: Program<'a>,
    order_id: &'a Id<'a>,
    order: &'a Order,
    history: History,
    terms: PricingTerms,
    rules: RulesThen,
    revocable: Revocable,
    /// The order's standing allowances, for the rows of the new cart.
    allowances: Option<Vec<Cents>>,
}

/// An amendment that is worked out, and not yet stored.
struct UnsavedAmendment {
    result: Amendment,
    earning: Option<Earning>,
    amended: NewPosition,
    perks: Perks,
}

impl<'a> OrderToAmend<'a> {
    /// Refuses an order that cannot be amended, or not to `cart`.
    fn read(
        program: &'a Program,
        book: &Book,
        order_id: &'a Id,
        order: &'a Order,
        cart: &Cart,
    ) -> Result<Self> {
        quote::warn_of_misplaced_options(cart);
        if order.state == OrderState::Cancelled {
            return Err(Error::refused("cancelled", format!("order {order_id} has been cancelled"))
                .hint("Place the cart as a new order."));
        }
        order.require_own_prices(order_id, "amended")?;
        let old_cart = order.cart()?;
        let terms = match revisions::pricing_terms(program, order_id)? {
            Some(terms) => terms,
            None => terms::reconstruct(program, order.placed_at, old_cart.member.as_deref())?,
        };
        let program_then = program.with_settings_version(terms.settings_version)?;
        check_cart(order_id, order, &old_cart, cart, cart.currency.unwrap_or(program_then.currency()))?;
        if !identifiers::are_same(program, cart, &old_cart)? {
            return Err(identifiers_changed(order_id));
        }

        let own = applications::standing_uses(program, order_id, order.revision)?;
        let revocable = Revocable::of(own.iter().map(|own| (&own.rule, own.code.as_deref())));
        let rules = RulesThen::load(program, book, own, terms.priced_at, terms.last_rule_id)?;
        let history = History::read(program, order_id, order, &old_cart)?;
        let allowances =
            order.refunded.allowances.as_ref().map(|old| carried_over(old, &history.position, cart));
        Ok(Self { program, program_then, order_id, order, history, terms, rules, revocable, allowances })
    }

    /// Locks the member, the referrers of both carts and the codes that the order gave, and begins the pricing.
    fn lock(&'a self, book: &Book, cart: &'a Cart) -> Result<Amending<'a, CartMember<'a>>> {
        let &Self { program, order_id, order, .. } = self;
        let member = self.member(cart)?;
        let referrers = || {
            let mut referrers = referrers_of(program, &self.revocable.referrals)?;
            if book.has_referrals || self.rules.has_referrals() {
                referrers.extend(referrers_in_cart(program, cart)?);
            }
            Ok::<_, Error>(referrers)
        };
        lock_with_referrers(program, cart.member.as_deref(), referrers()?, referrers)?;
        let member = member.locked(order_id, LockedFor::Order)?;
        let given =
            if order.has_had_perks() { issued::lock_given_by_order(program, order_id)? } else { Vec::new() };
        self.amending(cart, member, &given)
    }

    fn member(&'a self, cart: &'a Cart) -> Result<CartMember<'a>> {
        let order = AmendedOrder {
            order_id: self.order_id,
            status: self.terms.status.as_deref(),
            program_then: &self.program_then,
            points_spent: self.order.points_spent(),
        };
        Ok(CartMember::new(self.program, cart, self.program.now(), None)?.amending(order))
    }

    fn amending(
        &'a self,
        cart: &'a Cart,
        member: CartMember<'a>,
        given: &[GivenCode],
    ) -> Result<Amending<'a, CartMember<'a>>> {
        let allowances = self.allowances.as_deref().unwrap_or_default();
        let mut amending = Amending::new(&self.program_then, cart, member, &self.rules, allowances)?;
        given.iter().for_each(|given| amending.note_given_code(&given.code));
        Ok(amending)
    }

    fn work_out(
        &self,
        cart: &Cart,
        amending: &mut Amending<CartMember>,
        pricing: Pricing,
    ) -> Result<UnsavedAmendment> {
        let (order, before) = (self.order, &self.history.position);
        let Bill { mut priced, earning, perks } = Bill::new(&mut amending.live, cart, pricing)?;
        let amended = NewPosition::new(
            self.allowances.as_deref(),
            Breakdown::of_priced(cart, &priced),
            earning.as_ref(),
        );
        if let Some(earning) = &earning {
            priced.points_earned = earning.points_after(amended.refunded.earning_cents)? + perks.bonus_points;
        }
        let difference_cents = amended.position.money() - before.money();
        Ok(UnsavedAmendment {
            result: Amendment { revision: order.revision + 1, difference_cents, priced },
            earning,
            amended,
            perks,
        })
    }
}
