//! An entry of a member's journal.

use std::borrow::Cow;

use super::lot::{Mix, Parcel, Wait};
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Buy,
    PurchaseRefund,
    Chargeback,
    Earn,
    Redeem,
    Reverse,
    TransferOut,
    TransferIn,
    Hold,
    Capture,
    Release,
    Adjust,
    Import,
    OrderEarn,
    OrderRedeem,
    OrderReturn,
    OrderRevoke,
    Expire,
    Repay,
}

impl Kind {
    /// As stored, and as the `ledger` view shows it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Buy => "buy",
            Self::PurchaseRefund => "purchase_refund",
            Self::Chargeback => "chargeback",
            Self::Earn => "earn",
            Self::Redeem => "redeem",
            Self::Reverse => "reverse",
            Self::TransferOut => "transfer_out",
            Self::TransferIn => "transfer_in",
            Self::Hold => "hold",
            Self::Capture => "capture",
            Self::Release => "release",
            Self::Adjust => "adjust",
            Self::Import => "import",
            Self::OrderEarn => "order_earn",
            Self::OrderRedeem => "order_redeem",
            Self::OrderReturn => "order_return",
            Self::OrderRevoke => "order_revoke",
            Self::Expire => "expire",
            Self::Repay => "repay",
        }
    }
}

/// What a caller asked for. A call is a repeat when its request equals the one stored under its key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub kind: Cow<'static, str>,
    pub points: i64,
    /// One of the member's own keys, which no other request may use.
    pub key: Option<String>,
    /// A key that belongs elsewhere: a hold's, a sender's or an order refund's.
    pub other_key: Option<String>,
    /// The order's id, or the key of what this request ends or undoes.
    pub parent: Option<String>,
    pub counterparty: Option<String>,
    pub note: Option<String>,
    /// The other arguments, in a form that no setting affects.
    pub arguments: Option<String>,
}

impl Request {
    pub fn new(kind: Kind, points: i64) -> Self {
        Self { kind: kind.name().into(), points, ..Self::default() }
    }

    pub fn keyed(kind: Kind, points: i64, key: &str) -> Self {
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

    pub fn is(&self, kind: Kind) -> bool {
        self.kind == kind.name()
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub request: Request,
    pub sequence: i64,
    /// The change in all that the member has: spendable, pending and held points, less debt.
    pub points: i64,
    /// The same without the debt.
    pub change: Mix,
    /// The balance that the call answered with.
    pub balance: i64,
    pub effective_at: Timestamp,
    pub created_at: Timestamp,
    /// Set when `change` is one whole new lot.
    pub expires_at: Option<Timestamp>,
    /// The end of a pending period, or a hold's deadline.
    pub available_at: Option<Timestamp>,
    pub sale: Sale,
}

impl Entry {
    pub fn wait(&self) -> Option<Wait> {
        self.available_at.map(|ends_at| Wait { ends_at, sequence: self.sequence })
    }
}

/// What a purchase or its refund adds to an entry. All zero in most others.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sale {
    pub year: i32,
    /// The change in what the member has bought in `year`.
    pub allowance: i64,
    pub price_cents: i64,
    pub refunded_bonus: i64,
    /// The total that the call answered with.
    pub bought_ytd: i64,
    pub settings_version: i32,
}

/// A new entry, with the rows that are written beside it.
#[derive(Debug)]
pub struct Posting {
    pub entry: Entry,
    /// What it put into each lot or, when negative, took out. Empty when the entry has an `expires_at`.
    pub moves: Vec<Parcel>,
    /// What it adds to the member's status points, by when they were earned.
    pub status_points: Vec<(Timestamp, i64)>,
}
