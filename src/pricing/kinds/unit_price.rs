//! `unit_price`: a sale price for each targeted unit.

use super::picking::{Pick, Picking};
use super::traits::{GivesDiscount, RuleKind};
use crate::document::Ranged;
use crate::error::Result;
use crate::money::Cents;
use crate::pricing::basket::{Basket, Discount};
use crate::pricing::keys::{NO_MAXIMUM, keys, take_required};
use crate::pricing::miss::Miss;
use crate::pricing::pool::PoolTerms;

keys! {
    pub struct UnitPriceKeys {
        price_cents: Ranged<0>,
        max_units: Ranged<1>,
        pick: Pick,
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct UnitPrice {
    price_cents: Cents,
    picking: Picking,
}

impl RuleKind for UnitPrice {
    type Keys<'a> = UnitPriceKeys;

    const DEFAULT_PRIORITY: i32 = 50;

    fn parse(keys: &mut UnitPriceKeys) -> Result<Self> {
        Ok(Self {
            picking: Picking::take(&mut keys.max_units, &mut keys.pick)?,
            price_cents: take_required(&mut keys.price_cents, "price_cents")?.0,
        })
    }
}

impl GivesDiscount for UnitPrice {
    fn discount(&self, basket: &Basket, lines: &[usize]) -> Result<Discount, Miss> {
        self.picking.off_each_unit(basket, lines, NO_MAXIMUM, self.price_cents)
    }

    fn picks_units(&self) -> bool {
        true
    }

    fn pool_terms(&self) -> Option<PoolTerms<'_>> {
        Some(PoolTerms::UnitPrice { price_cents: self.price_cents, max_units: self.picking.max_units })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pricing::testing::shares_of;

    #[test]
    fn brings_dearer_units_down_and_raises_none() {
        let rule = json!({"kind": "unit_price", "price_cents": 500});
        assert_eq!(shares_of(&rule, &[(3, 800), (2, 400)]), Ok(vec![900, 0]));
        assert_eq!(shares_of(&rule, &[(1, 500)]), Err(Miss::NothingToDiscount));
    }

    #[test]
    fn the_cheapest_units_are_those_that_cost_more_than_the_price() {
        let rule = json!({"kind": "unit_price", "price_cents": 500, "max_units": 2, "pick": "cheapest"});
        assert_eq!(shares_of(&rule, &[(2, 900), (1, 600), (5, 500)]), Ok(vec![400, 100, 0]));
    }
}
