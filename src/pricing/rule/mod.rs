//! A price rule, as the engine uses it.

mod conditions;
mod row;

use std::cmp::Ordering;
use std::rc::Rc;

pub use conditions::{CartConditions, Minimums, Requirement, WrittenRequirement};
pub use row::RuleRow;

use super::cart::Cart;
use super::code::Code;
use super::issue::Issue;
use super::kinds::{DiscountKind, Effect};
use super::limits::ScopedLimit;
use super::miss::Miss;
use super::pool::{PoolTerms, TargetedSlot};
use super::schedule::Schedule;
use super::target::{Names, Target};
use crate::counters::Bounds;
use crate::document::{Currency, When};
use crate::money::Cents;
use crate::time::Timestamp;

/// One version of a rule.
#[derive(Debug)]
pub struct Rule {
    /// `None` for a draft.
    pub stored: Option<StoredVersion>,
    pub name: Rc<str>,
    pub definition: Definition,
}

/// What the tables know of a version besides its definition.
#[derive(Clone, Copy, Debug)]
pub struct StoredVersion {
    pub id: i64,
    /// The id of the rule's first version. The rule's codes and limits are stored under this id.
    pub family: i64,
    pub version: i32,
    /// The version in which `usage_limit`, `budget_cents` or `limits` last changed.
    pub limits_version: i32,
    /// Whether this version and every earlier version have a `per_member_limit`.
    pub always_limits_members: bool,
    /// The definition's dates, in the zone that the program had when this version was written.
    pub starts_at: Timestamp,
    pub ends_at: Timestamp,
    /// When a later, scheduled version takes over from this version.
    pub retires_at: Timestamp,
}

impl StoredVersion {
    /// The instant from which this version never applies again, because it has ended or has been replaced.
    pub fn closes_at(&self) -> Timestamp {
        self.ends_at.min(self.retires_at)
    }
}

impl Rule {
    /// The key that sorts rules into the order in which they run: by priority, and then by name.
    pub fn rank(&self) -> (i32, &str) {
        (self.definition.priority, &self.name)
    }

    /// Compares by rank, and the versions of one rule by age.
    pub fn cmp_running_order(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank()).then_with(|| self.id().cmp(&other.id()))
    }

    /// The id of this version, or `None` for a draft.
    pub fn id(&self) -> Option<i64> {
        self.stored.map(|stored| stored.id)
    }

    /// A rule's limits are shared by all of its versions, and are those of the `current` version.
    pub fn adopt_limits_of(&mut self, current: &Self) {
        self.definition.overall_limits = current.definition.overall_limits;
        self.definition.per_member_limit = current.definition.per_member_limit;
        self.definition.scoped_limits = current.definition.scoped_limits.clone();
        if let (Some(own), Some(current)) = (&mut self.stored, current.stored) {
            (own.limits_version, own.always_limits_members) =
                (current.limits_version, current.always_limits_members);
        }
    }

    /// A draft never closes.
    pub fn closes_at(&self) -> Timestamp {
        self.stored.map_or(Timestamp::MAX, |stored| stored.closes_at())
    }
}

/// What a rule says, with every default filled in, so that definitions that mean the same are equal.
/// docs/reference/pricing.md describes each key.
#[derive(Debug, PartialEq, Eq)]
pub struct Definition {
    pub effect: Effect,
    pub target: Target,
    pub min_subtotal_cents: Cents,
    pub min_quantity: i64,
    pub minimums: Minimums,
    pub cart_conditions: Option<Box<CartConditions>>,
    pub priority: i32,
    pub stop: bool,
    /// With `false`, the lines on which the rule gives something earn no points.
    pub earns: bool,
    pub group: Option<Box<str>>,
    pub pool: Option<Box<str>>,
    pub starts_at: Option<When>,
    pub ends_at: Option<When>,
    pub schedule: Option<Box<Schedule>>,
    pub currency: Option<Currency>,
    pub requires_code: bool,
    pub code: Option<Code>,
    /// The name of the rule whose codes open this rule too.
    pub codes_of: Option<Box<str>>,
    /// The rule applies once for each of its codes in the cart.
    pub per_code: bool,
    /// Each code is worth its amount over any number of orders.
    pub keep_balance: bool,
    pub issue: Option<Box<Issue>>,
    /// The name of the binding that must find the member eligible.
    pub eligibility: Option<Box<str>>,
    pub first_order: bool,
    /// The member must have one of these statuses, unless the list is empty.
    pub statuses: Names,
    pub per_member_limit: Option<i64>,
    /// The keys `usage_limit` and `budget_cents`.
    pub overall_limits: Bounds,
    /// The key `limits`.
    pub scoped_limits: Box<[ScopedLimit]>,
    pub description: Option<Box<str>>,
}

