//! The answer to a call that moves points.

use crate::error::Result;
use crate::points::account::Account;
use crate::points::entry::{EntryRequest, LedgerEntry};

// The reasons that several calls give for a refusal.
pub const INSUFFICIENT: &str = "insufficient";
pub(super) const OVER_REFUND: &str = "over_refund";

/// The SQL type `loyalty.receipt`.
#[derive(Debug)]
pub struct Receipt {
    pub accepted: bool,
    pub reason: Option<&'static str>,
    pub points: i64,
    pub balance: i64,
    pub replayed: bool,
}

impl Receipt {
    /// Posts what the call has moved, and answers with the new entry.
    pub(in crate::points) fn post(account: &mut Account, request: EntryRequest) -> Result<Self> {
        Ok(Self::accepted(&account.post(request)?))
    }

    pub(super) fn replayed(first: &LedgerEntry) -> Self {
        Self { replayed: true, ..Self::accepted(first) }
    }

    pub(in crate::points) fn refused(account: &Account, reason: &'static str) -> Self {
        Self { accepted: false, reason: Some(reason), points: 0, balance: account.balance(), replayed: false }
    }

    fn accepted(entry: &LedgerEntry) -> Self {
        let points = entry.request.points;
        Self { accepted: true, reason: None, points, balance: entry.balance, replayed: false }
    }
}
