//! `bundle_price`: one price for each set of so many targeted units, dearest first.

use super::traits::{GivesDiscount, RuleKind};
use crate::document::Ranged;
use crate::error::Result;
use crate::money::Cents;
use crate::pricing::basket::{Basket, Discount};
use crate::pricing::keys::{Quantity, keys, take_maximum, take_required};
use crate::pricing::miss::Miss;
use crate::pricing::pool::PoolTerms;
use crate::pricing::units::{UnitRun, count_units, sort_dearest_last, total_cents, use_in_deal};

keys! {
    pub struct BundlePriceKeys {
        quantity: Quantity,
        price_cents: Ranged<0>,
        max_applications: Ranged<1>,
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct BundlePrice {
    quantity: i64,
    price_cents: Cents,
    max_bundles: i64,
}

impl RuleKind for BundlePrice {
    type Keys<'a> = BundlePriceKeys;

    const DEFAULT_PRIORITY: i32 = 100;

    fn parse(keys: &mut BundlePriceKeys) -> Result<Self> {
        Ok(Self {
            max_bundles: take_maximum(&mut keys.max_applications),
            quantity: take_required(&mut keys.quantity, "quantity")?.0,
            price_cents: take_required(&mut keys.price_cents, "price_cents")?.0,
        })
    }
}

impl GivesDiscount for BundlePrice {
    /// Each bundle's saving falls on that bundle's own units, so that every bundle costs `price_cents`.
    fn discount(&self, basket: &Basket, lines: &[usize]) -> Result<Discount, Miss> {
        let (mut settled, mut available): (Vec<UnitRun>, Vec<UnitRun>) =
            basket.units_of(lines).into_iter().partition(|run| run.is_in_deal);
        let short = self.quantity - count_units(&available);
        if short > 0 {
            return Err(Miss::MinQuantity { short, taken: count_units(&settled) });
        }

        sort_dearest_last(&mut available);
        let mut bundles_left = self.max_bundles;
        let mut total_saving = 0;
        while bundles_left > 0
            && let Some(dearest) = available.last()
        {
            // The bundles that fit in one run are all alike, so they are formed in one step.
            let bundles = (dearest.count / self.quantity).clamp(1, bundles_left);
            let wanted = bundles * self.quantity;
            let mut bundled = pop_units(&mut available, wanted);
            let saving = total_cents(&bundled) - self.price_cents.saturating_mul(bundles);
            if count_units(&bundled) < wanted || saving <= 0 {
                settled.append(&mut bundled);
                break;
            }
            use_in_deal(bundled, saving, &mut settled);
            total_saving += saving;
            bundles_left -= bundles;
        }
        settled.append(&mut available);
        basket.down_to(settled).unless_floored(total_saving)
    }

    fn picks_units(&self) -> bool {
        true
    }

    fn pool_terms(&self) -> Option<PoolTerms<'_>> {
        Some(PoolTerms::BundlePrice {
            quantity: self.quantity,
            price_cents: self.price_cents,
            max_sets: self.max_bundles,
        })
    }
}

/// Takes `wanted` units from the end of `runs`, or all the units if there are fewer.
fn pop_units(runs: &mut Vec<UnitRun>, mut wanted: i64) -> Vec<UnitRun> {
    let mut popped = Vec::new();
    while wanted > 0
        && let Some(run) = runs.last_mut()
    {
        let taken = run.take_first(wanted);
        wanted -= taken.count;
        popped.push(taken);
        runs.pop_if(|run| run.count == 0);
    }
    popped
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pricing::testing::shares_of;

    #[test]
    fn bundles_the_dearest_units_while_a_bundle_saves_something() {
        let rule = json!({"kind": "bundle_price", "quantity": 2, "price_cents": 1000});
        assert_eq!(shares_of(&rule, &[(3, 400), (1, 900), (1, 600)]), Ok(vec![0, 300, 200]));
        assert_eq!(shares_of(&rule, &[(2, 500)]), Err(Miss::NothingToDiscount));
    }

    #[test]
    fn forms_only_whole_bundles_up_to_its_maximum() {
        let mut rule = json!({"kind": "bundle_price", "quantity": 3, "price_cents": 1000});
        assert_eq!(shares_of(&rule, &[(2, 2000)]), Err(Miss::MinQuantity { short: 1, taken: 0 }));
        assert_eq!(shares_of(&rule, &[(5, 2000)]), Ok(vec![5000]));
        assert_eq!(shares_of(&rule, &[(1_000_000_000, 400)]), Ok(vec![333_333_333 * 200]));
        rule["max_applications"] = json!(2);
        assert_eq!(shares_of(&rule, &[(30, 400)]), Ok(vec![400]));
    }
}
