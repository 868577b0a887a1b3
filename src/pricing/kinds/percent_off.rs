//! `percent_off`: a percentage of what is left on the targeted lines, or on some of their units.

use super::picking::{Pick, Picking};
use super::traits::{GivesDiscount, RuleKind};
use crate::document::Ranged;
use crate::error::Result;
use crate::money::{Cents, percent_of};
use crate::pricing::basket::{Basket, CutByFloors, Discount};
use crate::pricing::keys::{Percent, keys, take_maximum, take_required};
use crate::pricing::miss::Miss;
use crate::pricing::pool::PoolTerms;
use crate::pricing::units::{subtract_in_proportion, total_cents};

keys! {
    pub struct PercentOffKeys {
        percent: Percent,
        max_discount_cents: Ranged<1>,
        max_units: Ranged<1>,
        pick: Pick,
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct PercentOff {
    basis_points: i64,
    max_discount_cents: Cents,
    picking: Picking,
}

impl RuleKind for PercentOff {
    type Keys<'a> = PercentOffKeys;

    const DEFAULT_PRIORITY: i32 = 200;

    fn parse(keys: &mut PercentOffKeys) -> Result<Self> {
        Ok(Self {
            max_discount_cents: take_maximum(&mut keys.max_discount_cents),
            picking: Picking::take(&mut keys.max_units, &mut keys.pick)?,
            basis_points: take_required(&mut keys.percent, "percent")?.basis_points,
        })
    }
}

impl GivesDiscount for PercentOff {
    fn discount(&self, basket: &Basket, lines: &[usize]) -> Result<Discount, Miss> {
        let amount_of = |left| percent_of(left, self.basis_points).min(self.max_discount_cents);
        if !self.picks_units() {
            return basket.off_lines(lines, CutByFloors::Lost, amount_of);
        }
        let mut runs = basket.units_of(lines);
        let picked = self.picking.pick_from(&mut runs, 0);
        let amount = amount_of(total_cents(&picked));
        subtract_in_proportion(picked, amount, &mut runs);
        basket.down_to(runs).unless_floored(amount)
    }

    fn picks_units(&self) -> bool {
        self.picking != Picking::ALL
    }

    fn pool_terms(&self) -> Option<PoolTerms<'_>> {
        Some(PoolTerms::PercentOff { basis_points: self.basis_points, max_units: self.picking.max_units })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pricing::testing::shares_of;

    #[test]
    fn rounds_half_up_once_for_all_the_lines() {
        let rule = json!({"kind": "percent_off", "percent": 10});
        assert_eq!(shares_of(&rule, &[(1, 105), (1, 105), (1, 105)]), Ok(vec![11, 11, 10]));
        assert_eq!(shares_of(&rule, &[(1, 4)]), Err(Miss::NothingToDiscount));
    }

    #[test]
    fn gives_at_most_its_maximum() {
        let rule = json!({"kind": "percent_off", "percent": "12.5", "max_discount_cents": 400});
        assert_eq!(shares_of(&rule, &[(1, 800)]), Ok(vec![100]));
        assert_eq!(shares_of(&rule, &[(3, 2000), (1, 2000)]), Ok(vec![300, 100]));
    }
}
