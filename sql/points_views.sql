-- The sources of points, to turn four columns into four rows. `place` indexes ARRAY[bought, bonus, earned, other].
CREATE VIEW loyalty._sources (place, source) AS VALUES (1, 'bought'), (2, 'bonus'), (3, 'earned'), (4, 'other');

-- Lets the views and reports show what time has done to a member's points before any call has written it. There is a
-- row for each source of each lot and wait. At available_at, `repays` of the row's points go to the member's debt, and
-- the rest can be spent until lapses_at. A lapse up to the member's clock is in the ledger already.
--
-- src/points/account/clock.rs applies the same events in Rust. The test pgrx-tests/tests/points/forecast.rs holds the
-- two together.
CREATE VIEW loyalty._forecast AS
SELECT l.program, l.member, l.expires_at, l.lot, s.source, p.points, false AS is_held,
       '-infinity'::timestamptz AS available_at, l.expires_at AS lapses_at, 0::bigint AS repays
FROM (SELECT program, member, expires_at, lot, bought, bonus, earned, other FROM loyalty._lots
      UNION ALL
      SELECT program, member, head_expires_at, head_lot, head_bought, head_bonus, head_earned, head_other
      FROM loyalty._members) l
CROSS JOIN loyalty._sources s
CROSS JOIN LATERAL (SELECT (ARRAY[l.bought, l.bonus, l.earned, l.other])[s.place]) p (points)
WHERE p.points IS NOT NULL
UNION ALL
-- Waits pay a debt in the order in which they end: each row pays what the rows before it leave unpaid.
SELECT w.program, w.member, w.expires_at, w.lot, s.source, p.points, w.sequence <> w.lot,
       w.available_at, greatest(w.expires_at, w.available_at),
       least(p.points, greatest(0, p.points - m.balance::numeric - sum(p.points) OVER in_turn))::bigint
FROM loyalty._waiting_lots w
-- A join would read the member's row even for a member who has no wait.
CROSS JOIN LATERAL (
    SELECT (SELECT balance FROM loyalty._members WHERE (program, member) = (w.program, w.member))) m (balance)
CROSS JOIN loyalty._sources s
CROSS JOIN LATERAL (SELECT (ARRAY[w.bought, w.bonus, w.earned, w.other])[s.place]) p (points)
WHERE p.points IS NOT NULL
WINDOW in_turn AS (PARTITION BY w.program, w.member
                   ORDER BY w.available_at, w.sequence, w.expires_at, w.lot, s.place);

-- Each member's points as of now, or as of the member's clock if that clock is ahead.
CREATE VIEW loyalty._holdings AS
SELECT m.program, m.member, h.available, h.pending, h.held, greatest(-m.balance, 0) - h.repaid AS debt,
       h.next_expiry_at, h.next_expiry_points, m.sequence, m.year, m.bought_in_year,
       m.granted_status, m.granted_until
FROM loyalty._members m
CROSS JOIN LATERAL (SELECT greatest((SELECT loyalty._now()), m.clock)) t (now)
CROSS JOIN LATERAL (
    SELECT coalesce(sum(available) FILTER (WHERE lapses_at > t.now), 0)::bigint AS available,
           coalesce(sum(pending), 0)::bigint AS pending,
           coalesce(sum(held), 0)::bigint AS held,
           coalesce(sum(repaid), 0)::bigint AS repaid,
           min(lapses_at) FILTER (WHERE will_lapse) AS next_expiry_at,
           coalesce((array_agg(lapsing ORDER BY lapses_at) FILTER (WHERE will_lapse))[1], 0)::bigint
               AS next_expiry_points
    FROM (
        SELECT p.lapses_at,
               sum(p.points - p.repays) FILTER (WHERE p.available_at <= t.now) AS available,
               sum(p.points) FILTER (WHERE p.available_at > t.now AND NOT p.is_held) AS pending,
               sum(p.points) FILTER (WHERE p.available_at > t.now AND p.is_held) AS held,
               sum(p.repays) FILTER (WHERE p.available_at <= t.now) AS repaid,
               sum(p.points - p.repays) AS lapsing,
               p.lapses_at > t.now AND isfinite(p.lapses_at) AND sum(p.points - p.repays) > 0 AS will_lapse
        FROM loyalty._forecast p
        WHERE (p.program, p.member) = (m.program, m.member) AND (p.lapses_at > t.now OR p.repays > 0)
        GROUP BY p.lapses_at
    ) by_lapse
) h;

