//! Adds events to their queues.
//!
//! The queries repeat the columns of the views `orders`, `refunds` and `codes`, which would cost an order more to read.
//! The test pgrx-tests/tests/events/kinds.rs holds the two together.

use crate::document::Json;
use crate::error::Result;
use crate::events::kind::EventKind;
use crate::pg::row::Joined;
use crate::pg::sql;
use crate::program::Program;
use crate::program::ids::skip_taken_ids;

/// What an event's member, order and data are read from.
#[derive(Clone, Copy)]
pub enum Details<'a> {
    Order { order_id: &'a str },
    Refund { order_id: &'a str, key: &'a str },
    Entry { member: &'a str, sequence: i64 },
    Code { code: &'a str },
    Status { member: &'a str, order_id: &'a str, standing: Json<'a> },
}

/// The query of `insert`. `$details` selects the member, the order's id, the entry and the data, by parameters from $6.
macro_rules! insert_event {
    ($details:literal) => {
        sql!(concat!(
            "INSERT INTO loyalty._events (program, queue, kind, occurred_at, event_id, member, order_id, entry, data)
             SELECT $1::text, unnest($2::text[]), $3::text, $4::timestamptz, id, details.*
             FROM nextval('loyalty._event_ids') id, (",
            $details,
            ") details WHERE id > $5::bigint RETURNING event_id"
        ))
    };
}

/// Adds an event to each of the `queues`, and gives its id. Adds nothing if that id would not be above `after_id`.
pub fn insert(
    program: &Program,
    queues: &[&str],
    kind: EventKind,
    details: Details,
    after_id: i64,
) -> Result<Option<i64>> {
    let (db, event) = (program.db, (program.name(), queues, kind.name(), program.now(), after_id));
    match details {
        Details::Order { order_id } => {
            let query = insert_event!(
                "SELECT member, order_id, NULL::bigint, to_jsonb(o)
                 FROM (SELECT program, order_id, member,
                              CASE WHEN is_cancelled THEN 'cancelled' ELSE 'placed' END AS status,
                              currency, subtotal_cents, shipping_cents, discount_cents, points_cents, total_cents,
                              refunded_cents, placed_at, shipping_discount_cents, points_redeemed, points_earned,
                              revision, is_imported, coalesce(attributes, '{}') AS attributes
                       FROM loyalty._orders WHERE program = $1 AND order_id = $6) o"
            );
            db.write_one(query, Joined(event, (order_id,)))
        }
        Details::Refund { order_id, key } => {
            let query = insert_event!(
                "SELECT (SELECT member FROM loyalty._orders WHERE program = $1 AND order_id = $6),
                        order_id, NULL::bigint, to_jsonb(r)
                 FROM (SELECT program, order_id, key, refund_cents, points_returned, points_revoked, refunded_at,
                              line_refunds, shipping_cents, revision, actor
                       FROM loyalty._refunds WHERE program = $1 AND order_id = $6 AND key = $7 AND NOT is_empty) r"
            );
            db.write_one(query, Joined(event, (order_id, key)))
        }
        Details::Entry { member, sequence } => {
            let query = insert_event!("SELECT $6::text, NULL::text, $7::bigint, NULL::jsonb");
            db.write_one(query, Joined(event, (member, sequence)))
        }
        Details::Code { code } => {
            let query = insert_event!(
                "SELECT nullif(i.member, ''), i.order_id, NULL::bigint,
                        jsonb_build_object('program', k.program, 'code', k.code, 'rule_name', i.rule_name,
                            'member', k.member, 'usage_limit', k.usage_limit, 'usage_count', 0,
                            'is_active', k.is_active, 'created_at', k.created_at, 'cents_left', k.balance_cents,
                            'expires_at', k.expires_at)
                 FROM loyalty._codes k JOIN loyalty._issued_codes i USING (program, code)
                 WHERE program = $1 AND code = $6"
            );
            db.write_one(query, Joined(event, (code,)))
        }
        Details::Status { member, order_id, standing } => {
            // Passing through the type spells `until` as `to_jsonb` does.
            let query = insert_event!(
                "SELECT $6::text, $7::text, NULL::bigint,
                        to_jsonb(jsonb_populate_record(NULL::loyalty.status_standing, $8::jsonb))"
            );
            db.write_one(query, Joined(event, (member, order_id, standing)))
        }
    }
}

/// Moves the sequence past the program's events that have been taken, and those that wait in the `queues`.
pub fn skip_used_ids(program: &Program, queues: &[&str]) -> Result<()> {
    let query = sql!(
        "SELECT greatest((SELECT max(event_id) FROM loyalty._taken_event_ids WHERE program = $1), max(
                    (SELECT max(event_id) FROM loyalty._events
                     WHERE program = $1 AND queue = named.queue
                       AND event_id > (SELECT coalesce(pg_sequence_last_value('loyalty._event_ids'), 0)))))
         FROM unnest($2::text[]) named (queue)"
    );
    let last_used = program.db.read_one(query, (program.name(), queues))?;
    skip_taken_ids(program.db, "loyalty._event_ids", last_used.flatten())
}
