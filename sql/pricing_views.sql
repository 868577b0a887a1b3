-- What users read of rules and codes.

-- The slots of the counters that count everyone's uses over all time. Negative rows take off what reservations hold.
-- The condition on expires_at is always true, and lets the planner use the index of the claims.
CREATE VIEW loyalty._overall_slots AS
SELECT program, counter, uses, cents
FROM loyalty._counters
WHERE holder = '' AND period = '-infinity'
UNION ALL
SELECT program, counter, -uses, -cents
FROM loyalty._reserved_claims
WHERE holder = '' AND period = '-infinity' AND expires_at > '-infinity';

CREATE VIEW loyalty._counts AS
SELECT program, counter, sum(uses) AS uses, sum(cents) AS cents
FROM loyalty._overall_slots
GROUP BY program, counter;

-- Reports may show only a used code. An unused code, or one with a balance left, could be spent by whoever read it.
CREATE VIEW loyalty._used_codes AS
SELECT k.program, k.code, k.counter
FROM loyalty._codes k
WHERE (SELECT sum(CASE WHEN k.balance_cents IS NULL THEN c.uses ELSE c.cents END) FROM loyalty._overall_slots c
       WHERE c.program = k.program AND c.counter = k.counter) >= coalesce(k.balance_cents, 1);

-- Whether a code is in _used_codes. rule_applications seldom needs to know, and this spares it planning that view.
-- Anyone may call the function, so it takes the code's counter: taking the text would let a caller try guesses.
-- A caller can learn how many codes are used in a program that has no `roles`, but not what they are.
CREATE FUNCTION loyalty._is_code_used(counter bigint, program text DEFAULT 'default') RETURNS boolean
LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'loyalty_is_code_used';
GRANT EXECUTE ON FUNCTION loyalty._is_code_used TO PUBLIC;

-- Version 1 has no counter of its own, which spares most orders a write. Its uses are the rule's, less those of the
-- later versions.
CREATE VIEW loyalty._rule_counts AS
SELECT r.program, r.name, r.version,
       coalesce((SELECT c.uses FROM loyalty._counts c WHERE c.program = r.program AND c.counter = r.id), 0)
       - (SELECT coalesce(sum(c.uses), 0)
          FROM loyalty._rules later JOIN loyalty._overall_slots c ON c.program = later.program AND c.counter = later.id
          WHERE r.version = 1 AND later.program = r.program AND later.name = r.name AND later.version > 1) AS uses,
       coalesce((SELECT c.uses FROM loyalty._counts c WHERE c.program = r.program AND c.counter = r.family), 0)
           AS total_uses,
       coalesce((SELECT c.cents FROM loyalty._counts c WHERE c.program = r.program AND c.counter = r.family), 0)
           AS total_cents,
       r.id, r.family, r.kind, r.definition, r.code, r.starts_at, r.ends_at, r.retires_at, r.is_active,
       r.created_at, r.created_by
FROM loyalty._rules r;

CREATE VIEW loyalty.price_rules AS
SELECT r.program, r.id, r.name, r.version, r.kind,
       CASE WHEN r.code IS NULL OR pg_catalog.pg_has_role('loyalty_admin', 'USAGE')
                 OR EXISTS (SELECT FROM loyalty._used_codes k WHERE k.program = r.program AND k.code = r.code)
            THEN r.definition
            ELSE r.definition - 'code' || '{"requires_code": true}'
       END AS definition,
       r.is_active AND loyalty._now() < r.retires_at AS is_active,
       r.uses::bigint AS usage_count,
       r.total_uses::bigint AS total_usage_count,
       least(r.total_cents, 9223372036854775807)::bigint AS total_discount_cents,
       r.created_at, r.created_by,
       nullif(r.starts_at, '-infinity') AS starts_at,
       nullif(r.ends_at, 'infinity') AS ends_at,
       nullif(r.retires_at, 'infinity') AS retires_at,
       (SELECT count(*) FROM loyalty._reserved_claims c
        WHERE c.program = r.program AND c.counter = r.family AND c.holder = '' AND c.period = '-infinity'
          AND c.expires_at > (SELECT loyalty._now())) AS reserved_count
FROM loyalty._rule_counts r
WHERE loyalty._is_visible(r.program);
COMMENT ON VIEW loyalty.price_rules IS
    'Every version of every price rule. usage_count is the version''s own, and the total_ columns span versions.';

CREATE VIEW loyalty.codes AS
SELECT k.program,
       CASE WHEN pg_catalog.pg_has_role('loyalty_admin', 'USAGE') OR k.uses > 0 AND coalesce(k.cents_left, 0) = 0
            THEN k.code END AS code,
       r.name AS rule_name, k.member, k.usage_limit, k.uses::bigint AS usage_count,
       k.is_active AND (NOT k.is_inline OR EXISTS (
           SELECT FROM loyalty._rules v
           WHERE v.program = k.program AND v.name = r.name AND v.code = k.code
             AND v.is_active AND loyalty._now() < v.retires_at)) AS is_active,
       k.created_at, k.cents_left, k.expires_at
FROM (SELECT k.*, (SELECT coalesce(sum(c.uses), 0) FROM loyalty._overall_slots c
                   WHERE c.program = k.program AND c.counter = k.counter) AS uses,
             CASE WHEN k.balance_cents IS NOT NULL THEN
                 (SELECT greatest(k.balance_cents - coalesce(sum(c.cents), 0), 0)::bigint FROM loyalty._overall_slots c
                  WHERE c.program = k.program AND c.counter = k.counter) END AS cents_left
      FROM loyalty._codes k) k
JOIN loyalty._rules r ON r.program = k.program AND r.id = k.family
WHERE loyalty._is_visible(k.program) AND loyalty._is_visible(r.program);
COMMENT ON VIEW loyalty.codes IS
    'Every code. The text of one that is unused or has cents left is NULL, except to loyalty_admin.';

GRANT SELECT ON loyalty.price_rules, loyalty.codes TO loyalty_report, loyalty_admin;
