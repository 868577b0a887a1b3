//! What a refund's returned units give back, and the position in which they leave the order.

use super::arithmetic::{Due, LineReturn, Paid, Rest, due, earning_cents_kept, share_over_lines};
use super::repricing::OwnRules;
use super::request::ResolvedRequest;
use crate::checkout::movement::RefundKind;
use crate::checkout::movement::breakdown::{Breakdown, LineAmounts};
use crate::checkout::movement::reshaping::allowance_left;
use crate::checkout::order::{Earning, Order};
use crate::document::Id;
use crate::error::{Error, Result, quoted};
use crate::money::Cents;
use crate::pricing::cart::Cart;

/// An order, with all that a refund needs to know of it.
pub struct OrderToRefund<'a> {
    pub id: &'a Id<'a>,
    pub order: &'a Order,
    pub cart: &'a Cart<'a>,
    pub earning: Earning,
    /// The position in which the order's latest revision was priced.
    pub placed: Breakdown,
    /// The position before this refund.
    pub before: Breakdown,
}

/// What the units of one request come to.
pub struct ReturnOutcome {
    pub due: Due,
    pub after: Breakdown,
    /// The order's standing allowances afterwards, if it has any.
    pub allowances: Option<Vec<Cents>>,
    /// The money that still earns points afterwards.
    pub earning_cents_kept: Cents,
}

/// The units that one request returns of an order.
pub struct UnitReturn<'a> {
    order: &'a OrderToRefund<'a>,
    lines: Vec<LineReturn>,
    rest: Rest,
    is_repriced: bool,
}

impl<'a> UnitReturn<'a> {
    /// It is an error to return more units than are left.
    pub fn new(order: &'a OrderToRefund<'a>, request: &ResolvedRequest) -> Result<Self> {
        let mut lines = Vec::with_capacity(order.cart.lines.len());
        for (index, (line, placed)) in order.cart.lines.iter().zip(order.placed.lines()).enumerate() {
            let quantity = placed.quantity;
            let returned_before = order.order.refunded.quantities.get(index).copied().unwrap_or(0);
            let left = quantity - returned_before;
            let asked = match &request.kind {
                RefundKind::Return(quantities) => quantities.get(index).copied().unwrap_or(0),
                RefundKind::Cancel => left,
            };
            if asked > left {
                let message = format!(
                    "cannot return {asked} of line {} of order {}",
                    quoted(&line.id(index)),
                    order.id
                );
                return Err(Error::refused("over_refund", message)
                    .detail(format!("{left} of its {quantity} units can still be returned")));
            }
            lines.push(LineReturn {
                quantity,
                returned_before,
                returned_after: returned_before + asked,
                paid: Paid { money: placed.money(), points: placed.points },
                earns: order.earning.earns_on(index),
                is_redeemable: line.options.redeemable,
            });
        }
        let returns_units = lines.iter().any(|line| line.returned_now() > 0);
        let rest = match (lines.iter().any(|line| line.kept() > 0), &request.kind) {
            (true, _) => Rest::SomeUnits,
            (false, RefundKind::Return(_)) if request.keeps_shipping || !returns_units => Rest::OnlyShipping,
            (false, _) => Rest::Nothing,
        };
        Ok(Self { order, lines, rest, is_repriced: request.is_repriced && rest == Rest::SomeUnits })
    }

    pub fn lines(&self) -> &[LineReturn] {
        &self.lines
    }

    pub fn ends_the_order(&self) -> bool {
        self.rest == Rest::Nothing
    }

    /// The units returned of each line, by this refund and the earlier ones.
    pub fn returned_in_all(&self) -> Vec<i64> {
        self.lines.iter().map(|line| line.returned_after).collect()
    }

    /// `own_rules` must be given if the refund reprices.
    pub fn work_out(&self, own_rules: Option<&OwnRules>, check_interrupts: fn()) -> Result<ReturnOutcome> {
        let OrderToRefund { order, cart, placed, .. } = self.order;
        let reprice =
            |own: &OwnRules| own.reprice(cart, placed, order.revision > 1, &self.lines, check_interrupts);
        let repriced = own_rules.filter(|_| self.is_repriced).map(reprice).transpose()?;
        let changes_nothing = repriced.is_none()
            && !self.ends_the_order()
            && self.lines.iter().all(|line| line.returned_now() == 0);
        Ok(match (&order.refunded.allowances, repriced) {
            (Some(allowances), Some(repriced)) => self.repriced_beside_allowances(allowances, repriced),
            (allowances, _) if allowances.is_some() || changes_nothing => self.share_what_stays_paid(),
            (_, repriced) => self.share_the_placed_price(repriced),
        })
    }

