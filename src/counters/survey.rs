//! The arithmetic of a count that is spread over slots, each with a quota of what the limits leave.

use super::claim::Claim;
use super::counter::{Bounds, Counter, MAX_SLOTS, Slot};
use super::headroom::{Headroom, Shortage};
use crate::money::Cents;

/// What one row of a counter holds.
#[derive(Clone, Copy, Debug)]
pub struct SlotState {
    pub slot: Slot,
    /// This slot's part of the count. Giving back can make `uses` and `cents` negative.
    pub uses: i64,
    pub cents: Cents,
    /// What may still be taken from this slot without looking at the others.
    pub quota: Bounds,
    /// The limits that the quota was dealt from.
    pub limits: Bounds,
    pub limits_version: i32,
    /// The count is past a limit, so what is given back must not become quota.
    pub is_overdrawn: bool,
}

impl SlotState {
    /// Whether the limits are sure to leave at least this slot's quota.
    pub fn has_valid_quota(&self, counter: &Counter) -> bool {
        self.limits_version >= counter.limits_version && !self.is_overdrawn
    }

    /// Whether this slot alone can serve `claim`. `store::take_from!` has the same condition in SQL.
    pub fn has_room(&self, claim: &Claim) -> bool {
        self.has_valid_quota(&claim.counter)
            && self.quota.uses.is_none_or(|quota| quota >= claim.uses)
            && self.quota.cents.is_none_or(|quota| quota >= claim.cents)
    }
}

/// All the slots of a counter, as one snapshot has them.
pub struct Survey {
    pub slots: Vec<SlotState>,
}

/// New quotas for all the slots of a counter.
pub struct Deal {
    /// Indexed by slot. `None` is no limit.
    pub use_quotas: Option<Vec<i64>>,
    pub cent_quotas: Option<Vec<Cents>>,
    pub limits: Bounds,
    pub limits_version: i32,
    pub is_overdrawn: bool,
}

pub struct VersionedLimits {
    pub limits: Bounds,
    pub version: i32,
}

impl Survey {
    /// The caller's limits, unless the slots were dealt from newer limits.
    pub fn newest_limits(&self, counter: &Counter) -> VersionedLimits {
        match self.slots.iter().max_by_key(|state| state.limits_version) {
            Some(state) if state.limits_version > counter.limits_version => {
                VersionedLimits { limits: state.limits, version: state.limits_version }
            }
            _ => VersionedLimits { limits: counter.limits, version: counter.limits_version },
        }
    }

    pub fn limits(&self, counter: &Counter) -> Bounds {
        self.newest_limits(counter).limits
    }

    pub fn headroom(&self, counter: &Counter) -> Headroom {
        let limits = Headroom::from(self.limits(counter));
        self.slots.iter().fold(limits, |headroom, state| headroom.less(state.uses, state.cents))
    }

    fn headroom_after(&self, claim: &Claim) -> Headroom {
        self.headroom(&claim.counter).less(claim.uses, claim.cents)
    }

    /// The limit that refuses `claim`, if any does.
    pub fn shortage(&self, claim: &Claim) -> Option<Shortage> {
        self.headroom(&claim.counter).shortage(claim)
    }

    /// Whether the counter has slots, and all of their quotas come from the newest limits.
    pub fn is_dealt(&self, counter: &Counter) -> bool {
        let newest = self.newest_limits(counter).version;
        !self.slots.is_empty() && self.slots.iter().all(|state| state.limits_version == newest)
    }

    /// The slots that could serve `claim` alone. The list is rotated by `home`, so that backends start apart.
    pub fn slots_with_room(&self, claim: &Claim, home: Slot) -> Vec<Slot> {
        let with_room = self.slots.iter().filter(|state| state.has_room(claim));
        let mut slots: Vec<Slot> = with_room.map(|state| state.slot).collect();
        slots.sort_unstable();
        let start = home as usize % slots.len().max(1);
        slots.rotate_left(start);
        slots
    }

    /// Whether a new deal would give at least twice as many slots room for `claim` as have room now.
    pub fn is_lopsided(&self, claim: &Claim, slots_with_room: usize) -> bool {
        let headroom = self.headroom_after(claim);
        let claims_left = [headroom.uses, headroom.cents.map(|cents| cents / claim.size())];
        let could_have_room = claims_left.into_iter().flatten().fold(self.slots.len() as i128, i128::min);
        could_have_room >= 2 * slots_with_room as i128
    }

    /// Shares out, as quotas, what the limits leave after `claim`.
    pub fn deal(&self, claim: &Claim) -> Deal {
        let VersionedLimits { limits, version } = self.newest_limits(&claim.counter);
        let headroom = self.headroom_after(claim);
        // Cents are of no use to a slot that has no use left.
        let receivers = headroom.uses.unwrap_or(i128::MAX).min(self.slots.len() as i128).max(1);
        Deal {
            use_quotas: headroom.uses.map(|uses| self.quotas(uses.max(0), receivers, 1)),
            cent_quotas: headroom.cents.map(|cents| self.quotas(cents.max(0), receivers, claim.size())),
            limits,
            limits_version: version,
            is_overdrawn: headroom.is_past_uses() || headroom.is_past_cents(),
        }
    }

    /// Splits `amount` evenly over the first `receivers` slots. If no slot could then serve a claim of `claim_size`,
    /// some slots get one whole claim each. The last claim's worth is still split, so that small claims need not queue.
    fn quotas(&self, amount: i128, receivers: i128, claim_size: i128) -> Vec<i64> {
        let claims_left = amount / claim_size;
        let whole_claims = if claims_left < receivers { (claims_left - 1).max(0) } else { 0 };
        let to_split = amount - whole_claims * claim_size;
        let mut quotas = vec![0; MAX_SLOTS as usize];
        for (receiver, state) in (0..receivers).zip(&self.slots) {
            let even_part = to_split / receivers + i128::from(receiver < to_split % receivers);
            let whole_claim = if receiver < whole_claims { claim_size } else { 0 };
            if let Some(quota) = quotas.get_mut(state.slot as usize) {
                *quota = i64::try_from(even_part + whole_claim).unwrap_or(i64::MAX);
            }
        }
        quotas
    }
}
