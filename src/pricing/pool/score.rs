//! Exact savings, and how two sharings are compared.

use std::iter::Sum;
use std::ops::{Add, Sub};

use crate::money::{Cents, WHOLE_BASIS_POINTS};

/// Ten-thousandths of a cent, in which every percentage of a price is whole. A cart's total takes 77 bits.
pub type Exact = i128;

pub const ONE_CENT: Exact = WHOLE_BASIS_POINTS as Exact;

pub fn exact(cents: Cents) -> Exact {
    exact_percent(cents, WHOLE_BASIS_POINTS)
}

pub fn exact_percent(cents: Cents, basis_points: i64) -> Exact {
    Exact::from(cents) * Exact::from(basis_points)
}

/// The larger score is the better sharing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score {
    saving: Exact,
    /// Breaks ties: it is the larger, the more of the saving comes from earlier rules.
    earliness: i128,
}

impl Score {
    pub const ZERO: Self = Self { saving: 0, earliness: 0 };
    /// The score of a state that a search has not reached. It is below every real score.
    pub const IMPOSSIBLE: Self = Self { saving: Exact::MIN / 2, earliness: 0 };

    pub fn new(bid: usize, saving: Exact) -> Self {
        Self { saving, earliness: -saving * bid as i128 }
    }

    pub fn is_possible(self) -> bool {
        self.saving != Self::IMPOSSIBLE.saving
    }

    pub fn times(self, count: i64) -> Self {
        Self { saving: self.saving * i128::from(count), earliness: self.earliness * i128::from(count) }
    }

    pub fn per(self, count: i64) -> Self {
        Self { saving: self.saving / i128::from(count), earliness: self.earliness / i128::from(count) }
    }
}

impl Add for Score {
    type Output = Self;

    /// This is the searches' inner loop. No score of a sharing nears 128 bits, so the sums need no check.
    fn add(self, other: Self) -> Self {
        Self {
            saving: self.saving.wrapping_add(other.saving),
            earliness: self.earliness.wrapping_add(other.earliness),
        }
    }
}

impl Sub for Score {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { saving: self.saving - other.saving, earliness: self.earliness - other.earliness }
    }
}

impl Sum for Score {
    fn sum<I: Iterator<Item = Self>>(scores: I) -> Self {
        scores.fold(Self::ZERO, Add::add)
    }
}
