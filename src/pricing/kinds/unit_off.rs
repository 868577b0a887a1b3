//! `unit_off`: an amount off each targeted unit.

use super::picking::{Pick, Picking};
use super::traits::{GivesDiscount, RuleKind};
use crate::document::Ranged;
use crate::error::Result;
use crate::money::Cents;
use crate::pricing::basket::{Basket, Discount};
use crate::pricing::keys::{keys, take_required};
use crate::pricing::miss::Miss;
use crate::pricing::pool::PoolTerms;

keys! {
    pub struct UnitOffKeys {
        amount_cents: Ranged<1>,
        max_units: Ranged<1>,
        pick: Pick,
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct UnitOff {
    amount_cents: Cents,
    picking: Picking,
}

impl RuleKind for UnitOff {
    type Keys<'a> = UnitOffKeys;

    const DEFAULT_PRIORITY: i32 = 100;

    fn parse(keys: &mut UnitOffKeys) -> Result<Self> {
        Ok(Self {
            picking: Picking::take(&mut keys.max_units, &mut keys.pick)?,
            amount_cents: take_required(&mut keys.amount_cents, "amount_cents")?.0,
        })
    }
}

impl GivesDiscount for UnitOff {
    fn discount(&self, basket: &Basket, lines: &[usize]) -> Result<Discount, Miss> {
        self.picking.off_each_unit(basket, lines, self.amount_cents, 0)
    }

    fn picks_units(&self) -> bool {
        true
    }

    fn pool_terms(&self) -> Option<PoolTerms<'_>> {
        Some(PoolTerms::UnitOff { amount_cents: self.amount_cents, max_units: self.picking.max_units })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::pricing::testing::shares_of;

    #[test]
    fn takes_its_amount_off_each_unit_down_to_zero() {
        let rule = json!({"kind": "unit_off", "amount_cents": 100});
        assert_eq!(shares_of(&rule, &[(3, 500), (2, 60)]), Ok(vec![300, 120]));
        assert_eq!(shares_of(&rule, &[(1_000_000_000, 500)]), Ok(vec![100_000_000_000]));
    }

    #[test]
    fn a_maximum_picks_the_dearest_units_and_the_earlier_of_equals() {
        let rule = json!({"kind": "unit_off", "amount_cents": 100, "max_units": 3});
        assert_eq!(shares_of(&rule, &[(2, 500), (2, 500), (2, 900)]), Ok(vec![100, 0, 200]));
    }
}
