//! Keeps the sequences ahead of the ids that are stored. Logical replication and the move of a shard copy rows,
//! and leave sequences behind.

use super::store;
use crate::error::Result;
use crate::pg::Db;

/// Moves this node's sequences past the ids that a program drew on another node, so that its ids go on rising. The
/// sequences of rules and of events are checked where their ids are drawn.
pub(super) fn skip_ids_of_program(db: &Db, name: &str) -> Result<()> {
    store::last_ids(db, name)?.into_iter().try_for_each(|(sequence, id)| skip_taken_ids(db, &sequence, id))
}

/// Moves `sequence` past `last_taken`, unless it is that far already. The sequence may count up from 1 or down from -1.
pub fn skip_taken_ids(db: &Db, sequence: &str, last_taken: Option<i64>) -> Result<()> {
    if store::is_sequence_behind(db, sequence, last_taken)? {
        // Without the lock, a second caller could move the sequence back over ids that the first caller has drawn.
        store::lock_sequence(db, sequence)?;
        if store::is_sequence_behind(db, sequence, last_taken)? {
            store::advance_sequence(db, sequence, last_taken)?;
        }
    }
    Ok(())
}
