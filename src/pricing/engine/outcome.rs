//! What pricing a cart comes to.

use crate::money::Cents;
use crate::pricing::basket::Basket;
use crate::pricing::cart::Cart;
use crate::pricing::code::Code;
use crate::pricing::kinds::Effect;
use crate::pricing::miss::Miss;
use crate::pricing::rule::Rule;
use crate::pricing::shares::Shares;

pub struct Pricing<'r> {
    /// What all the rules together took off each line.
    pub line_discounts: Vec<Cents>,
    pub shipping_discount: Cents,
    /// The rules that gave something, in the order in which they applied.
    pub applied: Vec<Applied<'r>>,
    /// Every other candidate, and why it gave nothing.
    pub missed: Vec<(&'r Rule, Miss)>,
    /// The pools that had a rule that qualified, in the order in which they ran.
    pub pools: Vec<PoolOutcome<'r>>,
}

pub struct PoolOutcome<'r> {
    pub name: &'r str,
    /// What the pool's rules gave together.
    pub amount: Cents,
    /// Whether it is proved that no other sharing of the units saves more.
    pub is_best: bool,
}

impl<'r> Pricing<'r> {
    /// The whole discount, on lines and on shipping.
    pub fn discount(&self) -> Cents {
        self.applied.iter().map(|applied| applied.amount).sum()
    }

    /// The indexes of the lines on which a rule with `earns: false` gave something. A line may be repeated.
    pub fn lines_that_earn_nothing(&self) -> impl Iterator<Item = usize> {
        lines_that_earn_nothing(&self.applied)
    }

    /// Each rule that applied to `cart`, once, although a rule with `per_code` has several applications.
    pub fn applied_rules(&self, cart: &Cart) -> impl Iterator<Item = AppliedRule<'r>> {
        let mut basket = Basket::new(cart);
        self.applied.chunk_by(|a, b| std::ptr::eq(a.rule, b.rule)).filter_map(move |applications| {
            let &Applied { rule, points, .. } = applications.first()?;
            let detail = match &rule.definition.effect {
                Effect::Discount(kind) => kind.detail_when_applied(&basket, &rule.definition.target),
                Effect::BonusPoints(_) if points == 1 => Some("gives 1 point".into()),
                Effect::BonusPoints(_) => Some(format!("gives {points} points")),
                Effect::NextOrderCode(kind) => Some(format!("gives a code of {}", kind.rule)),
            };
            basket.subtract_from_lines(applications.iter().flat_map(|applied| applied.shares.iter()));
            Some(AppliedRule {
                rule,
                amount: applications.iter().map(|applied| applied.amount).sum(),
                detail,
            })
        })
    }
}

pub(super) fn lines_that_earn_nothing(applied: &[Applied]) -> impl Iterator<Item = usize> {
    let barring = applied.iter().filter(|applied| !applied.rule.definition.earns);
    barring.flat_map(|applied| applied.shares.iter().map(|(line, _)| line))
}

/// What `explain_cart` says of a rule that applied.
pub struct AppliedRule<'r> {
    pub rule: &'r Rule,
    pub amount: Cents,
    pub detail: Option<String>,
}

/// An application: what one rule gave the cart.
pub struct Applied<'r> {
    pub rule: &'r Rule,
    /// The code that opened the rule.
    pub code: Option<Code>,
    pub amount: Cents,
    /// The shares sum to `amount`, except that a discount on shipping has no shares.
    pub shares: Shares,
    /// What a `bonus_points` gave, and 0 for other kinds.
    pub points: i64,
}
