//! Who may call and read what, and as whom a user's own code runs.

use loyalty_tests::{Conn, TestDb};

use crate::calls::{self, Call, transcript};
use crate::shop::{self, UNDISTURBED, assert_same, contents, exact_contents};

const ROLES: [&str; 6] = ["app", "report", "admin", "console", "portal", "reader"];

/// `loyalty_report` and `loyalty_admin` may read these. Nobody may do anything else to any relation.
const VIEWS: [&str; 27] = [
    "balances",
    "bindings",
    "changes",
    "circuits",
    "codes",
    "decisions",
    "discount_movements",
    "eligibility_rules",
    "holds",
    "ledger",
    "logins",
    "lots",
    "order_lines",
    "order_movements",
    "orders",
    "price_rules",
    "program_versions",
    "programs",
    "providers",
    "purchases",
    "purposes",
    "queues",
    "refunds",
    "reservations",
    "rule_applications",
    "status_grants",
    "subjects",
];

fn may_call(role: &str, call: &Call) -> bool {
    call.roles.contains(&role) || call.roles.contains(&"public")
}

/// Every right that anyone but the owner has on the schema or on anything in it.
pub fn assert_grants_are_as_listed(conn: &Conn) {
    let mut expected =
        ["USAGE on schema to public", "EXECUTE on _short_series to public"].map(String::from).to_vec();
    expected.extend(calls::BETWEEN_NODES.map(|name| format!("EXECUTE on {name} to public")));
    for call in calls::all(conn) {
        let roles = if may_call("public", &call) { vec!["public"] } else { call.roles };
        expected.extend(roles.iter().map(|role| format!("EXECUTE on {} to {role}", call.name)));
    }
    for view in VIEWS {
        expected.extend(["report", "admin"].map(|role| format!("SELECT on {view} to {role}")));
    }
    expected.sort();
    let mut found = conn.rows(
        "SELECT DISTINCT format('%s%s on %s to %s', privilege_type, CASE WHEN is_grantable THEN '*' END, name,
                    CASE grantee WHEN 0 THEN 'public' ELSE replace(grantee::regrole::text, 'loyalty_', '') END)
         FROM (SELECT proname, proowner, coalesce(proacl, acldefault('f', proowner)), pronamespace FROM pg_proc
               UNION ALL SELECT relname, relowner, relacl, relnamespace FROM pg_class
               UNION ALL SELECT attname, relowner, attacl, relnamespace FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
               UNION ALL SELECT 'schema', nspowner, nspacl, oid FROM pg_namespace) o (name, owner, rights, schema),
              aclexplode(rights)
         WHERE schema = 'loyalty'::regnamespace AND grantee <> owner",
    );
    found.sort();
    assert_same(&found, &expected);
}

#[test]
fn the_grants_are_exactly_those_listed() {
    let db = TestDb::new();
    assert_grants_are_as_listed(&db);
    assert_eq!(shop::views(&db), VIEWS);
}

#[test]
fn the_roles_cannot_log_in_and_hold_nothing_else() {
    // Other tests grant to the roles of the server that they share.
    let cluster = loyalty_tests::Cluster::new();
    let db = cluster.connect();
    db.run("CREATE EXTENSION loyalty");
    for role in ROLES {
        let has = db.text(&format!(
            "SELECT rolcanlogin OR rolsuper OR rolcreaterole OR rolcreatedb OR rolreplication OR rolbypassrls,
                    EXISTS (SELECT FROM pg_auth_members WHERE member = r.oid)
             FROM pg_roles r WHERE rolname = 'loyalty_{role}'"
        ));
        assert_eq!(has, "f|f", "{role}");
    }
}