impl Definition {
    /// `None` for a rule that gives a perk.
    pub fn discount_kind(&self) -> Option<&DiscountKind> {
        match &self.effect {
            Effect::Discount(kind) => Some(kind),
            _ => None,
        }
    }

    pub fn pool_terms(&self) -> Option<PoolTerms<'_>> {
        self.discount_kind()?.pool_terms()
    }

    pub fn gives_points(&self) -> bool {
        matches!(self.effect, Effect::BonusPoints(_))
    }

    /// The `rule` of a `next_order_code`.
    pub fn rule_of_given_code(&self) -> Option<&str> {
        match &self.effect {
            Effect::NextOrderCode(kind) => Some(&kind.rule),
            _ => None,
        }
    }

    pub fn referral_points(&self) -> Option<i64> {
        self.issue.as_ref()?.referral_points
    }

    /// The key `requires`.
    pub fn requirements(&self) -> &[Requirement] {
        self.cart_conditions.as_ref().map_or(&[], |conditions| &conditions.requires)
    }

    /// The rule's `target`, and then its `get_target` and the targets of its slots and of `requires`. The rule applies
    /// only to a cart that has a line for each of them, unless that is a default target.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        let (get_target, slots): (_, &[TargetedSlot]) = match (self.discount_kind(), self.pool_terms()) {
            (Some(DiscountKind::Gift(gift)), _) => (Some(&*gift.get_target), &[]),
            (_, Some(PoolTerms::BuyXGetY { get_target, .. })) => (get_target, &[]),
            (_, Some(PoolTerms::SetPrice { slots, .. })) => (None, slots),
            _ => (None, &[]),
        };
        let required = self.requirements().iter().map(|requirement| &requirement.target);
        [&self.target]
            .into_iter()
            .chain(get_target)
            .chain(slots.iter().map(|slot| &slot.target))
            .chain(required)
    }

    /// Whether the rule gives a unit its discount whatever else the cart holds.
    pub fn prices_single_units(&self) -> bool {
        use DiscountKind::{PercentOff, UnitOff, UnitPrice};
        matches!(self.discount_kind(), Some(PercentOff(_) | UnitOff(_) | UnitPrice(_)))
            && (self.min_subtotal_cents, self.min_quantity) == (0, 0)
            && self.requirements().is_empty()
    }

    /// Checks `when` and `unless`.
    pub fn check_attributes(&self, cart: &Cart) -> Result<(), Miss> {
        self.cart_conditions.as_ref().map_or(Ok(()), |conditions| conditions.check_attributes(cart))
    }

    /// The `amount_cents` of a `fixed_off`.
    pub fn fixed_amount(&self) -> Option<Cents> {
        match self.discount_kind()? {
            DiscountKind::FixedOff(kind) => Some(kind.amount_cents),
            _ => None,
        }
    }

    /// With `keep_balance`, what a code that is made under this definition is worth.
    pub fn code_balance(&self) -> Option<Cents> {
        self.fixed_amount().filter(|_| self.keep_balance)
    }

    /// Whether each of the rule's codes gives an amount of its own.
    pub fn gives_by_code(&self) -> bool {
        self.per_code || self.keep_balance
    }

    /// Whether the rule gives points or has a condition on the member, and so is for no guest.
    pub fn needs_member(&self) -> bool {
        self.first_order
            || self.per_member_limit.is_some()
            || self.eligibility.is_some()
            || !self.statuses.is_empty()
            || self.gives_points()
    }
}
