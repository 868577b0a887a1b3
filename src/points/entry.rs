//! An entry of a member's ledger.

use super::kind::EntryKind;
use super::lot::{LotPoints, PointsBySource, WaitId};
use crate::time::Timestamp;

/// What a caller asked for. A call is a repeat when its request equals the request stored under its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryRequest {
    pub kind: EntryKind,
    /// The number of points that the caller named. The column is `asked`.
    pub points: i64,
    /// The caller's key, which no other request of this member may use.
    pub key: Option<String>,
    /// A key that the ledger shows but that belongs elsewhere: to a hold, a sender, an order's refund, a merge or an
    /// issued code. For a referral it is the referred order's id.
    pub other_key: Option<String>,
    /// The order's id, the key of the entry that this request ends or undoes, the key of a reward's issued code, the
    /// referred order's id, or the other member of a merge.
    pub parent: Option<String>,
    /// The other member of a transfer or a merge, or the buyer of a gift.
    pub counterparty: Option<String>,
    /// The caller's note or, for a reward or a referral, the rule's name.
    pub note: Option<String>,
    /// The call's remaining arguments, as a text that does not depend on any setting. Where a merge brings a pending
    /// lot, it is that lot's sequence number in the merged member's ledger.
    pub arguments: Option<String>,
}

impl EntryRequest {
    pub fn new(kind: EntryKind, points: i64) -> Self {
        Self {
            kind,
            points,
            key: None,
            other_key: None,
            parent: None,
            counterparty: None,
            note: None,
            arguments: None,
        }
    }

    pub fn keyed(kind: EntryKind, points: i64, key: &str) -> Self {
        Self { key: Some(key.to_owned()), ..Self::new(kind, points) }
    }

    pub fn with_parent(self, parent: &str) -> Self {
        Self { parent: Some(parent.to_owned()), ..self }
    }

    pub fn with_other_key(self, key: &str) -> Self {
        Self { other_key: Some(key.to_owned()), ..self }
    }

    pub fn with_counterparty(self, member: &str) -> Self {
        Self { counterparty: Some(member.to_owned()), ..self }
    }

    pub fn with_note(self, note: Option<&str>) -> Self {
        Self { note: note.map(str::to_owned), ..self }
    }
}

/// A request and what came of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LedgerEntry {
    pub request: EntryRequest,
    /// A member's entries are numbered from 1, with no gaps.
    pub sequence: i64,
    /// The change in all that the member has: spendable, pending and held points, less debt.
    pub points: i64,
    /// The change in spendable, pending and held points. Unlike `points`, it leaves out debt.
    pub change: PointsBySource,
    /// The balance that the call answered with, kept so that a repeat gives the same answer.
    pub balance: i64,
    /// The member's clock when the entry was posted.
    pub effective_at: Timestamp,
    /// The caller's clock when the entry was posted.
    pub created_at: Timestamp,
    /// When the entry's lot lapses, if all of `change` is one new lot.
    pub expires_at: Option<Timestamp>,
    /// The end of a pending period, or a hold's deadline.
    pub available_at: Option<Timestamp>,
    pub purchase: PurchaseDetails,
    /// The change in the part of an order's earned points that rules gave, which does not count toward status.
    pub rule_points: i64,
}

impl LedgerEntry {
    /// The wait that the entry started, if the entry is a hold or a pending credit.
    pub fn wait(&self) -> Option<WaitId> {
        self.available_at.map(|ends_at| WaitId { ends_at, sequence: self.sequence })
    }
}

/// What a purchase, its refund or an import of the year's purchases adds to an entry. Other entries have zeros.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PurchaseDetails {
    /// The year toward whose limit the purchase counts.
    pub year: i32,
    /// The change in what the member has bought in `year`. The column is `allowance`.
    pub bought_change: i64,
    pub price_cents: i64,
    pub refunded_bonus: i64,
    /// The year's total that the call answered with, kept so that a repeat gives the same answer.
    pub bought_ytd: i64,
    /// The version of the settings whose bonus tiers a refund of the purchase uses.
    pub settings_version: i32,
    /// The offer in those settings on which a purchase was made.
    pub offer: Option<String>,
}

/// A change in how many purchases count toward a buyer's limit of an offer.
#[derive(Debug)]
pub struct OfferUse {
    pub buyer: String,
    pub offer: String,
    pub change: i64,
}

/// Points that count toward status or, when negative, stop counting.
#[derive(Clone, Copy, Debug)]
pub struct StatusPoints {
    pub earned_at: Timestamp,
    pub points: i64,
}

/// A new entry, with the rows that are to be written beside it.
#[derive(Debug)]
pub struct UnsavedEntry {
    pub entry: LedgerEntry,
    /// What the entry put into each lot or, when negative, took out. An entry with an `expires_at` has no moves.
    pub moves: Vec<LotPoints>,
    pub status_points: Vec<StatusPoints>,
    pub offer_use: Option<OfferUse>,
}
