//! The conditions that a rule puts on a cart's lines.

use super::candidate::Candidate;
use crate::money::Cents;
use crate::pricing::basket::{Basket, LineIndexes};
use crate::pricing::kinds::DiscountKind;
use crate::pricing::miss::Miss;
use crate::pricing::rule::{Minimums, Requirement};
use crate::pricing::units::{UnitRun, count_units};

/// The lines that the candidate targets, if the cart has such lines and meets the rule's conditions on a cart.
pub fn qualifying_lines(basket: &Basket, candidate: &Candidate) -> Result<LineIndexes, Miss> {
    let definition = &candidate.rule.definition;
    definition.check_attributes(basket.cart())?;
    let lines = match &candidate.listed_lines {
        // A perk discounts nothing, so it counts the lines that are not discountable too.
        _ if definition.discount_kind().is_none() => basket.described_by(&definition.target),
        Some(listed) => basket.matching_listed(&definition.target, listed),
        None => basket.matching(&definition.target),
    };
    let gifts = match definition.discount_kind() {
        Some(DiscountKind::Gift(gift)) => gift.split_units(basket).0,
        _ => Vec::new(),
    };
    let goods = CountedGoods { basket, minimums: definition.minimums, gifts: &gifts };

    let has_no_unit = lines.is_empty() || (!gifts.is_empty() && goods.quantity(&lines) == 0);
    if has_no_unit
        && definition.discount_kind().is_none_or(|kind| kind.needs_matching_line(&definition.target))
    {
        return Err(Miss::NoMatchingLines);
    }
    let short = definition.min_subtotal_cents - goods.subtotal();
    if short > 0 {
        return Err(Miss::MinSubtotal { short });
    }
    if definition.min_quantity > 0 {
        let short = definition.min_quantity - goods.quantity(&lines);
        if short > 0 {
            return Err(Miss::MinQuantity { short, taken: 0 });
        }
    }
    definition.requirements().iter().try_for_each(|requirement| goods.check(requirement))?;
    Ok(lines)
}

/// The units that count toward one rule's minimums: all but the rule's own `gifts`.
struct CountedGoods<'a> {
    basket: &'a Basket<'a>,
    minimums: Minimums,
    gifts: &'a [UnitRun],
}

impl CountedGoods<'_> {
    fn check(&self, requirement: &Requirement) -> Result<(), Miss> {
        let lines = self.basket.described_by(&requirement.target);
        let short_units = (requirement.min_quantity - self.quantity(&lines)).max(0);
        let short_cents = (requirement.min_cents - self.cents(&lines)).max(0);
        if short_units > 0 || short_cents > 0 {
            return Err(Miss::Requires { goods: requirement.goods.clone(), short_units, short_cents });
        }
        Ok(())
    }

    fn subtotal(&self) -> Cents {
        let discounts = match self.minimums {
            Minimums::BeforeDiscounts => 0,
            Minimums::AfterDiscounts => self.basket.off_all_lines(),
        };
        self.basket.subtotal() - discounts - self.cents_of(self.gifts)
    }

    fn quantity(&self, lines: &[usize]) -> i64 {
        self.basket.lines(lines).map(|line| line.quantity.0).sum::<i64>() - count_units(&self.gifts_on(lines))
    }

    fn cents(&self, lines: &[usize]) -> Cents {
        self.basket.cents_toward(self.minimums, lines) - self.cents_of(&self.gifts_on(lines))
    }

    fn gifts_on(&self, lines: &[usize]) -> Vec<UnitRun> {
        self.gifts.iter().filter(|run| lines.binary_search(&run.line).is_ok()).copied().collect()
    }

    fn cents_of(&self, runs: &[UnitRun]) -> Cents {
        let cents = |run: &UnitRun| match (self.minimums, self.basket.cart().lines.get(run.line)) {
            (Minimums::BeforeDiscounts, Some(line)) => run.cents_before_discounts(line),
            _ => run.count * run.cents_each,
        };
        runs.iter().map(cents).sum()
    }
}
