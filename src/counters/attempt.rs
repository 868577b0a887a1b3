//! Carries out a call's plans in one subtransaction, which keeps the writes of all the plans or of none.

use std::cell::Cell;

use super::claim::Claim;
use super::counter::{MAX_SLOTS, Slot};
use super::gathering::{self, Donor};
use super::plan::{ClaimPlan, Way};
use super::remembered;
use super::store::{self, CounterRow};
use crate::error::Result;
use crate::pg::{Ending, SubtransactionError, lane};
use crate::program::Program;

const SERIALIZATION_FAILURE: &str = "40001";
/// Advisory locks take shared memory. A transaction that has made so many rows under them, as an import of years of
/// orders does, goes on by locking whole counters.
const MAX_SLOT_LOCKS: u32 = 256;

pub enum Attempt {
    /// Every plan worked. These are the rows that each plan wrote.
    Taken(Vec<Vec<CounterRow>>),
    /// The plan at this index found its slots locked or without room.
    Failed { plan: usize },
    /// This write met a row that was written since the transaction's snapshot.
    Stale(MovableWrite),
}

/// A write that another slot could take just as well.
#[derive(Clone, Copy)]
pub enum MovableWrite {
    Lane,
    Quota { plan: usize, slot: Slot },
}

/// What to do about a row that was written since the transaction's snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnStaleRow {
    Report,
    RaiseError,
}

pub fn attempt(program: &Program, plans: &[ClaimPlan], on_stale_row: OnStaleRow) -> Result<Attempt> {
    let writer = Writer { program, under_way: Cell::new(None), slot_locks: Cell::new(0) };
    let lane = Cell::new(0);
    let outcome = program.db.try_subtransaction(|| {
        lane.set(lane::choose(MAX_SLOTS));
        let written = writer.write_all(plans, lane.get())?;
        Ok(if written.len() == plans.len() {
            Ending::Keep(Attempt::Taken(written))
        } else {
            Ending::Undo(Attempt::Failed { plan: written.len() })
        })
    });
    match (outcome, writer.under_way.get()) {
        (Ok(taken @ Attempt::Taken(_)), _) => {
            lane::keep(lane.get());
            remembered::add_slot_locks(writer.slot_locks.get());
            Ok(taken)
        }
        (Ok(failed), _) => Ok(failed),
        (Err(SubtransactionError::Raised(caught)), Some(write))
            if on_stale_row == OnStaleRow::Report && caught.sqlstate() == SERIALIZATION_FAILURE =>
        {
            Ok(Attempt::Stale(write))
        }
        (Err(error), _) => Err(error.pass_on()),
    }
}

/// Locks every slot of the claim's counter, counts the claim and deals new quotas. Gives `None` if a limit refuses.
pub fn lock_and_deal(program: &Program, claim: &Claim) -> Result<Option<Vec<CounterRow>>> {
    let survey = store::survey_of(&store::lock_all(program, &claim.counter)?);
    if survey.shortage(claim).is_some() {
        return Ok(None);
    }
    store::deal(program, claim, &survey.deal(claim)).map(Some)
}

/// As `lock_and_deal`, for a claim that must be counted even past the limits.
pub fn lock_and_overdraw(program: &Program, claim: &Claim) -> Result<()> {
    let survey = store::survey_of(&store::lock_all(program, &claim.counter)?);
    store::deal(program, claim, &survey.deal(claim)).map(drop)
}

struct Writer<'a> {
    program: &'a Program<'a>,
    /// After an error, this tells which write raised it.
    under_way: Cell<Option<MovableWrite>>,
    /// How many advisory locks this attempt has taken to make rows.
    slot_locks: Cell<u32>,
}

impl Writer<'_> {
    /// Gives the rows that each plan wrote, and stops before the first plan that fails.
    fn write_all(&self, plans: &[ClaimPlan], lane: Slot) -> Result<Vec<Vec<CounterRow>>> {
        let mut written = Vec::with_capacity(plans.len());
        for (index, plan) in plans.iter().enumerate() {
            let Some(rows) = self.write_one(index, plan, lane)? else { break };
            written.push(rows);
        }
        Ok(written)
    }

    /// Gives the rows that the plan wrote, or `None` if it failed.
    fn write_one(&self, index: usize, plan: &ClaimPlan, lane: Slot) -> Result<Option<Vec<CounterRow>>> {
        let (program, claim) = (self.program, &plan.claim);
        self.under_way.set(plan.goes_by_lane().then_some(MovableWrite::Lane));
        let row = match &plan.way {
            Way::Lane => store::take_unlimited(program, claim, lane)?,
            Way::LaneByUpdate => match store::take_waiting(program, claim, lane)? {
                None => store::take_unlimited(program, claim, lane)?,
                updated => updated,
            },
            Way::FirstFree(slots) => self.take_first_free(index, claim, slots)?,
            Way::Gather(donors) => return self.gather(index, claim, donors),
            Way::WaitFor(slot) => store::take_waiting(program, claim, *slot)?,
            Way::LockAll => return lock_and_deal(program, claim),
        };
        Ok(row.map(|row| vec![row]))
    }

    fn gather(&self, plan: usize, claim: &Claim, donors: &[Donor]) -> Result<Option<Vec<CounterRow>>> {
        gathering::gather(donors, claim, |donor, part| {
            let needs_lock = !donor.has_row && claim.counter.key.holder.is_none();
            if needs_lock && remembered::slot_locks() + self.slot_locks.get() >= MAX_SLOT_LOCKS {
                return Ok(None);
            }
            self.under_way.set(Some(MovableWrite::Quota { plan, slot: donor.state.slot }));
            let row = take_from_donor(self.program, donor, part)?;
            self.slot_locks.set(self.slot_locks.get() + u32::from(needs_lock && row.is_some()));
            Ok(row)
        })
    }

    fn take_first_free(&self, plan: usize, claim: &Claim, slots: &[Slot]) -> Result<Option<CounterRow>> {
        for &slot in slots {
            self.under_way.set(Some(MovableWrite::Quota { plan, slot }));
            if let Some(row) = store::take_if_free(self.program, claim, slot)? {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }
}

/// Takes `part` from the donor's slot, unless another transaction has the slot or has used its quota.
fn take_from_donor(program: &Program, donor: &Donor, part: &Claim) -> Result<Option<CounterRow>> {
    if donor.has_row {
        store::take_if_free(program, part, donor.state.slot)
    } else {
        store::take_from_new_row(program, part, &donor.state)
    }
}
