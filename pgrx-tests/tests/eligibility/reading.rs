//! Reading the shop's tables: as whom, under which settings, and what a failure does.

use loyalty_tests::{json, jsonb};

use crate::shop::{Asking, ELIGIBLE, INELIGIBLE, Shop, batch, on_every_node, unknown};

/// Makes contacts a view whose column `probe` runs this PL/pgSQL, and binds `probed` to it.
fn probe(shop: &Shop, body: &str) {
    shop.run(&format!(
        "CREATE OR REPLACE FUNCTION crm.probe(id int) RETURNS boolean LANGUAGE plpgsql
         AS $$ BEGIN {body}; RETURN true; END $$;
         CREATE OR REPLACE VIEW crm.probed AS SELECT id, crm.probe(id) AS probe FROM crm.contacts
             WHERE id < 4;
         SELECT loyalty.define_subject('contact', 'crm.probed')"
    ));
    shop.rule("probed", "probe");
}

#[test]
fn scenario_04_a_failed_read_touches_only_the_entries_that_need_it() {
    let shop = Shop::new();
    let app = shop.system_that_writes();
    shop.rule("gold", "tier = 'gold'");
    let policy = json!({"on_uncertain": "open_with_review"});
    shop.rule_with(
        "housed",
        "facts.n > 0 AND EXISTS (SELECT FROM addresses)",
        json!({"facts": {"n": "integer"}}),
        policy,
    );
    shop.run("REVOKE SELECT ON crm.addresses FROM loyalty_reader");

    app.run("BEGIN; INSERT INTO crm.contacts (id) VALUES (5)");
    let requests = json!([{"binding": "housed", "subject": 1}, {"binding": "gold", "subject": 1}]);
    assert_eq!(
        app.rows(&batch("state, eligible, reasons", requests)),
        ["indeterminate|t|{read_failed}", "eligible|t|{}"]
    );
    assert_eq!(app.everyone("'housed'"), vec![unknown("read_failed"); 4]);
    app.run("COMMIT");
    assert_eq!((shop.int("SELECT count(*) FROM crm.contacts"), shop.recorded()), (5, 2));

    shop.run("REVOKE SELECT ON crm.contacts FROM loyalty_reader");
    app.error("SELECT loyalty.population('gold')").assert("55000", "read_failed");
}

#[test]
fn scenario_04_a_cancel_a_timeout_and_a_conflict_still_raise() {
    let shop = Shop::new();
    let app = shop.system();
    let questions = ["SELECT loyalty.evaluate('probed', '1')", "SELECT loyalty.population('probed')"];
    for code in ["40001", "40P01"] {
        probe(&shop, &format!("RAISE 'conflict' USING ERRCODE = '{code}'"));
        for question in questions {
            app.error(question).assert(code, "conflict");
        }
    }
    probe(&shop, "PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(60)");
    shop.run("ALTER FUNCTION crm.probe SECURITY DEFINER");
    for question in questions {
        app.error(question).assert("57014", "user request");
    }

    let locker = shop.connect();
    locker.run("BEGIN; LOCK crm.contacts");
    for (setting, code) in [("statement_timeout", "57014"), ("lock_timeout", "55P03")] {
        for question in questions {
            app.error(&format!("SET LOCAL {setting} = 50; {question}")).assert(code, "timeout");
        }
    }
    assert_eq!(
        app.text("SELECT current_user = session_user, current_setting('transaction_read_only')"),
        "t|off"
    );
}

#[test]
fn a_want_of_resources_is_raised_and_lets_nobody_through() {
    let shop = Shop::new();
    for setting in ["work_mem = '64kB'", "temp_file_limit = '100kB'", "max_stack_depth = '500kB'"] {
        on_every_node(&shop, &format!("ALTER DATABASE {} SET {setting}", shop.name()));
    }
    let conn = shop.connect();
    for (body, sqlstate, words) in [
        ("PERFORM count(*) FROM generate_series(1, 100000)", "53400", "temp_file_limit"),
        ("PERFORM crm.probe(id)", "54001", "stack depth"),
        ("PERFORM repeat('ab', 1000000000)", "54000", "too large"),
        ("PERFORM array_fill(id, '{200000000}')", "54000", "array size"),
    ] {
        probe(&shop, body);
        for question in ["SELECT loyalty.is_eligible('probed', '1')", "SELECT loyalty.population('probed')"] {
            conn.error(question).assert(sqlstate, words);
        }
    }
    probe(&shop, "RAISE 'another server is full' USING ERRCODE = '53300'");
    assert_eq!(shop.ask("'probed', '1'"), unknown("read_failed"));
}

