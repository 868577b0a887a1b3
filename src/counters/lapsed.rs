//! Finds room on a full counter among the claims of lapsed reservations. It reads only about as many as it needs.

use super::claim::{Claim, net};
use super::counter::CounterKey;
use super::headroom::Headroom;
use super::reserved::{self, ClaimCursor};
use crate::error::Result;
use crate::pg::{Ending, check_interrupts};
use crate::program::Program;

/// One lapsed claim is usually enough, and a budget can need thousands. So batches start small and grow.
fn batch_sizes() -> impl Iterator<Item = i64> {
    [1, 4, 16, 64, 256].into_iter().chain(std::iter::repeat(1024))
}

/// Where to look for a counter's lapsed claims, and how much room the counter is known to have without them.
pub struct LapsedSearch {
    pub headroom: Headroom,
    pub start: ClaimCursor,
}

pub struct LapsedCount {
    /// The room with the counted claims free.
    pub headroom: Headroom,
    /// The first lapsed claim that was counted.
    pub first: Option<ClaimCursor>,
}

pub enum Reclaimed {
    /// The deleted claims, netted. The caller must give them back to the counter.
    Enough(Vec<Claim>),
    /// `locked` is a lapsed claim that was passed over because another transaction has locked it.
    TooFew { locked: Option<ClaimCursor> },
}

impl LapsedSearch {
    /// The same search, once those of `claims` that are on the counter `key` have been given back.
    pub fn freed_of(&self, claims: &[Claim], key: &CounterKey) -> Self {
        let on_counter = claims.iter().filter(|claim| claim.counter.key == *key);
        Self { headroom: on_counter.fold(self.headroom, Headroom::freed_of), start: self.start.clone() }
    }

    /// Counts lapsed claims as free until `claim` fits, and locks nothing. It passes over the claims of `except_order`.
    pub fn count(self, program: &Program, claim: &Claim, except_order: Option<&str>) -> Result<LapsedCount> {
        let (Self { mut headroom, mut start }, mut first) = (self, None);
        for size in batch_sizes() {
            check_interrupts();
            if headroom.shortage(claim).is_none() {
                break;
            }
            let batch = reserved::read_lapsed(program, &claim.counter.key, &start, size, except_order)?;
            headroom = batch.iter().map(|lapsed| &lapsed.claim).fold(headroom, Headroom::freed_of);
            first = first.or_else(|| batch.first().map(|lapsed| lapsed.cursor.clone()));
            match batch.last() {
                Some(last) if batch.len() as i64 == size => start = last.cursor.next(),
                _ => break,
            }
        }
        Ok(LapsedCount { headroom, first })
    }

    /// Deletes lapsed claims until `claim` fits. It never waits.
    pub fn reclaim(self, program: &Program, claim: &Claim) -> Result<Reclaimed> {
        let (key, mut headroom, mut start) = (&claim.counter.key, self.headroom, self.start.clone());
        let mut freed = Vec::new();
        for size in batch_sizes() {
            check_interrupts();
            if headroom.shortage(claim).is_none() {
                break;
            }
            let batch = reserved::delete_lapsed(program, key, &start, size)?;
            let Some(last) = batch.iter().map(|lapsed| &lapsed.cursor).max() else {
                let passed_over = reserved::read_lapsed(program, key, &self.start, 1, None)?.pop();
                return Ok(Reclaimed::TooFew { locked: passed_over.map(|lapsed| lapsed.cursor) });
            };
            start = last.next();
            headroom = batch.iter().map(|lapsed| &lapsed.claim).fold(headroom, Headroom::freed_of);
            freed.extend(batch.into_iter().map(|lapsed| lapsed.claim));
            freed = net(freed)?;
        }
        Ok(Reclaimed::Enough(freed))
    }
}

/// Waits for the transaction that has locked a lapsed claim, and keeps no lock itself.
pub fn wait_for(program: &Program, key: &CounterKey, locked: &ClaimCursor) -> Result<()> {
    program.db.subtransaction(|| reserved::lock(program, key, locked).map(Ending::Undo))
}
