//! The rows of a member's summary, status and statement, and of the liability report.

use crate::money::Cents;
use crate::time::Timestamp;

/// A row of `loyalty.balances`.
#[derive(Default)]
pub struct MemberSummary {
    pub member: String,
    pub available: i64,
    pub pending: i64,
    pub held: i64,
    pub debt: i64,
    pub bought_ytd: i64,
    pub status: Option<String>,
    pub next_expiry_at: Option<Timestamp>,
    pub next_expiry_points: i64,
    pub program: String,
}

/// The SQL type `loyalty.status_standing`.
pub struct MemberStatus {
    pub status: Option<String>,
    pub until: Option<Timestamp>,
    pub points: i64,
    pub next_status: Option<String>,
    pub points_to_next: Option<i64>,
}

/// The SQL type `loyalty.statement_line`.
pub struct StatementLine {
    pub effective_at: Timestamp,
    pub kind: String,
    pub points: i64,
    pub balance: i64,
    pub key: Option<String>,
    pub order_id: Option<String>,
    pub note: Option<String>,
}

impl StatementLine {
    pub fn new(effective_at: Timestamp, kind: &str, points: i64) -> Self {
        Self {
            effective_at,
            kind: kind.to_owned(),
            points,
            balance: 0,
            key: None,
            order_id: None,
            note: None,
        }
    }
}

/// The SQL type `loyalty.liability_line`.
pub struct LiabilityLine {
    pub source: String,
    pub outstanding: i64,
    pub value_cents: Option<Cents>,
    pub issued: i64,
    pub redeemed: i64,
    pub lapsed: i64,
    pub revoked: i64,
    pub debt: i64,
}
