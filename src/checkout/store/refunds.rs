//! The queries on refunds.

use crate::checkout::movement::RefundKind;
use crate::checkout::movement::unrecorded::UnrecordedRefund;
use crate::checkout::order::OrderState;
use crate::checkout::refund::plan::Refund;
use crate::checkout::refund::request::ResolvedRequest;
use crate::error::Result;
use crate::pg::row::{FromRow, Joined, RowReader};
use crate::pg::{row, sql};
use crate::program::Program;

row!(Refund { refund_cents, line_refunds, shipping_cents, points_returned, points_revoked, replayed });

/// The column `quantities`, which is NULL for a cancellation.
impl FromRow for RefundKind {
    fn read(columns: &mut RowReader) -> Result<Self> {
        Ok(columns.take::<Option<Vec<i64>>>()?.map_or(Self::Cancel, Self::Return))
    }
}

impl FromRow for ResolvedRequest {
    fn read(columns: &mut RowReader) -> Result<Self> {
        let Joined(
            kind,
            (is_repriced, keeps_shipping, line_allowances, shared_allowance, shipping_allowance),
        ) = FromRow::read(columns)?;
        Ok(Self { kind, is_repriced, keeps_shipping, line_allowances, shared_allowance, shipping_allowance })
    }
}

impl FromRow for UnrecordedRefund {
    fn read(columns: &mut RowReader) -> Result<Self> {
        let Joined(kind, (key, refunded_at, refund_cents)) = FromRow::read(columns)?;
        Ok(Self { key, refunded_at, kind, refund_cents })
    }
}

pub struct StoredRefund {
    /// The revision whose lines the request and the result follow.
    pub revision: i32,
    pub request: ResolvedRequest,
    pub result: Refund,
}

/// The result comes marked as `replayed`.
pub fn find(program: &Program, order_id: &str, key: &str) -> Result<Option<StoredRefund>> {
    let query = sql!(
        "SELECT revision, quantities, is_repriced, keeps_shipping, line_allowances, shared_allowance, shipping_allowance,
                refund_cents, line_refunds, shipping_cents, points_returned, points_revoked, true
         FROM loyalty._refunds WHERE program = $1 AND order_id = $2 AND key = $3"
    );
    let found = program.db.read_one(query, (program.name(), order_id, key))?;
    Ok(found.map(|Joined(revision, Joined(request, result))| StoredRefund { revision, request, result }))
}

/// The refunds that 0.1.0 made. It did not number them, so they go by time and then by key. One that ended the order
/// comes last.
pub fn unrecorded(program: &Program, order_id: &str) -> Result<Vec<UnrecordedRefund>> {
    let query = sql!(
        "SELECT quantities, key, refunded_at, refund_cents FROM loyalty._refunds
         WHERE program = $1 AND order_id = $2 AND NOT has_movement AND NOT is_empty
         ORDER BY quantities IS NULL OR shipping_cents > 0, refunded_at, key"
    );
    program.db.read(query, (program.name(), order_id))
}

pub fn insert(
    program: &Program,
    order_id: &str,
    key: &str,
    refund: &StoredRefund,
    state_before: OrderState,
) -> Result<()> {
    // Above READ COMMITTED, the conflict clause turns a race for the key into 40001, which callers retry.
    let query = sql!(
        "INSERT INTO loyalty._refunds (
             program, order_id, revision, key, is_empty, has_movement, refunded_at, actor,
             quantities, is_repriced, keeps_shipping, line_allowances, shared_allowance, shipping_allowance,
             refund_cents, line_refunds, shipping_cents, points_returned, points_revoked)
         VALUES ($1, $2, $3, $4, $5, NOT $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)
         ON CONFLICT DO NOTHING"
    );
    let StoredRefund { revision, request, result } = refund;
    let is_empty = state_before == OrderState::Cancelled;
    let place = (program.name(), order_id, revision, key, is_empty, program.now(), program.db.actor()?);
    let quantities = match &request.kind {
        RefundKind::Return(quantities) => Some(quantities),
        RefundKind::Cancel => None,
    };
    let request = (
        quantities,
        request.is_repriced,
        request.keeps_shipping,
        &request.line_allowances,
        request.shared_allowance,
        request.shipping_allowance,
    );
    let Refund { refund_cents, line_refunds, shipping_cents, points_returned, points_revoked, .. } = result;
    let result = (refund_cents, line_refunds, shipping_cents, points_returned, points_revoked);
    program.db.write(query, Joined(Joined(place, request), result)).map(drop)
}
