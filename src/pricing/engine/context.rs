//! The questions that the engine asks about the world outside a cart's lines.

use crate::error::{Error, Result};
use crate::money::Cents;
use crate::pricing::code::Code;
use crate::pricing::kinds::BaseRate;
use crate::pricing::miss::{Miss, Stop};
use crate::pricing::rule::Rule;

/// A code that opens a rule with `per_code` or `keep_balance`.
pub struct CodeToTry {
    /// `None` where no code is known, as for a draft with `requires_code` alone.
    pub code: Option<Code>,
    /// With `keep_balance`, what is left of the code. It takes the place of the rule's `amount_cents`.
    pub balance: Option<Cents>,
}

/// An application that a rule with `per_code` or `keep_balance` would have.
pub struct CodeUse<'a> {
    pub code: Option<&'a Code>,
    pub amount: Cents,
    /// The rule's earlier applications in this cart, and what they give.
    pub earlier_uses: i64,
    pub earlier_cents: Cents,
}

/// What decides the money on which a member's cart earns points.
pub struct PointsTerms {
    pub rate: BaseRate,
    /// What the member's points pay of the cart.
    pub paid_by_points: Cents,
    /// What has been refunded of each line of an amended order. Otherwise it is empty.
    pub allowances: Vec<Cents>,
}

/// An answer may cost a query, so the engine asks each question only when the answer matters.
pub trait Context {
    /// Checks the rule's currency, dates and hours, and that the cart has a code if the rule requires a code.
    fn is_open(&mut self, rule: &Rule) -> Result<(), Stop>;

    /// Checks the rule's conditions on the cart's member.
    fn admits_member(&mut self, rule: &Rule) -> Result<(), Stop>;

    /// How much of `amount` the rule may give. Only amending and a refund's repricing cut a rule: elsewhere a limit
    /// refuses the rule whole.
    fn amount_allowed(&mut self, _rule: &Rule, amount: Cents) -> Result<Cents> {
        Ok(amount)
    }

    /// Checks that the rule's limits allow a use of `amount`, and returns the code that the use would go under.
    fn has_room(&mut self, rule: &Rule, amount: Cents) -> Result<Option<Code>, Stop>;

    /// For a rule with `per_code` or `keep_balance`: the cart's codes that open the rule and have something left.
    /// Only a context that never runs such a rule may leave out this and `allow_code_use`.
    fn usable_codes(&mut self, _rule: &Rule) -> Result<Vec<CodeToTry>, Stop> {
        Err(Error::bug("a context without codes was asked for a rule's codes").into())
    }

    /// Takes the place of `amount_allowed` and `has_room` for a rule with `per_code` or `keep_balance`. Returns how
    /// much of its amount the use may give.
    fn allow_code_use(&mut self, _rule: &Rule, _code_use: &CodeUse) -> Result<Cents, Stop> {
        Err(Error::bug("a context without codes was asked to allow a code's use").into())
    }

    /// Checks that the rule's perk can be given at all. A draft's perk never can.
    fn can_give_perk(&mut self, rule: &Rule) -> Result<(), Stop> {
        Err(if rule.definition.gives_points() { Miss::NoPoints } else { Miss::NoCodeToGive }.into())
    }

    /// The terms of a cart of which points may pay `redeemable` cents. It misses if the cart can earn no points.
    fn points_terms(&mut self, _redeemable: Cents) -> Result<PointsTerms, Stop> {
        Err(Miss::NoPoints.into())
    }

    /// The cap on the cart's line discounts, in basis points of its subtotal.
    fn max_discount_basis_points(&self) -> Option<i64> {
        None
    }

    /// Whether the caller will be told why this rule missed.
    fn explains(&self, rule: &Rule) -> bool;

    /// Lets a long call be cancelled. The engine calls this before it tries each rule.
    fn check_interrupts(&self);
}
