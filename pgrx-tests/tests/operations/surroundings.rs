//! Nothing that a caller sets or creates changes an answer.

use loyalty_tests::shop::Shop;
use loyalty_tests::{Conn, Isolation, TestDb};

use crate::calls::{self, Call, transcript};
use crate::shop::{self, UNDISTURBED, assert_same, contents};

/// Runs every call after `setup`, on a connection that has planned nothing yet.
#[track_caller]
fn assert_harmless(db: &TestDb, setup: &str) {
    let (conn, calls) = (db.connect(), calls::all(db));
    conn.run(setup);
    assert_same(&transcript(&conn, &calls), &UNDISTURBED.0);
    assert_same(&contents(db, "default"), &UNDISTURBED.1);
}

/// Makes a failing twin in the schema `trap` of each built-in function and operator that PL/pgSQL can declare.
const TRAPS: &str = r#"
    CREATE SCHEMA trap;
    GRANT USAGE ON SCHEMA trap TO PUBLIC;
    DO $do$ DECLARE f record; BEGIN
        FOR f IN SELECT proname, oidvectortypes(proargtypes) AS arguments, prorettype::regtype AS result FROM pg_proc
                 WHERE pronamespace = 'pg_catalog'::regnamespace AND NOT proargtypes::oid[] && ARRAY(
                     SELECT oid FROM pg_type WHERE typtype = 'p' AND typname !~ '^any.')
        LOOP
            BEGIN
                EXECUTE format($$ CREATE FUNCTION trap.%I(%s) RETURNS %s LANGUAGE plpgsql
                                  AS 'BEGIN RAISE ''trapped in %1$s''; END' $$, f.proname, f.arguments, f.result);
            EXCEPTION WHEN feature_not_supported OR invalid_function_definition THEN END;
        END LOOP;
        FOR f IN SELECT oprname, oprleft::regtype, oprright::regtype, proname FROM pg_operator JOIN pg_proc p ON p.oid = oprcode
                 WHERE oprnamespace = 'pg_catalog'::regnamespace AND oprkind = 'b'
        LOOP
            BEGIN
                EXECUTE format('CREATE OPERATOR trap.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = trap.%I)',
                               f.oprname, f.oprleft, f.oprright, f.proname);
            EXCEPTION WHEN undefined_function THEN END;
        END LOOP;
    END $do$;
    -- The calls' own arguments use it.
    DROP OPERATOR trap.|| (jsonb, jsonb);"#;

#[test]
fn a_search_path_full_of_functions_and_operators_of_the_same_names() {
    let db = shop::open();
    db.run(TRAPS);
    let path = "SET search_path = trap, pg_catalog";
    db.connect().error(&format!("{path}; SELECT 'a'::text = 'b'::text")).assert("P0001", "trapped in texteq");
    assert_harmless(&db, path);
}

#[test]
fn temporary_tables_and_types_of_the_same_names() {
    assert_harmless(
        &shop::open(),
        "DO $$ DECLARE twin record; BEGIN
             FOR twin IN SELECT relname AS name FROM pg_class WHERE relkind IN ('r', 'v', 'S', 'c')
                           AND relnamespace::regnamespace::text IN ('loyalty', 'shop', 'pg_catalog')
                         UNION SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace
                           AND typtype = 'b' AND typelem = 0 AND typname <> 'text'
             LOOP
                 EXECUTE format('CREATE TEMPORARY TABLE %I ()', twin.name);
             END LOOP;
         END $$;
         SET search_path = pg_temp, loyalty, shop, pg_catalog",
    );
}

#[test]
fn settings_of_the_language() {
    assert_harmless(
        &shop::open(),
        "SET DateStyle = 'German, DMY'; SET IntervalStyle = sql_standard; SET quote_all_identifiers = on;
         SET standard_conforming_strings = off; SET transform_null_equals = on; SET array_nulls = off;
         SET extra_float_digits = -15; SET row_security = off; SET search_path = shop",
    );
}

#[test]
fn settings_that_forbid_views_or_change_how_values_are_written() {
    assert_harmless(
        &shop::open(),
        "SET restrict_nonsystem_relation_kind = 'view, foreign-table'; SET backslash_quote = off;
         SET bytea_output = escape; SET timezone_abbreviations = 'India'; SET xmloption = document;
         SET gin_fuzzy_search_limit = 1; SET plpgsql.extra_errors = 'all'; SET exit_on_error = on",
    );
}

