//! Works out one refund of an order: its result, and what the order looks like afterwards.

use super::perks::{KeptOrder, LostPerks};
use super::repricing::OwnRules;
use super::request::ResolvedRequest;
use super::units::{OrderToRefund, ReturnOutcome, UnitReturn};
use crate::checkout::movement::breakdown::{Breakdown, LineAmounts};
use crate::checkout::order::{OrderState, Refunded};
use crate::error::{Error, Result, quoted};
use crate::money::{Cents, allocate};

/// The SQL type `loyalty.refund`.
pub struct Refund {
    pub refund_cents: Cents,
    pub line_refunds: Vec<Cents>,
    pub shipping_cents: Cents,
    pub points_returned: i64,
    pub points_revoked: i64,
    pub replayed: bool,
}

impl Refund {
    /// What cancelling an order gives when the order is cancelled already.
    pub fn nothing(line_count: usize) -> Self {
        let line_refunds = vec![0; line_count];
        Self {
            refund_cents: 0,
            line_refunds,
            shipping_cents: 0,
            points_returned: 0,
            points_revoked: 0,
            replayed: false,
        }
    }
}

/// A refund that is worked out, and not yet stored.
pub struct RefundPlan {
    pub refund: Refund,
    pub movement: Breakdown,
    pub refunded_after: Refunded,
    pub state_after: OrderState,
    /// The perks that the refund takes back. Their bonus points are a part of the refund's `points_revoked`.
    pub lost: LostPerks,
}

impl RefundPlan {
    /// `own_rules` is called only if the refund reprices, or the order has had perks.
    pub fn new(
        to_refund: &OrderToRefund,
        request: &ResolvedRequest,
        own_rules: impl FnOnce() -> Result<OwnRules>,
        check_interrupts: fn(),
    ) -> Result<Self> {
        let OrderToRefund { order, earning, .. } = to_refund;
        let unit_return = UnitReturn::new(to_refund, request)?;
        let own_rules = (request.is_repriced || order.has_had_perks()).then(own_rules).transpose()?;
        let mut outcome = unit_return.work_out(own_rules.as_ref(), check_interrupts)?;
        if request.has_allowances() {
            give_allowances(to_refund, request, &mut outcome)?;
        }
        let ReturnOutcome { due, after: position, allowances, mut earning_cents_kept } = outcome;

        let mut lost = LostPerks::default();
        if let Some(own_rules) = &own_rules {
            // Repricing can move a discount with `earns: false` to a line that earned.
            let earning_now = earning.clone().without(own_rules.rows_that_earn_nothing(&position));
            if earning_now.line_cents != earning.line_cents {
                earning_cents_kept = earning_cents_kept.min(earning_now.cents_in(&position));
            }
            if order.has_had_perks() {
                let kept = KeptOrder {
                    order: to_refund,
                    lines: unit_return.lines(),
                    position: &position,
                    earning: &earning_now,
                };
                lost = kept.lost_perks(own_rules, check_interrupts)?;
            }
        }

        let before = &order.refunded;
        let after = Refunded {
            money_cents: before.money_cents + due.money(),
            points_cents: before.points_cents + due.points_cents,
            // Repricing can make the rest dearer, but a refund never earns points.
            earning_cents: (earning.total_cents() - earning_cents_kept).max(before.earning_cents),
            quantities: unit_return.returned_in_all(),
            allowances,
        };
        let points_returned = |refunded: &Refunded| order.redemption().points_returned(refunded.points_cents);
        let refund = Refund {
            refund_cents: due.money(),
            shipping_cents: due.shipping_money,
            line_refunds: due.line_money,
            points_returned: points_returned(&after) - points_returned(before),
            points_revoked: earning.points_after(before.earning_cents)?
                - earning.points_after(after.earning_cents)?
                + lost.bonus_points,
            replayed: false,
        };
        Ok(Self {
            refund,
            movement: position.movement_from(&to_refund.before),
            refunded_after: after,
            state_after: if unit_return.ends_the_order() { OrderState::Cancelled } else { order.state },
            lost,
        })
    }
}

/// Takes the request's amounts from the money that stays paid once its units have come back.
fn give_allowances(
    order: &OrderToRefund,
    request: &ResolvedRequest,
    outcome: &mut ReturnOutcome,
) -> Result<()> {
    let check = |asked: Cents, stays_paid: Cents, what: &dyn Fn() -> String| {
        if asked <= stays_paid {
            return Ok(());
        }
        let message = format!("cannot refund {asked} of {} of order {}", what(), order.id);
        Err(Error::refused("over_refund", message).detail(format!("only {stays_paid} stays paid for that")))
    };
    let position = &mut outcome.after;
    let mut stays_paid = Vec::from_iter(position.lines().iter().map(LineAmounts::money));
    let mut given = request.line_allowances.clone().unwrap_or_else(|| vec![0; stays_paid.len()]);
    for ((stays_paid, &asked), key) in stays_paid.iter_mut().zip(&given).zip(&position.keys) {
        check(asked, *stays_paid, &|| {
            format!("line {}", quoted(key.line_id.as_deref().unwrap_or_default()))
        })?;
        *stays_paid -= asked;
    }
    check(request.shared_allowance, stays_paid.iter().sum(), &|| "the lines".into())?;
    add_each(&mut given, &allocate(request.shared_allowance, &stays_paid));
    check(request.shipping_allowance, position.shipping().money(), &|| "the shipping".into())?;

    add_each(&mut outcome.due.line_money, &given);
    outcome.due.shipping_money += request.shipping_allowance;
    given.push(request.shipping_allowance);
    position.take_allowances(&given);
    add_each(outcome.allowances.get_or_insert_with(|| vec![0; given.len()]), &given);
    outcome.earning_cents_kept = outcome.earning_cents_kept.min(order.earning.cents_in(position));
    Ok(())
}

fn add_each(totals: &mut [Cents], more: &[Cents]) {
    totals.iter_mut().zip(more).for_each(|(total, cents)| *total += cents);
}
