-- The points checks of loyalty.verify(). Where they can, they lay the stored rows and the journal end to end
-- and group them: that stays linear whatever the planner believes, and finds a row that one side lacks.

-- How far each of a member's stored figures is above what it was worked out from. NULL is as good as 0.
CREATE VIEW loyalty._member_drift AS
SELECT program, member, sum(total) AS total, sum(spendable) AS spendable, sum(reserved) AS reserved,
       sum(entries) AS entries, sum(numbers) AS numbers, sum(year) AS year, sum(bought_in_year) AS bought_in_year,
       sum(bought) AS bought, sum(bonus) AS bonus, sum(earned) AS earned, sum(other) AS other
FROM (
    SELECT program, member, balance::numeric + reserved AS total, greatest(balance, 0) AS spendable, reserved,
           sequence AS entries, div(sequence * (sequence + 1::numeric), 2) AS numbers, year, bought_in_year,
           0 AS bought, 0 AS bonus, 0 AS earned, 0 AS other
    FROM loyalty._members
    UNION ALL
    SELECT program, member, -sum(e.points), 0, 0, -count(*), -sum(e.sequence), -max(e.year),
           -sum(e.allowance) FILTER (WHERE e.year = m.year), -sum(e.bought), -sum(e.bonus), -sum(e.earned),
           -sum(e.other)
    FROM loyalty._entries e LEFT JOIN loyalty._members m USING (program, member)
    GROUP BY program, member
    UNION ALL
    SELECT program, member, 0, -sum(points) FILTER (WHERE NOT waits), -sum(points) FILTER (WHERE waits), 0, 0, 0, 0,
           sum(bought), sum(bonus), sum(earned), sum(other)
    FROM (SELECT program, member, false AS waits, bought, bonus, earned, other
          FROM loyalty._unspent_lots WHERE expires_at > clock
          UNION ALL
          SELECT program, member, true, bought, bonus, earned, other FROM loyalty._waiting_lots) live,
         LATERAL (SELECT coalesce(bought, 0)::numeric + coalesce(bonus, 0) + coalesce(earned, 0)
                         + coalesce(other, 0)) p (points)
    GROUP BY program, member
) all_sides
GROUP BY program, member;

CREATE VIEW loyalty._points_faults (program, check_name, subject, detail) AS
SELECT d.program, f.check_name, d.member, format('%s by %s', f.fault, f.drift)
FROM loyalty._member_drift d, LATERAL (VALUES
    ('balance', 'the total of points is off from the journal', d.total),
    ('balance', 'the spendable points are off from the lots', d.spendable),
    ('balance', 'the pending and held points are off from the lots', d.reserved),
    ('sequence', 'the number of entries is off from the journal', d.entries),
    ('sequence', 'the sum of the entries'' numbers is off', d.numbers),
    ('yearly_total', 'the latest year with a purchase is off from the journal', d.year),
    ('yearly_total', 'the year''s bought points are off from the journal', d.bought_in_year),
    ('source', 'the bought points are off from the journal', d.bought),
    ('source', 'the bonus points are off from the journal', d.bonus),
    ('source', 'the earned points are off from the journal', d.earned),
    ('source', 'the other points are off from the journal', d.other)) f (check_name, fault, drift)
WHERE f.drift <> 0

UNION ALL
SELECT program, 'lot', member,
       format('the lot of entry %s is off from the journal by %s bought, %s bonus, %s earned and %s other points',
              lot, coalesce(sum(bought), 0), coalesce(sum(bonus), 0), coalesce(sum(earned), 0),
              coalesce(sum(other), 0))
FROM (
    SELECT program, member, expires_at, lot, bought, bonus, earned, other FROM loyalty._unspent_lots
    UNION ALL
    SELECT program, member, expires_at, lot, bought, bonus, earned, other FROM loyalty._waiting_lots
    UNION ALL
    SELECT program, member, expires_at, lot, -bought, -bonus, -earned, -other FROM loyalty._lot_moves
    UNION ALL
    SELECT program, member, expires_at, sequence, -bought, -bonus, -earned, -other
    FROM loyalty._entries WHERE expires_at IS NOT NULL
) both_sides
GROUP BY program, member, expires_at, lot
HAVING sum(bought) <> 0 OR sum(bonus) <> 0 OR sum(earned) <> 0 OR sum(other) <> 0

