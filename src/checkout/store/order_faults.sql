-- What `verify` finds wrong with the counts, orders and refunds of program $1. Each branch recomputes one stored figure.
WITH applications AS MATERIALIZED (
    SELECT order_id, revision, member, rule_id, rule_name, code, discount_amount, reversed_at,
           (SELECT sum(share) FROM unnest(line_cents) share) AS off_lines
    FROM loyalty._all_applications WHERE program = $1
), orders AS NOT MATERIALIZED (
    SELECT * FROM loyalty._orders WHERE program = $1
), past_revisions AS NOT MATERIALIZED (
    SELECT * FROM loyalty._past_revisions WHERE program = $1
), latest_applications AS NOT MATERIALIZED (
    SELECT * FROM applications a
    WHERE NOT EXISTS (SELECT FROM past_revisions p WHERE (p.order_id, p.revision) = (a.order_id, a.revision))
), carts AS NOT MATERIALIZED (
    -- A cart that only a reservation has is checked by reservation_faults.sql.
    SELECT c.* FROM loyalty._carts c
    LEFT JOIN loyalty._reservations r
        ON (r.program, r.order_id) = (c.program, c.order_id) AND r.status <> 'confirmed'
    LEFT JOIN loyalty._orders o ON (o.program, o.order_id) = (r.program, r.order_id)
    WHERE c.program = $1 AND (r.order_id IS NULL OR o.order_id IS NOT NULL)
      AND NOT EXISTS (SELECT FROM past_revisions p WHERE (p.order_id, p.revision) = (c.order_id, c.revision))
), refunds AS MATERIALIZED (
    SELECT order_id, sum(refund_cents) AS cents, min(refund_cents) AS smallest, sum(points_returned) AS returned,
           sum(points_revoked) AS revoked
    FROM loyalty._refunds r
    WHERE program = $1
      AND NOT EXISTS (SELECT FROM past_revisions p WHERE (p.order_id, p.revision) = (r.order_id, r.revision))
    GROUP BY order_id
), order_entries AS MATERIALIZED (
    SELECT parent AS order_id, min(member) AS first_member, max(member) AS last_member,
           sum(asked) FILTER (WHERE kind = 'order_redeem') AS redeemed,
           sum(asked) FILTER (WHERE kind = 'order_earn') AS earned,
           sum(asked) FILTER (WHERE kind = 'order_return') AS returned,
           sum(asked) FILTER (WHERE kind = 'order_revoke') AS revoked
    FROM loyalty._entries WHERE program = $1 AND starts_with(kind, 'order_') GROUP BY parent
), counts AS MATERIALIZED (
    SELECT counter, sum(uses) AS uses, sum(cents) AS cents FROM loyalty._overall_slots WHERE program = $1
    GROUP BY counter
), rule_counts AS MATERIALIZED (
    -- Version 1's counter is that of the whole rule, so its own uses are what the later versions leave.
    SELECT r.id, r.name, r.version, coalesce(c.cents, 0) AS total_cents,
           coalesce(c.uses, 0) - coalesce(sum(c.uses) FILTER (WHERE r.version > 1) OVER (PARTITION BY r.name), 0)
                                 * (r.version = 1)::int AS uses
    FROM loyalty._rules r LEFT JOIN counts c ON c.counter = r.id WHERE r.program = $1
)
SELECT 'usage_count', r.name,
       format('version %s counts %s uses and has %s applications', r.version, r.uses, coalesce(a.uses, 0))
FROM rule_counts r
LEFT JOIN (SELECT rule_id, count(*) AS uses FROM applications WHERE reversed_at IS NULL GROUP BY rule_id) a
    ON a.rule_id = r.id
WHERE r.uses <> coalesce(a.uses, 0)

UNION ALL
SELECT 'budget', r.name, format('it counts %s cents and its applications gave %s', r.total_cents, coalesce(a.cents, 0))
FROM rule_counts r
LEFT JOIN (SELECT rule_name, sum(discount_amount) AS cents FROM applications WHERE reversed_at IS NULL
           GROUP BY rule_name) a ON a.rule_name = r.name
WHERE r.version = 1 AND r.total_cents <> coalesce(a.cents, 0)

-- A code is named by its number, since its text may still be a secret.
UNION ALL
SELECT 'code_usage', 'code ' || -k.counter,
       format('it counts %s uses and has %s applications', coalesce(c.uses, 0), coalesce(a.uses, 0))
