//! `buy_x_get_y`: for every `buy_x` units that are paid for, `get_y` of the cheapest are free, or a percentage off.

use super::traits::{GivesDiscount, RuleKind};
use crate::document::Ranged;
use crate::error::Result;
use crate::money::{WHOLE_BASIS_POINTS, percent_of};
use crate::pricing::basket::{Basket, Discount};
use crate::pricing::cart::sort_unique;
use crate::pricing::keys::{Percent, Quantity, keys, take_maximum, take_required};
use crate::pricing::miss::Miss;
use crate::pricing::pool::PoolTerms;
use crate::pricing::target::{Target, WrittenTarget};
use crate::pricing::units::{
    UnitRun, pick, sort_cheapest_first, sort_dearest_first, total_cents, use_in_deal,
};

keys! {
    pub struct BuyXGetYKeys<'a> {
        buy_x: Quantity,
        get_y: Quantity,
        percent: Percent,
        get_target: WrittenTarget<'a>,
        max_applications: Ranged<1>,
        spread: bool,
    }
}

/// A *set* is `buy` paid units and `get` free units.
#[derive(Debug, PartialEq, Eq)]
pub struct BuyXGetY {
    buy: i64,
    get: i64,
    /// How much of a free unit's price comes off.
    basis_points: i64,
    /// The lines whose units can be free. `None` means the lines of the rule's own target.
    get_target: Option<Box<Target>>,
    max_sets: i64,
    /// Whether the saving is shared over the paid units too.
    spread: bool,
}

impl RuleKind for BuyXGetY {
    type Keys<'a> = BuyXGetYKeys<'a>;

    const DEFAULT_PRIORITY: i32 = 100;

    fn parse(keys: &mut BuyXGetYKeys) -> Result<Self> {
        Ok(Self {
            basis_points: keys.percent.take().map_or(WHOLE_BASIS_POINTS, |percent| percent.basis_points),
            max_sets: take_maximum(&mut keys.max_applications),
            spread: keys.spread.take().unwrap_or(false),
            get_target: match keys.get_target.take() {
                Some(target) => Some(Box::new(Target::new(target, "get_target")?)),
                None => None,
            },
            buy: take_required(&mut keys.buy_x, "buy_x")?.0,
            get: take_required(&mut keys.get_y, "get_y")?.0,
        })
    }
}

impl GivesDiscount for BuyXGetY {
    fn discount(&self, basket: &Basket, lines: &[usize]) -> Result<Discount, Miss> {
        let get_lines = self.get_target.as_ref().map(|target| basket.matching(target));
        let sides = DealSides { buy_lines: lines, get_lines: get_lines.as_deref().unwrap_or(lines) };
        let mut runs = match &get_lines {
            None => basket.units_of(lines),
            Some(_) => basket.units_of(&sides.all_lines()),
        };

        let available = sides.count(runs.iter().filter(|run| !run.is_in_deal));
        let sets = self.sets_among(available);
        if sets == 0 {
            return Err(self.too_few_units(available, sides.count(runs.iter())));
        }
        let free = sides.pick_free(&mut runs, sets * self.get, available.can_pay - sets * self.buy);
        let paid = sides.pick_paid(&mut runs, sets * self.buy);

        let amount = percent_of(total_cents(&free), self.basis_points);
        if self.spread {
            use_in_deal([free, paid].concat(), amount, &mut runs);
        } else {
            use_in_deal(free, amount, &mut runs);
            use_in_deal(paid, 0, &mut runs);
        }
        basket.down_to(runs).unless_floored(amount)
    }

    fn picks_units(&self) -> bool {
        true
    }

    fn pool_terms(&self) -> Option<PoolTerms<'_>> {
        let Self { buy, get, basis_points, max_sets, spread, .. } = *self;
        Some(PoolTerms::BuyXGetY {
            buy,
            get,
            basis_points,
            get_target: self.get_target.as_deref(),
            spread,
            max_sets,
        })
    }
}

impl BuyXGetY {
    fn sets_among(&self, units: UnitCounts) -> i64 {
        (units.can_pay / self.buy)
            .min(units.can_be_free / self.get)
            .min(units.total / (self.buy + self.get))
            .min(self.max_sets)
    }

    /// How many more units the first set needs.
    fn short_of_a_set(&self, units: UnitCounts) -> i64 {
        let short_in_total = self.buy + self.get - units.total;
        if self.get_target.is_none() {
            return short_in_total;
        }
        let short_by_side = (self.buy - units.can_pay).max(0) + (self.get - units.can_be_free).max(0);
        short_in_total.max(short_by_side)
    }

