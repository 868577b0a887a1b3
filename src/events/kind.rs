//! The kinds of event.

use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    OrderPlaced,
    OrderAmended,
    OrderRefunded,
    OrderCancelled,
    PointsChanged,
    CodeIssued,
    StatusReached,
}

impl EventKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::OrderPlaced => "order_placed",
            Self::OrderAmended => "order_amended",
            Self::OrderRefunded => "order_refunded",
            Self::OrderCancelled => "order_cancelled",
            Self::PointsChanged => "points_changed",
            Self::CodeIssued => "code_issued",
            Self::StatusReached => "status_reached",
        }
    }
}
