//! One change to an order, with its movement.

use super::breakdown::Breakdown;
use crate::time::Timestamp;

/// One change to an order, as the views `order_movements` and `discount_movements` show it.
pub struct Movement<'a> {
    /// Counts the order's changes. Placing the order is 1.
    pub sequence: i32,
    pub kind: MovementKind,
    /// The key of the refund or the amendment.
    pub key: Option<&'a str>,
    pub occurred_at: Timestamp,
    pub amounts: Breakdown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MovementKind {
    Placed,
    Imported,
    Amended,
    Refunded,
    Cancelled,
}

/// Which units a refund asks to return.
#[derive(Debug, Default, PartialEq, Eq)]
pub enum RefundKind {
    /// So many of each line.
    Return(Vec<i64>),
    /// All that are left.
    #[default]
    Cancel,
}

impl RefundKind {
    pub fn movement_kind(&self) -> MovementKind {
        match self {
            Self::Return(_) => MovementKind::Refunded,
            Self::Cancel => MovementKind::Cancelled,
        }
    }
}

impl Movement<'_> {
    /// The movement with which an order begins. `placed` is its position then.
    pub fn first(kind: MovementKind, occurred_at: Timestamp, placed: &Breakdown) -> Self {
        Self { sequence: 1, kind, key: None, occurred_at, amounts: placed.movement_from(&placed.emptied()) }
    }
}

impl MovementKind {
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Placed => "placed",
            Self::Imported => "imported",
            Self::Amended => "amended",
            Self::Refunded => "refunded",
            Self::Cancelled => "cancelled",
        }
    }
}
