//! Chooses how to take a claim. Each failure leads to a way that is surer, and holds up more of the other orders.

use super::claim::Claim;
use super::counter::Slot;
use super::gathering::{self, Donor};
use super::survey::Survey;

pub enum Way {
    /// Adds to the slot of this transaction's lane, and makes the row if it is missing. It fails on a limited counter.
    Lane,
    /// `Lane` for a transaction's later orders, which tries a plain UPDATE first. An upsert leaves a lock on its row,
    /// and writing the row again from outside that subtransaction then takes a multixact each time.
    LaneByUpdate,
    /// Takes from the first of these slots that has room and is not locked.
    FirstFree(Vec<Slot>),
    /// Takes parts of the claim from these slots, and passes over those that are locked. The slots are in ascending
    /// order, because making a row can wait for a call that is locking all the slots in that order.
    Gather(Vec<Donor>),
    /// Waits for whoever has locked this slot.
    WaitFor(Slot),
    /// Locks every slot, counts the claim, and deals new quotas.
    LockAll,
}

pub struct ClaimPlan {
    pub claim: Claim,
    pub way: Way,
    /// How often the claim has found its slots locked or without room.
    pub failures: u32,
    /// The slots that were found to be written since the transaction's snapshot.
    pub stale_slots: Vec<Slot>,
}

impl ClaimPlan {
    pub fn new(claim: Claim, way: Way) -> Self {
        Self { claim, way, failures: 0, stale_slots: Vec::new() }
    }

    pub fn from_survey(claim: Claim, survey: &Survey, home: Slot) -> Self {
        let mut plan = Self::new(claim, Way::LockAll);
        plan.choose_way(survey, home);
        plan
    }

    pub fn goes_by_lane(&self) -> bool {
        matches!(self.way, Way::Lane | Way::LaneByUpdate)
    }

    /// Chooses the way for the next attempt. `home` is the slot at which this backend starts looking.
    pub fn choose_way(&mut self, survey: &Survey, home: Slot) {
        let mut slots = survey.slots_with_room(&self.claim, home);
        slots.retain(|slot| !self.stale_slots.contains(slot));
        if self.claim.counter.key.is_scoped() {
            self.way = self.scoped_way(survey, home, slots.first().copied());
            return;
        }
        self.way = match (slots.first(), self.failures) {
            _ if !survey.is_dealt(&self.claim.counter) => Way::LockAll,
            (Some(_), 0 | 1) => Way::FirstFree(slots),
            (Some(&slot), 2) if !survey.is_lopsided(&self.claim, slots.len()) => Way::WaitFor(slot),
            _ => Way::LockAll,
        };
    }

    fn scoped_way(&self, survey: &Survey, home: Slot, slot_with_room: Option<Slot>) -> Way {
        let mut donors = gathering::donors(survey, &self.claim.counter);
        donors.retain(|donor| !self.stale_slots.contains(&donor.state.slot));
        if !gathering::suffice(&donors, &self.claim) {
            return Way::LockAll;
        }
        let from_home = Vec::from_iter(donors.iter().filter(|donor| donor.state.slot >= home).copied());
        match (slot_with_room, self.failures) {
            (Some(slot), 0..=3) if self.claim.counter.slot_count == 1 => Way::WaitFor(slot),
            (_, 0 | 1) if gathering::suffice(&from_home, &self.claim) => Way::Gather(from_home),
            (_, 0..=2) => Way::Gather(donors),
            (Some(slot), 3) => Way::WaitFor(slot),
            _ => Way::LockAll,
        }
    }
}
