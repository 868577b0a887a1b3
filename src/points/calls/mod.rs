//! What each call does to an account. A call first looks for its own earlier entry, before any check
//! whose answer could have changed since.

pub mod holds;
pub mod import;
pub mod movements;
pub mod orders;
pub mod purchases;

use super::account::Account;
use super::entry::{Entry, Request};
use crate::error::{Error, Result, quoted};

const INSUFFICIENT: &str = "insufficient";
const OVER_REFUND: &str = "over_refund";

/// `loyalty.receipt`
#[derive(Debug)]
pub struct Receipt {
    pub accepted: bool,
    pub reason: Option<&'static str>,
    pub points: i64,
    pub balance: i64,
    pub replayed: bool,
}

impl Receipt {
    fn of(entry: &Entry, replayed: bool) -> Self {
        Self { accepted: true, reason: None, points: entry.request.points, balance: entry.balance, replayed }
    }

    fn posted(account: &mut Account, request: Request) -> Result<Self> {
        Ok(Self::of(&account.post(request)?, false))
    }

    fn refused(account: &Account, reason: &'static str) -> Self {
        Self { accepted: false, reason: Some(reason), points: 0, balance: account.balance(), replayed: false }
    }
}

/// The entry that this same request made before.
fn earlier(account: &Account, request: &Request) -> Result<Option<Entry>> {
    let Some(key) = &request.key else { return Ok(None) };
    if !account.records().has_key(key)? {
        return Ok(None);
    }
    match account.records().entry(key)? {
        Some(entry) if entry.request != *request => Err(key_reused(key, &entry)),
        repeat => Ok(repeat),
    }
}

fn key_reused(key: &str, first: &Entry) -> Error {
    let Request { kind, points, .. } = &first.request;
    Error::conflict(format!("key {} was already used for a different request", quoted(key)))
        .detail(format!("Its first use, at {}, was {kind} with {points} points.", first.created_at))
        .hint("A retry must repeat every argument. A new request needs a new key.")
}

/// The entry that an `argument` such as `original_key` names.
fn original(account: &Account, argument: &str, key: &str) -> Result<Entry> {
    account.records().entry(key)?.ok_or_else(|| {
        Error::not_found(format!("{argument} {} is not a key of this member", quoted(key)))
            .hint("Keys are per member, and a refused call leaves none.")
    })
}

fn wrong_kind(argument: &str, key: &str, original: &Entry, expected: &str) -> Error {
    let kind = &original.request.kind;
    Error::invalid(format!("{argument} {} must name {expected}, found an entry of kind {kind}", quoted(key)))
}

/// The points that these entries' requests named, which is never more than their common original's.
fn asked(entries: &[Entry]) -> i64 {
    entries.iter().map(|entry| entry.request.points).sum()
}