UNION ALL
SELECT l.program, 'lot', l.member,
       CASE WHEN least(l.bought, l.bonus, l.earned, l.other) < 0 THEN format('the lot of entry %s is negative', l.lot)
            ELSE format('the lot of entry %s comes before the member''s first, and would never be spent', l.lot) END
FROM loyalty._unspent_lots l JOIN loyalty._members m USING (program, member)
WHERE least(l.bought, l.bonus, l.earned, l.other) < 0
   OR l.expires_at > m.clock AND (l.expires_at, l.lot) < (m.head_expires_at, m.head_lot)

UNION ALL
SELECT program, 'hold', member,
       format('the hold of entry %s: stored %s, expected %s', sequence, sum(stored), sum(expected))
FROM (
    SELECT program, member, available_at, sequence, 0 AS expected,
           coalesce(bought, 0)::numeric + coalesce(bonus, 0) + coalesce(earned, 0) + coalesce(other, 0) AS stored
    FROM loyalty._waiting_lots WHERE sequence <> lot
    UNION ALL
    SELECT program, member, expires_at, sequence, points, 0
    FROM loyalty._holds WHERE ending IS NULL AND expires_at > clock
) both_sides
GROUP BY program, member, available_at, sequence
HAVING sum(stored) <> sum(expected)

UNION ALL
SELECT program, 'pending', member, format('the points of entry %s mature at another time than it says', sequence)
FROM (
    SELECT program, member, available_at, sequence, false AS is_entry FROM loyalty._waiting_lots WHERE sequence = lot
    UNION ALL
    SELECT program, member, available_at, sequence, true FROM loyalty._entries WHERE available_at IS NOT NULL
) both_sides
GROUP BY program, member, available_at, sequence
HAVING NOT bool_or(is_entry)

UNION ALL
SELECT w.program, CASE WHEN w.sequence = w.lot THEN 'pending' ELSE 'hold' END, w.member,
       format('the points of entry %s would not become spendable on time', w.sequence)
FROM loyalty._waiting_lots w JOIN loyalty._members m USING (program, member)
WHERE w.available_at < m.wakes_at OR w.available_at <= m.clock

UNION ALL
SELECT program, 'status_points', member,
       format('the status points of entry %s: stored %s, expected %s', sequence, sum(stored), sum(expected))
FROM (
    SELECT program, member, sequence, points AS stored, 0 AS expected, false AS is_import
    FROM loyalty._status_points
    UNION ALL
    SELECT program, member, sequence, 0, CASE kind WHEN 'order_earn' THEN asked ELSE -asked END, kind = 'import'
    FROM loyalty._entries WHERE kind IN ('order_earn', 'order_revoke', 'import')
) both_sides
GROUP BY program, member, sequence
HAVING sum(stored) <> sum(expected) AND NOT bool_or(is_import)

UNION ALL
SELECT program, 'transfer', sender, format('the two sides of transfer %L differ by %s points', key, sum(points))
FROM (
    SELECT program, member AS sender, key, points FROM loyalty._entries WHERE kind = 'transfer_out'
    UNION ALL
    SELECT program, counterparty, other_key, points FROM loyalty._entries WHERE kind = 'transfer_in'
) both_sides
GROUP BY program, sender, key
HAVING sum(points) <> 0

UNION ALL
SELECT program, 'reversal', member, format('%s points more were undone of %L than it moved', -sum(points), original)
FROM (
    SELECT program, member, coalesce(key, parent) AS original, kind,
           CASE kind WHEN 'buy' THEN bought ELSE asked END AS points
    FROM loyalty._entries WHERE kind IN ('buy', 'earn', 'redeem', 'capture', 'order_earn', 'order_redeem')
    UNION ALL
    SELECT program, member, parent, kind,
           CASE WHEN kind IN ('purchase_refund', 'chargeback') THEN -asked / 1000 * 1000 ELSE -asked END
    FROM loyalty._entries WHERE kind IN ('purchase_refund', 'chargeback', 'reverse', 'order_revoke', 'order_return')
) both_sides
GROUP BY program, member, original,
         CASE WHEN kind IN ('order_earn', 'order_revoke') THEN 1
              WHEN kind IN ('order_redeem', 'order_return') THEN 2 END
HAVING sum(points) < 0;
