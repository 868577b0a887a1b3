//! The queries on reservations.

use crate::checkout::reservation::{PackedBill, Reservation, ReservationStatus, ReservedBill};
use crate::error::{Error, Result};
use crate::pg::row::{FromRow, RowReader};
use crate::pg::{Query, row, sql};
use crate::points::reservations::ReservedPoints;
use crate::pricing::shares::ShareArrays;
use crate::program::Program;
use crate::time::Timestamp;

/// A query that gives a `Reservation`. It takes the columns of the bill, or NULL, and then any locking clause.
macro_rules! select_reservation {
    ($bill:literal $(, $locking:literal)?) => {
        sql!(concat!(
            "SELECT order_id, status, member, currency, reserved_at, expires_at, claim_count, points, points_number, ",
            $bill,
            " FROM loyalty._reservations WHERE program = $1 AND order_id = $2 ",
            $($locking)?
        ))
    };
}

impl FromRow for Reservation {
    fn read(columns: &mut RowReader) -> Result<Self> {
        let (order_id, status_name): (_, String) = FromRow::read(columns)?;
        let status = ReservationStatus::ALL.into_iter().find(|status| status.as_str() == status_name);
        let (member, currency, reserved_at, expires_at) = FromRow::read(columns)?;
        let (claim_count, points, number): (i64, Option<i64>, Option<i64>) = FromRow::read(columns)?;
        let packed_bill = match columns.take()? {
            Some(document) => Some(PackedBill { document, shares: ShareArrays::read(columns)? }),
            None => None,
        };
        Ok(Self {
            packed_bill,
            order_id,
            status: status.ok_or_else(|| Error::bug("a stored reservation has an unknown status"))?,
            member,
            currency,
            reserved_at,
            expires_at,
            claim_count: claim_count.cast_unsigned(),
            points: points.zip(number).map(|(points, number)| ReservedPoints {
                points,
                deadline: expires_at,
                number,
            }),
        })
    }
}

row!(ShareArrays { ends, line_numbers, cents });

/// Leaves out the bill.
pub fn find(program: &Program, order_id: &str) -> Result<Option<Reservation>> {
    program.db.read_one(select_reservation!("NULL::jsonb"), (program.name(), order_id))
}

/// Holds off every other call under this id until the transaction ends.
pub fn lock(program: &Program, order_id: &str) -> Result<Option<Reservation>> {
    let query = select_reservation!("bill, share_ends, share_lines, share_cents", "FOR NO KEY UPDATE");
    program.db.write_one(query, (program.name(), order_id))
}

/// The columns that `write` fills from `$3` on.
macro_rules! written_columns {
    () => {
        "status, member, currency, total_cents, reserved_at, expires_at, claim_count, points, points_number,
         rule_names, bill, share_ends, share_lines, share_cents"
    };
}

/// Writes the first reservation under an id.
pub fn insert(program: &Program, reservation: &Reservation, bill: &ReservedBill) -> Result<()> {
    let query = sql!(concat!(
        "INSERT INTO loyalty._reservations (program, order_id, ",
        written_columns!(),
        ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)"
    ));
    write(program, query, reservation, bill)
}

/// Writes a reservation in the place of an earlier reservation, which the caller has locked.
pub fn replace(program: &Program, reservation: &Reservation, bill: &ReservedBill) -> Result<()> {
    let query = sql!(concat!(
        "UPDATE loyalty._reservations SET ended_at = NULL, (",
        written_columns!(),
        ") = ($3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16) WHERE program = $1 AND order_id = $2"
    ));
    write(program, query, reservation, bill)
}

