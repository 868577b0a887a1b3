-- Programs, their settings and the clock.

-- "default" has no row until something is defined in it. So a standby can use it, and the install needs no seed row.
CREATE TABLE loyalty._programs (
    program text COLLATE "C" PRIMARY KEY,
    -- Random, and new with each change to the program's definitions: what backends key their caches on.
    token bigint NOT NULL,
    version int NOT NULL DEFAULT 0,
    settings jsonb NOT NULL DEFAULT '{}',
    -- Copied from the settings, as the library reads them, for the views.
    time_zone text NOT NULL DEFAULT 'UTC',
    roles text[],
    -- Until a new rule's id passes this, the program cannot have too many active rules. NULL means not known.
    count_rules_after_id bigint
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._programs', '');

CREATE TABLE loyalty._program_versions (
    program text COLLATE "C",
    version int,
    settings jsonb NOT NULL,
    created_at timestamptz NOT NULL,
    created_by text NOT NULL,
    PRIMARY KEY (program, version)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._program_versions', '');

-- The secret under which a program's carts have their identifiers hashed. No view shows it, and it never changes.
-- A program has no row until it needs one.
CREATE TABLE loyalty._identifier_keys (
    program text COLLATE "C" PRIMARY KEY,
    key text NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._identifier_keys', '');

-- Whether the caller may use a program. A public view asks this of every table whose columns it shows, and the
-- planner then asks it before any condition of the caller's. src/pg/entry/row_filter.rs says how.
CREATE FUNCTION loyalty._plan_row_filter(request internal) RETURNS internal
LANGUAGE c AS 'MODULE_PATHNAME', 'loyalty_plan_row_filter';

CREATE FUNCTION loyalty._is_visible(program text) RETURNS boolean
LANGUAGE c STABLE PARALLEL SAFE SUPPORT loyalty._plan_row_filter AS 'MODULE_PATHNAME', 'loyalty_is_visible';
GRANT EXECUTE ON FUNCTION loyalty._is_visible TO PUBLIC;

CREATE FUNCTION loyalty._now() RETURNS timestamptz
LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'loyalty_now';
GRANT EXECUTE ON FUNCTION loyalty._now TO loyalty_report, loyalty_admin;

CREATE FUNCTION loyalty.configure_program(settings jsonb, program text DEFAULT 'default') RETURNS int
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_configure_program';
COMMENT ON FUNCTION loyalty.configure_program IS
    'Creates a program or changes its settings, and returns their version. A key replaces that key; null removes it.';
GRANT EXECUTE ON FUNCTION loyalty.configure_program TO loyalty_admin;

-- This view is a security barrier because its `program` is not a column of a table, which _is_visible needs.
CREATE VIEW loyalty.programs WITH (security_barrier) AS
SELECT program, coalesce(p.version, 0) AS version, coalesce(p.settings, '{}') AS settings,
       v.created_at AS configured_at, v.created_by AS configured_by
FROM loyalty._programs p
LEFT JOIN loyalty._program_versions v USING (program, version)
FULL JOIN (VALUES ('default' COLLATE "C")) implicit (program) USING (program)
WHERE loyalty._is_visible(program);
COMMENT ON VIEW loyalty.programs IS 'Each program, with its current settings.';
GRANT SELECT ON loyalty.programs TO loyalty_report, loyalty_admin;

CREATE VIEW loyalty.program_versions AS
SELECT v.program, v.version, v.settings, v.created_at, v.created_by
FROM loyalty._program_versions v
WHERE loyalty._is_visible(v.program);
COMMENT ON VIEW loyalty.program_versions IS 'Every version of each program''s settings.';
GRANT SELECT ON loyalty.program_versions TO loyalty_report, loyalty_admin;
