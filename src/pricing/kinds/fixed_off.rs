//! `fixed_off`: one amount for the whole cart, shared over the targeted lines.

use super::traits::{GivesDiscount, RuleKind};
use crate::document::Ranged;
use crate::error::Result;
use crate::money::Cents;
use crate::pricing::basket::{Basket, CutByFloors, Discount};
use crate::pricing::keys::{keys, take_required};
use crate::pricing::miss::Miss;

keys! {
    pub struct FixedOffKeys {
        amount_cents: Ranged<1>,
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct FixedOff {
    pub amount_cents: Cents,
}

impl RuleKind for FixedOff {
    type Keys<'a> = FixedOffKeys;

    const DEFAULT_PRIORITY: i32 = 300;

    fn parse(keys: &mut FixedOffKeys) -> Result<Self> {
        Ok(Self { amount_cents: take_required(&mut keys.amount_cents, "amount_cents")?.0 })
    }
}

impl GivesDiscount for FixedOff {
    fn discount(&self, basket: &Basket, lines: &[usize]) -> Result<Discount, Miss> {
        basket.off_lines(lines, CutByFloors::SharedAgain, |_| self.amount_cents)
    }

    fn picks_units(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::pricing::testing::shares_of;

    #[test]
    fn is_shared_in_proportion_with_leftover_cents_on_the_earlier_lines() {
        let rule = json!({"kind": "fixed_off", "amount_cents": 500});
        assert_eq!(shares_of(&rule, &[(4, 1000), (1, 1000)]), Ok(vec![400, 100]));
        assert_eq!(shares_of(&rule, &[(1, 1000), (1, 1000), (1, 1000)]), Ok(vec![167, 167, 166]));
    }

    #[test]
    fn takes_no_more_than_the_targeted_lines_cost() {
        let rule = json!({"kind": "fixed_off", "amount_cents": 500, "target": {"skus": ["b"]}});
        assert_eq!(shares_of(&rule, &[(1, 9000), (2, 150)]), Ok(vec![0, 300]));
    }
}
