-- What `verify` finds wrong with the members of program $1 whose names are from $2 up to $3, or on to the last if $3
-- is NULL. Where it can, a check lays the stored rows and the ledger end to end and groups them: that needs no join,
-- and finds a row that one side lacks.
WITH members AS MATERIALIZED (
    SELECT * FROM loyalty._members WHERE program = $1 AND member >= $2 AND (member < $3 OR $3 IS NULL)
), entries AS MATERIALIZED (
    SELECT member, kind, key, parent, asked, sequence, points, bought, bonus, earned, other, expires_at, available_at,
           allowance, year, rule_points
    FROM loyalty._entries WHERE program = $1 AND member >= $2 AND (member < $3 OR $3 IS NULL)
), lot_moves AS (
    SELECT * FROM loyalty._lot_moves WHERE program = $1 AND member >= $2 AND (member < $3 OR $3 IS NULL)
), waiting_lots AS MATERIALIZED (
    SELECT * FROM loyalty._waiting_lots WHERE program = $1 AND member >= $2 AND (member < $3 OR $3 IS NULL)
), status_points AS (
    SELECT * FROM loyalty._status_points WHERE program = $1 AND member >= $2 AND (member < $3 OR $3 IS NULL)
), unspent_lots AS MATERIALIZED (
    SELECT member, l.expires_at, l.lot, l.bought, l.bonus, l.earned, l.other, m.clock
    FROM loyalty._lots l JOIN members m USING (member)
    WHERE l.program = $1 AND l.member >= $2 AND (l.member < $3 OR $3 IS NULL)
    UNION ALL
    SELECT member, head_expires_at, head_lot, head_bought, head_bonus, head_earned, head_other, clock
    FROM members WHERE num_nonnulls(head_bought, head_bonus, head_earned, head_other) > 0
), drift AS (
    -- How far each of a member's stored figures is above what it was worked out from. NULL is as good as 0.
    SELECT member, sum(total) AS total, sum(spendable) AS spendable, sum(reserved) AS reserved,
           sum(entries) AS entries, sum(numbers) AS numbers, sum(year) AS year, sum(bought_in_year) AS bought_in_year,
           sum(bought) AS bought, sum(bonus) AS bonus, sum(earned) AS earned, sum(other) AS other
    FROM (
        SELECT member, balance::numeric + reserved AS total, greatest(balance, 0) AS spendable, reserved,
               sequence AS entries, div(sequence * (sequence + 1::numeric), 2) AS numbers, year, bought_in_year,
               0 AS bought, 0 AS bonus, 0 AS earned, 0 AS other
        FROM members
        UNION ALL
        SELECT member, -sum(e.points), 0, 0, -count(*), -sum(e.sequence), -max(e.year),
               -sum(e.allowance) FILTER (WHERE e.year = m.year), -sum(e.bought), -sum(e.bonus), -sum(e.earned),
               -sum(e.other)
        FROM entries e LEFT JOIN members m USING (member)
        GROUP BY member
        UNION ALL
        SELECT member, 0, -sum(points) FILTER (WHERE NOT waits), -sum(points) FILTER (WHERE waits), 0, 0, 0, 0,
               sum(bought), sum(bonus), sum(earned), sum(other)
        FROM (SELECT member, false AS waits, bought, bonus, earned, other FROM unspent_lots WHERE expires_at > clock
              UNION ALL
              SELECT member, true, bought, bonus, earned, other FROM waiting_lots) live,
             LATERAL (SELECT coalesce(bought, 0)::numeric + coalesce(bonus, 0) + coalesce(earned, 0)
                             + coalesce(other, 0)) p (points)
        GROUP BY member
    ) all_sides
    GROUP BY member
)
SELECT f.check_name, d.member, format('%s by %s', f.fault, f.drift)
FROM drift d, LATERAL (VALUES
    ('balance', 'the total of points is off from the ledger', d.total),
    ('balance', 'the spendable points are off from the lots', d.spendable),
    ('balance', 'the pending and held points are off from the lots', d.reserved),
    ('sequence', 'the number of entries is off from the ledger', d.entries),
    ('sequence', 'the sum of the entries'' numbers is off', d.numbers),
    ('yearly_total', 'the latest year with a purchase is off from the ledger', d.year),
    ('yearly_total', 'the year''s bought points are off from the ledger', d.bought_in_year),
    ('source', 'the bought points are off from the ledger', d.bought),
    ('source', 'the bonus points are off from the ledger', d.bonus),
    ('source', 'the earned points are off from the ledger', d.earned),
    ('source', 'the other points are off from the ledger', d.other)) f (check_name, fault, drift)
WHERE f.drift <> 0

UNION ALL
SELECT 'lot', member,
       format('the lot of entry %s is off from the ledger by %s bought, %s bonus, %s earned and %s other points',
              lot, coalesce(sum(bought), 0), coalesce(sum(bonus), 0), coalesce(sum(earned), 0),
              coalesce(sum(other), 0))
