-- The points checks of loyalty.verify(). Where they can, they lay the stored rows and the journal end to end
-- and group them: that stays linear whatever the planner believes, and finds a row that one side lacks.

-- For each member and figure, what is stored and what it should be.
CREATE VIEW loyalty._member_figures AS
SELECT e.program, e.member, f.check_name, f.figure, 0::numeric AS stored, f.expected
FROM (
    SELECT program, member, sum(points) AS points, count(*) AS entries, sum(sequence) AS sequences,
           sum(bought) AS bought, sum(bonus) AS bonus, sum(earned) AS earned, sum(other) AS other,
           max(year) AS year
    FROM loyalty._entries GROUP BY program, member
) e, LATERAL (VALUES
    ('balance', 'the total of points', e.points),
    ('sequence', 'the number of entries', e.entries),
    ('sequence', 'the sum of the entries'' numbers', e.sequences),
    ('yearly_total', 'the latest year with a purchase', e.year),
    ('source', 'the bought points', e.bought),
    ('source', 'the bonus points', e.bonus),
    ('source', 'the earned points', e.earned),
    ('source', 'the other points', e.other)) f (check_name, figure, expected)
UNION ALL
SELECT e.program, e.member, 'yearly_total', 'the year''s bought points', 0, sum(e.allowance)
FROM loyalty._entries e JOIN loyalty._members m USING (program, member, year)
GROUP BY e.program, e.member
UNION ALL
SELECT m.program, m.member, f.check_name, f.figure, f.stored, 0
FROM loyalty._members m, LATERAL (VALUES
    ('balance', 'the total of points', m.balance::numeric + m.reserved),
    ('balance', 'the spendable points', greatest(m.balance, 0)),
    ('balance', 'the pending and held points', m.reserved),
    ('sequence', 'the number of entries', m.sequence),
    ('sequence', 'the sum of the entries'' numbers', div(m.sequence * (m.sequence + 1::numeric), 2)),
    ('yearly_total', 'the latest year with a purchase', m.year),
    ('yearly_total', 'the year''s bought points', m.bought_in_year)) f (check_name, figure, stored)
UNION ALL
SELECT l.program, l.member, f.check_name, f.figure, f.stored, f.expected
FROM (
    SELECT l.program, l.member, 'the spendable points' AS figure, coalesce(sum(l.bought), 0) AS bought,
           coalesce(sum(l.bonus), 0) AS bonus, coalesce(sum(l.earned), 0) AS earned,
           coalesce(sum(l.other), 0) AS other
    FROM loyalty._unspent_lots l WHERE l.expires_at > l.clock GROUP BY l.program, l.member
    UNION ALL
    SELECT program, member, 'the pending and held points', coalesce(sum(bought), 0), coalesce(sum(bonus), 0),
           coalesce(sum(earned), 0), coalesce(sum(other), 0)
    FROM loyalty._waiting_lots GROUP BY program, member
) l, LATERAL (VALUES
    ('balance', l.figure, 0, l.bought + l.bonus + l.earned + l.other),
    ('source', 'the bought points', l.bought, 0),
    ('source', 'the bonus points', l.bonus, 0),
    ('source', 'the earned points', l.earned, 0),
    ('source', 'the other points', l.other, 0)) f (check_name, figure, stored, expected);

CREATE VIEW loyalty._points_faults (program, check_name, subject, detail) AS
SELECT program, check_name, member,
       format('%s: stored %s, expected %s', figure, coalesce(sum(stored), 0), coalesce(sum(expected), 0))
FROM loyalty._member_figures
GROUP BY program, member, check_name, figure
HAVING coalesce(sum(stored), 0) <> coalesce(sum(expected), 0)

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
         CASE WHEN kind IN ('order_earn', 'order_revoke') THEN 1 WHEN kind IN ('order_redeem', 'order_return') THEN 2 END
HAVING sum(points) < 0;