    /// The miss names the units that another deal took only if those units would have helped.
    fn too_few_units(&self, available: UnitCounts, all: UnitCounts) -> Miss {
        let short = self.short_of_a_set(available);
        let taken = if self.short_of_a_set(all) < short { all.total - available.total } else { 0 };
        Miss::MinQuantity { short, taken }
    }
}

/// The lines whose units can be paid for, and the lines whose units can be free. A line may be on both sides.
struct DealSides<'a> {
    buy_lines: &'a [usize],
    get_lines: &'a [usize],
}

/// A unit on both sides counts in both `can_pay` and `can_be_free`, and once in `total`.
#[derive(Clone, Copy, Default)]
struct UnitCounts {
    can_pay: i64,
    can_be_free: i64,
    total: i64,
}

impl DealSides<'_> {
    fn all_lines(&self) -> Vec<usize> {
        let mut lines = [self.buy_lines, self.get_lines].concat();
        sort_unique(&mut lines);
        lines
    }

    fn can_pay(&self, run: &UnitRun) -> bool {
        self.buy_lines.binary_search(&run.line).is_ok()
    }

    fn can_be_free(&self, run: &UnitRun) -> bool {
        self.get_lines.binary_search(&run.line).is_ok()
    }

    fn count<'r>(&self, runs: impl Iterator<Item = &'r UnitRun>) -> UnitCounts {
        let mut counts = UnitCounts::default();
        for run in runs {
            counts.can_pay += if self.can_pay(run) { run.count } else { 0 };
            counts.can_be_free += if self.can_be_free(run) { run.count } else { 0 };
            counts.total += run.count;
        }
        counts
    }

    /// Takes the `wanted` cheapest units that can be free out of `runs`. At most `spare_payers` of them may be units
    /// that could also pay, so that enough units stay to be paid for.
    fn pick_free(&self, runs: &mut Vec<UnitRun>, wanted: i64, mut spare_payers: i64) -> Vec<UnitRun> {
        sort_cheapest_first(runs);
        pick(runs, wanted, |run, mut count| {
            if run.is_in_deal || !self.can_be_free(run) {
                return 0;
            }
            if self.can_pay(run) {
                count = count.min(spare_payers);
                spare_payers -= count;
            }
            count
        })
    }

    /// Takes the `wanted` dearest units that can pay out of `runs`.
    fn pick_paid(&self, runs: &mut Vec<UnitRun>, wanted: i64) -> Vec<UnitRun> {
        sort_dearest_first(runs);
        pick(runs, wanted, |run, count| if !run.is_in_deal && self.can_pay(run) { count } else { 0 })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pricing::testing::{refusal, shares_of};

    #[test]
    fn frees_the_cheapest_units_of_whole_sets() {
        let rule = json!({"kind": "buy_x_get_y", "buy_x": 2, "get_y": 1});
        assert_eq!(shares_of(&rule, &[(2, 900)]), Err(Miss::MinQuantity { short: 1, taken: 0 }));
        assert_eq!(shares_of(&rule, &[(4, 900), (1, 300), (3, 500)]), Ok(vec![0, 300, 500]));
        assert_eq!(shares_of(&rule, &[(1_000_000_000, 10)]), Ok(vec![3_333_333_330]));
    }

    #[test]
    fn takes_its_percentage_off_no_more_sets_than_its_maximum() {
        let rule =
            json!({"kind": "buy_x_get_y", "buy_x": 1, "get_y": 1, "percent": 50, "max_applications": 3});
        assert_eq!(shares_of(&rule, &[(10, 101)]), Ok(vec![152]));
    }

    #[test]
    fn a_unit_on_both_sides_stays_paid_if_no_other_can_pay() {
        let rule = json!({
            "kind": "buy_x_get_y", "buy_x": 1, "get_y": 1,
            "target": {"skus": ["a"]}, "get_target": {"skus": ["a", "b"]},
        });
        assert_eq!(shares_of(&rule, &[(1, 100), (1, 900)]), Ok(vec![0, 900]));
        assert_eq!(shares_of(&rule, &[(1, 100)]), Err(Miss::MinQuantity { short: 1, taken: 0 }));
    }

    #[test]
    fn an_error_names_the_place_inside_get_target() {
        let rule = json!({"kind": "buy_x_get_y", "buy_x": 1, "get_y": 1, "get_target": {"skus": [""]}});
        assert_eq!(refusal(rule), "rule get_target.skus[0] must be 1 to 200 bytes long, found 0");
    }
}
