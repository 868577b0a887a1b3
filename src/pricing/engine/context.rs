//! The questions that the engine asks about the world outside a cart's lines.

use crate::error::Result;
use crate::money::Cents;
use crate::pricing::code::Code;
use crate::pricing::miss::Stop;
use crate::pricing::rule::Rule;

/// An answer may cost a query, so the engine asks each question only when the answer matters.
pub trait Context {
    /// Checks the rule's currency, dates and hours, and that the cart has a code if the rule requires a code.
    fn is_open(&mut self, rule: &Rule) -> Result<(), Stop>;

    /// Checks the rule's conditions on the cart's member.
    fn admits_member(&mut self, rule: &Rule) -> Result<(), Stop>;

    /// How much of `amount` the rule may give. Only an amended order has a rule cut: elsewhere a limit refuses
    /// the rule whole.
    fn amount_allowed(&mut self, _rule: &Rule, amount: Cents) -> Result<Cents> {
        Ok(amount)
    }

    /// Checks that the rule's limits allow a use of `amount`, and returns the code that the use would go under.
    fn has_room(&mut self, rule: &Rule, amount: Cents) -> Result<Option<Code>, Stop>;

    /// The cap on the cart's line discounts, in basis points of its subtotal.
    fn max_discount_basis_points(&self) -> Option<i64> {
        None
    }

    /// Whether the caller will be told why this rule missed.
    fn explains(&self, rule: &Rule) -> bool;

    /// Lets a long call be cancelled. The engine calls this before it tries each rule.
    fn check_interrupts(&self);
}
