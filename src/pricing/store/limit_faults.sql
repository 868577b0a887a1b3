-- What `verify` finds wrong with the counters of the `limits` of program $1. A holder is not named, since it is personal.
WITH owners AS (
    SELECT DISTINCT unnest(limit_counters) AS counter, name FROM loyalty._rules WHERE program = $1
), slots AS MATERIALIZED (
    SELECT * FROM loyalty._counters WHERE program = $1 AND (holder <> '' OR period <> '-infinity')
), counted AS (
    SELECT counter, holder, period, uses, cents, 0 AS uses_due, 0 AS cents_due FROM slots
    UNION ALL
    SELECT counter, holder, period, -uses, -cents, 0, 0
    FROM loyalty._reserved_claims WHERE program = $1 AND (holder <> '' OR period <> '-infinity')
    UNION ALL
    SELECT c.counter, coalesce(c.holder, ''), coalesce(c.period, '-infinity'), 0, 0, 1, a.discount_amount
    FROM (SELECT * FROM loyalty._all_applications
          WHERE program = $1 AND reversed_at IS NULL AND NOT (counter_holders, counter_periods) IS NULL) a,
         unnest(a.counters, a.counter_holders, a.counter_periods) c (counter, holder, period)
    WHERE NOT (c.holder, c.period) IS NULL
), shares AS (
    -- Until all of a counter's rows are made, each has its first quota less what it has counted.
    SELECT s.*, count(*) OVER whole < CASE holder WHEN '' THEN 64 ELSE 1 END AS lacks_rows,
           greatest(least(uses_limit, 64), 1) AS receivers
    FROM slots s WINDOW whole AS (PARTITION BY counter, holder, period)
)
SELECT 'limit_count', coalesce(o.name, 'counter ' || counter),
       format('a counter of its limits counts %s uses and %s cents, and its applications are %s and gave %s',
              sum(uses), sum(cents), sum(uses_due), sum(cents_due))
FROM counted LEFT JOIN owners o USING (counter)
GROUP BY o.name, counter, holder, period
HAVING (sum(uses), sum(cents)) <> (sum(uses_due), sum(cents_due)) OR o.name IS NULL

UNION ALL
SELECT 'limit_shares', coalesce(o.name, 'counter ' || counter),
       format('the rows of a counter of its limits offer %s uses and %s cents, and should offer %s and %s',
              uses_left, cents_left, uses_due, cents_due)
FROM (SELECT counter, sum(uses_left) AS uses_left, sum(cents_left) AS cents_left,
             CASE WHEN bool_or(lacks_rows)
                  THEN sum((slot < receivers)::int * (uses_limit / receivers + (slot < uses_limit % receivers)::int))
                       - sum(uses)
                  ELSE max(uses_limit) - least(sum(uses), max(uses_limit)) END AS uses_due,
             CASE WHEN bool_or(lacks_rows)
                  THEN sum((slot < receivers)::int * (cents_limit / receivers + (slot < cents_limit % receivers)::int))
                       - sum(cents)
                  ELSE max(cents_limit) - least(sum(cents), max(cents_limit)) END AS cents_due
      FROM shares GROUP BY counter, holder, period
      -- A counter whose slots have several limits_versions is waiting to be dealt again.
      HAVING min(limits_version) = max(limits_version)) c
LEFT JOIN owners o USING (counter)
WHERE (uses_left, cents_left) IS DISTINCT FROM (uses_due, cents_due)

-- The check of a code's uses does not look at its cents, which are what a balance is made of.
UNION ALL
SELECT 'code_balance', 'code ' || -k.counter,
       format('it counts %s cents and its applications gave %s', coalesce(c.cents, 0), coalesce(a.cents, 0))
FROM loyalty._codes k
LEFT JOIN (SELECT counter, sum(cents) AS cents FROM loyalty._overall_slots WHERE program = $1 AND counter < 0
           GROUP BY counter) c USING (counter)
LEFT JOIN (SELECT code, sum(discount_amount) AS cents
           FROM (SELECT DISTINCT ON (order_id, code) code, discount_amount FROM loyalty._all_applications
                 WHERE program = $1 AND reversed_at IS NULL AND code IS NOT NULL ORDER BY order_id, code, position) a
           GROUP BY code) a USING (code)
WHERE k.program = $1 AND k.balance_cents IS NOT NULL AND coalesce(c.cents, 0) <> coalesce(a.cents, 0)

UNION ALL
SELECT 'code_balance', 'code ' || -k.counter, format('it has no balance; any change to rule %s gives it one', r.name)
FROM (SELECT DISTINCT ON (name) name, family, definition FROM loyalty._rules WHERE program = $1
      ORDER BY name, version DESC) r
JOIN loyalty._codes k ON k.program = $1 AND k.family = r.family
WHERE lower(btrim(r.definition ->> 'keep_balance')) = 'true' AND k.balance_cents IS NULL
