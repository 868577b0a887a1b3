//! Counts uses exactly, without making orders wait for each other.
//!
//! A counter is spread over rows. Without a limit, an order adds to the row of its transaction's lane. With one,
//! each row holds a share of what is left, and an order takes from any row that is free. Only when no single
//! row will do are they all locked and dealt again.
//!
//! An order takes its counters in order of id, in one subtransaction. Before it waits for a row it rolls that
//! back, so it holds nothing of that counter or a later one, and no two orders can deadlock.

mod shares;

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;

use foldhash::HashMap;
use lru::LruCache;

pub use self::shares::{Claim, Counter, Deal, Share, Slot};
use self::shares::{MAX_SLOTS, Survey};
use super::engine::Verdict;
use super::store::counters::{self as store, Row};
use crate::error::{Error, Result};
use crate::pg::{Memo, Outcome, check_interrupts, lane};
use crate::program::Program;

const REMEMBERED_COUNTERS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

thread_local! {
    /// The rows that this transaction has written, by counter. No other can change them until it ends.
    static HELD: Memo<i64, Rc<[Row]>> = Memo::default();
    /// Where this backend last found room in a limited counter.
    static LAST_SLOT: RefCell<LruCache<i64, Slot>> = RefCell::new(LruCache::new(REMEMBERED_COUNTERS));
}

/// How to take a claim. Each is tried when the one before has missed.
enum Way {
    Lane,
    /// For a transaction's later orders. An upsert leaves a lock on its row, and writing the row again from outside
    /// that subtransaction then takes a multixact each time.
    LaneByUpdate,
    FirstFree(Vec<Slot>),
    WaitFor(Slot),
    LockAll,
}

struct Plan {
    claim: Claim,
    way: Way,
    misses: u32,
}

/// One call's dealings with counters.
pub struct Counters<'p> {
    program: &'p Program<'p>,
    /// A counter that was found short stays so for this call, which is why pricing again comes to an end.
    surveys: HashMap<i64, Survey>,
}

impl<'p> Counters<'p> {
    pub fn new(program: &'p Program<'p>) -> Self {
        Self { program, surveys: HashMap::default() }
    }

    /// Whether the snapshot has room for `claim`. It locks nothing.
    pub fn has_room(&mut self, claim: &Claim) -> Verdict {
        let counter = &claim.counter;
        if let Some(survey) = self.surveys.get(&counter.id) {
            return Ok(survey.allows(claim));
        }
        if !counter.is_limited() || held_with_room(claim).is_some() {
            return Ok(Ok(()));
        }
        // If this transaction holds rows, the likely one is among them.
        if held(counter).is_none()
            && store::read_one(self.program, counter.id, likely_slot(counter))?
                .is_some_and(|row| row.share.has_room(claim))
        {
            return Ok(Ok(()));
        }
        Ok(self.survey(counter)?.allows(claim))
    }

    /// Takes all of `claims`, or none. After `false`, `has_room` knows which was short.
    pub fn take(&mut self, mut claims: Vec<Claim>) -> Result<bool> {
        claims.sort_unstable_by_key(|claim| claim.counter.id);
        let (mut from_held, mut plans) = (Vec::new(), Vec::new());
        for claim in claims {
            match held_with_room(&claim) {
                Some(row) => from_held.push((claim, row)),
                None => plans.push(Plan { claim, way: self.first_way(&claim), misses: 0 }),
            }
        }
        if !plans.is_empty() && !self.acquire(plans)? {
            return Ok(false);
        }
        // These can neither miss nor wait, so they need no subtransaction and no place in the order of locks.
        for (claim, row) in from_held {
            let taken = store::take_held(self.program, &claim, &row)?;
            hold(&claim, vec![taken.ok_or_else(|| Error::bug("a counter's row changed while it was held"))?]);
        }
        Ok(true)
    }

    fn acquire(&mut self, mut plans: Vec<Plan>) -> Result<bool> {
        loop {
            check_interrupts();
            let taken = self.attempt(&plans)?;
            let Some(missed) = plans.get_mut(taken.len()) else {
                plans.iter().zip(taken).for_each(|(plan, rows)| hold(&plan.claim, rows));
                return Ok(true);
            };
            let survey = self.survey(&missed.claim.counter)?;
            if survey.allows(&missed.claim).is_err() {
                return Ok(false);
            }
            missed.misses += 1;
            missed.way = way_from(survey, &missed.claim, missed.misses);
        }
    }

    /// Deals a counter's shares now, unless they are of these limits already, so that no order has to.
    pub fn prepare(mut self, counter: Counter) -> Result<()> {
        if !self.survey(&counter)?.is_dealt(&counter) {
            self.lock_and_deal(&Claim { counter, uses: 0, cents: 0 })?;
            HELD.with(|held| held.forget(&counter.id));
        }
        Ok(())
    }

