//! Prices what the customer keeps of an order as a new cart, under the order's own rules.

use foldhash::{HashMap, HashSet};

use super::arithmetic::LineReturn;
use crate::checkout::movement::breakdown::{Breakdown, RuleDiscounts, RuleKey};
use crate::error::{Error, Result};
use crate::money::{Cents, pro_rata};
use crate::pricing::cart::Cart;
use crate::pricing::code::Code;
use crate::pricing::draft::{FirstPricing, GivenByCode, price_again};
use crate::pricing::engine::{Applied, Pricing};
use crate::pricing::rule::Rule;

/// The cents that some rules may still give, by rule id.
type CentsLeft = HashMap<Option<i64>, Cents>;

/// The rules that an order has, with the terms on which they ran.
pub struct OwnRules {
    rules: Vec<Rule>,
    first_pricing: FirstPricing,
}

impl OwnRules {
    /// `applications` are the order's, in the order in which they ran. Each is a rule, its code and its amount.
    pub fn new(
        applications: impl IntoIterator<Item = (Rule, Option<String>, Cents)>,
        max_discount_basis_points: Option<i64>,
    ) -> Self {
        let (mut rules, mut code_uses, mut seen) = (Vec::new(), Vec::new(), HashSet::default());
        for (mut rule, code, amount) in applications {
            let rule_id = rule.id().unwrap_or_default();
            code_uses.push(GivenByCode { rule_id, code: code.as_deref().map(Code::stored), amount });
            if seen.insert(rule_id) {
                // Placing the order decided its groups and checked its codes.
                (rule.definition.group, rule.definition.code) = (None, None);
                rules.push(rule);
            }
        }
        Self { rules, first_pricing: FirstPricing { max_discount_basis_points, code_uses } }
    }

    /// Each rule once, in the order in which they ran.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter()
    }

    /// The rule and the code of each application.
    pub fn applications(&self) -> impl Iterator<Item = (&Rule, Option<&str>)> {
        let by_id: HashMap<_, _> = self.rules().map(|rule| (rule.id(), rule)).collect();
        self.first_pricing.code_uses.iter().filter_map(move |given| {
            Some((*by_id.get(&Some(given.rule_id))?, given.code.as_ref().map(Code::as_str)))
        })
    }

    /// The indexes of the rows on which a rule with `earns: false` has a discount in `position`.
    pub fn rows_that_earn_nothing(&self, position: &Breakdown) -> Vec<usize> {
        let barring: HashSet<i64> =
            self.rules().filter(|rule| !rule.definition.earns).filter_map(Rule::id).collect();
        let discounts = position.rules.iter().filter(|discounts| barring.contains(&discounts.rule.rule_id));
        let rows = discounts.flat_map(|discounts| discounts.cents.iter().enumerate());
        rows.filter(|&(_, &cents)| cents > 0).map(|(index, _)| index).collect()
    }

    /// The position of the units that `lines` keep, with no points paying for them. `placed` is the position in which
    /// `cart` was priced.
    pub fn reprice(
        &self,
        cart: &Cart,
        placed: &Breakdown,
        is_amended: bool,
        lines: &[LineReturn],
        check_interrupts: fn(),
    ) -> Result<Breakdown> {
        let (kept, mut position) = kept_of(cart, placed, lines);
        for applied in self.price_kept(cart, placed, is_amended, &kept, check_interrupts)?.applied {
            let kept_shares = applied.shares.by_line(kept.lines.len());
            let mut kept_shares = kept_shares.iter().copied();
            let share_of =
                |line: &LineReturn| if line.kept() > 0 { kept_shares.next().unwrap_or(0) } else { 0 };
            let mut cents = Vec::from_iter(lines.iter().map(share_of));
            cents.push(applied.amount - cents.iter().sum::<Cents>());
            position.rows.iter_mut().zip(&cents).for_each(|(row, share)| row.discount += share);
            position.rules.push(RuleDiscounts { rule: key_of(&applied, placed)?.clone(), cents });
        }
        Ok(position)
    }

    /// Prices `kept`, which is a part of `cart`.
    pub fn price_kept(
        &self,
        cart: &Cart,
        placed: &Breakdown,
        is_amended: bool,
        kept: &Cart,
        check_interrupts: fn(),
    ) -> Result<Pricing<'_>> {
        let cuts =
            if is_amended { self.budget_cuts(cart, placed, check_interrupts)? } else { CentsLeft::default() };
        self.price_within(kept, cuts, |_| (), check_interrupts)
    }

    /// What each rule was cut to, if an amendment cut it to its budget. Repricing must keep the cut, or a return would
    /// pay out the discount that the budget refused.
    fn budget_cuts(&self, cart: &Cart, placed: &Breakdown, check_interrupts: fn()) -> Result<CentsLeft> {
        let mut given = CentsLeft::default();
        for own in &placed.rules {
            *given.entry(Some(own.rule.rule_id)).or_default() += own.cents.iter().sum::<Cents>();
        }
        let mut cut_ids = HashSet::default();
        let note_cut = |rule: &Rule| _ = cut_ids.insert(rule.id());
        self.price_within(cart, given.clone(), note_cut, check_interrupts)?;
        given.retain(|rule_id, _| cut_ids.contains(rule_id));
        Ok(given)
    }

    /// Holds each rule that is in `left` to its cents there, and tells `on_cut` of each rule that would give more.
    fn price_within(
        &self,
        cart: &Cart,
        mut left: CentsLeft,
        mut on_cut: impl FnMut(&Rule),
        check_interrupts: fn(),
    ) -> Result<Pricing<'_>> {
        let mut amount_allowed = |rule: &Rule, amount: Cents| {
            let Some(left) = left.get_mut(&rule.id()) else { return amount };
            let allowed = amount.min(*left);
            *left -= allowed;
            if allowed < amount {
                on_cut(rule);
            }
            allowed
        };
        price_again(cart, &self.rules, &self.first_pricing, &mut amount_allowed, check_interrupts)
    }
}

/// The cart of the kept units, and their position before any discount.
pub fn kept_of<'a>(cart: &Cart<'a>, placed: &Breakdown, lines: &[LineReturn]) -> (Cart<'a>, Breakdown) {
    let (mut kept, mut position) = (cart.clone(), placed.emptied());
    for ((line, returned), row) in
        std::mem::take(&mut kept.lines).into_iter().zip(lines).zip(&mut position.rows)
    {
        // The returned units take their part of the price, spare cents included, as they do in a plain return.
        let subtotal = line.subtotal_cents();
        row.quantity = returned.kept();
        row.gross = subtotal - pro_rata(subtotal, returned.returned_after, returned.quantity);
        if row.quantity > 0 {
            let mut line = line;
            line.keep_units(row.quantity, row.gross);
            kept.lines.push(line);
        }
    }
    if let Some(shipping) = position.rows.last_mut() {
        shipping.gross = cart.shipping_cents.0;
    }
    (kept, position)
}

/// Which of the order's applications has been priced again as `applied`.
fn key_of<'p>(applied: &Applied, placed: &'p Breakdown) -> Result<&'p RuleKey> {
    let is_same = |key: &&RuleKey| {
        Some(key.rule_id) == applied.rule.id()
            && applied.code.as_ref().is_none_or(|code| key.code.as_deref() == Some(code.as_str()))
    };
    let key = placed.rules.iter().map(|own| &own.rule).find(is_same);
    key.ok_or_else(|| Error::bug("an order's rule has no application"))
}
