-- Running on Citus. src/pg/cluster/README.md says how it works.

-- The one function that Citus distributes. A call reaches another node in a statement that selects from it.
CREATE FUNCTION loyalty._enter(key text, context text[]) RETURNS void
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_enter';
GRANT EXECUTE ON FUNCTION loyalty._enter TO PUBLIC;

CREATE FUNCTION loyalty._plan_view_rows(request internal) RETURNS internal
LANGUAGE c AS 'MODULE_PATHNAME', 'loyalty_plan_view_rows';

-- A public view's rows from every shard, for a caller who may read that view.
CREATE FUNCTION loyalty._view_rows(shape anyelement, VARIADIC key_and_conditions "any") RETURNS SETOF anyelement
LANGUAGE c STABLE ROWS 100000 SUPPORT loyalty._plan_view_rows AS 'MODULE_PATHNAME', 'loyalty_view_rows';
GRANT EXECUTE ON FUNCTION loyalty._view_rows TO PUBLIC;

-- Gives this node every 1,024th id, from beyond `last_ids`, which has the last value of each of the coordinator's
-- sequences. The node's group says which ids those are, so no two nodes have the same.
CREATE FUNCTION loyalty._prepare_sequences(last_ids jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    step CONSTANT int := 1024;
    first_id CONSTANT int := (SELECT groupid + 1 FROM pg_dist_local_group);
    is_distributed CONSTANT boolean := 'loyalty._programs'::regclass IN (SELECT logicalrelid FROM pg_dist_partition);
    s record;
BEGIN
    IF first_id > step THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('this node is in group %s, and loyalty allows groups up to %s', first_id - 1, step - 1);
    END IF;
    FOR s IN
        SELECT seqrelid::regclass AS name, sign(seqincrement)::int AS sign,
               greatest(abs(pg_sequence_last_value(seqrelid)), abs((last_ids ->> seqrelid::regclass::text)::bigint), 1) AS last_id
        FROM pg_extension e JOIN pg_sequence ON seqrelid = ANY (e.extconfig)
        -- Setting a sequence that is in use could take it back.
        WHERE e.extname = 'loyalty' AND NOT (is_distributed AND abs(seqincrement) = step)
    LOOP
        EXECUTE format('ALTER SEQUENCE %s INCREMENT %s NO MINVALUE NO MAXVALUE START %s RESTART',
                       s.name, s.sign * step, s.sign * first_id);
        PERFORM setval(s.name, s.sign * (s.last_id + ((first_id - s.last_id) % step + step) % step));
    END LOOP;
END $$;

-- Keeps each public view's definition as the view _plain_<name>, and has the public view read that on the shards.
CREATE FUNCTION loyalty._prepare_views() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    public_views CONSTANT oid[] := ARRAY(
        SELECT c.oid FROM pg_class c JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e')
        WHERE c.relnamespace = 'loyalty'::regnamespace AND c.relkind = 'v' AND NOT starts_with(c.relname, '_'));
    any_name CONSTANT text := (SELECT '\mloyalty\.(' || string_agg(relname, '|') || ')\M' FROM pg_class WHERE oid = ANY (public_views));
    -- At first these are all of them, and later those that an update has added or replaced.
    unprepared CONSTANT oid[] := ARRAY(
        SELECT oid FROM unnest(public_views) oid WHERE strpos(pg_get_viewdef(oid), 'loyalty._view_rows(') = 0);
    prefix text;
    v record;
BEGIN
    -- Where one view reads another, its copy is to read the other's copy, which exists only after the first round.
    FOREACH prefix IN ARRAY ARRAY['loyalty.', 'loyalty._plain_'] LOOP
        FOR v IN SELECT oid, relname, reloptions FROM pg_class WHERE oid = ANY (unprepared) LOOP
            EXECUTE format('CREATE OR REPLACE VIEW loyalty.%I %s AS %s', '_plain_' || v.relname,
                           'WITH (' || array_to_string(v.reloptions, ', ') || ')',
                           regexp_replace(pg_get_viewdef(v.oid), any_name, prefix || '\1', 'g'));
        END LOOP;
    END LOOP;
    FOR v IN SELECT relname FROM pg_class WHERE oid = ANY (unprepared) LOOP
        EXECUTE format('CREATE OR REPLACE VIEW loyalty.%I AS SELECT * FROM loyalty._view_rows(NULL::loyalty.%I, NULL::text)',
                       v.relname, '_plain_' || v.relname);
    END LOOP;
END $$;

-- Does on one node what Citus does not do for an extension's objects. What has been done before is left as it is.
CREATE FUNCTION loyalty._prepare_node(shared_secret text, last_ids jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    propagates CONSTANT text := current_setting('citus.enable_ddl_propagation');
    made record;
BEGIN
    PERFORM set_config('citus.enable_ddl_propagation', 'off', true);
    PERFORM loyalty._prepare_sequences(last_ids), loyalty._prepare_views();
    IF to_regclass('loyalty._cluster_secret') IS NULL THEN
        CREATE TABLE loyalty._cluster_secret (secret text PRIMARY KEY);
    END IF;
    DELETE FROM loyalty._cluster_secret WHERE secret <> shared_secret;
    INSERT INTO loyalty._cluster_secret VALUES (shared_secret) ON CONFLICT DO NOTHING;
    -- What was just made goes when the extension is dropped, and keeps no right that it got by default.
    FOR made IN
        SELECT c.oid::regclass AS name, CASE c.relkind WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END AS kind,
               (SELECT string_agg(DISTINCT coalesce(nullif(a.grantee, 0)::regrole::text, 'PUBLIC'), ', ')
                FROM aclexplode(c.relacl) a WHERE a.grantee <> c.relowner) AS grantees
        FROM pg_class c
        WHERE c.relnamespace = 'loyalty'::regnamespace AND (starts_with(c.relname, '_plain_') OR c.relname = '_cluster_secret')
          AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e'))
    LOOP
        IF made.grantees IS NOT NULL THEN
            EXECUTE format('REVOKE ALL ON %s FROM %s', made.name, made.grantees);
        END IF;
        EXECUTE format('ALTER EXTENSION loyalty ADD %s %s', made.kind, made.name);
    END LOOP;
    PERFORM set_config('citus.enable_ddl_propagation', propagates, true);
END $$;

-- Warns of each table, view and function that eligibility reads, and that the workers will not have.
CREATE FUNCTION loyalty._warn_of_local_sources() RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source text;
BEGIN
    FOR source IN
        SELECT name FROM (
            SELECT name, 'pg_class'::regclass, to_regclass(name)::oid
            FROM (SELECT s.source FROM loyalty._subjects s
                  UNION SELECT jsonb_path_query(s.options, '$.collections.*.source') #>> '{}' FROM loyalty._subjects s) t (name)
            UNION SELECT function, 'pg_proc'::regclass, to_regprocedure(function || '(text[])') FROM loyalty._providers
        ) sources (name, catalog, oid)
        WHERE (catalog, oid) NOT IN (SELECT classid, objid FROM pg_dist_object) ORDER BY name
    LOOP
        RAISE WARNING 'eligibility reads %, which only the coordinator has', source USING
            HINT = 'A call that reads it will fail until it is a reference table, or is distributed beside loyalty''s tables.';
    END LOOP;
END $$;

-- Refuses what would fail only later, or halfway.
CREATE FUNCTION loyalty._check_cluster(colocate_with regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this database does not have Citus', DETAIL = 'not_configured',
            HINT = 'Add citus to shared_preload_libraries, and run CREATE EXTENSION citus.';
    END IF;
    IF NOT citus_is_coordinator() THEN
        RAISE feature_not_supported USING MESSAGE = 'loyalty.distribute must be called on the coordinator';
    END IF;
    IF colocate_with IS NULL THEN
        RETURN;
    END IF;
    IF NOT EXISTS (SELECT FROM pg_dist_partition p JOIN pg_attribute a ON a.attrelid = p.logicalrelid
                   WHERE p.logicalrelid = colocate_with AND p.partmethod = 'h' AND p.repmodel = 's'
                     AND a.attname = column_to_column_name(p.logicalrelid, p.partkey)
                     AND a.atttypid = 'text'::regtype AND a.attcollation = '"C"'::regcollation) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('colocate_with %s must be distributed by a column of type text COLLATE "C", '
                             'with one copy of each shard', colocate_with),
            HINT = 'That column holds the program. Citus colocates only columns of one type and collation.';
    END IF;
    IF (SELECT count(DISTINCT colocationid) FROM pg_dist_partition
        WHERE logicalrelid IN (colocate_with, 'loyalty._programs'::regclass)) > 1 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('loyalty is already distributed, and is not colocated with %s', colocate_with),
            HINT = format('Call alter_distributed_table(%L, colocate_with => ''loyalty._programs'').', colocate_with);
    END IF;
END $$;

-- A call takes a shard's columns by their places in the node's own table. A column that was added to the coordinator's
-- table, before the extension's last update, has put those out of step even if it has been dropped since.
CREATE FUNCTION loyalty._check_columns(tables regclass[]) RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    listing CONSTANT text := format(
        'SELECT jsonb_agg(jsonb_build_array(attrelid::regclass::text, attnum, attname)) FROM pg_attribute
         WHERE attrelid = ANY (%L::regclass[]) AND attnum > 0 AND NOT attisdropped', tables);
    workers CONSTANT jsonb := (SELECT result FROM run_command_on_workers(listing) WHERE success LIMIT 1);
    odd_table regclass;
BEGIN
    SELECT attrelid INTO odd_table
    FROM (SELECT *, row_number() OVER (PARTITION BY attrelid ORDER BY attnum) AS place FROM pg_attribute
          WHERE attrelid = ANY (tables) AND attnum > 0 AND NOT attisdropped) a
    WHERE attnum <> place
       OR NOT EXISTS (SELECT FROM jsonb_array_elements(workers) c
                      WHERE to_regclass(c ->> 0) = attrelid AND (c ->> 1)::int = attnum AND c ->> 2 = attname)
          AND workers IS NOT NULL;
    IF FOUND THEN
        RAISE feature_not_supported USING
            MESSAGE = format('%s has or had a column that is not the extension''s, and cannot be distributed', odd_table),
            HINT = 'Drop the column. If that is not enough, dump and restore the database.';
    END IF;
END $$;

CREATE FUNCTION loyalty.distribute(colocate_with regclass DEFAULT NULL) RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    version CONSTANT text := (SELECT extversion FROM pg_extension WHERE extname = 'loyalty');
    shared_secret text := gen_random_uuid()::text || gen_random_uuid();
    last_ids jsonb;
    object record;
    tables regclass[];
BEGIN
    IF NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
        RAISE insufficient_privilege USING MESSAGE = 'only a superuser may call loyalty.distribute';
    END IF;
    PERFORM loyalty._check_cluster(colocate_with);
    -- The others are colocated with _programs, so it comes first.
    tables := ARRAY(SELECT c.oid FROM pg_extension e JOIN pg_class c ON c.oid = ANY (e.extconfig)
                    WHERE e.extname = 'loyalty' AND c.relkind = 'r'
                      AND NOT EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = c.oid AND partmethod = 'h')
                    ORDER BY c.relname <> '_programs', c.relname);
    IF 'loyalty._programs'::regclass = ANY (tables) THEN
        -- A report locks its view and then _programs, and every call locks _programs before it decides where to run.
        -- Giving a view to its own owner locks the view alone.
        FOR object IN SELECT oid::regclass AS name, relowner::regrole AS owner FROM pg_class
                      WHERE relnamespace = 'loyalty'::regnamespace AND relkind = 'v' AND NOT starts_with(relname, '_') LOOP
            EXECUTE format('ALTER VIEW %s OWNER TO %s', object.name, object.owner);
        END LOOP;
        LOCK TABLE loyalty._programs;
        PERFORM loyalty._warn_of_local_sources();
    END IF;
    IF to_regclass('loyalty._cluster_secret') IS NOT NULL THEN
        shared_secret := coalesce((SELECT secret FROM loyalty._cluster_secret), shared_secret);
    END IF;
    last_ids := (SELECT jsonb_object_agg(s.seqrelid::regclass::text, pg_sequence_last_value(s.seqrelid))
                 FROM pg_extension e JOIN pg_sequence s ON s.seqrelid = ANY (e.extconfig) WHERE e.extname = 'loyalty');
    -- Each worker commits this by itself. If the rest fails, a prepared worker does no harm.
    FOR object IN
        SELECT * FROM run_command_on_workers(format('DO %L', format(
            'BEGIN
                 SET LOCAL lock_timeout = ''20s'';
                 SET LOCAL citus.enable_ddl_propagation = off;
                 CREATE EXTENSION IF NOT EXISTS loyalty VERSION %L;
                 PERFORM loyalty._prepare_node(%L, %L);
             END', version, shared_secret, last_ids)))
        WHERE NOT success
    LOOP
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('loyalty could not be set up on node %s:%s', object.nodename, object.nodeport),
            DETAIL = 'not_configured: ' || object.result,
            HINT = format('Every node needs the files of loyalty %s. Call distribute in a transaction of its own.', version);
    END LOOP;
    PERFORM loyalty._prepare_node(shared_secret, last_ids);
    IF tables = '{}' THEN
        RETURN;
    END IF;
    PERFORM loyalty._check_columns(tables);
    -- A call writes to its shard directly, so a second copy would never hear of it.
    SET LOCAL citus.shard_replication_factor = 1;
    SET LOCAL citus.multi_shard_modify_mode = sequential;
    FOR object IN SELECT unnest(tables) AS name LOOP
        PERFORM create_distributed_table(object.name, 'program', colocate_with => CASE
            WHEN object.name = 'loyalty._programs'::regclass THEN coalesce(colocate_with::text, 'default')
            ELSE 'loyalty._programs' END);
        PERFORM truncate_local_data_after_distributing_table(object.name);
    END LOOP;
    PERFORM create_distributed_function('loyalty._enter(text, text[])', 'key', colocate_with => 'loyalty._programs',
                                        force_delegation => true);
END $$;
COMMENT ON FUNCTION loyalty.distribute IS
    'Spreads the programs over the workers of a Citus cluster, each beside its rows of the table colocate_with.';
