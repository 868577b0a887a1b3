-- What `verify` finds wrong with the issued codes of program $1. No fault shows a code's text, which may be a secret.
WITH issued AS NOT MATERIALIZED (
    SELECT * FROM loyalty._issued_codes WHERE program = $1
)
SELECT 'issued_code', coalesce('code ' || -k.counter, i.rule_name), fault
FROM issued i
LEFT JOIN loyalty._codes k ON (k.program, k.code) = (i.program, i.code)
LEFT JOIN loyalty._rules r ON r.program = $1 AND r.id = k.family,
LATERAL (SELECT CASE
    WHEN k.code IS NULL THEN 'a code that the rule issued is missing'
    WHEN r.name IS DISTINCT FROM i.rule_name THEN 'it opens another rule than the one that issued it'
    WHEN i.returned_at IS NULL THEN NULL
    WHEN k.is_active THEN 'it has been returned, and is not disabled'
    WHEN (SELECT max(uses_left) FROM loyalty._counters c WHERE c.program = $1 AND c.counter = k.counter)
         IS DISTINCT FROM 0 THEN 'it has been returned, and has uses left' END) f (fault)
WHERE fault IS NOT NULL

UNION ALL
SELECT 'reward', member,
       format('the codes cost %s points and %s were returned; the ledger has %s and %s',
              sum(paid), sum(returned), sum(ledger_paid), sum(ledger_returned))
FROM (
    SELECT member, points AS paid, CASE WHEN returned_at IS NULL THEN 0 ELSE points END AS returned,
           0 AS ledger_paid, 0 AS ledger_returned
    FROM issued WHERE points <> 0
    UNION ALL
    SELECT member, 0, 0, asked * (kind = 'reward')::int, asked * (kind = 'reward_return')::int
    FROM loyalty._entries WHERE program = $1 AND kind IN ('reward', 'reward_return')
) both_sides
GROUP BY member
HAVING (sum(paid), sum(returned)) <> (sum(ledger_paid), sum(ledger_returned))
