//! Splits a claim on a scoped counter over the slots that are free, whether or not their rows are made yet.
//!
//! A slot without a row has its *first quota*: an even part of the limits. So a new day's first orders each make rows
//! of their own, and none has to lock the whole counter to deal.

use super::claim::Claim;
use super::counter::{Bounds, Counter, FIRST_LIMITS_VERSION, Slot};
use super::survey::{SlotState, Survey};
use crate::error::Result;

/// A slot from which a part of a claim could be taken.
#[derive(Clone, Copy, Debug)]
pub struct Donor {
    pub state: SlotState,
    pub has_row: bool,
}

/// The slots whose quotas can be relied on, in ascending order. There are none if the counter must be dealt again.
pub fn donors(survey: &Survey, counter: &Counter) -> Vec<Donor> {
    let newest = survey.newest_limits(counter);
    let is_valid = |state: &SlotState| state.limits_version == newest.version && !state.is_overdrawn;
    if newest.version < FIRST_LIMITS_VERSION || !survey.slots.iter().all(is_valid) {
        return Vec::new();
    }
    let slot_count = counter.key.max_slots();
    let donor = |slot| match survey.slots.iter().find(|state| state.slot == slot) {
        Some(&state) => Donor { state, has_row: true },
        None => {
            let (limits, limits_version) = (newest.limits, newest.version);
            let quota = first_quota(limits, slot, slot_count);
            let state =
                SlotState { slot, uses: 0, cents: 0, quota, limits, limits_version, is_overdrawn: false };
            Donor { state, has_row: false }
        }
    };
    (0..slot_count).map(donor).collect()
}

/// `pricing/store/limit_faults.sql` has the same arithmetic.
fn first_quota(limits: Bounds, slot: Slot, slot_count: Slot) -> Bounds {
    let (slot, slot_count) = (i64::from(slot), i64::from(slot_count));
    // Cents are of no use to a slot that has no use.
    let receivers = limits.uses.map_or(slot_count, |uses| uses.clamp(1, slot_count));
    let part =
        |limit| if slot < receivers { limit / receivers + i64::from(slot < limit % receivers) } else { 0 };
    Bounds { uses: limits.uses.map(part), cents: limits.cents.map(part) }
}

/// Whether the donors together have room for `claim`.
pub fn suffice(donors: &[Donor], claim: &Claim) -> bool {
    matches!(gather(donors, claim, |_, _| Ok(Some(()))), Ok(Some(_)))
}

/// Has `take` try a part of `claim` on each donor in turn, until nothing is left of the claim. Gives what the
/// successful tries gave, or `None` if the donors ran out.
pub fn gather<T>(
    donors: &[Donor],
    claim: &Claim,
    mut take: impl FnMut(&Donor, &Claim) -> Result<Option<T>>,
) -> Result<Option<Vec<T>>> {
    let (mut rest, mut taken) = (claim.clone(), Vec::new());
    let within = |wanted: i64, quota: Option<i64>| quota.map_or(wanted, |quota| wanted.min(quota));
    for donor in donors {
        let (uses, cents) =
            (within(rest.uses, donor.state.quota.uses), within(rest.cents, donor.state.quota.cents));
        // What a limit does not bound can go to any slot, and so is no reason to lock this slot.
        let is_whole = (uses, cents) == (rest.uses, rest.cents);
        let helps = |part: i64, quota: Option<i64>| part != 0 && quota.is_some();
        if !(is_whole || helps(uses, donor.state.quota.uses) || helps(cents, donor.state.quota.cents)) {
            continue;
        }
        if let Some(written) = take(donor, &Claim { counter: claim.counter.clone(), uses, cents })? {
            taken.push(written);
            if is_whole {
                return Ok(Some(taken));
            }
            (rest.uses, rest.cents) = (rest.uses - uses, rest.cents - cents);
        }
    }
    Ok(None)
}
