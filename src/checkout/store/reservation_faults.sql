-- What `verify` finds wrong with the reservations of program $1. A reserved claim that is missing shows in the counts.
WITH reservations AS NOT MATERIALIZED (
    SELECT * FROM loyalty._reservations WHERE program = $1
), claims AS NOT MATERIALIZED (
    SELECT * FROM loyalty._reserved_claims WHERE program = $1
)
SELECT 'reservation', order_id, fault
FROM reservations r
LEFT JOIN (SELECT order_id, cart FROM loyalty._carts WHERE program = $1 AND revision = 1) c USING (order_id)
LEFT JOIN (SELECT order_id FROM loyalty._orders WHERE program = $1) o USING (order_id), LATERAL (
    SELECT CASE WHEN r.status NOT IN ('reserved', 'confirmed', 'released', 'expired')
                     OR (r.status = 'reserved') <> (r.ended_at IS NULL) THEN 'its status and its ended_at disagree'
                WHEN c.order_id IS NULL THEN 'it has no cart'
                WHEN o.order_id IS NOT NULL THEN
                    CASE WHEN r.status = 'reserved' OR r.bill IS NOT NULL
                         THEN 'it can still be confirmed, and its id is an order''s' END
                WHEN r.status = 'confirmed' THEN 'it is confirmed, and has no order'
                WHEN c.cart ->> 'member' IS DISTINCT FROM r.member THEN 'its cart names another member'
                WHEN r.status = 'released' THEN NULL
                WHEN r.bill IS NULL THEN 'it has no amounts'
                WHEN (r.bill #> '{priced,total_cents}', r.bill #> '{priced,points_redeemed}') IS DISTINCT FROM
                     (to_jsonb(r.total_cents), to_jsonb(coalesce(r.points, 0)))
                THEN 'its amounts have another total or other points' END) f (fault)
WHERE fault IS NOT NULL

UNION ALL
SELECT DISTINCT 'reservation', order_id, 'it holds a use that its applications and its deadline do not account for'
FROM claims c
LEFT JOIN (SELECT order_id, expires_at, counter -> 'owner' AS owner, count(*) AS uses,
                  sum((application -> 'amount')::bigint) AS cents
           FROM reservations, jsonb_array_elements(bill -> 'applications') application,
                jsonb_array_elements(application -> 'counters') counter
           WHERE ended_at IS NULL GROUP BY 1, 2, 3, counter -> 'holder', counter -> 'period') due
    USING (order_id, expires_at)
GROUP BY order_id, c.counter, c.holder, c.period
HAVING bool_or((due.owner, due.uses, due.cents) = (to_jsonb(c.counter), c.uses, c.cents)) IS NOT TRUE

-- Points wait until their member's clock has reached the deadline.
UNION ALL
SELECT 'hold', member, format('the points of a reservation: stored %s, expected %s', sum(stored), sum(expected))
FROM (
    SELECT member, available_at, sequence, 0 AS expected,
           coalesce(bought, 0)::numeric + coalesce(bonus, 0) + coalesce(earned, 0) + coalesce(other, 0) AS stored
    FROM loyalty._waiting_lots WHERE program = $1 AND sequence <= 0
    UNION ALL
    SELECT member, r.expires_at, -r.points_number, r.points, 0
    FROM reservations r JOIN loyalty._members m USING (program, member)
    WHERE r.points IS NOT NULL AND r.expires_at > m.clock
) both_sides
GROUP BY member, available_at, sequence
HAVING sum(stored) <> sum(expected)
