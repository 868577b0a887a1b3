//! `set_price`: one price, or a percentage off, for a set that fills every slot.

use serde::Deserialize;

use super::traits::{GivesDiscount, RuleKind};
use crate::document::Ranged;
use crate::error::{Error, Result};
use crate::pricing::basket::{Basket, Discount};
use crate::pricing::keys::{Percent, Quantity, keys, take_maximum, take_required};
use crate::pricing::miss::Miss;
use crate::pricing::pool::{
    Deal, MAX_SLOTS, PoolTerms, SetDiscount, StepBound, TargetedSlot, solve, why_useless,
};
use crate::pricing::target::{Target, WrittenTarget};

keys! {
    pub struct SetPriceKeys<'a> {
        slots: Vec<WrittenSlot<'a>>,
        price_cents: Ranged<0>,
        percent: Percent,
        max_applications: Ranged<1>,
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenSlot<'a> {
    #[serde(borrow)]
    target: Option<WrittenTarget<'a>>,
    quantity: Option<Quantity>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct SetPrice {
    slots: Box<[TargetedSlot]>,
    off: SetDiscount,
    max_sets: i64,
}

impl RuleKind for SetPrice {
    type Keys<'a> = SetPriceKeys<'a>;

    const DEFAULT_PRIORITY: i32 = 100;

    fn parse(keys: &mut SetPriceKeys) -> Result<Self> {
        let max_sets = take_maximum(&mut keys.max_applications);
        let off = match (keys.price_cents.take(), keys.percent.take()) {
            (Some(Ranged(price_cents)), None) => SetDiscount::DownTo(price_cents),
            (None, Some(Percent { basis_points })) => SetDiscount::BasisPoints(basis_points),
            (None, None) => return Err(Error::invalid("price_cents or percent is required for this kind")),
            (Some(_), Some(_)) => return Err(Error::invalid("percent cannot stand beside price_cents")),
        };
        let written = take_required(&mut keys.slots, "slots")?;
        if written.is_empty() {
            return Err(Error::invalid("slots must not be an empty list"));
        }
        if written.len() > MAX_SLOTS {
            return Err(Error::invalid(format!(
                "slots must have 1 to {MAX_SLOTS} slots, found {}",
                written.len()
            )));
        }
        let slots = written.into_iter().enumerate().map(|(index, slot)| parse_slot(slot, index));
        Ok(Self { slots: slots.collect::<Result<_>>()?, off, max_sets })
    }
}

fn parse_slot(written: WrittenSlot, index: usize) -> Result<TargetedSlot> {
    let key = format!("slots[{index}].target");
    let target = written.target.ok_or_else(|| {
        Error::invalid(format!("{key} is required"))
            .hint("Write \"target\": {} for a slot that any unit can fill.")
    })?;
    Ok(TargetedSlot {
        target: Target::new(target, &key)?,
        quantity: written.quantity.map_or(1, |quantity| quantity.0),
    })
}

impl SetPrice {
    fn terms(&self) -> PoolTerms<'_> {
        PoolTerms::SetPrice { slots: &self.slots, off: self.off, max_sets: self.max_sets }
    }
}

impl GivesDiscount for SetPrice {
    /// Outside a pool, the rule is a pool of its own.
    fn discount(&self, basket: &Basket, lines: &[usize]) -> Result<Discount, Miss> {
        let deal = Deal::new(self.terms(), basket, lines.into())?;
        match solve(basket, &[&deal], StepBound::STANDARD).awards.first() {
            Some(award) if !award.is_empty() => Ok(award.discount(basket, award.amount())),
            _ => Err(why_useless(basket, &deal)),
        }
    }

    fn picks_units(&self) -> bool {
        true
    }

    fn pool_terms(&self) -> Option<PoolTerms<'_>> {
        Some(self.terms())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::pricing::testing::{refusal, shares_of};

    fn set_of(slots: &[&[&str]], price_cents: i64) -> Value {
        let slots = Vec::from_iter(slots.iter().map(|skus| json!({"target": {"skus": skus}})));
        json!({"kind": "set_price", "slots": slots, "price_cents": price_cents})
    }

    #[test]
    fn fills_each_slot_with_its_dearest_units_while_a_set_saves_something() {
        let meal = set_of(&[&["a", "b"], &["c"]], 400);
        assert_eq!(shares_of(&meal, &[(2, 200), (1, 450), (3, 150)]), Ok(vec![0, 150, 50]));
        assert_eq!(shares_of(&meal, &[(2, 200), (1, 250), (3, 150)]), Err(Miss::NothingToDiscount));
        let billion = 1_000_000_000;
        assert_eq!(
            shares_of(&meal, &[(billion, 600), (1, 1), (billion, 200)]),
            Ok(vec![300 * billion, 0, 100 * billion])
        );
    }

    #[test]
    fn a_unit_that_fits_two_slots_goes_where_it_makes_the_most_sets() {
        let rule = set_of(&[&["a", "b"], &["a"]], 100);
        assert_eq!(shares_of(&rule, &[(2, 600), (2, 400)]), Ok(vec![1080, 720]));
        assert_eq!(shares_of(&rule, &[(1, 600)]), Err(Miss::MinQuantity { short: 1, taken: 0 }));
    }

    #[test]
    fn takes_a_percentage_off_no_more_sets_than_its_maximum() {
        let slots = json!([{"target": {"skus": ["a"]}, "quantity": 2}, {"target": {}}]);
        let mut rule = json!({"kind": "set_price", "slots": slots, "percent": 10, "max_applications": 1});
        assert_eq!(shares_of(&rule, &[(5, 100), (5, 900), (5, 500)]), Ok(vec![20, 90, 0]));
        rule["target"] = json!({"exclude_skus": ["b"]});
        assert_eq!(shares_of(&rule, &[(5, 100), (5, 900), (5, 500)]), Ok(vec![20, 0, 50]));
    }

    #[test]
    fn misses_by_the_units_that_its_slots_lack() {
        let rule = set_of(&[&["b"], &["c"], &["d"]], 100);
        assert_eq!(shares_of(&rule, &[(9, 600)]), Err(Miss::NoMatchingLines));
        assert_eq!(shares_of(&rule, &[(9, 600), (9, 600)]), Err(Miss::MinQuantity { short: 2, taken: 0 }));
    }

    #[test]
    fn refuses_slots_and_prices_that_cannot_work() {
        let refused = |slots| refusal(json!({"kind": "set_price", "slots": slots, "percent": 10}));
        let any = json!({"target": {}});
        assert_eq!(refused(json!(null)), "rule slots is required for this kind");
        assert_eq!(refused(json!([])), "rule slots must not be an empty list");
        assert_eq!(refused(json!(vec![&any; 11])), "rule slots must have 1 to 10 slots, found 11");
        assert_eq!(refused(json!([any, {}])), "rule slots[1].target is required");
        assert_eq!(
            refused(json!([{"target": {"skus": []}}])),
            "rule slots[0].target.skus must not be an empty list"
        );
        assert!(
            refused(json!([{"target": {}, "quantity": 0}])).starts_with("rule slots[0].quantity must be")
        );

        let mut rule = json!({"kind": "set_price", "slots": [any]});
        assert_eq!(refusal(rule.clone()), "rule price_cents or percent is required for this kind");
        (rule["percent"], rule["price_cents"]) = (json!(10), json!(10));
        assert_eq!(refusal(rule), "rule percent cannot stand beside price_cents");
    }
}
