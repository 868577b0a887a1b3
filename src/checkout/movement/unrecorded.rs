//! The movements of the refunds that 0.1.0 made, which stored only their units and their money.

use super::breakdown::Breakdown;
use super::{Movement, RefundKind};
use crate::money::Cents;
use crate::time::Timestamp;

pub struct UnrecordedRefund {
    pub key: String,
    pub refunded_at: Timestamp,
    pub kind: RefundKind,
    pub refund_cents: Cents,
}

/// Gives a movement for each of `refunds`, which followed the placing of the order in this order.
pub fn derive_movements<'a>(
    placed: &'a Breakdown,
    refunds: &'a [UnrecordedRefund],
) -> impl Iterator<Item = Movement<'a>> {
    let mut returned = vec![0; placed.lines().len()];
    let mut before = placed.clone();
    refunds.iter().zip(2..).map(move |(refund, sequence)| {
        if let RefundKind::Return(quantities) = &refund.kind {
            returned.iter_mut().zip(quantities).for_each(|(sum, units)| *sum += units);
        }
        let mut after = placed.without_units(&returned);
        if refund.kind == RefundKind::Cancel || after.lines().iter().all(|line| line.quantity == 0) {
            after = placed.emptied();
        }
        after.adjust_money_to(before.money() - refund.refund_cents);
        let amounts = after.movement_from(&before);
        before = after;
        let kind = refund.kind.movement_kind();
        Movement { sequence, kind, key: Some(&refund.key), occurred_at: refund.refunded_at, amounts }
    })
}
