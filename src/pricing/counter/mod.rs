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
        // Taking from rows that are held cannot miss, which spares a long transaction a subtransaction an order.
        if let Some(held) = claims.iter().map(held_with_room).collect::<Option<Vec<Row>>>() {
            for (claim, row) in claims.iter().zip(&held) {
                let taken = store::take_held(self.program, claim, row)?;
                hold(
                    claim,
                    vec![taken.ok_or_else(|| Error::bug("a counter's row changed while it was held"))?],
                );
            }
            return Ok(true);
        }

        let lane = lane::own(MAX_SLOTS);
        let mut plans = Vec::from_iter(claims.into_iter().map(|claim| Plan {
            claim,
            way: self.first_way(&claim),
            misses: 0,
        }));
        loop {
            check_interrupts();
            let taken = self.attempt(&plans, lane)?;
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
            None => Way::Lane,
        }
    }

    /// The rows that each plan wrote, up to the first that missed. After a miss, none of the writes is kept.
    fn attempt(&self, plans: &[Plan], lane: Slot) -> Result<Vec<Vec<Row>>> {
        self.program.db.attempt(|| {
            let mut taken = Vec::with_capacity(plans.len());
            for plan in plans {
                match self.take_one(plan, lane)? {
                    rows if rows.is_empty() => return Ok(Outcome::Undo(taken)),
                    rows => taken.push(rows),
                }
            }
            Ok(Outcome::Keep(taken))
        })
    }

    /// Gives no rows on a miss.
    fn take_one(&self, Plan { claim, way, misses }: &Plan, lane: Slot) -> Result<Vec<Row>> {
        let program = self.program;
        let taken = match (held_with_room(claim).filter(|_| *misses == 0), way) {
            (Some(row), _) => store::take_held(program, claim, &row)?,
            (_, Way::Lane) => store::take_unlimited(program, claim, lane)?,
            (_, Way::FirstFree(slots)) => slots
                .iter()
                .find_map(|&slot| store::take_if_free(program, claim, slot).transpose())
                .transpose()?,
            (_, &Way::WaitFor(slot)) => store::take_waiting(program, claim, slot)?,
            (_, Way::LockAll) => return self.lock_and_deal(claim),
        };
        Ok(Vec::from_iter(taken))
    }

    fn lock_and_deal(&self, claim: &Claim) -> Result<Vec<Row>> {
        let survey = survey_of(&store::lock_all(self.program, &claim.counter)?);
        match survey.allows(claim) {
            Ok(()) => store::deal(self.program, claim, &survey.deal(claim)),
            Err(_) => Ok(Vec::new()),
        }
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
        (Some(&slot), 2) => Way::WaitFor(slot),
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
