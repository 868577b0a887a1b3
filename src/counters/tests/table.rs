//! A counter's table, kept in memory.

use crate::counters::claim::Claim;
use crate::counters::counter::{Bounds, FIRST_LIMITS_VERSION, Slot};
use crate::counters::gathering::{Donor, gather};
use crate::counters::headroom::Shortage;
use crate::counters::plan::{ClaimPlan, Way};
use crate::counters::survey::{SlotState, Survey};

/// The rows of one counter, written as the queries of `store` write them.
#[derive(Default)]
pub struct Table {
    pub rows: Vec<SlotState>,
}

impl Table {
    pub fn survey(&self) -> Survey {
        Survey { slots: self.rows.clone() }
    }

    pub fn add_missing_row(&mut self, slot: Slot, quota: Bounds, limits_version: i32) {
        if self.rows.iter().all(|row| row.slot != slot) {
            let limits = Bounds::NONE;
            self.rows.push(SlotState {
                slot,
                uses: 0,
                cents: 0,
                quota,
                limits,
                limits_version,
                is_overdrawn: false,
            });
            self.rows.sort_by_key(|row| row.slot);
        }
    }

    fn take_from(&mut self, slot: Slot, claim: &Claim, may_take: impl Fn(&SlotState) -> bool) -> bool {
        let Some(row) = self.rows.iter_mut().find(|row| row.slot == slot && may_take(row)) else {
            return false;
        };
        row.uses += claim.uses;
        row.cents += claim.cents;
        row.quota.uses = row.quota.uses.map(|quota| quota - claim.uses);
        row.quota.cents = row.quota.cents.map(|quota| quota - claim.cents);
        true
    }

    pub fn deal(&mut self, claim: &Claim) {
        for slot in 0..claim.counter.slot_count {
            self.add_missing_row(slot, Bounds { uses: Some(0), cents: Some(0) }, 0);
        }
        let deal = self.survey().deal(claim);
        self.take_from(0, claim, |_| true);
        for row in &mut self.rows {
            let quota_in = |quotas: &Option<Vec<i64>>| quotas.as_ref()?.get(row.slot as usize).copied();
            row.quota = Bounds { uses: quota_in(&deal.use_quotas), cents: quota_in(&deal.cent_quotas) };
            (row.limits, row.limits_version, row.is_overdrawn) =
                (deal.limits, deal.limits_version, deal.is_overdrawn);
        }
    }

    /// Takes a claim as `Counters::take` does for a backend whose lane and home are `home`.
    pub fn take(&mut self, claim: Claim, home: Slot) -> Option<Shortage> {
        let way = if claim.counter.is_limited() { Way::FirstFree(vec![home]) } else { Way::Lane };
        let mut plan = ClaimPlan::new(claim, way);
        while !self.follow(&plan, home) {
            if let Some(shortage) = self.survey().shortage(&plan.claim) {
                return Some(shortage);
            }
            plan.failures += 1;
            plan.choose_way(&self.survey(), home);
        }
        None
    }

    pub fn follow(&mut self, ClaimPlan { claim, way, .. }: &ClaimPlan, lane: Slot) -> bool {
        let has_room = |row: &SlotState| row.has_room(claim);
        match way {
            Way::Lane | Way::LaneByUpdate => {
                self.add_missing_row(
                    lane,
                    Bounds::NONE,
                    claim.counter.limits_version.max(FIRST_LIMITS_VERSION),
                );
                self.take_from(lane, claim, |row| row.quota == Bounds::NONE)
            }
            Way::FirstFree(slots) => slots.iter().any(|&slot| self.take_from(slot, claim, has_room)),
            Way::Gather(donors) => {
                let take = |donor: &Donor, part: &Claim| {
                    if !donor.has_row {
                        self.rows.push(donor.state);
                        self.rows.sort_by_key(|row| row.slot);
                    }
                    Ok(self.take_from(donor.state.slot, part, |row| row.has_room(part)).then_some(()))
                };
                gather(donors, claim, take).unwrap().is_some()
            }
            Way::WaitFor(slot) => self.take_from(*slot, claim, has_room),
            Way::LockAll => {
                self.deal(claim);
                true
            }
        }
    }
}
