//! What a backend remembers of counters' rows, which spares an order the search for a slot with room.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;

use lru::LruCache;

use super::claim::Claim;
use super::counter::{Counter, CounterKey, MAX_SLOTS, Slot};
use super::reserved::ClaimCursor;
use super::store::CounterRow;
use crate::pg::{TransactionMemo, lane};
use crate::program::Program;

const REMEMBERED_COUNTERS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// A counter's key is unique only within its program.
#[derive(PartialEq, Eq, Hash)]
struct ProgramCounter {
    program: Rc<str>,
    key: CounterKey,
}

impl ProgramCounter {
    fn new(program: &Program, key: &CounterKey) -> Self {
        Self { program: program.shared_name(), key: key.clone() }
    }
}

thread_local! {
    /// The rows that this transaction has written, and so holds: no other transaction can change them until it ends.
    static HELD_ROWS: TransactionMemo<ProgramCounter, Rc<[CounterRow]>> = TransactionMemo::default();
    /// How many advisory locks this transaction has taken to make rows.
    static SLOT_LOCKS: TransactionMemo<(), u32> = TransactionMemo::default();
    /// The slot in which this backend last found room, for each limited counter. It is only a hint.
    static LAST_SLOTS: RefCell<LruCache<ProgramCounter, Slot>> = RefCell::new(LruCache::new(REMEMBERED_COUNTERS));
    /// Where this backend last found a lapsed claim, for each counter. It is only a hint. Starting there keeps a
    /// search from passing again the index entries of all the claims that were deleted since the last vacuum.
    static FIRST_LAPSED: RefCell<LruCache<ProgramCounter, ClaimCursor>> =
        RefCell::new(LruCache::new(REMEMBERED_COUNTERS));
}

/// The slot of a limited counter to try first.
pub fn likely_slot(program: &Program, counter: &Counter) -> Slot {
    LAST_SLOTS
        .with_borrow_mut(|slots| slots.get(&ProgramCounter::new(program, &counter.key)).copied())
        .unwrap_or_else(|| lane::home(counter.slot_count))
}

pub fn held_rows(program: &Program, key: &CounterKey) -> Option<Rc<[CounterRow]>> {
    HELD_ROWS.with(|held| held.get(&ProgramCounter::new(program, key)))
}

pub fn held_row_with_room(program: &Program, claim: &Claim) -> Option<CounterRow> {
    held_rows(program, &claim.counter.key)?.iter().find(|row| row.state.has_room(claim)).copied()
}

/// Remembers rows that were just written. Call this only after their subtransaction is kept, so that a rollback
/// leaves in place what was remembered before.
pub fn hold(program: &Program, counter: &Counter, mut rows: Vec<CounterRow>) {
    let key = &counter.key;
    // A deal writes every slot, and says nothing of which to try next.
    let is_gathered = key.is_scoped() && rows.len() < MAX_SLOTS as usize;
    if let Some(row) = rows.last().filter(|_| rows.len() == 1 || is_gathered)
        && counter.is_limited()
        && key.holder.is_none()
    {
        LAST_SLOTS.with_borrow_mut(|slots| slots.put(ProgramCounter::new(program, key), row.state.slot));
    }
    let written_slots = Vec::from_iter(rows.iter().map(|row| row.state.slot));
    let held_before = held_rows(program, key).unwrap_or_default();
    rows.extend(held_before.iter().filter(|row| !written_slots.contains(&row.state.slot)));
    HELD_ROWS.with(|held| held.set(ProgramCounter::new(program, key), rows.into()));
}

pub fn forget_held_rows(program: &Program, key: &CounterKey) {
    HELD_ROWS.with(|held| held.forget(&ProgramCounter::new(program, key)));
}

pub fn slot_locks() -> u32 {
    SLOT_LOCKS.with(|locks| locks.get(&())).unwrap_or(0)
}

pub fn add_slot_locks(count: u32) {
    if count > 0 {
        let total = slot_locks() + count;
        SLOT_LOCKS.with(|locks| locks.set((), total));
    }
}

pub fn set_first_lapsed(program: &Program, key: &CounterKey, cursor: ClaimCursor) {
    FIRST_LAPSED.with_borrow_mut(|cursors| cursors.put(ProgramCounter::new(program, key), cursor));
}

/// Forgets the hint as it gives it, so that a hint which leads nowhere is tried only once.
pub fn take_first_lapsed(program: &Program, key: &CounterKey) -> Option<ClaimCursor> {
    FIRST_LAPSED.with_borrow_mut(|cursors| {
        if cursors.is_empty() { None } else { cursors.pop(&ProgramCounter::new(program, key)) }
    })
}