#[test]
fn a_source_cannot_swallow_the_callers_timeout_but_may_handle_a_lock_timeout() {
    let shop = Shop::new();
    probe(&shop, "BEGIN PERFORM pg_sleep(60); EXCEPTION WHEN query_canceled THEN END");
    shop.error("SET LOCAL statement_timeout = 300; SELECT loyalty.is_eligible('probed', '1')")
        .assert("57014", "canceling");

    probe(&shop, "BEGIN PERFORM FROM crm.addresses; EXCEPTION WHEN lock_not_available THEN END");
    let locker = shop.connect();
    locker.run("BEGIN; LOCK crm.addresses");
    assert!(shop.bool("SET LOCAL lock_timeout = 20; SELECT loyalty.is_eligible('probed', '1')"));
}

#[test]
fn one_unreadable_subject_fails_alone_in_a_population_too() {
    let shop = Shop::new();
    probe(&shop, "IF id = 2 THEN RAISE 'no'; END IF");
    // Listing the ids alone would still call a volatile function.
    shop.run("ALTER FUNCTION crm.probe STABLE");
    assert_eq!(shop.everyone("'probed'"), [ELIGIBLE, &unknown("read_failed"), ELIGIBLE]);
}

#[test]
fn postgresqls_error_text_never_reaches_the_caller() {
    let shop = Shop::new();
    probe(&shop, "RAISE WARNING 'secret'; RAISE 'secret' USING DETAIL = 'secret', ERRCODE = '22012'");
    shop.run("SET client_min_messages = debug5; SET debug_print_plan = on");
    for level in ["none", "reasons", "portal", "admin", "full"] {
        let decision =
            shop.text(&format!("SELECT loyalty.evaluate('probed', '1', explanation => '{level}')"));
        assert!(
            !decision.contains("secret") && decision.contains("22012") == ["admin", "full"].contains(&level),
            "{decision}"
        );
    }
    assert!(!shop.take_notices().concat().contains("secret"));
}

#[test]
fn scenario_14_sources_are_read_as_the_reader() {
    let shop = Shop::new();
    let callers = [shop.system(), shop.connect()];
    let answers = || callers.each_ref().map(|caller| caller.ask("'probed', '1'"));
    probe(
        &shop,
        "ASSERT current_user = 'loyalty_reader' AND current_setting('search_path') = 'pg_catalog, pg_temp'",
    );
    assert_eq!(answers(), [ELIGIBLE; 2]);
    shop.run("REVOKE SELECT ON crm.probed FROM loyalty_reader");
    assert_eq!(answers(), ["read_failed"; 2].map(unknown));

    let reporting = loyalty_tests::unique_name("reporting");
    shop.run(&format!(
        "CREATE ROLE {reporting} ROLE loyalty_reader; GRANT SELECT ON crm.probed TO {reporting}"
    ));
    assert_eq!(answers(), [ELIGIBLE; 2]);
}

#[test]
fn scenario_14_whatever_a_source_tries_to_change_fails_or_is_undone() {
    let shop = Shop::new();
    shop.run(
        "CREATE TABLE crm.loot (n int); CREATE SEQUENCE crm.ids;
         GRANT ALL ON crm.loot, crm.ids TO loyalty_reader",
    );
    // A superuser's rights must not reach the source either.
    for caller in [shop.system(), shop.connect()] {
        caller.run("PREPARE mine AS SELECT 'mine'");
        for attempt in [
            "INSERT INTO crm.loot VALUES (1)",
            "PERFORM nextval('crm.ids')",
            "CREATE TEMP TABLE planted ()",
            "SET transaction_read_only = off; INSERT INTO crm.loot VALUES (1)",
            "RESET ROLE",
            "SET SESSION AUTHORIZATION postgres",
            "EXECUTE 'DEALLOCATE mine'",
            "PERFORM FROM loyalty._bindings",
        ] {
            probe(&shop, attempt);
            assert_eq!(caller.ask("'probed', '1'"), unknown("read_failed"), "{attempt}");
        }
        probe(&shop, "PERFORM set_config('work_mem', '77MB', false), pg_notify('news', 'x')");
        assert_eq!(caller.ask("'probed', '1'"), ELIGIBLE);
        assert_ne!(caller.text("SHOW work_mem"), "77MB");
        assert_eq!(
            (shop.int("SELECT count(*) FROM crm.loot"), caller.text("EXECUTE mine").as_str()),
            (0, "mine")
        );
    }
}