fn write(program: &Program, query: &Query, reservation: &Reservation, bill: &ReservedBill) -> Result<()> {
    let packed = reservation.packed_bill.as_ref();
    let rule_names = || Vec::from_iter(bill.applications.iter().map(|application| &application.rule_name));
    let row = (
        program.name(),
        &reservation.order_id,
        reservation.status.as_str(),
        &reservation.member,
        reservation.currency,
        bill.priced.total_cents,
        reservation.reserved_at,
        reservation.expires_at,
        reservation.claim_count.cast_signed(),
        reservation.points.map(|reserved| reserved.points),
        reservation.points.map(|reserved| reserved.number),
        reservation.member.is_some().then(rule_names),
        packed.map(|packed| &packed.document),
        packed.map(|packed| &packed.shares.ends),
        packed.map(|packed| &packed.shares.line_numbers),
        packed.map(|packed| &packed.shares.cents),
    );
    program.db.write(query, row).map(drop)
}

pub fn set_deadline(
    program: &Program,
    order_id: &str,
    deadline: Timestamp,
    points: Option<ReservedPoints>,
) -> Result<()> {
    let query = sql!(
        "UPDATE loyalty._reservations SET expires_at = $3, points_number = $4 WHERE program = $1 AND order_id = $2"
    );
    let number = points.map(|reserved| reserved.number);
    program.db.write(query, (program.name(), order_id, deadline, number)).map(drop)
}

/// Ends a reservation for good, and drops all that only confirming would need. A reservation that is already
/// released keeps the time of its release.
pub fn close(program: &Program, order_id: &str, status: ReservationStatus) -> Result<()> {
    let query = sql!(
        "UPDATE loyalty._reservations
         SET status = $3, ended_at = CASE $3 WHEN 'expired' THEN expires_at WHEN status THEN ended_at ELSE $4 END,
             points = NULL, points_number = NULL, rule_names = NULL,
             bill = NULL, share_ends = NULL, share_lines = NULL, share_cents = NULL
         WHERE program = $1 AND order_id = $2"
    );
    program.db.write(query, (program.name(), order_id, status.as_str(), program.now())).map(drop)
}

/// Marks up to `count` lapsed reservations as expired, and gives their ids. It passes over those that are locked.
/// They keep their bills, since they can still be confirmed late.
pub fn expire(program: &Program, count: i64) -> Result<Vec<String>> {
    let query = sql!(
        "UPDATE loyalty._reservations SET status = 'expired', ended_at = expires_at
         WHERE ctid = ANY (ARRAY(
             SELECT ctid FROM loyalty._reservations WHERE program = $1 AND ended_at IS NULL AND expires_at <= $2
             ORDER BY expires_at LIMIT $3 FOR NO KEY UPDATE SKIP LOCKED))
         RETURNING order_id"
    );
    program.db.write_returning(query, (program.name(), program.now(), count))
}

/// How many live reservations the member has, counting no further than `most`. With a `rule_name`, it counts
/// their uses of that rule.
pub fn count_live(
    program: &Program,
    member: &str,
    except_order: Option<&str>,
    rule_name: Option<&str>,
    most: i64,
) -> Result<i64> {
    let query = sql!(
        "SELECT CASE WHEN $5 IS NULL THEN 1 ELSE cardinality(array_positions(rule_names, $5)) END
         FROM loyalty._reservations
         WHERE program = $1 AND member = $2 AND status = 'reserved' AND expires_at > $3
           AND order_id IS DISTINCT FROM $4 AND ($5 IS NULL OR $5 = ANY (rule_names))
         LIMIT $6"
    );
    let parameters = (program.name(), member, program.now(), except_order, rule_name, most);
    Ok(program.db.read::<i32>(query, parameters)?.into_iter().map(i64::from).sum::<i64>().min(most))
}

/// Whether a reservation of the member's has lapsed after `instant`, and has not been ended.
pub fn has_lapsed_since(program: &Program, member: &str, instant: Timestamp) -> Result<bool> {
    let query = sql!(
        "SELECT true FROM loyalty._reservations
         WHERE program = $1 AND member = $2 AND status = 'reserved' AND expires_at > $3 AND expires_at <= $4 LIMIT 1"
    );
    Ok(program.db.read_one(query, (program.name(), member, instant, program.now()))?.unwrap_or(false))
}