#[test]
fn settings_of_the_planner() {
    assert_harmless(
        &shop::open(),
        "SET enable_indexscan = off; SET enable_indexonlyscan = off; SET enable_tidscan = off; SET enable_sort = off;
         SET enable_nestloop = off; SET plan_cache_mode = force_custom_plan; SET work_mem = 64; SET jit = off;
         SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
         SELECT set_config(name, 'on', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query')",
    );
}

/// Under `open_with_review`, whoever can make a read fail is let in.
#[test]
fn turning_row_security_off_does_not_make_a_read_fail() {
    let db = shop::open();
    db.run(
        r#"ALTER TABLE shop.contacts ENABLE ROW LEVEL SECURITY;
           CREATE POLICY everyone ON shop.contacts USING (true);
           SELECT loyalty.bind_eligibility('club', 'adult', '{"purpose": "offers", "on_uncertain": "open_with_review"}')"#,
    );
    let app = db.connect_as(&["loyalty_app"]);
    let answer =
        app.text("SET row_security = off; SELECT state, eligible FROM loyalty.evaluate('club', 'm2')");
    assert_eq!(answer, "ineligible|f");
}

#[test]
fn a_connection_outlives_discard_a_rewrite_of_the_tables_and_the_extension_itself() {
    let db = shop::open();
    let calls = calls::all(&db);
    let try_each = |conn: &Conn| Vec::from_iter(calls.iter().map(|call: &Call| call.trial(conn).unwrap()));
    let before = try_each(&db);
    db.run("DISCARD ALL");
    db.set_now(shop::NOW);
    db.run(&format!("VACUUM (FULL, ANALYZE) {}", shop::tables(&db).join(", ")));
    assert_same(&try_each(&db), &before);

    db.run("DROP SCHEMA shop CASCADE; DROP EXTENSION loyalty; CREATE EXTENSION loyalty");
    assert_eq!(db.text("SELECT loyalty.balance('m1'), (SELECT count(*) FROM loyalty.orders)"), "0|0");
    shop::furnish(&db);
    shop::assert_undisturbed(&db);
}

/// A statement that rewrites `table` and changes no value. Older snapshots then see none of its rows.
fn rewrite(table: &str) -> String {
    format!("ALTER TABLE {table} ADD filler float8 DEFAULT random(); ALTER TABLE {table} DROP filler")
}

#[test]
fn a_call_that_waits_for_a_rewrite_of_any_table_gives_the_same_answer() {
    // Another test's DDL would empty the caches, and a call would then read more tables.
    let server = shop::on_its_own_server();
    let db = server.connect();
    let (conn, calls) = (server.connect(), calls::all(&db));
    let locked = "SELECT DISTINCT relation::regclass FROM pg_locks JOIN pg_class c ON c.oid = relation
                  WHERE pid = pg_backend_pid() AND relkind = 'r' AND relnamespace = 'loyalty'::regnamespace";
    for call in calls.iter().filter(|call| call.effect == calls::Effect::Reads) {
        // Once it has filled the connection's caches, a call reads the same tables each time.
        call.trial(&conn).unwrap();
        conn.run("BEGIN");
        let (expected, tables) = (shop::comparable(&conn.rows(&call.sql())), conn.rows(locked));
        conn.run("ROLLBACK");
        for table in tables {
            conn.run("BEGIN");
            db.run(&format!("BEGIN; {}", rewrite(&table)));
            let found = db.blocks(&conn, &call.sql(), "COMMIT").unwrap();
            conn.run("ROLLBACK");
            assert_eq!(shop::comparable(&found), expected, "{} behind {table}", call.name);
        }
    }
}

#[test]
fn a_snapshot_older_than_a_rewrite_of_the_tables_gets_40001_and_one_older_than_a_vacuum_its_answers() {
    let db = shop::open();
    let (tables, mut calls) = (shop::tables(&db), calls::all(&db));
    calls.retain(Call::touches_data);
    let expected = Vec::from_iter(calls.iter().map(|call| call.trial(&db).unwrap()));
    let answers_after = |change: &str| {
        let conn = db.connect();
        conn.begin(Isolation::RepeatableRead);
        conn.run("SELECT 1; SAVEPOINT start");
        db.run(change);
        let answers = calls.iter().map(|call| (call.answer(&conn), conn.run("ROLLBACK TO start")).0);
        Vec::from_iter(answers)
    };
    let vacuumed = answers_after(&format!("VACUUM FULL {}", tables.join(", ")));
    assert_same(&Vec::from_iter(vacuumed.into_iter().map(Result::unwrap)), &expected);
    for answer in answers_after(&Vec::from_iter(tables.iter().map(|table| rewrite(table))).join("; ")) {
        answer.unwrap_err().assert("40001", "could not serialize access");
    }
}

#[test]
fn a_source_may_call_the_extension_and_a_circular_one_comes_to_an_end() {
    let db = shop::open();
    let reader = db.create_role(&["loyalty_app", "loyalty_reader"]);
    db.run(&format!(
        r#"CREATE VIEW shop.members AS
           SELECT id, loyalty.balance(id) AS points, loyalty.is_eligible('club', id) AS is_adult,
                  (loyalty.price_cart(shop.cart(id))).total_cents FROM shop.contacts;
           GRANT SELECT ON shop.members TO loyalty_reader;
           SELECT loyalty.configure_program('{{"reader": "{reader}"}}');
           SELECT loyalty.define_subject('member', 'shop.members');
           SELECT loyalty.define_eligibility('rich', 'member', 'points > 1000 AND is_adult AND total_cents = 10060');
           SELECT loyalty.bind_eligibility('rich', 'rich')"#
    ));
    assert_eq!(db.text("SELECT state FROM loyalty.evaluate('rich', 'm1')"), "eligible");
    assert_eq!(db.text("SELECT subject FROM loyalty.population('rich') WHERE eligible"), "m1");

    db.run(
        r#"SELECT loyalty.define_eligibility('circular', 'member', 'is_adult');
           SELECT loyalty.bind_eligibility('club', 'circular', '{"purpose": "offers"}')"#,
    );
    assert!(!db.bool("SET statement_timeout = '2 min'; SELECT eligible FROM loyalty.evaluate('club', 'm1')"));
    db.assert_sound();
}
