//! Lots, and amounts of points that remember their source.

use std::ops::{AddAssign, Neg};

use crate::time::Timestamp;

/// Sorts in the order in which lots are spent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LotId {
    pub expires_at: Timestamp,
    /// The sequence number of the entry that made the lot.
    pub sequence: i64,
}

impl LotId {
    pub const FIRST: Self = Self { expires_at: Timestamp::MIN, sequence: 0 };
    pub const LAST: Self = Self { expires_at: Timestamp::MAX, sequence: i64::MAX };

    /// The least id above this one.
    pub fn next(self) -> Self {
        Self { sequence: self.sequence + 1, ..self }
    }
}

/// A time for which points cannot be spent: a pending period or a hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wait {
    pub ends_at: Timestamp,
    /// The sequence number of the earning or the hold.
    pub sequence: i64,
}

impl Wait {
    pub const LAST: Self = Self { ends_at: Timestamp::MAX, sequence: i64::MAX };
}

/// Some of one lot's points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parcel {
    pub lot: LotId,
    pub mix: Mix,
}

/// Points by source, in the order in which one lot gives them up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mix {
    pub bought: i64,
    pub bonus: i64,
    pub earned: i64,
    pub other: i64,
}

impl Mix {
    pub const EMPTY: Self = Self { bought: 0, bonus: 0, earned: 0, other: 0 };

    pub fn purchase(bought: i64, bonus: i64) -> Self {
        Self { bought, bonus, ..Self::EMPTY }
    }

    pub fn earned(earned: i64) -> Self {
        Self { earned, ..Self::EMPTY }
    }

    pub fn other(other: i64) -> Self {
        Self { other, ..Self::EMPTY }
    }

    /// Cannot overflow: an account refuses a credit that would take its total past `i64`.
    pub fn total(self) -> i64 {
        self.bought + self.bonus + self.earned + self.other
    }

    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    /// Removes up to `points`, and returns them.
    pub fn take(&mut self, mut points: i64) -> Self {
        let mut taken = Self::EMPTY;
        for (source, share) in self.sources().into_iter().zip(taken.sources()) {
            *share = points.min(*source);
            *source -= *share;
            points -= *share;
        }
        taken
    }

    /// Removes up to `points`, starting with those that `take` would reach last.
    pub fn take_last(&mut self, points: i64) -> Self {
        let kept = self.take((self.total() - points).max(0));
        std::mem::replace(self, kept)
    }

    /// Removes up to `wanted`'s total: from the same sources where it can, and then from any.
    pub fn take_like(&mut self, mut wanted: Self) -> Self {
        let points = wanted.total();
        for (source, share) in self.sources().into_iter().zip(wanted.sources()) {
            *share = (*share).min(*source);
            *source -= *share;
        }
        wanted += self.take(points - wanted.total());
        wanted
    }

    fn sources(&mut self) -> [&mut i64; 4] {
        [&mut self.bought, &mut self.bonus, &mut self.earned, &mut self.other]
    }
}

impl AddAssign for Mix {
    fn add_assign(&mut self, mut more: Self) {
        for (source, share) in self.sources().into_iter().zip(more.sources()) {
            *source += *share;
        }
    }
}

impl Neg for Mix {
    type Output = Self;

    fn neg(self) -> Self {
        Self { bought: -self.bought, bonus: -self.bonus, earned: -self.earned, other: -self.other }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_purchase_gives_up_what_was_bought_before_its_bonus() {
        let mut lot = Mix::purchase(1000, 250);
        assert_eq!(lot.take(1100), Mix::purchase(1000, 100));
        assert_eq!(lot.take(1100), Mix::purchase(0, 150));
        assert!(lot.is_empty());
    }

    #[test]
    fn take_last_undoes_take() {
        let mut taken = Mix::purchase(1000, 100);
        assert_eq!(taken.take_last(150), Mix::purchase(50, 100));
        assert_eq!(taken.take_last(5000), Mix::purchase(950, 0));
    }

    #[test]
    fn take_like_makes_up_for_a_source_that_has_run_out() {
        let mut lot = Mix::purchase(400, 2000);
        assert_eq!(lot.take_like(Mix::purchase(1000, 250)), Mix::purchase(400, 850));
        assert_eq!(lot, Mix::purchase(0, 1150));
    }
}