-- The view `balances`, for every program. src/points/policy.rs works out the same year in Rust, and src/points/status
-- the same status. In pgrx-tests/tests, points/forecast.rs and selling/status_histories.rs hold them together.
CREATE VIEW loyalty._balances AS
SELECT h.program, h.member, h.available, h.pending, h.held, h.debt,
       CASE WHEN h.year < t.year THEN 0
            WHEN h.year = t.year THEN h.bought_in_year
            ELSE (SELECT coalesce(sum(e.allowance), 0)::bigint FROM loyalty._entries e
                  WHERE (e.program, e.member, e.year) = (h.program, h.member, t.year))
       END AS bought_ytd,
       (SELECT status.name
        FROM jsonb_to_recordset(p.settings -> 'status') status (name text, min_points text),
             LATERAL (SELECT regexp_replace(status.min_points, '[^0-9.]', '', 'g')::numeric) needed (points)
        WHERE status.name = h.granted_status AND h.granted_until > (SELECT loyalty._now())
           OR needed.points <= greatest(
            -- The present points. Those of a calendar year are among the kept ones.
            (SELECT coalesce(sum(s.points), 0) FROM loyalty._status_points s
             WHERE (s.program, s.member) = (h.program, h.member) AND NOT t.is_by_year
               AND s.earned_at > (t.now - interval '12 months') AT TIME ZONE t.zone),
            -- The most points that an order had in its period, among the orders whose status is still kept. They are
            -- the running total at the order, less the running total at the start of the period.
            CASE WHEN t.is_by_year OR t.kept_for > interval '0' THEN (
                SELECT sum(total) FROM (
                    SELECT o.earned_at, o.points, o.local,
                           edge.sign * sum(edge.points) OVER (ORDER BY edge.instant) AS total
                    FROM (SELECT s.earned_at, sum(s.points), s.earned_at AT TIME ZONE t.zone
                          FROM loyalty._status_points s
                          WHERE (s.program, s.member) = (h.program, h.member)
                            AND s.earned_at > (t.now - t.kept_for - interval '13 months') AT TIME ZONE t.zone
                          GROUP BY s.earned_at) o (earned_at, points, local),
                         LATERAL (VALUES (1, o.earned_at, o.points), (-1, CASE WHEN t.is_by_year
                             THEN date_trunc('year', o.local) AT TIME ZONE t.zone - interval '1 microsecond'
                             ELSE (o.local - interval '12 months') AT TIME ZONE t.zone END, 0)
                         ) edge (sign, instant, points)
                ) edges
                WHERE points > 0 AND (SELECT loyalty._now()) < (
                    CASE WHEN t.is_by_year THEN date_trunc('year', local) + interval '1 year' ELSE local END
                    + t.kept_for) AT TIME ZONE t.zone
                GROUP BY earned_at ORDER BY 1 DESC LIMIT 1) END)
        ORDER BY needed.points DESC LIMIT 1) AS status,
       h.next_expiry_at, h.next_expiry_points
