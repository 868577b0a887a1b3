-- What verify finds wrong with counts, orders and refunds. Each branch recomputes one stored figure.

CREATE VIEW loyalty._order_faults (program, check_name, subject, detail) AS
SELECT r.program, 'usage_count', r.name,
       format('version %s counts %s uses and has %s applications', r.version, r.uses, coalesce(a.uses, 0))
FROM loyalty._rule_counts r
LEFT JOIN (SELECT program, rule_id, count(*) AS uses FROM loyalty._applications WHERE reversed_at IS NULL
           GROUP BY program, rule_id) a ON a.program = r.program AND a.rule_id = r.id
WHERE r.uses <> coalesce(a.uses, 0)

UNION ALL
SELECT r.program, 'budget', r.name,
       format('it counts %s cents and its applications gave %s', r.total_cents, coalesce(a.cents, 0))
FROM loyalty._rule_counts r
LEFT JOIN (SELECT program, rule_name, sum(discount_amount) AS cents FROM loyalty._applications
           WHERE reversed_at IS NULL GROUP BY program, rule_name) a ON a.program = r.program AND a.rule_name = r.name
WHERE r.version = 1 AND r.total_cents <> coalesce(a.cents, 0)

-- A code is named by its number, since its text may still be a secret.
UNION ALL
SELECT k.program, 'code_usage', 'code ' || -k.counter,
       format('it counts %s uses and has %s applications', coalesce(c.uses, 0), coalesce(a.uses, 0))
FROM loyalty._codes k
LEFT JOIN loyalty._counts c USING (program, counter)
LEFT JOIN (SELECT program, code, count(*) AS uses FROM loyalty._applications WHERE reversed_at IS NULL
           GROUP BY program, code) a USING (program, code)
WHERE coalesce(c.uses, 0) <> coalesce(a.uses, 0)

-- Rows of several limits_versions are waiting to be dealt again, and no order takes from the older ones.
UNION ALL
SELECT c.program, 'limit_shares', coalesce(r.name, 'code ' || -c.counter),
       format('its rows offer %s uses and %s cents, and its limits leave %s and %s',
              c.uses_left, c.cents_left, c.uses_due, c.cents_due)
FROM (SELECT program, counter, sum(uses_left) AS uses_left, sum(cents_left) AS cents_left,
             max(uses_limit) - least(sum(uses), max(uses_limit)) AS uses_due,
             max(cents_limit) - least(sum(cents), max(cents_limit)) AS cents_due
      FROM loyalty._counters
      GROUP BY program, counter
      HAVING min(limits_version) = max(limits_version)) c
LEFT JOIN loyalty._rules r ON r.program = c.program AND r.id = c.counter
WHERE (c.uses_left, c.cents_left) IS DISTINCT FROM (c.uses_due, c.cents_due)

UNION ALL
SELECT program, 'order_parts', order_id,
       CASE WHEN o.order_id IS NULL THEN 'it has a cart and no amounts' ELSE 'it has amounts and no cart' END
FROM loyalty._orders o FULL JOIN loyalty._carts c USING (program, order_id)
WHERE o.order_id IS NULL OR c.order_id IS NULL

UNION ALL
SELECT o.program, 'order_total', o.order_id,
       format('total %s, subtotal %s and discount %s do not follow from its lines, which list %s with %s off',
              o.total_cents, o.subtotal_cents, o.discount_cents, l.subtotal, l.discount)
FROM loyalty._orders o
JOIN (SELECT program, order_id, sum(quantity::numeric * unit_price_cents) AS subtotal, sum(discount_cents) AS discount,
             min(quantity::numeric * unit_price_cents - discount_cents - points_cents) AS least_paid
      FROM loyalty._order_lines GROUP BY program, order_id) l USING (program, order_id)
WHERE (o.subtotal_cents, o.discount_cents, o.total_cents) IS DISTINCT FROM
      (l.subtotal, l.discount + o.shipping_discount_cents,
       l.subtotal + o.shipping_cents - o.discount_cents - o.points_cents)
   OR l.least_paid < 0

UNION ALL
SELECT program, 'discount_shares', order_id,
       format('its discount is %s, %s of it off lines; its applications gave %s, %s of it off lines',
              o.discount_cents, o.discount_cents - o.shipping_discount_cents, coalesce(a.cents, 0),
              coalesce(a.off_lines, 0))
FROM loyalty._orders o
FULL JOIN (SELECT program, order_id, sum(discount_amount) AS cents, sum(s.cents) AS off_lines,
                  bool_or(s.cents <> discount_amount) AS is_uneven
           FROM loyalty._applications, LATERAL (SELECT sum(share) AS cents FROM unnest(line_cents) share) s
           GROUP BY program, order_id) a USING (program, order_id)
WHERE (o.discount_cents, o.discount_cents - o.shipping_discount_cents) IS DISTINCT FROM
      (coalesce(a.cents, 0), coalesce(a.off_lines, 0))
   OR a.is_uneven

UNION ALL
SELECT DISTINCT program, 'cancellation', order_id, 'its status and its applications'' reversed_at disagree'
FROM loyalty._orders o JOIN loyalty._applications a USING (program, order_id)
WHERE o.is_cancelled <> (a.reversed_at IS NOT NULL)

UNION ALL
SELECT program, 'refunds', order_id,
       format('%s was paid, %s counts as refunded, and its refunds gave %s', o.total_cents, o.refunded_cents,
              coalesce(r.cents, 0))
FROM loyalty._orders o
FULL JOIN (SELECT program, order_id, sum(refund_cents) AS cents, min(refund_cents) AS smallest
           FROM loyalty._refunds GROUP BY program, order_id) r USING (program, order_id)
WHERE o.refunded_cents IS DISTINCT FROM coalesce(r.cents, 0) OR r.smallest < 0 OR o.refunded_cents > o.total_cents
   OR (o.is_cancelled AND o.refunded_cents <> o.total_cents)

UNION ALL
SELECT program, 'order_points', order_id,
       format('it redeemed %s, earned %s, returned %s and revoked %s points; the journal has %s, %s, %s and %s',
              o.points_redeemed, o.points_earned, coalesce(r.returned, 0), coalesce(r.revoked, 0),
              coalesce(e.redeemed, 0), coalesce(e.earned, 0), coalesce(e.returned, 0), coalesce(e.revoked, 0))
FROM loyalty._orders o
LEFT JOIN (SELECT program, order_id, sum(points_returned) AS returned, sum(points_revoked) AS revoked
           FROM loyalty._refunds GROUP BY program, order_id) r USING (program, order_id)
FULL JOIN (SELECT program, parent AS order_id,
                  sum(asked) FILTER (WHERE kind = 'order_redeem') AS redeemed,
                  sum(asked) FILTER (WHERE kind = 'order_earn') AS earned,
                  sum(asked) FILTER (WHERE kind = 'order_return') AS returned,
                  sum(asked) FILTER (WHERE kind = 'order_revoke') AS revoked
           FROM loyalty._entries WHERE starts_with(kind, 'order_') GROUP BY program, parent) e USING (program, order_id)
WHERE (o.points_redeemed, o.points_earned, coalesce(r.returned, 0), coalesce(r.revoked, 0)) IS DISTINCT FROM
      (coalesce(e.redeemed, 0), coalesce(e.earned, 0), coalesce(e.returned, 0), coalesce(e.revoked, 0));
