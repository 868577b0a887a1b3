//! Finding the earlier entries that a call's keys name.

use crate::error::{Error, Result, quoted};
use crate::points::account::Account;
use crate::points::entry::{EntryRequest, LedgerEntry};
use crate::points::kind::EntryKind;

/// The entry that this same request made before. A different request under the same key is an error, and
/// so is a new request for a merged member, unless it undoes an earlier one.
pub fn find_repeat(account: &Account, request: &EntryRequest) -> Result<Option<LedgerEntry>> {
    let Some(key) = &request.key else { return Ok(None) };
    if !account.store().has_key(key)? {
        if !matches!(request.kind, EntryKind::Reverse | EntryKind::PurchaseRefund | EntryKind::Chargeback) {
            account.store().require_unmerged()?;
        }
        return Ok(None);
    }
    match account.store().entry(key)? {
        Some(entry) if entry.request != *request => Err(key_reused(key, &entry)),
        repeat => Ok(repeat),
    }
}

fn key_reused(key: &str, first: &LedgerEntry) -> Error {
    let (kind, points) = (first.request.kind.name(), first.request.points);
    Error::conflict(format!("key {} was already used for a different request", quoted(key)))
        .detail(format!("Its first use, at {}, was {kind} with {points} points.", first.created_at))
        .hint("A retry must repeat every argument. A new request needs a new key.")
}

/// The entry that a call is to end or undo. `argument` is the name of the SQL argument that gave the key.
pub fn find_original(account: &Account, argument: &str, key: &str) -> Result<LedgerEntry> {
    account.store().entry(key)?.ok_or_else(|| {
        Error::not_found(format!("{argument} {} is not a key of this member", quoted(key)))
            .hint("Keys are per member, and a refused call leaves none.")
    })
}

/// The error for an original entry of a kind that the call cannot end or undo.
pub fn wrong_kind(argument: &str, key: &str, original: &LedgerEntry, expected: &str) -> Error {
    let kind = original.request.kind.name();
    Error::invalid(format!("{argument} {} must name {expected}, found an entry of kind {kind}", quoted(key)))
}

/// How many points these entries undid of their one original. The sum cannot overflow, because it is never
/// more than the original's points.
pub fn points_undone(entries: &[LedgerEntry]) -> i64 {
    entries.iter().map(|entry| entry.request.points).sum()
}