FROM loyalty._codes k
LEFT JOIN counts c USING (counter)
LEFT JOIN (SELECT code, count(DISTINCT order_id) AS uses FROM applications WHERE reversed_at IS NULL GROUP BY code) a
    USING (code)
WHERE k.program = $1 AND coalesce(c.uses, 0) <> coalesce(a.uses, 0)

-- A counter whose slots have several limits_versions is passed over, since it is waiting to be dealt again.
UNION ALL
SELECT 'limit_shares', coalesce(r.name, 'code ' || -c.counter),
       format('its rows offer %s uses and %s cents, and its limits leave %s and %s',
              c.uses_left, c.cents_left, c.uses_due, c.cents_due)
FROM (SELECT counter, sum(uses_left) AS uses_left, sum(cents_left) AS cents_left,
             max(uses_limit) - least(sum(uses), max(uses_limit)) AS uses_due,
             max(cents_limit) - least(sum(cents), max(cents_limit)) AS cents_due
      FROM loyalty._counters WHERE program = $1 AND holder = '' AND period = '-infinity'
      GROUP BY counter
      HAVING min(limits_version) = max(limits_version)) c
LEFT JOIN rule_counts r ON r.id = c.counter
WHERE (c.uses_left, c.cents_left) IS DISTINCT FROM (c.uses_due, c.cents_due)

-- Applications from 0.1.0 record no counters, and pass. Of the applications that share a code, the first counts it.
UNION ALL
SELECT DISTINCT 'order_parts', a.order_id, 'its applications record other counters than those of their rules and codes'
FROM (SELECT order_id, rule_id, counters, counter_holders, counter_periods,
             CASE WHEN position = min(position) OVER (PARTITION BY order_id, revision, code) THEN code END AS code
      FROM loyalty._all_applications WHERE program = $1) a
JOIN loyalty._rules r ON r.program = $1 AND r.id = a.rule_id
LEFT JOIN loyalty._codes k ON k.program = $1 AND k.code = a.code,
LATERAL (SELECT array_remove(ARRAY[r.family, nullif(r.id, r.family), k.counter], NULL)) owners (due)
WHERE NOT a.counters @> due
   OR (a.counter_holders, a.counter_periods) IS NULL AND cardinality(a.counters) <> cardinality(due)

UNION ALL
SELECT 'order_parts', order_id, fault
FROM orders o FULL JOIN carts c USING (order_id, revision), LATERAL (
    SELECT CASE WHEN o.order_id IS NULL THEN 'it has a cart and no amounts'
                WHEN c.order_id IS NULL THEN 'it has amounts and no cart'
                WHEN c.cart ->> 'member' IS DISTINCT FROM o.member THEN 'its cart names another member'
                WHEN c.cart ->> 'currency' <> o.currency THEN 'its cart names another currency'
                WHEN c.cart -> 'attributes' IS DISTINCT FROM o.attributes THEN 'its cart has other attributes'
                WHEN coalesce(c.cart -> 'shipping_cents', '0') <> to_jsonb(o.shipping_cents)
                THEN 'its cart names another price of shipping' END) f (fault)
WHERE fault IS NOT NULL

UNION ALL
SELECT DISTINCT 'order_parts', order_id, 'it has identifiers, and the key of their hashes is missing'
FROM loyalty._carts
WHERE program = $1 AND cart ? 'identifiers' AND NOT EXISTS (SELECT FROM loyalty._identifier_keys WHERE program = $1)

UNION ALL
SELECT DISTINCT 'order_parts', order_id, 'its applications name another member'
FROM orders o JOIN applications a USING (order_id)
WHERE a.member IS DISTINCT FROM o.member

UNION ALL
SELECT 'order_parts', order_id, 'its points went to another member'
FROM orders o JOIN order_entries e USING (order_id)
WHERE (e.first_member, e.last_member) IS DISTINCT FROM (o.member, o.member)
  -- An order's entries stay in the ledger of a member who has been merged.
  AND (e.first_member <> e.last_member
       OR e.first_member NOT IN (SELECT member FROM loyalty._members WHERE program = $1 AND merged_into IS NOT NULL))

UNION ALL
SELECT 'order_total', order_id,
       format('total %s, subtotal %s and discount %s do not follow from its lines, which list %s with %s off',
              o.total_cents, o.subtotal_cents, o.discount_cents, l.subtotal, l.discount)
