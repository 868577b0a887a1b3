//! How a kind of rule describes itself to a pool.

use crate::money::Cents;
use crate::pricing::target::Target;

/// What one application of a rule takes and saves. Each variant is named for its kind.
#[derive(Clone, Copy)]
pub enum PoolTerms<'k> {
    PercentOff {
        basis_points: i64,
        max_units: i64,
    },
    UnitOff {
        amount_cents: Cents,
        max_units: i64,
    },
    UnitPrice {
        price_cents: Cents,
        max_units: i64,
    },
    BuyXGetY {
        buy: i64,
        get: i64,
        basis_points: i64,
        get_target: Option<&'k Target>,
        spread: bool,
        max_sets: i64,
    },
    BundlePrice {
        quantity: i64,
        price_cents: Cents,
        max_sets: i64,
    },
    SetPrice {
        slots: &'k [TargetedSlot],
        off: SetDiscount,
        max_sets: i64,
    },
}

/// A set needs `quantity` units that match `target`.
#[derive(Debug, PartialEq, Eq)]
pub struct TargetedSlot {
    pub target: Target,
    pub quantity: i64,
}

/// What comes off a whole set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetDiscount {
    DownTo(Cents),
    BasisPoints(i64),
}
