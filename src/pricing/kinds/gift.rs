//! `gift`: the cheapest units that match `get_target` are free.

use super::traits::{GivesDiscount, RuleKind};
use crate::error::Result;
use crate::pricing::basket::{Basket, Discount};
use crate::pricing::keys::{Quantity, keys, take_required};
use crate::pricing::miss::Miss;
use crate::pricing::target::{Target, WrittenTarget};
use crate::pricing::units::{UnitRun, pick, sort_cheapest_first, total_cents, use_in_deal};

keys! {
    pub struct GiftKeys<'a> {
        get_target: WrittenTarget<'a>,
        quantity: Quantity,
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Gift {
    pub get_target: Box<Target>,
    quantity: i64,
}

impl RuleKind for Gift {
    type Keys<'a> = GiftKeys<'a>;

    const DEFAULT_PRIORITY: i32 = 100;

    fn parse(keys: &mut GiftKeys) -> Result<Self> {
        Ok(Self {
            quantity: keys.quantity.take().map_or(1, |quantity| quantity.0),
            get_target: Box::new(Target::new(
                take_required(&mut keys.get_target, "get_target")?,
                "get_target",
            )?),
        })
    }
}

impl Gift {
    /// The units that the rule would give, and the other units of the lines that match `get_target`.
    pub fn split_units(&self, basket: &Basket) -> (Vec<UnitRun>, Vec<UnitRun>) {
        let mut others = basket.units_of(&basket.matching(&self.get_target));
        sort_cheapest_first(&mut others);
        let gifts = pick(&mut others, self.quantity, |run, count| if run.is_in_deal { 0 } else { count });
        (gifts, others)
    }
}

impl GivesDiscount for Gift {
    fn discount(&self, basket: &Basket, _lines: &[usize]) -> Result<Discount, Miss> {
        let (gifts, mut runs) = self.split_units(basket);
        if gifts.is_empty() {
            return Err(Miss::GiftMissing);
        }
        let amount = total_cents(&gifts);
        use_in_deal(gifts, amount, &mut runs);
        basket.down_to(runs).unless_floored(amount)
    }

    fn picks_units(&self) -> bool {
        true
    }

    /// Without a target, the gift asks for no other line.
    fn needs_matching_line(&self, target: &Target) -> bool {
        *target != Target::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pricing::testing::{cart_of, priced, shares_of};

    #[test]
    fn gives_the_cheapest_units_or_as_many_as_the_cart_holds() {
        let rule = json!({"kind": "gift", "get_target": {"skus": ["b", "c"]}, "quantity": 2});
        assert_eq!(shares_of(&rule, &[(1, 10), (5, 900), (1, 300)]), Ok(vec![0, 900, 300]));
        assert_eq!(shares_of(&rule, &[(1, 10), (1, 900)]), Ok(vec![0, 900]));
        assert_eq!(shares_of(&rule, &[(1, 10)]), Err(Miss::GiftMissing));
    }

    #[test]
    fn a_gift_does_not_earn_itself() {
        let gift_with = |key: &str, value| json!({"kind": "gift", "get_target": {"skus": ["a"]}, key: value});
        for (rule, miss) in [
            (gift_with("min_subtotal_cents", json!(500)), Miss::MinSubtotal { short: 500 }),
            (gift_with("min_quantity", json!(1)), Miss::MinQuantity { short: 1, taken: 0 }),
            (gift_with("target", json!({"skus": ["a"]})), Miss::NoMatchingLines),
            (
                gift_with("requires", json!([{"min_cents": 300}])),
                Miss::Requires { goods: "any goods".into(), short_units: 1, short_cents: 300 },
            ),
        ] {
            assert_eq!(shares_of(&rule, &[(1, 500)]), Err(miss));
            assert_eq!(shares_of(&rule, &[(2, 500)]), Ok(vec![500]));
        }
    }

    #[test]
    fn two_gifts_take_two_units() {
        let gift = json!({"kind": "gift", "get_target": {"skus": ["a"]}});
        let rules = json!({"1": gift, "2": gift});
        assert_eq!(priced(&cart_of(&[(3, 500)]), &rules).amounts(), [("1", 500), ("2", 500)]);
        assert_eq!(priced(&cart_of(&[(1, 500)]), &rules).miss_of("2"), Some(Miss::GiftMissing));
    }
}
