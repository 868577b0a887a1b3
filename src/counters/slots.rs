//! Reads counters' slots and takes claims from them. It knows nothing of reservations.

use foldhash::HashMap;

use super::attempt::{Attempt, MovableWrite, OnStaleRow, attempt, lock_and_deal};
use super::claim::Claim;
use super::counter::{Counter, CounterKey, MAX_SLOTS};
use super::plan::{ClaimPlan, Way};
use super::store::CounterRow;
use super::survey::{SlotState, Survey};
use super::{remembered, store};
use crate::error::{Error, Result};
use crate::pg::{SnapshotStamp, check_interrupts, has_transaction_snapshot, lane};
use crate::program::Program;

/// After meeting so many rows that were written since its snapshot, a call gives up and raises 40001.
const MAX_STALE_ROWS: u32 = 16;

/// Above READ COMMITTED, a call tries so many lanes before it starts a subtransaction.
const LANES_TRIED: u32 = 3;

#[must_use]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Taking {
    /// Every claim is counted.
    Taken,
    /// No claim is counted, because a counter had less room than the caller was told. Ask `Counters::shortage` again.
    Refused,
}

struct DatedSurvey {
    survey: Survey,
    snapshot: SnapshotStamp,
}

/// One call's view of the counters' rows.
pub struct Slots<'p> {
    program: &'p Program<'p>,
    /// A counter that refused a claim has its survey here, so a caller that tries again comes to an end.
    surveys: HashMap<CounterKey, DatedSurvey>,
}

impl<'p> Slots<'p> {
    pub fn new(program: &'p Program<'p>) -> Self {
        Self { program, surveys: HashMap::default() }
    }

    /// The call's latest survey of a counter, if it has made one.
    pub fn known_survey(&self, key: &CounterKey) -> Option<&Survey> {
        self.surveys.get(key).map(|dated| &dated.survey)
    }

    /// A survey that agrees with whatever the call reads next.
    pub fn current_survey(&mut self, key: &CounterKey) -> Result<&Survey> {
        let snapshot = self.program.db.snapshot_stamp();
        if self.surveys.get(key).is_none_or(|dated| dated.snapshot != snapshot) {
            return self.survey(key);
        }
        self.known_survey(key).ok_or_else(|| Error::bug("a counter's survey is missing"))
    }

    /// Takes all of `claims`, or none. They must be netted.
    pub fn take(&mut self, claims: Vec<Claim>) -> Result<Taking> {
        let (mut on_held_rows, mut plans) = (Vec::new(), Vec::new());
        for claim in claims {
            match remembered::held_row_with_room(self.program, &claim) {
                Some(row) => on_held_rows.push((claim, row)),
                None => plans.push(self.first_plan(claim)),
            }
        }
        let on_lane = self.take_on_lane(&mut plans)?;
        if !plans.is_empty() && self.carry_out(plans)? == Taking::Refused {
            for (claim, row) in on_lane {
                // The row can be older than the limits that the claim knows.
                let counter = Counter::recorded(claim.counter.key.clone(), false);
                self.take_held(&Claim { counter, ..claim.reversed() }, &row)?;
            }
            return Ok(Taking::Refused);
        }
        for (claim, row) in on_held_rows {
            self.take_held(&claim, &row)?;
        }
        Ok(Taking::Taken)
    }

    /// A write to a held row can neither fail nor wait, so it needs no subtransaction and no place in the order of locks.
    fn take_held(&self, claim: &Claim, row: &CounterRow) -> Result<()> {
        let written = store::take_held(self.program, claim, row)?
            .ok_or_else(|| Error::bug("a counter's row changed while it was held"))?;
        remembered::hold(self.program, &claim.counter, vec![written]);
        Ok(())
    }

    /// Spares an order that meets no limit the subtransaction, and its transaction id. This takes claims off the front
    /// of `plans` for as long as nothing is in their way, and gives them with their rows.
    fn take_on_lane(&self, plans: &mut Vec<ClaimPlan>) -> Result<Vec<(Claim, CounterRow)>> {
        if plans.is_empty() || !plans.iter().all(ClaimPlan::goes_by_lane) {
            return Ok(Vec::new());
        }
        let mut rows = Vec::with_capacity(plans.len());
        for _ in 0..LANES_TRIED {
            lane::offer(MAX_SLOTS, |slot| {
                let done = rows.len();
                for ClaimPlan { claim, .. } in plans.iter().skip(done) {
                    let Some(row) = store::try_unlimited(self.program, claim, slot)? else { break };
                    remembered::hold(self.program, &claim.counter, vec![row]);
                    rows.push(row);
                }
                Ok::<_, Error>(rows.len() > done)
            })?;
            // An older snapshot may lack what another backend has since written in this lane.
            if rows.len() == plans.len() || !has_transaction_snapshot() {
                break;
            }
            lane::move_home();
        }
        Ok(plans.drain(..rows.len()).map(|plan| plan.claim).zip(rows).collect())
    }

