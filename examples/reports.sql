-- A month's reports, for any member of loyalty_report, on the primary or on a standby:
--     psql --set=month=2027-01 --set=program=default --file=reports.sql
-- Without those settings: the current month of the default program.
\set ON_ERROR_STOP on
\set QUIET on
\if :{?program} \else \set program default \endif

-- One snapshot, so that the reports agree with each other while the shop goes on selling.
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;

-- A month begins at midnight in the program's time zone, whatever the session's is.
SELECT set_config('TimeZone', coalesce(settings ->> 'time_zone', 'UTC'), true) AS time_zone
FROM loyalty.programs WHERE program = :'program' \gset
\if :{?month} \else
    SELECT to_char(now(), 'YYYY-MM') AS month \gset
\endif
SELECT since, since + interval '1 month' AS until FROM to_timestamp(:'month', 'YYYY-MM') since \gset

\echo Sales in :month (:time_zone), with what has been refunded of them since
SELECT currency, count(*) AS orders, sum(subtotal_cents) AS subtotal_cents, sum(discount_cents) AS discount_cents,
       sum(points_cents) AS points_cents, sum(total_cents) AS total_cents, sum(refunded_cents) AS refunded_cents
FROM loyalty.orders
WHERE program = :'program' AND placed_at >= :'since' AND placed_at < :'until'
GROUP BY currency
ORDER BY currency;

\echo What each promotion cost, and the revenue of its orders
SELECT * FROM loyalty.rule_report(:'since', :'until', program => :'program');

\echo Limits and budgets: what is left today
SELECT name, (definition ->> 'usage_limit')::bigint - total_usage_count AS uses_left,
       (definition ->> 'budget_cents')::bigint - total_discount_cents AS budget_cents_left
-- A scheduled version is active too, so take each rule's earliest.
FROM (SELECT DISTINCT ON (name) * FROM loyalty.price_rules
      WHERE program = :'program' AND is_active
      ORDER BY name, version) todays
WHERE definition ?| ARRAY['usage_limit', 'budget_cents']
ORDER BY name;

\echo Points moved
SELECT kind, count(*) AS entries, sum(points) AS points
FROM loyalty.ledger
WHERE program = :'program' AND effective_at >= :'since' AND effective_at < :'until'
GROUP BY kind
ORDER BY kind;

\echo Points owed at the end of the month, or now if it has not ended
-- liability includes the instant that it is given, and `until` is the next month's.
SELECT * FROM loyalty.liability(least(:'until'::timestamptz - interval '1 microsecond', now()), program => :'program');

\echo Eligibility decisions
SELECT binding, state, count(*) AS decisions
FROM loyalty.decisions
WHERE program = :'program' AND decided_at >= :'since' AND decided_at < :'until'
GROUP BY binding, state
ORDER BY binding, state;

\echo Faults in the books: there should be none
SELECT * FROM loyalty.verify(program => :'program');

COMMIT;
