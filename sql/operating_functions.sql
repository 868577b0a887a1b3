-- What a DBA calls.

CREATE FUNCTION loyalty.export_definitions(program text DEFAULT 'default') RETURNS jsonb
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_export_definitions';
COMMENT ON FUNCTION loyalty.export_definitions IS
    'The program''s settings, rules and eligibility definitions, as one document for apply_definitions.';

CREATE FUNCTION loyalty.apply_definitions(
    definitions jsonb, options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS TABLE (kind text, name text, action text)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_apply_definitions';
COMMENT ON FUNCTION loyalty.apply_definitions IS
    'Defines all of an export or none of it, and says what became of each part. The options are dry_run and prune.';

GRANT EXECUTE ON FUNCTION loyalty.export_definitions, loyalty.apply_definitions TO loyalty_admin;

CREATE FUNCTION loyalty.health(program text DEFAULT 'default')
RETURNS TABLE (check_name text, subject text, detail text)
LANGUAGE c VOLATILE ROWS 10 AS 'MODULE_PATHNAME', 'loyalty_health';
COMMENT ON FUNCTION loyalty.health IS 'What needs attention, for a monitor to poll. No rows means that all is well.';

CREATE FUNCTION loyalty.points_revenue(since date, until date, program text DEFAULT 'default')
RETURNS TABLE (month date, opening_cents bigint, sold_cents bigint, refunded_cents bigint, redeemed_cents bigint,
               lapsed_cents bigint, closing_cents bigint)
LANGUAGE c VOLATILE ROWS 12 AS 'MODULE_PATHNAME', 'loyalty_points_revenue';
COMMENT ON FUNCTION loyalty.points_revenue IS
    'The deferred revenue behind bought points, for each month that starts from since up to but not including until.';

GRANT EXECUTE ON FUNCTION loyalty.health, loyalty.points_revenue TO loyalty_report, loyalty_admin;
