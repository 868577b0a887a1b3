//! The queries behind `points_revenue`.

use std::collections::BTreeMap;

use super::sharing::MonthTotals;
use crate::document::tidy;
use crate::error::Result;
use crate::pg::row::Joined;
use crate::pg::{row, sql};
use crate::points::kind::{EntryKind, Flow};
use crate::program::Program;
use crate::time::Timestamp;

row!(MonthTotals { sold_cents, refunded_cents, redeemed, lapsed, change });

/// When points were first sold, and under which version of the settings.
pub fn first_purchase(program: &Program) -> Result<Option<(Timestamp, i32)>> {
    let query = sql!(
        "SELECT min(effective_at), min(coalesce(settings_version, 0)) FROM loyalty._entries
         WHERE program = $1 AND kind = 'buy' HAVING count(*) > 0"
    );
    let mut first = None;
    program.db.stream(query, (program.name(),), |row| {
        first = Some(row);
        Ok(())
    })?;
    Ok(first)
}

/// When each version of the settings from `version` on was written, with its time zone. Version 0 is in UTC.
pub fn zones_since(program: &Program, version: i32) -> Result<Vec<(Timestamp, String)>> {
    let query = sql!(
        "SELECT created_at, coalesce(settings ->> 'time_zone', 'UTC')
         FROM (SELECT version, created_at, settings FROM loyalty._program_versions WHERE program = $1
               UNION ALL SELECT 0, '-infinity', '{}') v
         WHERE version >= $2 ORDER BY version"
    );
    let zones: Vec<(Timestamp, String)> = program.db.read(query, (program.name(), version))?;
    Ok(zones.into_iter().map(|(set_at, name)| (set_at, tidy(&name).to_owned())).collect())
}

/// The totals of each month that has any. Month `n` begins at the `n`th of `starts`, and month 0 is all before.
///
/// Lapses and repayments that are due but unwritten count as they will once they are written. Points that are given
/// back come off `redeemed` only as far as their own redemption took points in the same month.
pub fn totals_by_month(program: &Program, starts: &[Timestamp]) -> Result<BTreeMap<i32, MonthTotals>> {
    let query = sql!(
        "WITH entries AS (
             SELECT width_bucket(e.effective_at, $2) AS month, m.points, r.is_redemption,
                    CASE WHEN e.kind = 'buy' THEN e.price_cents END AS sold,
                    CASE WHEN m.is_refund THEN e.price_cents END AS refunded,
                    CASE WHEN m.points < 0 AND NOT m.is_refund AND NOT r.is_redemption THEN -m.points END AS lapsed,
                    -- A redemption has these three in common with the entries that give its points back.
                    CASE WHEN r.is_redemption THEN e.member END AS member,
                    CASE WHEN NOT r.is_redemption THEN NULL WHEN e.kind = 'redeem' THEN e.key ELSE e.parent END AS key,
                    CASE WHEN NOT r.is_redemption THEN NULL WHEN starts_with(e.kind, 'order_') THEN 'order'
                         WHEN starts_with(e.kind, 'reward') THEN concat('reward ', e.note) END AS spent_on
             FROM loyalty._entries e,
                  LATERAL (SELECT coalesce(e.bought, 0) + coalesce(e.bonus, 0),
                                  e.kind IN ('purchase_refund', 'chargeback')) m (points, is_refund),
                  LATERAL (SELECT e.kind = ANY (CASE WHEN m.points < 0 THEN $4 ELSE $5 END)) r (is_redemption)
             WHERE e.program = $1 AND e.kind <> ALL ($6) AND (m.points <> 0 OR m.is_refund)
         ), netted AS (
             SELECT month, sum(sold) AS sold, sum(refunded) AS refunded,
                    greatest(-sum(points) FILTER (WHERE is_redemption), 0) AS redeemed, sum(lapsed) AS lapsed,
                    sum(points) AS change
             FROM entries GROUP BY member, key, spent_on, month
         ), written AS (
             -- Summing by month here spares the last step a sort of every redemption.
             SELECT month, sum(sold) AS sold, sum(refunded) AS refunded, sum(redeemed) AS redeemed,
                    sum(lapsed) AS lapsed, sum(change) AS change
             FROM netted GROUP BY month
         ), unwritten AS (
             SELECT width_bucket(due.at, $2) AS month, due.points
             FROM (SELECT unnest(ARRAY[lapses_at, available_at]), unnest(ARRAY[points - repays, repays])
                   FROM loyalty._forecast JOIN loyalty._members USING (program, member)
                   WHERE program = $1 AND source IN ('bought', 'bonus') AND lapses_at > clock) due (at, points)
             WHERE due.at <= $3
         )
         SELECT month, coalesce(sum(sold), 0)::bigint, coalesce(sum(refunded), 0)::bigint,
                coalesce(sum(redeemed), 0)::bigint, coalesce(sum(lapsed), 0)::bigint, sum(change)::bigint
         FROM (TABLE written UNION ALL SELECT month, 0, 0, 0, points, -points FROM unwritten) moves
         GROUP BY month"
    );
    let redeeming = kinds_where(|kind| kind.flows().debit == Flow::Redeemed);
    let giving_back = kinds_where(|kind| kind.flows().credit == Flow::Redeemed);
    let internal = kinds_where(|kind| kind.flows().debit == Flow::Internal);
    let mut months = BTreeMap::new();
    let parameters = (program.name(), starts, program.now(), redeeming, giving_back, internal);
    program.db.stream(query, parameters, |Joined(month, totals)| {
        months.insert(month, totals);
        Ok(())
    })?;
    Ok(months)
}

fn kinds_where(test: impl Fn(&&EntryKind) -> bool) -> Vec<&'static str> {
    EntryKind::ALL.iter().filter(test).map(|kind| kind.name()).collect()
}