    fn first_way(&self, claim: &Claim) -> Way {
        match self.surveys.get(&claim.counter.id) {
            Some(survey) => way_from(survey, claim, 0),
            None if claim.counter.is_limited() => Way::FirstFree(vec![likely_slot(&claim.counter)]),
            None if lane::is_chosen() => Way::LaneByUpdate,
            None => Way::Lane,
        }
    }

    /// As `write`, but after a miss none of the writes is kept.
    fn attempt(&self, plans: &[Plan]) -> Result<Vec<Vec<Row>>> {
        let lane = lane::own(MAX_SLOTS);
        self.program.db.attempt(|| {
            let taken = self.write(plans, lane)?;
            Ok(if taken.len() == plans.len() { Outcome::Keep(taken) } else { Outcome::Undo(taken) })
        })
    }

    /// The rows that each plan wrote, up to the first that missed.
    fn write(&self, plans: &[Plan], lane: Slot) -> Result<Vec<Vec<Row>>> {
        let (program, mut taken) = (self.program, Vec::with_capacity(plans.len()));
        for run in plans.chunk_by(|a, b| matches!((&a.way, &b.way), (Way::Lane, Way::Lane))) {
            let (Some(Plan { claim, way, .. }), wanted) = (run.first(), taken.len() + run.len()) else {
                break;
            };
            let alone = |row: Row| vec![row];
            match way {
                Way::Lane => {
                    let claims = Vec::from_iter(run.iter().map(|plan| plan.claim));
                    taken.extend(store::take_unlimited(program, &claims, lane)?.into_iter().map(alone));
                }
                Way::LaneByUpdate => match store::take_waiting(program, claim, lane)? {
                    Some(row) => taken.push(alone(row)),
                    None => {
                        taken.extend(store::take_unlimited(program, &[*claim], lane)?.into_iter().map(alone))
                    }
                },
                Way::FirstFree(slots) => {
                    let free =
                        slots.iter().find_map(|&slot| store::take_if_free(program, claim, slot).transpose());
                    taken.extend(free.transpose()?.map(alone));
                }
                &Way::WaitFor(slot) => taken.extend(store::take_waiting(program, claim, slot)?.map(alone)),
                Way::LockAll => taken.extend(self.lock_and_deal(claim)?),
            }
            if taken.len() < wanted {
                break;
            }
        }
        Ok(taken)
    }

    fn lock_and_deal(&self, claim: &Claim) -> Result<Option<Vec<Row>>> {
        let survey = survey_of(&store::lock_all(self.program, &claim.counter)?);
        survey.allows(claim).ok().map(|()| store::deal(self.program, claim, &survey.deal(claim))).transpose()
    }

    fn survey(&mut self, counter: &Counter) -> Result<&Survey> {
        let rows = match held(counter).as_deref() {
            None => store::read_all(self.program, counter.id)?,
            Some(held) => {
                let others = (0..MAX_SLOTS).filter(|&slot| held.iter().all(|row| row.share.slot != slot));
                [store::read_slots(self.program, counter.id, &Vec::from_iter(others))?.as_slice(), held]
                    .concat()
            }
        };
        Ok(self.surveys.entry(counter.id).insert_entry(survey_of(&rows)).into_mut())
    }
}

fn survey_of(rows: &[Row]) -> Survey {
    Survey { shares: rows.iter().map(|row| row.share).collect() }
}

fn way_from(survey: &Survey, claim: &Claim, misses: u32) -> Way {
    let slots = survey.slots_with_room(claim, lane::home(MAX_SLOTS));
    match (slots.first(), misses) {
        _ if !survey.is_dealt(&claim.counter) => Way::LockAll,
        (Some(_), 0 | 1) => Way::FirstFree(slots),
        (Some(&slot), 2) if !survey.is_lopsided(claim, slots.len()) => Way::WaitFor(slot),
        _ => Way::LockAll,
    }
}

fn likely_slot(counter: &Counter) -> Slot {
    LAST_SLOT
        .with_borrow_mut(|slots| slots.get(&counter.id).copied())
        .unwrap_or_else(|| lane::home(counter.slots))
}

fn held(counter: &Counter) -> Option<Rc<[Row]>> {
    HELD.with(|held| held.get(&counter.id))
}

fn held_with_room(claim: &Claim) -> Option<Row> {
    held(&claim.counter)?.iter().find(|row| row.share.has_room(claim)).copied()
}

/// Only once the writes are kept: what is remembered from before stays true if they are rolled back.
fn hold(Claim { counter, .. }: &Claim, mut rows: Vec<Row>) {
    if let [row] = rows.as_slice()
        && counter.is_limited()
    {
        LAST_SLOT.with_borrow_mut(|slots| slots.put(counter.id, row.share.slot));
    }
    let written = Vec::from_iter(rows.iter().map(|row| row.share.slot));
    rows.extend(held(counter).unwrap_or_default().iter().filter(|row| !written.contains(&row.share.slot)));
    HELD.with(|held| held.set(counter.id, rows.into()));
}
