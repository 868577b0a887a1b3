//! The queries behind summaries, statements and the liability.

use std::ops::Range;

use super::columns::unknown_kind;
use crate::error::Result;
use crate::pg::row::Joined;
use crate::pg::{record, row, sql};
use crate::points::kind::EntryKind;
use crate::points::report_rows::{LiabilityLine, MemberSummary, StatementLine};
use crate::program::Program;
use crate::time::Timestamp;

/// Makes a struct both a query's row and a function's result, with the same columns.
macro_rules! report_row {
    ($($definition:tt)*) => {
        row!($($definition)*);
        record!($($definition)*);
    };
}

report_row!(MemberSummary {
    member,
    available,
    pending,
    held,
    debt,
    bought_ytd,
    status,
    next_expiry_at,
    next_expiry_points,
    program
});
report_row!(StatementLine { effective_at, kind, points, balance, key, order_id, note });
report_row!(LiabilityLine { source, outstanding, value_cents, issued, redeemed, lapsed, revoked, debt });

/// The member's row of `balances`, with no status yet.
pub fn summary(program: &Program, member: &str) -> Result<Option<MemberSummary>> {
    let query = sql!(
        "SELECT member, available, pending, held, debt, bought_ytd, NULL::text, next_expiry_at,
                next_expiry_points, program
         FROM loyalty._balances WHERE program = $1 AND member = $2"
    );
    program.db.read_one(query, (program.name(), member))
}

/// The sum of the member's entries before an instant.
pub fn total_before(program: &Program, member: &str, instant: Timestamp) -> Result<i64> {
    let query = sql!(
        "SELECT coalesce(sum(points), 0)::bigint FROM loyalty._entries
         WHERE program = $1 AND member = $2 AND effective_at < $3"
    );
    Ok(program.db.read_one(query, (program.name(), member, instant))?.unwrap_or(0))
}

/// The written lines of a statement, in order, with no running balance yet.
pub fn statement_lines(
    program: &Program,
    member: &str,
    period: &Range<Timestamp>,
    each: impl FnMut(StatementLine) -> Result<()>,
) -> Result<()> {
    let query = sql!(
        "SELECT effective_at, kind, points, 0::bigint, key, order_id, note FROM loyalty._ledger
         WHERE program = $1 AND member = $2 AND effective_at >= $3 AND effective_at < $4 AND points <> 0
         ORDER BY sequence"
    );
    program.db.stream(query, (program.name(), member, period.start, period.end), each)
}

/// A line for each source, with no value yet. It sums the ledger up to `as_of`, each entry in the flow that its
/// `EntryKind` gives, and adds the lapses and repayments that are due by then but unwritten.
pub fn liability(
    program: &Program,
    as_of: Timestamp,
    mut each: impl FnMut(LiabilityLine) -> Result<()>,
) -> Result<()> {
    let query = sql!(
        "WITH by_kind AS (
             SELECT kind, is_credit,
                    ARRAY[coalesce(sum(bought), 0), coalesce(sum(bonus), 0), coalesce(sum(earned), 0),
                          coalesce(sum(other), 0)] AS by_source,
                    sum(points) AS points
             FROM loyalty._entries, LATERAL (SELECT points > 0) sign (is_credit)
             WHERE program = $1 AND effective_at <= $2
             GROUP BY kind, is_credit
         ), written AS (
             SELECT e.kind, f.flow, e.by_source, e.points
             FROM by_kind e
             LEFT JOIN unnest($3::text[], $4::text[], $5::text[]) k (kind, credit_flow, debit_flow) USING (kind)
             CROSS JOIN LATERAL (SELECT CASE WHEN e.is_credit THEN k.credit_flow ELSE k.debit_flow END) f (flow)
             WHERE f.flow IS DISTINCT FROM 'internal'
         ), unwritten AS (
             SELECT source, sum(points - repays) FILTER (WHERE lapses_at <= $2) AS lapsed, sum(repays) AS repaid
             FROM loyalty._forecast JOIN loyalty._members USING (program, member)
             WHERE program = $1 AND lapses_at > clock AND (lapses_at <= $2 OR repays > 0 AND available_at <= $2)
             GROUP BY source
         ), flows AS (
             SELECT s.source, w.flow, w.by_source[s.place] AS points FROM written w, loyalty._sources s
             UNION ALL SELECT source, 'lapsed', -lapsed FROM unwritten
             UNION ALL SELECT source, 'revoked', -repaid FROM unwritten
         )
         SELECT s.source, coalesce(sum(f.points), 0)::bigint, NULL::bigint,
                coalesce(sum(f.points) FILTER (WHERE f.flow = 'issued'), 0)::bigint,
                coalesce(-sum(f.points) FILTER (WHERE f.flow = 'redeemed'), 0)::bigint,
                coalesce(-sum(f.points) FILTER (WHERE f.flow = 'lapsed'), 0)::bigint,
                coalesce(-sum(f.points) FILTER (WHERE f.flow = 'revoked'), 0)::bigint,
                CASE s.source WHEN 'other'
                THEN (SELECT coalesce(sum(by_source[1] + by_source[2] + by_source[3] + by_source[4] - points), 0)
                      FROM written) - (SELECT coalesce(sum(repaid), 0) FROM unwritten)
                ELSE 0 END::bigint,
                (SELECT min(kind) FROM written WHERE flow IS NULL) AS unknown_kind
         FROM loyalty._sources s LEFT JOIN flows f USING (source)
         GROUP BY s.place, s.source ORDER BY s.place"
    );
    let for_each_kind =
        |text: fn(&EntryKind) -> &'static str| Vec::from_iter(EntryKind::ALL.iter().map(text));
    let names = for_each_kind(|kind| kind.name());
    let credit_flows = for_each_kind(|kind| kind.flows().credit.name());
    let debit_flows = for_each_kind(|kind| kind.flows().debit.name());
    let parameters = (program.name(), as_of, names, credit_flows, debit_flows);
    program.db.stream(query, parameters, |row: Joined<LiabilityLine, (Option<String>,)>| match row {
        Joined(line, (None,)) => each(line),
        Joined(_, (Some(kind),)) => Err(unknown_kind(&kind)),
    })
}
