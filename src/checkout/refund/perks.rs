//! What a refund leaves of an order's bonus points, codes and referrals.

use foldhash::HashSet;

use super::arithmetic::LineReturn;
use super::repricing::{OwnRules, kept_of};
use super::units::OrderToRefund;
use crate::checkout::movement::breakdown::Breakdown;
use crate::checkout::order::{Earning, base_rate};
use crate::checkout::perks::Revocable;
use crate::error::Result;
use crate::money;
use crate::pricing::cart::Cart;
use crate::pricing::engine::PaidCart;
use crate::pricing::miss::Miss;

/// What one refund takes back.
#[derive(Default)]
pub struct LostPerks {
    pub bonus_points: i64,
    /// The codes and referrals of the rules that the kept units no longer meet.
    pub revocable: Revocable,
}

/// An order as a refund leaves it.
pub struct KeptOrder<'a> {
    pub order: &'a OrderToRefund<'a>,
    pub lines: &'a [LineReturn],
    pub position: &'a Breakdown,
    pub earning: &'a Earning,
}

impl KeptOrder<'_> {
    pub fn lost_perks(&self, own: &OwnRules, check_interrupts: fn()) -> Result<LostPerks> {
        let (kept, _) = kept_of(self.order.cart, &self.order.placed, self.lines);
        let paid = self.paid(&kept);
        let mut unmet = self.unmet_discounts(own, &kept, check_interrupts)?;
        let mut points_kept = 0;
        for rule in own.rules().filter(|rule| rule.definition.discount_kind().is_none()) {
            check_interrupts();
            match paid.points_of(rule)? {
                Some(points) => points_kept = money::add(points_kept, points, "the points earned")?,
                None => _ = unmet.insert(rule.id()),
            }
        }
        let lost = own.applications().filter(|(rule, _)| kept.lines.is_empty() || unmet.contains(&rule.id()));
        Ok(LostPerks {
            // Repricing can make the rest dearer, but a refund never earns points.
            bonus_points: (self.order.order.bonus_points.unwrap_or(0) - points_kept).max(0),
            revocable: Revocable::of(lost),
        })
    }

    fn paid<'c>(&self, kept: &'c Cart<'c>) -> PaidCart<'c> {
        let rows = self.position.lines().iter().zip(self.lines).enumerate();
        let (discounts, earning_money) = rows
            .filter(|(_, (_, line))| line.kept() > 0)
            .map(|(index, (row, _))| {
                (row.discount, if self.earning.earns_on(index) { row.money() } else { 0 })
            })
            .unzip();
        PaidCart::new(kept, discounts, earning_money, base_rate(self.earning.rate))
    }

    /// The ids of the discounts for which `kept` lacks goods. It is empty unless a referral depends on the answer.
    fn unmet_discounts(
        &self,
        own: &OwnRules,
        kept: &Cart,
        check_interrupts: fn(),
    ) -> Result<HashSet<Option<i64>>> {
        if kept.lines.is_empty() || own.rules().all(|rule| rule.definition.referral_points().is_none()) {
            return Ok(HashSet::default());
        }
        let OrderToRefund { order, cart, placed, .. } = self.order;
        let missed = own.price_kept(cart, placed, order.revision > 1, kept, check_interrupts)?.missed;
        let lacks_goods = |miss: &Miss| {
            matches!(miss, Miss::NoMatchingLines | Miss::NothingToDiscount)
                || (miss.is_near() && *miss != Miss::GiftMissing)
        };
        let unmet = missed
            .iter()
            .filter(|(rule, miss)| rule.definition.discount_kind().is_some() && lacks_goods(miss));
        Ok(unmet.map(|(rule, _)| rule.id()).collect())
    }
}
