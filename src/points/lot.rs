//! Lots, and amounts of points that remember their source.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Neg};

use crate::time::Timestamp;

/// Names a lot: the points of one credit that lapse at one instant. Ids sort in the order in which lots are spent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LotId {
    pub expires_at: Timestamp,
    /// The sequence number of the entry that made the lot.
    pub sequence: i64,
}

impl LotId {
    pub const FIRST: Self = Self { expires_at: Timestamp::MIN, sequence: 0 };
    pub const LAST: Self = Self { expires_at: Timestamp::MAX, sequence: i64::MAX };

    /// The least id that sorts after this id.
    pub fn next(self) -> Self {
        Self { sequence: self.sequence + 1, ..self }
    }
}

/// Names a wait: a pending period, a hold or a reservation, during which points cannot be spent. Ids sort by their end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WaitId {
    pub ends_at: Timestamp,
    /// The sequence number of the entry that started the wait. A reservation has no entry, and a negative number.
    pub sequence: i64,
}

impl WaitId {
    /// The least id of any wait that ends at this instant.
    pub fn first_at(ends_at: Timestamp) -> Self {
        Self { ends_at, sequence: i64::MIN }
    }

    /// The greatest id of any wait that ends at this instant.
    pub fn last_at(ends_at: Timestamp) -> Self {
        Self { ends_at, sequence: i64::MAX }
    }
}

/// Some or all of one lot's points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LotPoints {
    pub lot: LotId,
    pub points: PointsBySource,
}

/// The part of a lot that is in one wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitingPoints {
    pub wait: WaitId,
    pub part: LotPoints,
}

/// An amount of points, split by where they came from. A lot gives up its points in the order of these fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PointsBySource {
    pub bought: i64,
    pub bonus: i64,
    pub earned: i64,
    /// Points that were imported, or added by an adjustment.
    pub other: i64,
}

impl PointsBySource {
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

    /// The sum cannot overflow, because an account refuses a credit that would take its total past `i64`.
    pub fn total(self) -> i64 {
        self.bought + self.bonus + self.earned + self.other
    }

    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    /// Removes up to `points` in the order of the sources, and returns what it removed.
    pub fn take(&mut self, mut points: i64) -> Self {
        let mut taken = Self::EMPTY;
        for (source, part) in self.sources().into_iter().zip(taken.sources()) {
            *part = points.min(*source);
            *source -= *part;
            points -= *part;
        }
        taken
    }

    /// Removes up to `points`, starting with the points that `take` would reach last.
    pub fn take_last(&mut self, points: i64) -> Self {
        let kept = self.take((self.total() - points).max(0));
        std::mem::replace(self, kept)
    }

    /// Removes up to `wanted`'s total: from the same sources where it can, and then from any source.
    pub fn take_preferring(&mut self, wanted: Self) -> Self {
        let mut taken = wanted;
        for (source, part) in self.sources().into_iter().zip(taken.sources()) {
            *part = (*part).min(*source);
            *source -= *part;
        }
        taken += self.take(wanted.total() - taken.total());
        taken
    }

    fn sources(&mut self) -> [&mut i64; 4] {
        [&mut self.bought, &mut self.bonus, &mut self.earned, &mut self.other]
    }
}

impl AddAssign for PointsBySource {
    fn add_assign(&mut self, mut more: Self) {
        for (source, part) in self.sources().into_iter().zip(more.sources()) {
            *source += *part;
        }
    }
}

impl Neg for PointsBySource {
    type Output = Self;

    fn neg(self) -> Self {
        Self { bought: -self.bought, bonus: -self.bonus, earned: -self.earned, other: -self.other }
    }
}

/// Adds up the parts that lapse at one instant.
pub fn by_expiry(parts: impl IntoIterator<Item = LotPoints>) -> BTreeMap<Timestamp, PointsBySource> {
    let mut lots = BTreeMap::<Timestamp, PointsBySource>::new();
    for part in parts {
        *lots.entry(part.lot.expires_at).or_default() += part.points;
    }
    lots
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_purchase_gives_up_what_was_bought_before_its_bonus() {
        let mut lot = PointsBySource::purchase(1000, 250);
        assert_eq!(lot.take(1100), PointsBySource::purchase(1000, 100));
        assert_eq!(lot.take(1100), PointsBySource::purchase(0, 150));
        assert!(lot.is_empty());
    }

    #[test]
    fn take_last_undoes_take() {
        let mut taken = PointsBySource::purchase(1000, 100);
        assert_eq!(taken.take_last(150), PointsBySource::purchase(50, 100));
        assert_eq!(taken.take_last(5000), PointsBySource::purchase(950, 0));
    }

    #[test]
    fn take_preferring_makes_up_for_a_source_that_has_run_out() {
        let mut lot = PointsBySource::purchase(400, 2000);
        assert_eq!(
            lot.take_preferring(PointsBySource::purchase(1000, 250)),
            PointsBySource::purchase(400, 850)
        );
        assert_eq!(lot, PointsBySource::purchase(0, 1150));
    }
}