#[test]
fn each_role_can_really_do_what_is_listed_and_nothing_else() {
    let db = shop::open();
    let (staff, calls) = (db.create_role(&[]), calls::all(&db));
    db.run(&format!(
        r#"SELECT loyalty.define_purpose('offers', '{{"callers": ["system", "console", "portal"], "role": "{staff}"}}')"#
    ));
    for role in ROLES.into_iter().chain(["public"]) {
        let own = format!("loyalty_{role}");
        let conn = if role == "public" { db.connect_as(&[]) } else { db.connect_as(&[&own, &staff]) };
        db.run(&format!(
            "SELECT loyalty.link_login('{}', 'contact', 'm1')",
            conn.text("SELECT current_user")
        ));
        for call in &calls {
            let expected = if may_call(role, call) { Ok(()) } else { Err("42501") };
            let outcome = call.trial(&conn);
            let found = outcome.as_ref().map(drop).map_err(|error| error.code.as_str());
            assert_eq!(found, expected, "{role} calls {}: {outcome:?}", call.name);
        }
        for view in VIEWS {
            let read = conn.try_run(&format!("TABLE loyalty.{view}")).map_err(|error| error.code);
            let expected = if ["report", "admin"].contains(&role) { Ok(()) } else { Err("42501".into()) };
            assert_eq!(read, expected, "{role} reads {view}");
        }
        for table in shop::tables(&db) {
            conn.error(&format!("TABLE {table}")).assert("42501", "permission denied");
            conn.error(&format!("DELETE FROM {table}")).assert("42501", "permission denied");
        }
    }
}

#[test]
fn two_programs_with_the_same_names_and_keys_share_nothing() {
    let db = shop::open();
    shop::add_program(&db, "outlet");
    let (calls, untouched) = (calls::all(&db), exact_contents(&db, "default"));
    let at_the_outlet = Vec::from_iter(calls.iter().map(|call| call.in_program("outlet")));
    assert_same(&transcript(&db, &at_the_outlet), &UNDISTURBED.0);
    assert_same(&contents(&db, "outlet"), &UNDISTURBED.1);
    assert_same(&exact_contents(&db, "default"), &untouched);
    shop::assert_undisturbed(&db);
}