FROM loyalty._holdings h
LEFT JOIN loyalty._programs p USING (program)
-- OFFSET 0 keeps the planner from copying these expressions to each place that uses them.
CROSS JOIN LATERAL (
    SELECT z.zone, (SELECT loyalty._now()) AT TIME ZONE z.zone,
           date_part('year', (SELECT loyalty._now()) AT TIME ZONE z.zone)::int,
           coalesce(p.settings #>> '{status_terms,period}' ILIKE '%calendar%', false),
           make_interval(months => coalesce(
               regexp_replace(p.settings #>> '{status_terms,keep_months}', '[^0-9.]', '', 'g')::numeric::int, 0))
    -- The colon makes PostgreSQL read a name such as CET as a zone with summer time, and not as an abbreviation.
    FROM (SELECT ':' || coalesce(p.time_zone, 'UTC')) z (zone)
    OFFSET 0
) t (zone, now, year, is_by_year, kept_for)
WHERE h.sequence > 0;

-- _members has no index that starts with `member`. So `member` is taken from the member's first entry, where an index
-- serves any condition on it.
CREATE VIEW loyalty.balances AS
SELECT first.member, b.available, b.pending, b.held, b.debt, b.bought_ytd, b.status, b.next_expiry_at,
       b.next_expiry_points, b.program
FROM loyalty._balances b
JOIN loyalty._entries first ON (first.member, first.sequence, first.program) = (b.member, 1, b.program)
WHERE loyalty._is_visible(first.program) AND loyalty._is_visible(b.program);
COMMENT ON VIEW loyalty.balances IS 'The points of each member who has a ledger entry, as they stand now.';

CREATE VIEW loyalty.status_grants AS
SELECT m.member, m.granted_status AS status, nullif(m.granted_until, 'infinity') AS until, m.granted_at, m.program
FROM loyalty._members m
WHERE loyalty._is_visible(m.program) AND m.granted_status IS NOT NULL;
COMMENT ON VIEW loyalty.status_grants IS 'The status that each member was last granted, whether or not it has ended.';

-- The view `ledger`, for every program.
CREATE VIEW loyalty._ledger AS
SELECT member, sequence, kind, points, coalesce(key, other_key) AS key,
       CASE WHEN starts_with(kind, 'order_') THEN parent END AS order_id,
       note, effective_at, created_at,
       CASE WHEN kind IN ('reverse', 'purchase_refund', 'chargeback') THEN parent END AS original_key,
       counterparty, program, actor
FROM loyalty._entries;

CREATE VIEW loyalty.ledger AS
SELECT * FROM loyalty._ledger l
WHERE loyalty._is_visible(l.program);
COMMENT ON VIEW loyalty.ledger IS
    'The append-only ledger of points. A lapse appears once the member''s next call or expire_points writes it.';

-- The lots are worked out member by member, so that a join reads only the members that it wants. OFFSET 0 keeps the
-- caller's conditions away from the inner tables, where they could meet rows of other programs. As in `balances`, a
-- member is found by their first entry.
CREATE VIEW loyalty.lots AS
SELECT first.member, l.source, l.points, l.remaining, l.available_at, l.expires_at, l.held, l.sequence, first.program
FROM loyalty._entries first
CROSS JOIN LATERAL (
    SELECT source, sum(points)::bigint AS points, sum(remaining)::bigint AS remaining,
           max(available_at) AS available_at, nullif(expires_at, 'infinity') AS expires_at,
           sum(held)::bigint AS held, lot AS sequence
    FROM (
        SELECT coalesce(v.expires_at, e.expires_at) AS expires_at, e.sequence AS lot, s.source, p.points,
               0 AS remaining, 0 AS held, coalesce(e.available_at, e.effective_at) AS available_at
        FROM loyalty._entries e
        LEFT JOIN loyalty._lot_moves v
            ON (v.program, v.member, v.sequence) = (e.program, e.member, e.sequence) AND v.lot = v.sequence
        CROSS JOIN loyalty._sources s
        CROSS JOIN LATERAL (
            SELECT CASE WHEN e.expires_at IS NULL THEN (ARRAY[v.bought, v.bonus, v.earned, v.other])[s.place]
                        ELSE (ARRAY[e.bought, e.bonus, e.earned, e.other])[s.place] END) p (points)
        WHERE (e.program, e.member) = (first.program, first.member) AND p.points IS NOT NULL
        UNION ALL
        SELECT p.expires_at, p.lot, p.source, 0,
               p.points - CASE WHEN p.available_at > t.now THEN 0 ELSE p.repays END,
               CASE WHEN p.available_at > t.now AND p.is_held THEN p.points ELSE 0 END, NULL
        FROM loyalty._forecast p, (SELECT loyalty._now()) t (now)
        WHERE (p.program, p.member) = (first.program, first.member) AND p.lapses_at > t.now
          AND (p.lapses_at = 'infinity' OR p.lapses_at > (
              SELECT m.clock FROM loyalty._members m WHERE (m.program, m.member) = (first.program, first.member)))
    ) credited_and_left
    GROUP BY credited_and_left.expires_at, lot, source
    OFFSET 0
) l
WHERE loyalty._is_visible(first.program) AND first.sequence = 1;
COMMENT ON VIEW loyalty.lots IS 'Every credit by source and expiry, with what is neither spent nor lapsed of it.';

CREATE VIEW loyalty.purchases AS
SELECT e.member, e.key, e.bought AS base, coalesce(e.bonus, 0) AS bonus,
       coalesce(e.price_cents, 0) AS price_cents, r.base AS refunded_base, e.created_at AS bought_at,
       r.bonus AS refunded_bonus, r.cents AS refunded_cents, e.program, e.offer, e.counterparty AS buyer
FROM loyalty._entries e
CROSS JOIN LATERAL (
    SELECT coalesce(sum(r.asked / 1000 * 1000), 0)::bigint, coalesce(sum(r.refunded_bonus), 0)::bigint,
           coalesce(sum(r.price_cents), 0)::bigint
    FROM loyalty._entries r
    WHERE (r.program, r.member, r.parent) = (e.program, e.member, e.key)
      AND r.kind IN ('purchase_refund', 'chargeback')
) r (base, bonus, cents)
WHERE loyalty._is_visible(e.program) AND e.kind = 'buy';
COMMENT ON VIEW loyalty.purchases IS 'Every purchase of points, with what refunds and chargebacks took back.';

CREATE VIEW loyalty.holds AS
SELECT e.member, e.key, e.asked AS points,
       CASE WHEN ending.kind = 'capture' THEN 'captured' WHEN ending.kind = 'release' THEN 'released'
            WHEN t.is_past THEN 'expired' ELSE 'held' END AS status,
       CASE WHEN ending.kind = 'capture' THEN ending.asked ELSE 0 END AS captured_points,
       e.effective_at AS held_at, e.available_at AS expires_at,
       coalesce(ending.effective_at, CASE WHEN t.is_past THEN e.available_at END) AS ended_at, e.program
FROM loyalty._entries e
JOIN loyalty._members m USING (program, member)
LEFT JOIN loyalty._entries ending
    ON loyalty._is_visible(ending.program) AND ending.kind IN ('capture', 'release')
    AND (ending.program, ending.member, ending.parent) = (e.program, e.member, e.key)
CROSS JOIN LATERAL (SELECT e.available_at <= greatest((SELECT loyalty._now()), m.clock)) t (is_past)
WHERE loyalty._is_visible(e.program) AND e.kind = 'hold';
COMMENT ON VIEW loyalty.holds IS 'Every hold of points: held, captured, released or expired.';

GRANT SELECT ON loyalty.balances, loyalty.ledger, loyalty.lots, loyalty.purchases, loyalty.holds, loyalty.status_grants
    TO loyalty_report, loyalty_admin;