FROM orders o JOIN carts c USING (order_id, revision), LATERAL (
    SELECT sum(list_cents) AS subtotal, sum(discount) AS discount,
           min(list_cents - discount - coalesce(points_cents, 0)) AS least_paid,
           bool_or(earning_cents <> list_cents - discount - coalesce(points_cents, 0)) AS earns_on_other_money,
           bool_or(div(list_cents, nullif(quantity, 0)) <> unit_price) AS has_other_unit_price,
           bool_or(points_cents > 0 AND details #> '{options,redeemable}' = 'false') AS redeems_where_it_may_not
    FROM ROWS FROM (jsonb_array_elements(c.cart -> 'lines'), unnest(c.quantities), unnest(c.unit_prices),
                    unnest(o.line_discounts), unnest(o.line_points_cents), unnest(o.line_earning_cents))
             l (details, quantity, unit_price, discount, points_cents, earning_cents),
         LATERAL (SELECT coalesce((details #> '{options,total_cents}')::numeric, quantity::numeric * unit_price,
                                  (details -> 'quantity')::numeric * (details -> 'unit_price_cents')::numeric))
             p (list_cents)) l
WHERE (o.subtotal_cents, o.discount_cents, o.total_cents) IS DISTINCT FROM
      (l.subtotal, l.discount + o.shipping_discount_cents,
       l.subtotal + o.shipping_cents - o.discount_cents - o.points_cents)
   OR l.least_paid < 0 OR l.earns_on_other_money OR l.has_other_unit_price OR l.redeems_where_it_may_not

UNION ALL
SELECT 'discount_shares', order_id,
       format('its discount is %s, %s of it off lines; its applications gave %s, %s of it off lines',
              o.discount_cents, o.discount_cents - o.shipping_discount_cents, coalesce(a.cents, 0),
              coalesce(a.off_lines, 0))
FROM orders o
FULL JOIN (SELECT order_id, sum(discount_amount) AS cents, sum(off_lines) AS off_lines,
                  bool_or(off_lines <> discount_amount) AS is_uneven
           FROM latest_applications GROUP BY order_id) a USING (order_id)
WHERE (o.discount_cents, o.discount_cents - o.shipping_discount_cents) IS DISTINCT FROM
      (coalesce(a.cents, 0), coalesce(a.off_lines, 0))
   -- Only an imported discount can be off both lines and shipping.
   OR (a.is_uneven AND NOT o.is_imported)

UNION ALL
SELECT DISTINCT 'cancellation', order_id, 'its status and its applications'' reversed_at disagree'
FROM orders o JOIN applications a USING (order_id)
WHERE (o.is_cancelled OR a.revision < o.revision) <> (a.reversed_at IS NOT NULL)

UNION ALL
SELECT 'refunds', order_id,
       format('%s was paid, %s counts as refunded, and its refunds gave %s', o.total_cents, o.refunded_cents,
              coalesce(r.cents, 0))
FROM orders o FULL JOIN refunds r USING (order_id)
-- An amendment starts refunded_cents again from the allowances, which movement_faults.sql accounts for.
WHERE (o.refunded_cents IS DISTINCT FROM coalesce(r.cents, 0) AND coalesce(o.revision, 1) = 1)
   OR r.smallest < 0 OR o.refunded_cents > o.total_cents
   OR (o.is_cancelled AND o.refunded_cents <> o.total_cents)

UNION ALL
SELECT 'order_points', order_id,
       format('it redeemed %s, earned %s, returned %s and revoked %s points; the ledger has %s, %s, %s and %s',
              o.points_redeemed, o.points_earned, coalesce(r.returned, 0), coalesce(r.revoked, 0),
              coalesce(e.redeemed, 0), coalesce(e.earned, 0), coalesce(e.returned, 0), coalesce(e.revoked, 0))
FROM orders o LEFT JOIN refunds r USING (order_id) FULL JOIN order_entries e USING (order_id)
-- Amendments add entries of all four kinds, so for an amended order only the net points can be compared.
WHERE CASE WHEN o.revision > 1
           THEN (o.points_redeemed - coalesce(r.returned, 0), o.points_earned - coalesce(r.revoked, 0))
                <> (coalesce(e.redeemed, 0) - coalesce(e.returned, 0), coalesce(e.earned, 0) - coalesce(e.revoked, 0))
           ELSE (o.points_redeemed, o.points_earned, coalesce(r.returned, 0), coalesce(r.revoked, 0)) IS DISTINCT FROM
                (coalesce(e.redeemed, 0), coalesce(e.earned, 0), coalesce(e.returned, 0), coalesce(e.revoked, 0)) END