    /// Deals the quotas of a counter whose limits are new, so that no order has to.
    pub fn deal_ahead(&mut self, counter: Counter) -> Result<()> {
        let program = self.program;
        if !self.survey(&counter.key)?.is_dealt(&counter) {
            let nothing = Claim { counter, uses: 0, cents: 0 };
            lock_and_deal(program, &nothing)?;
            remembered::forget_held_rows(program, &nothing.counter.key);
        }
        Ok(())
    }

    /// The one slot that is most likely to have room for `claim`, which usually spares the reading of them all.
    pub fn likely_slot(&self, claim: &Claim) -> Result<Option<SlotState>> {
        let (program, counter) = (self.program, &claim.counter);
        // If this transaction holds rows of the counter, the likely slot is among them.
        if let Some(held) = remembered::held_rows(program, &counter.key) {
            let with_room = held.iter().find(|row| row.state.has_room(claim));
            return Ok(with_room.or(held.first()).map(|row| row.state));
        }
        let row = store::read_slot(program, &counter.key, remembered::likely_slot(program, counter))?;
        Ok(row.map(|row| row.state))
    }

    fn first_plan(&self, claim: Claim) -> ClaimPlan {
        if let Some(survey) = self.known_survey(&claim.counter.key) {
            return ClaimPlan::from_survey(claim, survey, lane::home(MAX_SLOTS));
        }
        let way = if claim.counter.is_limited() {
            Way::FirstFree(vec![remembered::likely_slot(self.program, &claim.counter)])
        } else if lane::is_chosen() {
            Way::LaneByUpdate
        } else {
            Way::Lane
        };
        ClaimPlan::new(claim, way)
    }

    /// Attempts the plans, and revises the plan that fails, until all work or a limit refuses.
    fn carry_out(&mut self, mut plans: Vec<ClaimPlan>) -> Result<Taking> {
        let mut stale_rows = 0;
        loop {
            check_interrupts();
            let on_stale_row =
                if stale_rows < MAX_STALE_ROWS { OnStaleRow::Report } else { OnStaleRow::RaiseError };
            let failed = match attempt(self.program, &plans, on_stale_row)? {
                Attempt::Taken(written) => {
                    for (plan, rows) in plans.iter().zip(written) {
                        remembered::hold(self.program, &plan.claim.counter, rows);
                    }
                    return Ok(Taking::Taken);
                }
                Attempt::Stale(MovableWrite::Lane) => {
                    stale_rows += 1;
                    lane::move_home();
                    continue;
                }
                Attempt::Stale(MovableWrite::Quota { plan, slot }) => {
                    stale_rows += 1;
                    let failed = plan_at(&mut plans, plan)?;
                    failed.stale_slots.push(slot);
                    failed
                }
                Attempt::Failed { plan } => {
                    let failed = plan_at(&mut plans, plan)?;
                    failed.failures += 1;
                    failed
                }
            };
            let survey = self.survey(&failed.claim.counter.key)?;
            if survey.shortage(&failed.claim).is_some() {
                return Ok(Taking::Refused);
            }
            failed.choose_way(survey, lane::home(MAX_SLOTS));
        }
    }

    /// Reads all the slots of a counter afresh. Rows that this transaction holds come from memory.
    pub fn survey(&mut self, key: &CounterKey) -> Result<&Survey> {
        let rows = match remembered::held_rows(self.program, key) {
            None => store::read_all(self.program, key)?,
            Some(held) => {
                let other_slots =
                    (0..key.max_slots()).filter(|&slot| held.iter().all(|row| row.state.slot != slot));
                let mut rows = store::read_slots(self.program, key, &Vec::from_iter(other_slots))?;
                rows.extend_from_slice(&held);
                rows
            }
        };
        let dated =
            DatedSurvey { survey: store::survey_of(&rows), snapshot: self.program.db.snapshot_stamp() };
        Ok(&self.surveys.entry(key.clone()).insert_entry(dated).into_mut().survey)
    }
}

fn plan_at(plans: &mut [ClaimPlan], index: usize) -> Result<&mut ClaimPlan> {
    plans.get_mut(index).ok_or_else(|| Error::bug("a claim that was not made failed"))
}
