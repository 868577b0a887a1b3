//! The price of single items, for a product page.
//!
//! The rules are searched for once, for all the items. The engine then prices each item as a cart of its own, and
//! `judged_once` keeps it from asking twice about the member or a limit.

mod judged_once;

use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use self::judged_once::JudgedOnce;
use super::book::Book;
use super::cart::{Cart, Line};
use super::engine::{self, Applied, Candidate, Context};
use super::pool::PoolTerms;
use super::rule::Rule;
use super::target::Target;
use crate::error::Result;
use crate::money::Cents;
use crate::time::Timestamp;

/// A row of `price_items`.
pub struct PricedItem {
    pub line_id: String,
    pub sku: String,
    pub unit_price_cents: Cents,
    pub price_cents: Cents,
    pub rule_names: Vec<Rc<str>>,
    pub offers: Vec<Rc<str>>,
}

/// The items of one call. Each line of `cart` is one unit, and `candidates` are those of the whole cart at `at`.
pub struct Items<'a, 'r> {
    pub cart: &'a Cart<'a>,
    pub book: &'r Book,
    pub candidates: &'a [Candidate<'r>],
    pub at: Timestamp,
}

impl<'r> Items<'_, 'r> {
    /// Gives `emit` each item, in the cart's order.
    pub fn price(
        &self,
        context: &mut impl Context,
        mut emit: impl FnMut(PricedItem) -> Result<()>,
    ) -> Result<()> {
        let dearest = self.cart.lines.iter().map(Line::subtotal_cents).max().unwrap_or(0);
        let mut context = JudgedOnce::new(context, dearest);
        let (for_any_line, by_line) = self.positions_of_candidates();
        let mut alone = self.cart.clone();
        let (mut pricing_rules, mut other_rules) = (Vec::new(), Vec::new());

        for ((index, line), mut positions) in
            std::mem::take(&mut alone.lines).into_iter().enumerate().zip(by_line)
        {
            context.check_interrupts();
            positions.extend_from_slice(&for_any_line);
            positions.sort_unstable();
            for Candidate { rule, listed_lines } in positions.iter().filter_map(|&at| self.candidates.get(at))
            {
                if rule.definition.prices_single_units() {
                    pricing_rules
                        .push(Candidate { rule, listed_lines: listed_lines.as_ref().map(|_| smallvec![0]) });
                } else {
                    other_rules.push(*rule);
                }
            }
            self.book.find_by_other_targets(&line, &mut other_rules)?;

            alone.lines.push(line);
            let pricing = engine::price(&alone, &pricing_rules, &mut context)?;
            let Some(line) = alone.lines.pop() else { continue };
            emit(PricedItem {
                line_id: line.id(index).into_owned(),
                sku: line.sku.as_ref().to_owned(),
                unit_price_cents: line.subtotal_cents(),
                price_cents: line.subtotal_cents() - pricing.discount(),
                rule_names: pricing.applied.iter().map(|applied| Rc::clone(&applied.rule.name)).collect(),
                offers: self.offers(&mut other_rules, &line, &pricing.applied, &mut context)?,
            })?;
            pricing_rules.clear();
            other_rules.clear();
        }
        Ok(())
    }

    /// The positions in `candidates` of the rules to try on every line, and of those that list each line.
    fn positions_of_candidates(&self) -> (Vec<usize>, Vec<SmallVec<[usize; 8]>>) {
        let (mut for_any_line, mut by_line) = (Vec::new(), vec![SmallVec::new(); self.cart.lines.len()]);
        for (position, Candidate { rule, listed_lines }) in self.candidates.iter().enumerate() {
            match listed_lines {
                Some(lines) => {
                    for &line in lines {
                        by_line.get_mut(line).into_iter().for_each(|positions| positions.push(position));
                    }
                }
                None if rule.definition.prices_single_units()
                    || rule.definition.target.lists_skus_or_categories() =>
                {
                    for_any_line.push(position);
                }
                None => {}
            }
        }
        (for_any_line, by_line)
    }

    /// The names of those of `rules` that list the item, and that lack nothing but lines, in the order in which they
    /// run. `applied` is what the item got.
    fn offers(
        &self,
        rules: &mut Vec<&'r Rule>,
        line: &Line,
        applied: &[Applied],
        context: &mut JudgedOnce<impl Context>,
    ) -> Result<Vec<Rc<str>>> {
        rules.sort_unstable_by(|a, b| a.cmp_running_order(b));
        rules.dedup_by_key(|rule| rule.id());
        let earns = line.options.earns && applied.iter().all(|applied| applied.rule.definition.earns);
        let mut offers = Vec::new();
        for rule in rules.iter().filter(|rule| self.at < rule.closes_at()) {
            let mut earlier = applied.iter().filter(|applied| applied.rule.rank() < rule.rank());
            // A perk is worked out after every discount, whatever its priority.
            let is_discounted = match rule.definition.discount_kind() {
                Some(_) => earlier.clone().next().is_some(),
                None => !applied.is_empty(),
            };
            if lists_and_matches(rule, line, is_discounted)
                && (earns || !rule.definition.gives_points())
                && !earlier.any(|applied| applied.rule.definition.stop)
                && rule.definition.check_attributes(self.cart).is_ok()
                && context.would_give_anything(rule)?
            {
                offers.push(Rc::clone(&rule.name));
            }
        }
        Ok(offers)
    }
}

/// Whether one of the rule's targets both lists and matches the line. A line that is not discountable can still match
/// a perk's target, or one of `requires`.
fn lists_and_matches(rule: &Rule, line: &Line, is_discounted: bool) -> bool {
    let fits = |target: &Target| {
        target.lists_skus_or_categories()
            && target.describes(line)
            && target.discounted().is_none_or(|wanted| wanted == is_discounted)
    };
    // A set_price's own target narrows each of its slots.
    let is_barred_from_slots = matches!(rule.definition.pool_terms(), Some(PoolTerms::SetPrice { .. }))
        && !rule.definition.target.describes(line);
    let can_be_targeted = line.options.discountable || rule.definition.discount_kind().is_none();
    if can_be_targeted && !is_barred_from_slots {
        rule.definition.targets().any(fits)
    } else {
        rule.definition.requirements().iter().any(|requirement| fits(&requirement.target))
    }
}