#[test]
fn a_program_may_have_its_own_reader() {
    let shop = Shop::new();
    shop.rule("gold", "tier = 'gold'");
    assert_eq!(shop.ask("'gold', '1'"), ELIGIBLE);
    let reader = shop.create_role(&[]);
    shop.run(&format!("SELECT loyalty.configure_program({})", jsonb(json!({"reader": reader}))));
    assert_eq!(shop.ask("'gold', '1'"), unknown("read_failed"));
    shop.run(&format!("GRANT USAGE ON SCHEMA crm TO {reader}; GRANT SELECT ON crm.contacts TO {reader}"));
    shop.run("ALTER TABLE crm.contacts ENABLE ROW LEVEL SECURITY");
    shop.run(&format!("CREATE POLICY few ON crm.contacts TO {reader} USING (id = 2)"));
    shop.run("SET row_security = off");
    assert_eq!(
        [shop.ask("'gold', '1'"), shop.ask("'gold', '2'")],
        [&unknown("subject_not_found"), INELIGIBLE]
    );
}

#[test]
fn a_reader_that_has_been_dropped_gives_read_failed() {
    let shop = Shop::new();
    shop.rule("gold", "tier = 'gold'");
    let reader = shop.create_role(&["loyalty_reader"]);
    shop.run(&format!("SELECT loyalty.configure_program({})", jsonb(json!({"reader": reader}))));
    assert_eq!(shop.ask("'gold', '2'"), INELIGIBLE);
    shop.run(&format!("DROP OWNED BY {reader}; DROP ROLE {reader}"));
    assert_eq!(shop.ask("'gold', '2'"), unknown("read_failed"));
}

#[test]
fn a_definer_must_be_able_to_read_the_sources_themself() {
    let shop = Shop::new();
    let admin = shop.create_role(&["loyalty_admin"]);
    let conn = shop.login(&admin);
    let define = r#"SELECT loyalty.define_subject('mine', 'crm.contacts',
        '{"collections": {"addresses": {"source": "crm.addresses", "key": "contact_id"}}}')"#;
    shop.run(&format!("GRANT USAGE ON SCHEMA crm TO {admin}"));
    for table in ["contacts", "addresses"] {
        conn.error(define).assert("42501", table);
        shop.run(&format!("GRANT SELECT ON crm.{table} TO {admin}"));
    }
    conn.run(define);
    conn.error(r#"SELECT loyalty.define_subject('roles', 'pg_authid', '{"id": "rolname"}')"#)
        .assert("42501", "pg_authid");
}

#[test]
fn the_callers_search_path_and_settings_change_nothing() {
    let shop = Shop::new();
    shop.rule("gold", "lower(tier) = 'gold' AND joined_at + INTERVAL '-1 day 2 hours' = '2026-05-31 05:00'");
    let conn = shop.connect();
    conn.run(
        "CREATE FUNCTION public.lower(text) RETURNS text LANGUAGE sql AS $$ SELECT 'lead' $$;
         CREATE FUNCTION public.never(text, text) RETURNS boolean LANGUAGE sql AS 'SELECT false';
         CREATE OPERATOR public.= (LEFTARG = text, RIGHTARG = text, FUNCTION = public.never);
         CREATE TEMP TABLE contacts (); CREATE DOMAIN pg_temp.text AS int;
         SET search_path = pg_temp, public, pg_catalog; SET IntervalStyle = sql_standard",
    );
    assert_eq!(conn.ask("'gold', '1'"), ELIGIBLE);
    assert_eq!(conn.text("SHOW search_path"), "pg_temp, public, pg_catalog");
}

#[test]
fn an_id_that_names_two_rows_gives_no_answer() {
    let shop = Shop::new();
    shop.run(r#"SELECT loyalty.define_subject('contact', 'crm.addresses', '{"id": "contact_id"}')"#);
    shop.rule("us", "country = 'US'");
    assert_eq!(shop.ask("'us', '1'"), unknown("read_failed"));
}
