-- Users' tables, functions and roles are stored by name, so that they survive a dump and a restore.
-- A layout is {collection: {column: type}}, with the subject's own columns under "". A source whose columns
-- no longer match the layout is not read.

CREATE TABLE loyalty._subjects (
    program text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    source text NOT NULL,
    options jsonb NOT NULL,
    layout jsonb NOT NULL,
    PRIMARY KEY (program, name)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._subjects', '');

CREATE TABLE loyalty._providers (
    program text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    function text NOT NULL,
    options jsonb NOT NULL,
    -- Finds the provider's circuit breaker in shared memory.
    circuit_key bigint NOT NULL,
    PRIMARY KEY (program, name)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._providers', '');

CREATE TABLE loyalty._eligibility_rules (
    program text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    version integer NOT NULL,
    subject text COLLATE "C" NOT NULL,
    expression text NOT NULL,
    options jsonb NOT NULL,
    layout jsonb NOT NULL,
    defined_at timestamptz NOT NULL,
    -- The rules that eligible() brings in, at any depth, as {name: version}, and the facts that they declare.
    uses jsonb,
    used_facts jsonb,
    PRIMARY KEY (program, name, version)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._eligibility_rules', '');

CREATE TABLE loyalty._purposes (
    program text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    options jsonb NOT NULL,
    PRIMARY KEY (program, name)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._purposes', '');

CREATE TABLE loyalty._bindings (
    program text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    rule text COLLATE "C" NOT NULL,
    options jsonb NOT NULL,
    -- The rule's subject and declared facts when the binding was made. resume_binding compares with them.
    subject text COLLATE "C" NOT NULL,
    facts jsonb NOT NULL,
    suspended_at timestamptz,
    PRIMARY KEY (program, name)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._bindings', '');

CREATE TABLE loyalty._logins (
    program text COLLATE "C" NOT NULL,
    login text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    PRIMARY KEY (program, login, subject)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._logins', '');

CREATE SEQUENCE loyalty._decision_ids;
SELECT pg_catalog.pg_extension_config_dump('loyalty._decision_ids', '');

CREATE TABLE loyalty._decisions (
    decision_id bigint NOT NULL DEFAULT pg_catalog.nextval('loyalty._decision_ids'),
    decided_at timestamptz NOT NULL,
    as_of date NOT NULL,
    rule_version integer NOT NULL,
    eligible boolean,
    needs_review boolean NOT NULL,
    program text COLLATE "C" NOT NULL,
    binding text COLLATE "C" NOT NULL,
    rule text COLLATE "C" NOT NULL,
    subject text COLLATE "C",
    actor text COLLATE "C",
    order_id text COLLATE "C",
    state text NOT NULL,
    reasons text[] NOT NULL,
    consistency text NOT NULL,
    caller_kind text NOT NULL,
    caller text COLLATE "C" NOT NULL,
    explanation jsonb,                  -- only under the binding's keep_explanation
    PRIMARY KEY (program, decision_id)
);
CREATE INDEX _decisions_by_subject ON loyalty._decisions (subject, program);
CREATE INDEX _decisions_by_order ON loyalty._decisions (order_id) WHERE order_id IS NOT NULL;
CREATE INDEX _decisions_by_time ON loyalty._decisions (decided_at);
SELECT pg_catalog.pg_extension_config_dump('loyalty._decisions', '');
