//! Reads what an event is about.
//!
//! The queries repeat the columns of the views `orders`, `refunds` and `codes`, which would cost a call more to read.
//! The test pgrx-tests/tests/events/kinds.rs holds the two together.

use crate::document::{Json, JsonBuf};
use crate::error::Result;
use crate::pg::{row, sql};
use crate::program::Program;

/// What an event's columns are read from.
#[derive(Clone, Copy)]
pub enum Details<'a> {
    NewOrder { order_id: &'a str, member: Option<&'a str>, row: &'a JsonBuf },
    Order { order_id: &'a str },
    Refund { order_id: &'a str, key: &'a str },
    Entry { member: &'a str, sequence: i64 },
    Code { code: &'a str },
    Status { member: &'a str, order_id: &'a str, standing: Json<'a> },
}

/// The columns of `_events` that depend on the event's kind.
pub struct EventColumns {
    pub member: Option<String>,
    pub order_id: Option<String>,
    pub entry: Option<i64>,
    pub data: Option<JsonBuf>,
}

row!(EventColumns { member, order_id, entry, data });

/// Gives `None` if there is nothing to announce, as after a refund that moved nothing.
pub fn read(program: &Program, details: Details) -> Result<Option<EventColumns>> {
    let db = program.db;
    match details {
        Details::NewOrder { order_id, member, row } => Ok(Some(EventColumns {
            member: member.map(Into::into),
            order_id: Some(order_id.into()),
            entry: None,
            data: Some(row.clone()),
        })),
        Details::Order { order_id } => {
            let query = sql!(
                "SELECT member, order_id, NULL::bigint, to_jsonb(o)
                 FROM (SELECT program, order_id, member,
                              CASE WHEN is_cancelled THEN 'cancelled' ELSE 'placed' END AS status,
                              currency, subtotal_cents, shipping_cents, discount_cents, points_cents, total_cents,
                              refunded_cents, placed_at, shipping_discount_cents, points_redeemed, points_earned,
                              revision, is_imported, coalesce(attributes, '{}') AS attributes
                       FROM loyalty._orders WHERE program = $1 AND order_id = $2) o"
            );
            db.read_one(query, (program.name(), order_id))
        }
        Details::Refund { order_id, key } => {
            let query = sql!(
                "SELECT (SELECT member FROM loyalty._orders WHERE program = $1 AND order_id = $2),
                        order_id, NULL::bigint, to_jsonb(r)
                 FROM (SELECT program, order_id, key, refund_cents, points_returned, points_revoked, refunded_at,
                              line_refunds, shipping_cents, revision, actor
                       FROM loyalty._refunds WHERE program = $1 AND order_id = $2 AND key = $3 AND NOT is_empty) r"
            );
            db.read_one(query, (program.name(), order_id, key))
        }
        Details::Entry { member, sequence } => Ok(Some(EventColumns {
            member: Some(member.into()),
            order_id: None,
            entry: Some(sequence),
            data: None,
        })),
        Details::Code { code } => {
            let query = sql!(
                "SELECT nullif(i.member, ''), i.order_id, NULL::bigint,
                        jsonb_build_object('program', k.program, 'code', k.code, 'rule_name', i.rule_name,
                            'member', k.member, 'usage_limit', k.usage_limit, 'usage_count', 0,
                            'is_active', k.is_active, 'created_at', k.created_at, 'cents_left', k.balance_cents,
                            'expires_at', k.expires_at)
                 FROM loyalty._codes k JOIN loyalty._issued_codes i USING (program, code)
                 WHERE program = $1 AND code = $2"
            );
            db.read_one(query, (program.name(), code))
        }
        Details::Status { member, order_id, standing } => {
            // Passing through the type spells `until` as `to_jsonb` does.
            let query = sql!(
                "SELECT $1::text, $2::text, NULL::bigint,
                        to_jsonb(jsonb_populate_record(NULL::loyalty.status_standing, $3::jsonb))"
            );
            db.read_one(query, (member, order_id, standing))
        }
    }
}