    /// For an order that has never had an allowance. Each refund is worked out afresh from the placed price.
    fn share_the_placed_price(&self, repriced: Option<Breakdown>) -> ReturnOutcome {
        let OrderToRefund { order, placed, .. } = self.order;
        let paid = Paid { money: order.amounts.total_cents, points: order.amounts.points_cents };
        let refunded = Paid { money: order.refunded.money_cents, points: order.refunded.points_cents };
        let mut due = due(&self.lines, self.rest, paid, refunded, repriced.as_ref().map(Breakdown::money));
        let new_prices =
            repriced.as_ref().map(|rest| Vec::from_iter(rest.lines().iter().map(LineAmounts::money)));
        let mut after = match repriced {
            Some(repriced) => repriced,
            None if self.ends_the_order() => placed.emptied(),
            None => placed.without_units(&self.returned_in_all()),
        };

        // Points that are held back to make up for money must not come to pay for a line that is not redeemable.
        let is_redeemable = self.is_redeemable();
        let excess =
            paid.points - refunded.points - due.points_cents - after.redeemable_cents(&is_redeemable);
        if excess > 0 && is_redeemable.contains(&false) {
            due.shift_to_points(excess, &self.lines);
        }
        let points_refunded = refunded.points + due.points_cents;
        let earning_cents_kept = earning_cents_kept(&self.lines, new_prices.as_deref(), points_refunded);
        if after.points() != paid.points - points_refunded {
            after.pay_with_points(paid.points - points_refunded, placed.shipping().points, &is_redeemable);
        }
        after.adjust_money_to(paid.money - refunded.money - due.money());
        ReturnOutcome { due, after, allowances: None, earning_cents_kept }
    }

    /// Each unit gives back its part of what stays paid for its line.
    fn share_what_stays_paid(&self) -> ReturnOutcome {
        let before = &self.order.before;
        let after =
            if self.ends_the_order() { before.emptied() } else { before.without_units(&self.returned_now()) };
        let line_money = before.lines().iter().zip(after.lines()).map(|(old, new)| old.money() - new.money());
        let points_kept = self.order.order.points_cents_kept();
        let due = Due {
            line_money: line_money.collect(),
            shipping_money: before.shipping().money() - after.shipping().money(),
            points_cents: match self.rest {
                Rest::Nothing => points_kept,
                _ => (before.points() - after.points()).min(points_kept),
            },
        };
        let allowances =
            self.order.order.refunded.allowances.as_deref().map(|old| self.shrink_allowances(old));
        ReturnOutcome { due, earning_cents_kept: self.order.earning.cents_in(&after), after, allowances }
    }

    fn repriced_beside_allowances(&self, allowances: &[Cents], repriced: Breakdown) -> ReturnOutcome {
        let before = &self.order.before;
        let (allowances, is_redeemable) = (self.shrink_allowances(allowances), self.is_redeemable());
        let paid_with = |points: Cents| {
            let mut after = repriced.clone();
            after.pay_with_points(points, before.shipping().points, &is_redeemable);
            let allowances = after.take_allowances(&allowances);
            (after, allowances)
        };
        // The points come back in proportion to the units, but for those that the new price needs in place of money.
        let points_kept = self.order.order.points_cents_kept();
        let in_proportion =
            (before.points() - before.without_units(&self.returned_now()).points()).min(points_kept);
        let money_short = paid_with(points_kept - in_proportion).0.money() - before.money();
        let (mut after, allowances) =
            paid_with(points_kept - in_proportion + money_short.clamp(0, in_proportion));

        let money = (before.money() - after.money()).clamp(0, before.money() - before.shipping().money());
        let line_money = share_over_lines(money, &self.lines);
        let due = Due { line_money, shipping_money: 0, points_cents: points_kept - after.points() };
        after.adjust_money_to(before.money() - due.money());
        let earning_cents_kept = self.order.earning.cents_in(&after);
        ReturnOutcome { due, after, allowances: Some(allowances), earning_cents_kept }
    }

    fn is_redeemable(&self) -> Vec<bool> {
        self.lines.iter().map(|line| line.is_redeemable).collect()
    }

    fn returned_now(&self) -> Vec<i64> {
        self.lines.iter().map(LineReturn::returned_now).collect()
    }

    /// `allowances` has an element for each line, and then one for the shipping.
    fn shrink_allowances(&self, allowances: &[Cents]) -> Vec<Cents> {
        let shrunk = |(line, &allowance): (&LineReturn, &Cents)| {
            allowance_left(allowance, line.returned_now(), line.quantity - line.returned_before)
        };
        let for_shipping = allowances.last().copied().filter(|_| !self.ends_the_order()).unwrap_or(0);
        self.lines.iter().zip(allowances).map(shrunk).chain([for_shipping]).collect()
    }
}
