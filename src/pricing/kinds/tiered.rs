//! `tiered`: a percentage or an amount, chosen by what the targeted lines cost.

use serde::Deserialize;

use super::traits::{GivesDiscount, RuleKind};
use crate::document::Ranged;
use crate::error::{Error, Result};
use crate::money::{Cents, percent_of};
use crate::pricing::basket::{Basket, CutByFloors, Discount};
use crate::pricing::keys::{Percent, keys, take_required};
use crate::pricing::miss::Miss;
use crate::pricing::rule::Minimums;
use crate::pricing::target::Target;

keys! {
    pub struct TieredKeys {
        tiers: Vec<WrittenTier>,
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenTier {
    min_cents: Ranged<0>,
    percent: Option<Percent>,
    amount_cents: Option<Ranged<1>>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Tiered {
    /// There is at least one tier, and their minimums ascend strictly.
    tiers: Box<[Tier]>,
    /// The rule's `minimums`, which is a key of every kind, and so is set after `parse`.
    pub minimums: Minimums,
}

#[derive(Debug, PartialEq, Eq)]
struct Tier {
    min_cents: Cents,
    discount: TierDiscount,
}

#[derive(Debug, PartialEq, Eq)]
enum TierDiscount {
    BasisPoints(i64),
    Amount(Cents),
}

impl RuleKind for Tiered {
    type Keys<'a> = TieredKeys;

    const DEFAULT_PRIORITY: i32 = 200;

    fn parse(keys: &mut TieredKeys) -> Result<Self> {
        let written = take_required(&mut keys.tiers, "tiers")?;
        if written.is_empty() {
            return Err(Error::invalid("tiers must not be an empty list"));
        }
        let mut tiers: Vec<Tier> = Vec::with_capacity(written.len());
        for (index, written) in written.into_iter().enumerate() {
            let tier = Tier::new(written).map_err(|error| error.at(format!("tiers[{index}]")))?;
            if let Some(lower) = tiers.last().filter(|lower| lower.min_cents >= tier.min_cents) {
                return Err(Error::invalid(format!(
                    "tiers[{index}].min_cents must be above the {} of the tier before, found {}",
                    lower.min_cents, tier.min_cents
                )));
            }
            tiers.push(tier);
        }
        Ok(Self { tiers: tiers.into(), minimums: Minimums::default() })
    }
}

impl Tier {
    fn new(written: WrittenTier) -> Result<Self> {
        let discount = match (written.percent, written.amount_cents) {
            (Some(Percent { basis_points }), None) => TierDiscount::BasisPoints(basis_points),
            (None, Some(Ranged(amount_cents))) => TierDiscount::Amount(amount_cents),
            _ => return Err(Error::invalid("must have either percent or amount_cents")),
        };
        Ok(Self { min_cents: written.min_cents.0, discount })
    }
}

impl GivesDiscount for Tiered {
    fn discount(&self, basket: &Basket, lines: &[usize]) -> Result<Discount, Miss> {
        let subtotal = basket.cents_toward(self.minimums, lines);
        match self.highest_reached(subtotal).map(|tier| &tier.discount) {
            Some(&TierDiscount::BasisPoints(basis_points)) => {
                basket.off_lines(lines, CutByFloors::Lost, |left| percent_of(left, basis_points))
            }
            Some(&TierDiscount::Amount(cents)) => {
                basket.off_lines(lines, CutByFloors::SharedAgain, |_| cents)
            }
            None => Err(Miss::MinTier { short: self.short_of_next_tier(subtotal).unwrap_or(0) }),
        }
    }

    fn picks_units(&self) -> bool {
        false
    }

    fn detail_when_applied(&self, basket: &Basket, target: &Target) -> Option<String> {
        let subtotal = basket.cents_toward(self.minimums, &basket.matching(target));
        self.short_of_next_tier(subtotal).map(|short| format!("{short} short of the next tier"))
    }
}

impl Tiered {
    fn count_reached(&self, subtotal: Cents) -> usize {
        self.tiers.partition_point(|tier| tier.min_cents <= subtotal)
    }

    fn highest_reached(&self, subtotal: Cents) -> Option<&Tier> {
        self.tiers.get(self.count_reached(subtotal).checked_sub(1)?)
    }

    /// `None` once `subtotal` has reached the top tier.
    fn short_of_next_tier(&self, subtotal: Cents) -> Option<Cents> {
        self.tiers.get(self.count_reached(subtotal)).map(|next| next.min_cents - subtotal)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::pricing::testing::{cart_of, priced, refusal, shares_of};

    fn ladder() -> Value {
        let tiers = json!([{"min_cents": 5000, "amount_cents": 300}, {"min_cents": 9000, "percent": 10}]);
        json!({"kind": "tiered", "tiers": tiers})
    }

    #[test]
    fn gives_the_highest_tier_that_is_reached() {
        assert_eq!(shares_of(&ladder(), &[(1, 4999)]), Err(Miss::MinTier { short: 1 }));
        assert_eq!(shares_of(&ladder(), &[(1, 5000)]), Ok(vec![300]));
        assert_eq!(shares_of(&ladder(), &[(1, 8999)]), Ok(vec![300]));
        assert_eq!(shares_of(&ladder(), &[(2, 3000), (1, 3000)]), Ok(vec![600, 300]));
    }

    #[test]
    fn the_tier_is_chosen_before_discounts_and_taken_after_them() {
        let rules = json!({"half": {"kind": "percent_off", "percent": 50}, "ladder": ladder()});
        assert_eq!(priced(&cart_of(&[(1, 9000)]), &rules).amounts(), [("half", 4500), ("ladder", 450)]);
    }

    #[test]
    fn tells_how_far_the_next_tier_is() {
        let detail = |price| priced(&cart_of(&[(1, price)]), &json!({"only": ladder()})).details.remove(0);
        assert_eq!(detail(6000).as_deref(), Some("3000 short of the next tier"));
        assert_eq!(detail(9000), None);
    }

    #[test]
    fn refuses_tiers_that_cannot_work() {
        let refused = |tiers| refusal(json!({"kind": "tiered", "tiers": tiers}));
        assert_eq!(refused(json!([])), "rule tiers must not be an empty list");
        assert_eq!(
            refused(json!([{"min_cents": 1}])),
            "rule tiers[0] must have either percent or amount_cents"
        );
        assert_eq!(
            refused(json!([{"min_cents": 7, "percent": 1}, {"min_cents": 7, "percent": 2}])),
            "rule tiers[1].min_cents must be above the 7 of the tier before, found 7"
        );
    }
}
