//! What a kind of rule must provide.

use crate::error::Result;
use crate::pricing::basket::{Basket, Discount};
use crate::pricing::keys::Keys;
use crate::pricing::miss::Miss;
use crate::pricing::pool::PoolTerms;
use crate::pricing::target::Target;

/// How a kind is read from a definition, whatever its effect.
///
/// Two values must be equal exactly when they mean the same, because `define_price_rule` compares definitions to
/// decide whether to write a new version. So `parse` fills in the defaults.
pub trait RuleKind: Eq + Sized {
    /// The keys that this kind takes besides those of every rule. Declare them with `keys!`.
    type Keys<'a>: Keys<'a>;

    /// The priority of a rule that gives none. Lower priorities run first.
    const DEFAULT_PRIORITY: i32;

    /// Takes each value out of `keys`, and refuses values that cannot work together.
    fn parse(keys: &mut Self::Keys<'_>) -> Result<Self>;
}

/// The arithmetic of a kind whose effect is a discount.
pub trait GivesDiscount: RuleKind {
    /// What the rule would take off the basket. `lines` are the indexes of its targeted lines, ascending.
    fn discount(&self, basket: &Basket, lines: &[usize]) -> Result<Discount, Miss>;

    /// Whether `discount` calls `Basket::units_of`. The basket follows single units only for rules that say so.
    fn picks_units(&self) -> bool;

    /// Whether the rule misses when no line matches its target.
    fn needs_matching_line(&self, _target: &Target) -> bool {
        true
    }

    /// The `detail` that `explain_cart` shows for a rule that applied. `basket` is as the rule found it.
    fn detail_when_applied(&self, _basket: &Basket, _target: &Target) -> Option<String> {
        None
    }

    /// What one application takes and saves, if the kind can be in a pool.
    fn pool_terms(&self) -> Option<PoolTerms<'_>> {
        None
    }
}
