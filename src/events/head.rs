//! Where in a queue a worker starts to look.
//!
//! Until a vacuum, a queue's index begins with an entry for every event that has been taken. A worker cannot simply
//! start after the last id that it took, since a transaction may commit a lower id later. So it passes over an id
//! only once every transaction that could have drawn the id has ended. That takes three of its transactions:
//!
//! 1. The first reads the last id that has been drawn.
//! 2. Whoever drew an id up to that one had written already, and so has a lower transaction id than the second.
//! 3. Once no transaction below the second is running, each of those events is either visible or gone for good.

use std::time::{Duration, Instant};

/// After this long a worker looks from the start again, and so finds rows that a restore or replication has added.
const LIFETIME: Duration = Duration::from_secs(60);

/// What a call sees before it takes anything. Transaction ids are the 64-bit ones, which do not wrap around.
#[derive(Clone, Copy)]
pub struct Sighting {
    pub transaction: i64,
    /// Every transaction below this one had ended when the snapshot was taken.
    pub oldest_running: i64,
    pub last_drawn_id: i64,
    /// The lowest id in the queue, including those that other transactions are taking.
    pub first_waiting_id: Option<i64>,
}

/// No id up to `last_id` was drawn by `transaction` or a later one.
#[derive(Clone, Copy)]
struct Fence {
    last_id: i64,
    transaction: i64,
}

#[derive(Clone, Copy)]
pub struct Head {
    /// The queue has no event below this id, and will get none.
    pub first_id: i64,
    previous: Option<Sighting>,
    fence: Option<Fence>,
    started_at: Instant,
}

impl Head {
    /// The head that is `known`, unless that is too old, or else the start of the queue.
    pub fn resume(known: Option<Self>, now: Instant) -> Self {
        let start = Self { first_id: 0, previous: None, fence: None, started_at: now };
        known.filter(|head| now.duration_since(head.started_at) < LIFETIME).unwrap_or(start)
    }

    pub fn after(mut self, seen: Sighting) -> Self {
        match self.previous {
            // The sequence was set back, so ids can come again.
            Some(previous) if seen.last_drawn_id < previous.last_drawn_id => {
                return Self { previous: Some(seen), ..Self::resume(None, self.started_at) };
            }
            // The transaction no longer sees what it has taken, and may yet put that back.
            Some(previous) if previous.transaction == seen.transaction => return self,
            _ => {}
        }
        if let Some(fence) = self.fence.take_if(|fence| fence.transaction <= seen.oldest_running) {
            self.first_id = seen.first_waiting_id.unwrap_or(i64::MAX).min(fence.last_id.saturating_add(1));
        }
        let next_fence = self
            .previous
            .map(|previous| Fence { last_id: previous.last_drawn_id, transaction: seen.transaction });
        Self { previous: Some(seen), fence: self.fence.or(next_fence), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The head after sightings of (transaction, oldest running, last drawn id, first waiting id).
    fn head_after(sightings: &[(i64, i64, i64, Option<i64>)]) -> Head {
        let see = |head: Head, &(transaction, oldest_running, last_drawn_id, first_waiting_id)| {
            head.after(Sighting { transaction, oldest_running, last_drawn_id, first_waiting_id })
        };
        sightings.iter().fold(Head::resume(None, Instant::now()), see)
    }

    #[test]
    fn the_head_passes_only_ids_whose_writers_have_ended() {
        let mut sightings = vec![(10, 7, 50, None), (11, 7, 60, None), (12, 7, 70, None)];
        assert_eq!(head_after(&sightings).first_id, 0);
        sightings.push((13, 11, 80, None));
        assert_eq!(head_after(&sightings).first_id, 51);
        sightings.push((14, 14, 90, Some(55)));
        assert_eq!(head_after(&sightings).first_id, 55);
    }

    #[test]
    fn a_transaction_does_not_pass_what_it_has_taken_itself() {
        let sightings = [(10, 10, 50, Some(1)), (11, 11, 50, Some(1)), (11, 11, 50, None)];
        assert_eq!(head_after(&sightings).first_id, 0);
    }

    #[test]
    fn the_head_goes_back_with_the_sequence_and_with_age() {
        let head = head_after(&[(10, 10, 50, None), (11, 11, 50, None), (12, 12, 50, None)]);
        assert_eq!(Head::resume(Some(head), head.started_at).first_id, 51);
        assert_eq!(Head::resume(Some(head), head.started_at + LIFETIME).first_id, 0);
        let seen = Sighting { transaction: 13, oldest_running: 13, last_drawn_id: 2, first_waiting_id: None };
        assert_eq!(head.after(seen).first_id, 0);
    }
}