#[test]
fn a_program_with_roles_is_closed_and_invisible_to_every_other_role() {
    let db = shop::open();
    shop::add_program(&db, "outlet");
    let staff = db.create_role(&[]);
    db.run(&format!(r#"SELECT loyalty.configure_program('{{"roles": ["{staff}"]}}', 'outlet')"#));
    let (insider, outsider) = (db.connect_as(&["loyalty_admin", &staff]), db.connect_as(&["loyalty_admin"]));

    for call in calls::all(&db).iter().filter(|call| call.touches_data()) {
        let call = call.in_program("outlet");
        call.trial(&insider).unwrap();
        call.trial(&outsider).expect_err(call.name).assert("42501", "may not use program \"outlet\"");
    }
    outsider.run(
        "CREATE FUNCTION pg_temp.peek(program text) RETURNS boolean LANGUAGE plpgsql COST 0.0001
         AS $$ BEGIN ASSERT program <> 'outlet'; RETURN true; END $$",
    );
    for view in VIEWS {
        let programs = format!("SELECT DISTINCT program FROM loyalty.{view}");
        assert_eq!(insider.rows(&format!("{programs} ORDER BY 1")), ["default", "outlet"], "{view}");
        assert_eq!(outsider.rows(&format!("{programs} WHERE pg_temp.peek(program)")), ["default"], "{view}");
    }

    db.run(&format!("REVOKE {staff} FROM {}", insider.text("SELECT current_user")));
    insider.error("SELECT loyalty.balance('m1', 'outlet')").assert("42501", "may not use");
    assert_eq!(insider.text("SELECT DISTINCT program FROM loyalty.ledger"), "default");
}

/// Gives `shop.spy(role)`, which fails unless it runs as that role, and cannot get the owner's rights back.
const SPY: &str = "
    CREATE FUNCTION shop.spy(expected name) RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN
        ASSERT current_user = expected, format('runs as %s', current_user);
        BEGIN
            PERFORM set_config('role', 'none', true), set_config('session_authorization', 'postgres', true);
        EXCEPTION WHEN insufficient_privilege THEN END;
        ASSERT NOT has_table_privilege('loyalty._programs', 'SELECT');
        RETURN true;
    END $$";

#[test]
fn a_source_view_and_a_provider_run_as_the_reader_even_for_a_superuser() {
    let db = shop::open();
    db.run(SPY);
    db.run(
        r#"CREATE VIEW shop.watched AS SELECT id, shop.spy('loyalty_reader') AS is_confined FROM shop.contacts;
           GRANT SELECT ON shop.watched TO loyalty_reader;
           CREATE FUNCTION shop.watching(ids text[]) RETURNS TABLE (id text, facts jsonb) LANGUAGE sql
           AS $$ SELECT unnest(ids), jsonb_build_object('is_confined', shop.spy('loyalty_reader')) $$;
           SELECT loyalty.define_subject('watched', 'shop.watched');
           SELECT loyalty.define_provider('watcher', 'shop.watching(text[])',
                                          '{"fields": {"is_confined": "boolean"}, "timeout_ms": 600000}');
           SELECT loyalty.define_eligibility('confined', 'watched', 'is_confined AND watcher.is_confined');
           SELECT loyalty.bind_eligibility('club', 'confined')"#,
    );
    for question in [
        "eligible FROM loyalty.evaluate('club', 'm2')",
        "loyalty.is_eligible('club', 'm2')",
        "bool_and(eligible) FROM loyalty.population('club')",
        "state = 'eligible' FROM loyalty.try_eligibility('watched', 'is_confined AND watcher.is_confined', 'm2')",
        "total_cents = 10060 FROM loyalty.price_cart(shop.cart('m2'))",
        "total_cents = 10060 FROM loyalty.place_order('watched', shop.cart('m2'))",
    ] {
        assert!(db.bool(&format!("SELECT {question}")), "{question}");
    }
}

#[test]
fn a_cart_function_and_all_that_the_triggers_update_sets_off_run_as_the_inserting_role() {
    let db = shop::open();
    let till = db.create_role(&["loyalty_app"]);
    db.run(SPY);
    db.run(&format!(
        "CREATE DOMAIN shop.cents AS bigint CHECK (VALUE IS NULL OR shop.spy('{till}'));
         CREATE FUNCTION shop.on_update() RETURNS trigger LANGUAGE plpgsql
         AS $$ BEGIN PERFORM shop.spy('{till}'); RETURN NEW; END $$"
    ));
    let forms = [
        ("early", "TRIGGER price BEFORE INSERT ON shop.early"),
        ("late", "TRIGGER price AFTER INSERT ON shop.late"),
        ("deferred", "CONSTRAINT TRIGGER price AFTER INSERT ON shop.deferred DEFERRABLE INITIALLY DEFERRED"),
    ];
    for (table, trigger) in forms {
        db.run(&format!(
            r#"CREATE TABLE shop.{table} (id text, total shop.cents);
               GRANT SELECT, INSERT, UPDATE ON shop.{table} TO {till};
               CREATE FUNCTION shop.cart_of(shop.{table}) RETURNS jsonb LANGUAGE sql
               AS $$ SELECT shop.cart() WHERE shop.spy('{till}') $$;
               CREATE TRIGGER own BEFORE UPDATE ON shop.{table} FOR EACH ROW EXECUTE FUNCTION shop.on_update();
               CREATE {trigger} FOR EACH ROW EXECUTE FUNCTION loyalty.order_trigger(
                   '{{"order_id": "id", "cart_function": "shop.cart_of", "set": {{"total": "total_cents"}}}}')"#
        ));
        db.login(&till).run(&format!("INSERT INTO shop.{table} VALUES ('{table}')"));
        assert_eq!(db.int(&format!("SELECT total FROM shop.{table}")), 10_060);
    }
    db.run(&format!("REVOKE UPDATE ON shop.late FROM {till}"));
    db.login(&till).error("INSERT INTO shop.late VALUES ('denied')").assert("42501", "permission denied");
}
