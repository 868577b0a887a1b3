//! Keeps the sequences ahead of the ids that are stored. Logical replication copies rows, and leaves sequences behind.

use super::store;
use crate::error::Result;
use crate::pg::Db;

/// Moves `sequence` to `last_taken`, unless it is that far already. The sequence may count up from 1 or down from -1.
pub fn skip_taken_ids(db: &Db, sequence: &str, last_taken: Option<i64>) -> Result<()> {
    if store::is_sequence_behind(db, sequence, last_taken)? {
        // Without the lock, a second caller could move the sequence back over ids that the first caller has drawn.
        store::lock_sequence(db, sequence)?;
        if store::is_sequence_behind(db, sequence, last_taken)? {
            store::set_sequence(db, sequence, last_taken)?;
        }
    }
    Ok(())
}
