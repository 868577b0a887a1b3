-- Takes back the rights that objects get by default: PUBLIC's on functions, and whatever the
-- installing role's ALTER DEFAULT PRIVILEGES hands out.

DO $$
DECLARE
    readers CONSTANT oid[] := '{loyalty_report, loyalty_admin}'::regrole[];
    callers CONSTANT oid[] := readers || '{loyalty_app, loyalty_console, loyalty_portal}'::regrole[]::oid[];
    -- The private ones run as whoever reads a view or makes a call, which they may do through a grant of the user's own.
    for_everyone CONSTANT name[] :=
        '{process_buy_points, preview_cart, require, _is_visible, _short_series, _is_code_used, _enter, _view_rows}';
    stray record;
BEGIN
    -- These could not be told from the grants that belong.
    FOR stray IN
        SELECT a.grantee::regrole FROM pg_default_acl d, aclexplode(d.defaclacl) a
        WHERE d.defaclobjtype = 'f' AND a.grantee = ANY (callers) AND pg_get_userbyid(d.defaclrole) = current_user
          AND d.defaclnamespace IN (0, 'loyalty'::regnamespace)
    LOOP
        RAISE insufficient_privilege USING
            MESSAGE = format('default privileges would let %s call every function of loyalty', stray.grantee),
            HINT = 'Limit that ALTER DEFAULT PRIVILEGES to your own schemas with IN SCHEMA.';
    END LOOP;

    FOR stray IN
        SELECT o.name, a.privilege_type,
               CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END AS grantee,
               CASE WHEN a.privilege_type = o.privilege AND a.grantee = ANY (o.holders) THEN 'GRANT OPTION FOR' END AS part
        FROM (SELECT 'FUNCTION ' || oid::regprocedure::text, pronamespace, proowner,
                     coalesce(proacl, acldefault('f', proowner)), 'EXECUTE',
                     callers || CASE WHEN proname = ANY (for_everyone) THEN 0::oid END
              FROM pg_proc
              UNION ALL
              SELECT 'TABLE ' || oid::regclass::text, relnamespace, relowner, relacl, 'SELECT',
                     CASE WHEN NOT starts_with(relname, '_') THEN readers END
              FROM pg_class
              UNION ALL
              SELECT 'SCHEMA loyalty', oid, nspowner, nspacl, NULL, NULL FROM pg_namespace
             ) o (name, schema, owner, rights, privilege, holders),
             aclexplode(o.rights) a
        WHERE o.schema = 'loyalty'::regnamespace AND a.grantee <> o.owner
          AND (a.is_grantable OR (a.privilege_type = o.privilege AND a.grantee = ANY (o.holders)) IS NOT TRUE)
    LOOP
        EXECUTE format('REVOKE %s %s ON %s FROM %s CASCADE', stray.part, stray.privilege_type, stray.name, stray.grantee);
    END LOOP;
END $$;

GRANT USAGE ON SCHEMA loyalty TO PUBLIC;
