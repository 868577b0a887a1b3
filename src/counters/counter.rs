//! What names a counter, and what a caller knows of its limits.

use std::rc::Rc;

use chrono::NaiveDate;

use crate::money::Cents;

/// The number of one of a counter's rows, from 0.
pub type Slot = i16;
pub const MAX_SLOTS: Slot = 64;

/// The version of the limits that a counter starts with.
pub const FIRST_LIMITS_VERSION: i32 = 1;
/// Lower than every real version, so that the limits in the counter's rows prevail.
const UNKNOWN_LIMITS_VERSION: i32 = 0;

/// Names a counter within its program. Counters are locked in the order of their keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CounterKey {
    /// Whose uses are counted. `None` is everyone's.
    pub holder: Option<Rc<str>>,
    /// The first day of the period that is counted. `None` is all time.
    pub period: Option<NaiveDate>,
    /// The id of the thing that is counted.
    pub owner: i64,
}

impl CounterKey {
    /// The key of the counter of everyone's uses, over all time.
    pub fn overall(owner: i64) -> Self {
        Self { owner, holder: None, period: None }
    }

    /// Whether the counter is for one holder or one period. No such counter can be dealt ahead of its first claim,
    /// so its rows are made as claims need them.
    pub fn is_scoped(&self) -> bool {
        self.holder.is_some() || self.period.is_some()
    }

    /// One holder's orders seldom meet, so a holder's counter is a single row.
    pub(super) fn max_slots(&self) -> Slot {
        if self.holder.is_some() { 1 } else { MAX_SLOTS }
    }
}

/// The most uses and cents that may be taken: a counter's limits, or a slot's quota. `None` is no bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    pub uses: Option<i64>,
    pub cents: Option<Cents>,
}

impl Bounds {
    pub const NONE: Self = Self { uses: None, cents: None };
}

/// A counter as its caller knows it. The counter's rows may have newer limits, which then prevail.
#[derive(Clone, Debug)]
pub struct Counter {
    pub key: CounterKey,
    pub(super) limits: Bounds,
    /// Goes up whenever the limits change.
    pub(super) limits_version: i32,
    /// How many rows a deal must find or make.
    pub(super) slot_count: Slot,
    is_limited: bool,
}

impl Counter {
    pub fn new(key: CounterKey, limits: Bounds, limits_version: i32) -> Self {
        let slot_count = match limits.uses {
            // More slots than uses would only have empty quotas.
            Some(uses) if !key.is_scoped() => uses.clamp(1, MAX_SLOTS.into()) as Slot,
            _ => key.max_slots(),
        };
        Self { key, limits, limits_version, slot_count, is_limited: limits != Bounds::NONE }
    }

    /// A counter that never has a limit.
    pub fn unlimited(key: CounterKey) -> Self {
        Self::new(key, Bounds::NONE, FIRST_LIMITS_VERSION)
    }

    /// A counter to give back to, made from what was recorded when it was taken: its key and its `is_limited`.
    /// Its limits are read from its rows, so they may have been added, changed or removed since.
    pub fn recorded(key: CounterKey, was_limited: bool) -> Self {
        Self { is_limited: was_limited, ..Self::new(key, Bounds::NONE, UNKNOWN_LIMITS_VERSION) }
    }

    /// Makes a deal fill all the slots. A counter that may once have had no limit needs this: a caller that has not
    /// heard of the limit writes to any slot, and must find a row there that stops it.
    pub fn over_every_slot(self) -> Self {
        Self { slot_count: self.key.max_slots(), ..self }
    }

    /// For a counter that few orders share, and that has had a limit from its start.
    pub fn in_one_slot(self) -> Self {
        Self { slot_count: 1, ..self }
    }

    pub fn is_limited(&self) -> bool {
        self.is_limited
    }
}
