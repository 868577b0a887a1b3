//! `free_shipping`: what is left of the shipping.

use super::traits::{GivesDiscount, RuleKind};
use crate::document::Ranged;
use crate::error::Result;
use crate::money::{Cents, WHOLE_BASIS_POINTS, percent_of};
use crate::pricing::basket::{Basket, Discount};
use crate::pricing::keys::{Percent, keys, take_maximum};
use crate::pricing::miss::Miss;
use crate::pricing::target::Target;

keys! {
    pub struct FreeShippingKeys {
        percent: Percent,
        max_discount_cents: Ranged<1>,
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct FreeShipping {
    basis_points: i64,
    max_discount_cents: Cents,
}

impl RuleKind for FreeShipping {
    type Keys<'a> = FreeShippingKeys;

    const DEFAULT_PRIORITY: i32 = 400;

    fn parse(keys: &mut FreeShippingKeys) -> Result<Self> {
        Ok(Self {
            basis_points: keys.percent.take().map_or(WHOLE_BASIS_POINTS, |percent| percent.basis_points),
            max_discount_cents: take_maximum(&mut keys.max_discount_cents),
        })
    }
}

impl GivesDiscount for FreeShipping {
    fn discount(&self, basket: &Basket, _lines: &[usize]) -> Result<Discount, Miss> {
        Ok(basket.off_shipping(|left| percent_of(left, self.basis_points).min(self.max_discount_cents)))
    }

    fn picks_units(&self) -> bool {
        false
    }

    /// Without a target the rule is about shipping alone, so it applies even if no line is discountable.
    fn needs_matching_line(&self, target: &Target) -> bool {
        *target != Target::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pricing::testing::priced;

    #[test]
    fn a_later_rule_gets_what_a_maximum_left() {
        let rules = json!({
            "1": {"kind": "free_shipping", "max_discount_cents": 300},
            "2": {"kind": "free_shipping"},
            "3": {"kind": "free_shipping"},
        });
        let priced = priced(&json!({"lines": [], "shipping_cents": 500}), &rules);
        assert_eq!(priced.amounts(), [("1", 300), ("2", 200)]);
        assert_eq!(priced.shipping_discount, 500);
        assert_eq!(priced.miss_of("3"), Some(Miss::NothingToDiscount));
    }

    #[test]
    fn a_target_needs_a_line_that_matches() {
        let line = json!({"sku": "tea", "quantity": 1, "unit_price_cents": 100});
        let rules = json!({
            "pot": {"kind": "free_shipping", "target": {"skus": ["pot"]}},
            "tea": {"kind": "free_shipping", "target": {"skus": ["tea"]}},
        });
        let priced = priced(&json!({"lines": [line], "shipping_cents": 500}), &rules);
        assert_eq!(priced.miss_of("pot"), Some(Miss::NoMatchingLines));
        assert_eq!(priced.amounts(), [("tea", 500)]);
        assert_eq!(priced.line_discounts, [0]);
    }
}
