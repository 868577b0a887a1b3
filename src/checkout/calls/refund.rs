//! Refunds or cancels an order, or says what a refund would give.

use super::change::Change;
use super::history::History;
use super::perks;
use super::referrers::{lock_with_referrers, referrers_of};
use crate::checkout::movement::RefundKind;
use crate::checkout::order::{Order, OrderState, Revision};
use crate::checkout::refund::plan::{Refund, RefundPlan};
use crate::checkout::refund::repricing::OwnRules;
use crate::checkout::refund::request::{RefundRequest, ResolvedRequest};
use crate::checkout::refund::units::OrderToRefund;
use crate::checkout::store::refunds::{self, StoredRefund};
use crate::checkout::store::{carts, movements, orders, revisions};
use crate::document::Id;
use crate::error::{Error, Result};
use crate::events;
use crate::pg::check_interrupts;
use crate::points;
use crate::points::orders::EarnedPoints;
use crate::pricing::cart::Cart;
use crate::pricing::store::applications;
use crate::program::Program;

pub fn quote(program: &Program, order_id: &Id, request: &RefundRequest) -> Result<Refund> {
    let order = orders::require(program, order_id)?;
    let cart = order.cart()?;
    let history = History::read(program, order_id, &order, &cart)?;
    Ok(plan(program, order_id, &order, &cart, history, &request.resolve(order_id, &cart)?)?.refund)
}

pub fn refund(program: &Program, order_id: &Id, key: &Id, request: &RefundRequest) -> Result<Refund> {
    let order = orders::lock(program, order_id)?;
    if let Some(first) = refunds::find(program, order_id, key)? {
        return repeat(program, order_id, key, request, first);
    }
    if order.revision > 1 && movements::find_amendment(program, order_id, key)?.is_some() {
        return Err(Error::conflict(format!("key {key} has already amended order {order_id}"))
            .hint("An order's amendments and refunds share its keys."));
    }

    let cart = order.cart()?;
    let request = request.resolve(order_id, &cart)?;
    let (result, state_after) = if order.state == OrderState::Cancelled && request.kind == RefundKind::Cancel
    {
        (Refund::nothing(cart.lines.len()), order.state)
    } else {
        carry_out(program, order_id, key, &order, &cart, &request)?
    };
    let stored = StoredRefund { revision: order.revision, request, result };
    refunds::insert(program, order_id, key, &stored, order.state)?;
    if stored.request.kind != RefundKind::Cancel {
        events::order_refunded(program, order_id, key)?;
    }
    if state_after == OrderState::Cancelled && order.state != OrderState::Cancelled {
        events::order_cancelled(program, order_id, key)?;
    }
    Ok(stored.result)
}

/// The order may have been amended since the `first` call, whose request names the lines that it had then.
fn repeat(
    program: &Program,
    order_id: &Id,
    key: &Id,
    request: &RefundRequest,
    first: StoredRefund,
) -> Result<Refund> {
    let document = carts::read(program, Revision { order_id, number: first.revision })?;
    if request.resolve(order_id, &Cart::parse_stored(document.as_json())?)? != first.request {
        let message = format!("key {key} has already refunded order {order_id}, for a different request");
        return Err(Error::conflict(message));
    }
    Ok(first.result)
}

fn plan(
    program: &Program,
    order_id: &Id,
    order: &Order,
    cart: &Cart,
    history: History,
    request: &ResolvedRequest,
) -> Result<RefundPlan> {
    if request.is_repriced {
        order.require_own_prices(order_id, "repriced")?;
    }
    let History { earning, placed, position: before, .. } = history;
    let to_refund = OrderToRefund { id: order_id, order, cart, earning, placed, before };
    RefundPlan::new(&to_refund, request, || own_rules(program, order_id, order), check_interrupts)
}

/// The order's rules, under the cap of the settings with which it was priced. 0.1.0 had no cap.
fn own_rules(program: &Program, order_id: &str, order: &Order) -> Result<OwnRules> {
    let cap = match revisions::pricing_terms(program, order_id)? {
        Some(terms) => {
            program.with_settings_version(terms.settings_version)?.settings().max_discount_basis_points
        }
        None => None,
    };
    let uses = applications::standing_uses(program, order_id, order.revision)?;
    Ok(OwnRules::new(uses.into_iter().map(|own| (own.rule, own.code, own.amount)), cap))
}

/// Moves the points, takes back lost perks, gives back the uses if nothing is left of the order, and stores the
/// movement and the order's row.
fn carry_out(
    program: &Program,
    order_id: &Id,
    key: &str,
    order: &Order,
    cart: &Cart,
    request: &ResolvedRequest,
) -> Result<(Refund, OrderState)> {
    let history = History::read(program, order_id, order, cart)?;
    let change = Change { program, order_id, key, order, sequence: history.next_sequence };
    let RefundPlan { refund, movement, refunded_after, state_after, lost } =
        plan(program, order_id, order, cart, history, request)?;

    if let Some(member) = &cart.member {
        let referrers = || referrers_of(program, &lost.revocable.referrals);
        lock_with_referrers(program, Some(member), referrers()?, referrers)?;
        points::orders::lock_known_member(program, member)?;
        let from_rules = -lost.bonus_points;
        let earned = EarnedPoints { for_status: -refund.points_revoked - from_rules, from_rules };
        change.settle(program, member, -refund.points_returned, earned)?;
    }
    perks::take_back(program, order_id, &lost.revocable)?;
    if let Some(before) = order.bonus_points.filter(|_| lost.bonus_points > 0) {
        orders::set_bonus_points(program, order_id, before - lost.bonus_points)?;
    }
    if state_after == OrderState::Cancelled {
        change.give_back_uses()?;
    }
    change.record_movement(request.kind.movement_kind(), movement, &refunded_after, state_after)?;
    Ok((refund, state_after))
}
