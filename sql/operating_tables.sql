-- What admins changed.

CREATE SEQUENCE loyalty._change_ids;
SELECT pg_catalog.pg_extension_config_dump('loyalty._change_ids', '');

-- A member's id is only ever in `member`, or under the key "member" of `before` or `after`.
CREATE TABLE loyalty._admin_changes (
    change_id bigint NOT NULL DEFAULT pg_catalog.nextval('loyalty._change_ids'),
    changed_at timestamptz NOT NULL,
    program text COLLATE "C" NOT NULL,
    changed_by text COLLATE "C" NOT NULL,
    actor text COLLATE "C",
    kind text COLLATE "C" NOT NULL,     -- the function's name
    name text COLLATE "C",              -- what was changed, unless that is a member or a list of codes
    member text COLLATE "C",
    before jsonb,
    after jsonb,
    PRIMARY KEY (program, change_id)
);
SELECT pg_catalog.pg_extension_config_dump('loyalty._admin_changes', '');