FROM (
    SELECT member, expires_at, lot, bought, bonus, earned, other FROM unspent_lots
    UNION ALL
    SELECT member, expires_at, lot, bought, bonus, earned, other FROM waiting_lots
    UNION ALL
    SELECT member, expires_at, lot, -bought, -bonus, -earned, -other FROM lot_moves
    UNION ALL
    SELECT member, expires_at, sequence, -bought, -bonus, -earned, -other FROM entries WHERE expires_at IS NOT NULL
) both_sides
GROUP BY member, expires_at, lot
HAVING sum(bought) <> 0 OR sum(bonus) <> 0 OR sum(earned) <> 0 OR sum(other) <> 0

UNION ALL
SELECT 'lot', member,
       CASE WHEN least(l.bought, l.bonus, l.earned, l.other) < 0 THEN format('the lot of entry %s is negative', l.lot)
            ELSE format('the lot of entry %s comes before the member''s first, and would never be spent', l.lot) END
FROM unspent_lots l JOIN members m USING (member)
WHERE least(l.bought, l.bonus, l.earned, l.other) < 0
   OR l.expires_at > m.clock AND (l.expires_at, l.lot) < (m.head_expires_at, m.head_lot)

UNION ALL
SELECT 'hold', member, format('the hold of entry %s: stored %s, expected %s', sequence, sum(stored), sum(expected))
FROM (
    SELECT member, available_at, sequence, 0 AS expected,
           coalesce(bought, 0)::numeric + coalesce(bonus, 0) + coalesce(earned, 0) + coalesce(other, 0) AS stored
    FROM waiting_lots WHERE sequence <> lot AND sequence > 0
    UNION ALL
    SELECT member, e.available_at, e.sequence, e.asked, 0
    FROM entries e JOIN members m USING (member)
    WHERE e.kind = 'hold' AND e.available_at > m.clock
      AND NOT EXISTS (SELECT FROM entries ending
                      WHERE (ending.member, ending.parent) = (e.member, e.key) AND ending.kind IN ('capture', 'release'))
) both_sides
GROUP BY member, available_at, sequence
HAVING sum(stored) <> sum(expected)

UNION ALL
SELECT 'pending', member, format('the points of entry %s mature at another time than it says', sequence)
FROM (
    SELECT member, available_at, sequence, false AS is_entry FROM waiting_lots WHERE sequence = lot
    UNION ALL
    SELECT member, available_at, sequence, true FROM entries WHERE available_at IS NOT NULL
) both_sides
GROUP BY member, available_at, sequence
HAVING NOT bool_or(is_entry)

UNION ALL
SELECT CASE WHEN w.sequence = w.lot THEN 'pending' ELSE 'hold' END, member,
       format('the points of entry %s would not become spendable on time', w.sequence)
FROM waiting_lots w JOIN members m USING (member)
WHERE w.available_at < m.wakes_at OR w.available_at <= m.clock

UNION ALL
SELECT 'status_points', member,
       format('the status points of entry %s: stored %s, expected %s', sequence, sum(stored), sum(expected))
FROM (
    SELECT member, sequence, points AS stored, 0 AS expected, false AS is_brought_in FROM status_points
    UNION ALL
    SELECT member, sequence, 0,
           coalesce(CASE kind WHEN 'order_earn' THEN asked ELSE -asked END, 0)::numeric - coalesce(rule_points, 0),
           kind NOT IN ('order_earn', 'order_revoke')
    FROM entries WHERE kind IN ('order_earn', 'order_revoke', 'import', 'merge_out', 'merge_in')
) both_sides
GROUP BY member, sequence
HAVING sum(stored) <> sum(expected) AND NOT bool_or(is_brought_in)

UNION ALL
SELECT 'status_points', member,
       format('%s points more were taken of order %L than its rules gave', -sum(rule_points), parent)
FROM entries WHERE rule_points IS NOT NULL
GROUP BY member, parent
HAVING sum(rule_points) < 0

UNION ALL
SELECT 'status_grant', member, 'the granted status lacks its name, its start or its end, or ends before it starts'
FROM members
WHERE num_nonnulls(granted_status, granted_until, granted_at) IN (1, 2) OR granted_until <= granted_at

UNION ALL
SELECT 'reversal', member, format('%s points more were undone of %L than it moved', -sum(points), original)
FROM (
    SELECT member, coalesce(key, parent) AS original, kind, CASE kind WHEN 'buy' THEN bought ELSE asked END AS points
    FROM entries WHERE kind IN ('buy', 'earn', 'redeem', 'capture', 'order_earn', 'order_redeem', 'reward', 'referral')
    UNION ALL
    SELECT member, parent, kind,
           CASE WHEN kind IN ('purchase_refund', 'chargeback') THEN -asked / 1000 * 1000 ELSE -asked END
    FROM entries
    WHERE kind IN ('purchase_refund', 'chargeback', 'reverse', 'order_revoke', 'order_return', 'reward_return',
                   'referral_revoke')
) both_sides
GROUP BY member, original,
         CASE WHEN kind IN ('order_earn', 'order_revoke') THEN 1
              WHEN kind IN ('order_redeem', 'order_return') THEN 2
              WHEN kind IN ('reward', 'reward_return') THEN 3
              WHEN kind IN ('referral', 'referral_revoke') THEN 4 END
HAVING sum(points) < 0
