-- Takes back the rights that objects get by default: PUBLIC's on functions, and whatever the
-- installing role's ALTER DEFAULT PRIVILEGES hands out.

DO $$
DECLARE
    stray record;
BEGIN
    FOR stray IN
        SELECT DISTINCT o.kind, o.name, a.grantee
        FROM (SELECT 'FUNCTION', oid::pg_catalog.regprocedure::text, proowner, proname,
                     coalesce(proacl, pg_catalog.acldefault('f', proowner)), false
              FROM pg_catalog.pg_proc WHERE pronamespace = 'loyalty'::pg_catalog.regnamespace
              UNION ALL
              SELECT 'TABLE', oid::pg_catalog.regclass::text, relowner, relname, relacl, pg_catalog.starts_with(relname, '_')
              FROM pg_catalog.pg_class WHERE relnamespace = 'loyalty'::pg_catalog.regnamespace
             ) o (kind, name, owner, short_name, rights, is_private),
             pg_catalog.aclexplode(o.rights) a
        WHERE a.grantee <> o.owner
          AND (o.is_private OR NOT pg_catalog.starts_with(pg_catalog.pg_get_userbyid(a.grantee), 'loyalty_'))
          AND NOT (a.grantee = 0 AND o.short_name IN ('process_buy_points', 'preview_cart', 'require'))
    LOOP
        EXECUTE pg_catalog.format('REVOKE ALL ON %s %s FROM %s', stray.kind, stray.name,
            CASE stray.grantee WHEN 0 THEN 'PUBLIC' ELSE stray.grantee::pg_catalog.regrole::text END);
    END LOOP;
END $$;
