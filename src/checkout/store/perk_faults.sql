-- What `verify` finds wrong with the bonus points, the codes and the referrals of the orders of program $1.
WITH orders AS NOT MATERIALIZED (
    SELECT * FROM loyalty._orders WHERE program = $1
)
SELECT 'bonus_points', order_id,
       format('its rules gave %s points and %s stand; the ledger has %s', coalesce(a.points, 0),
              coalesce(o.bonus_points, 0), coalesce(e.points, 0))
FROM orders o
LEFT JOIN (SELECT order_id, revision, sum(points) AS points FROM loyalty._all_applications
           WHERE program = $1 AND points IS NOT NULL GROUP BY order_id, revision) a USING (order_id, revision)
LEFT JOIN (SELECT parent AS order_id, sum(rule_points) AS points FROM loyalty._entries
           WHERE program = $1 AND rule_points IS NOT NULL GROUP BY parent) e USING (order_id)
WHERE coalesce(o.bonus_points, 0) <> coalesce(e.points, 0)
   OR CASE WHEN o.is_cancelled THEN o.bonus_points <> 0
           WHEN coalesce(cardinality(o.refunded_quantities), 0) = 0
           THEN coalesce(o.bonus_points, 0) <> coalesce(a.points, 0)
           ELSE o.bonus_points > coalesce(a.points, 0) END

UNION ALL
SELECT 'issued_code', 'code ' || -k.counter, 'it is not disabled, and its order does not have the rule that gave it'
FROM loyalty._issued_codes i JOIN loyalty._codes k USING (program, code)
WHERE i.program = $1 AND i.order_id IS NOT NULL AND k.is_active
  AND (SELECT true FROM loyalty._all_applications a
       WHERE a.program = $1 AND a.order_id = i.order_id AND a.rule_name = i.given_by AND a.reversed_at IS NULL
       LIMIT 1) IS NULL

UNION ALL
SELECT 'referral', r.order_id, format('a referrer has the points of rule %s, which the order does not have', r.rule_name)
FROM (SELECT parent AS order_id, arguments AS rule_name FROM loyalty._entries
      WHERE program = $1 AND kind IN ('referral', 'referral_revoke') GROUP BY parent, arguments
      HAVING sum(CASE kind WHEN 'referral' THEN asked ELSE -asked END) > 0) r
WHERE (SELECT true FROM loyalty._all_applications a
       WHERE a.program = $1 AND a.order_id = r.order_id AND a.rule_name = r.rule_name AND a.reversed_at IS NULL
       LIMIT 1) IS NULL
