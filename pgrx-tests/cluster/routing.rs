//! A call or a view reaches its program from any kind of statement, and takes along all that its answer depends on.

use std::thread;

use loyalty_tests::quote;
use loyalty_tests::shop::Shop;
use loyalty_tests::wait_until;

use crate::platform::{Platform, REDUCED, SHOPS, members_cart, placing, selling, till};

const SHOP: &str = SHOPS[0];

#[test]
fn a_statement_that_fails_after_its_call_leaves_nothing_on_the_worker() {
    let platform = Platform::open();
    let earning = format!("loyalty.earn_points('ada', 5, 'once', program => '{SHOP}')");
    // An assignment in an AFTER trigger runs outside any query.
    platform.run(&format!(
        "CREATE TABLE visits (id int UNIQUE DEFERRABLE INITIALLY DEFERRED);
         CREATE FUNCTION reward() RETURNS trigger LANGUAGE plpgsql
         AS $$ DECLARE receipt loyalty.receipt; BEGIN receipt := {earning}; RETURN NULL; END $$;
         CREATE TRIGGER reward AFTER INSERT ON visits FOR EACH ROW EXECUTE FUNCTION reward()"
    ));
    let balance = format!("SELECT loyalty.balance('ada', '{SHOP}')");
    for (statement, code) in [
        ("INSERT INTO visits VALUES (1), (1)".to_owned(), "23505"),
        (format!("SELECT points / 0 FROM {earning}"), "22012"),
        (format!("SELECT * FROM {earning} WHERE points / 0 = 1"), "22012"),
        (format!("SELECT ({earning}).points / 0"), "22012"),
        (format!("DO $$ BEGIN PERFORM {earning}; RAISE 'no'; END $$"), "P0001"),
    ] {
        assert_eq!(platform.error(&statement).code, code, "{statement}");
        assert_eq!(platform.int(&balance), 0, "{statement}");
    }
    platform.run(&format!(
        "DO $$ BEGIN PERFORM {earning}; RAISE 'no'; EXCEPTION WHEN raise_exception THEN END $$"
    ));
    assert_eq!(platform.int(&balance), 0);
    platform.run("INSERT INTO visits VALUES (1)");
    assert_eq!(platform.int(&balance), 5);
}

#[test]
fn programs_may_differ_by_row_unless_the_statement_runs_on_a_shard() {
    let platform = Platform::open();
    let (far_shop, cart) = (platform.shop_away_from(SHOP), quote(members_cart()));
    platform.run("CREATE ROLE analyst LOGIN IN ROLE loyalty_report; GRANT SELECT ON sales TO analyst");
    let totals = format!(
        "SELECT total_cents FROM loyalty.programs, loyalty.place_order('1', {cart}, program => program)
                          WHERE program <> 'default'"
    );
    assert_eq!(platform.rows(&totals), SHOPS.map(|_| REDUCED.to_string()));
    SHOPS.iter().for_each(|shop| platform.run(&selling(shop, "1")));

    for node in platform.citus.nodes() {
        let analyst = node.login("postgres", "analyst");
        let joined =
            "SELECT sum(total_cents) FROM sales JOIN loyalty.orders ON (program, order_id) = (shop, id)";
        assert_eq!(analyst.int(joined), 6 * REDUCED);
        assert_eq!(analyst.int(&format!("{joined} WHERE shop = '{SHOP}'")), REDUCED);
        assert_eq!(analyst.int("SELECT sum(loyalty.balance('ada', shop)) FROM sales"), 6 * REDUCED / 100);
        analyst.error("TABLE loyalty._plain_orders").assert("42501", "permission denied");
    }
    for elsewhere in
        [format!("loyalty.balance('ada', '{far_shop}')"), "(SELECT count(*) FROM loyalty.orders)".into()]
    {
        platform
            .error(&format!("SELECT {elsewhere} FROM sales WHERE shop = '{SHOP}'"))
            .assert("0A000", "another node");
    }
}

#[test]
fn the_callers_settings_and_login_travel_and_cannot_be_forged() {
    let platform = Platform::open();
    platform.run(
        "CREATE TABLE people (id text PRIMARY KEY, age int); SELECT create_reference_table('people');
         INSERT INTO people VALUES ('ada', 36); GRANT SELECT ON people TO loyalty_reader",
    );
    platform.run("CREATE ROLE visitor LOGIN IN ROLE loyalty_portal; CREATE ROLE gateway LOGIN NOINHERIT IN ROLE visitor");
    for call in [
        r#"configure_program('{"gateways": ["gateway"]}'"#,
        "define_subject('person', 'people'",
        "define_eligibility('adult', 'person', 'age >= 18'",
        r#"define_purpose('self', '{"callers": ["portal"]}'"#,
        r#"bind_eligibility('wine', 'adult', '{"purpose": "self"}'"#,
        "link_login('user-1', 'person', 'ada'",
    ] {
        platform.run(&format!("SELECT loyalty.{call}, program => '{SHOP}')"));
    }
    let question = format!(
        r#"SET ROLE visitor; SET request.jwt.claims = '{{"sub": "user-1"}}';
           SELECT loyalty.is_eligible('wine', 'ada', program => '{SHOP}')"#
    );
    let coordinator = &platform.citus.coordinator;
    assert!(coordinator.login("postgres", "gateway").bool(&question));
    assert_eq!(coordinator.login("postgres", "visitor").error(&question).code, "42501");

    // A function that is made while the call waits on the worker must not cost the call its login.
    let worker = platform.home_and_other(SHOP)[0].connect();
    let shard = worker
        .text(&format!("SELECT get_shard_id_for_distribution_column('loyalty._programs', '{SHOP}'::text)"));
    worker.run(&format!(
        "BEGIN; SET LOCAL citus.enable_ddl_propagation = off; SET LOCAL citus.enable_manual_changes_to_shards = on;
         LOCK loyalty._programs_{shard}; CREATE FUNCTION unrelated() RETURNS int RETURN 1"
    ));
    thread::scope(|scope| {
        let answer = scope.spawn(|| coordinator.login("postgres", "gateway").bool(&question));
        wait_until("the call waits", || {
            worker.bool("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
        });
        worker.run("COMMIT");
        assert!(answer.join().unwrap());
    });

    platform.run("SET loyalty.actor = 'grace'; SET loyalty.now = '02/03/2031 09:00'");
    platform.run("SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Tokyo'; SET ROLE till");
    platform.run(&format!("SELECT loyalty.earn_points('ada', 5, 'k', program => '{SHOP}')"));
    platform.run("RESET ROLE; RESET DateStyle; SET TimeZone = 'UTC'");
    assert_eq!(platform.text("SELECT actor, created_at FROM loyalty.ledger"), "grace|2031-03-02 00:00:00+00");

    let context = r#"{2031-01-01, "", "", UTC, ISO, 0, off, public, gateway, 0, 0}"#;
    till(coordinator)
        .error(&format!("SELECT loyalty._enter('{SHOP}', '{context}')"))
        .assert("42501", "not signed");
}

#[test]
fn a_source_that_the_worker_cannot_read_is_an_error_and_never_read_failed() {
    let platform = Platform::open();
    platform.run(&format!(
        r#"CREATE TABLE people (shop text COLLATE "C", id text, age int); GRANT SELECT ON people TO loyalty_reader;
           SELECT create_distributed_table('people', 'shop', colocate_with => 'sales');
           INSERT INTO people VALUES ('{SHOP}', 'ada', 36)"#
    ));
    platform.run("GRANT loyalty_report TO till");
    let own_rows = format!(r#"{{"tenant": {{"column": "shop", "value": "{SHOP}"}}}}"#);
    for (name, options) in [("own", own_rows.as_str()), ("anywhere", "{}")] {
        platform.run(&format!(
            "SELECT loyalty.define_subject('{name}', 'people', '{options}', '{SHOP}'),
                    loyalty.define_eligibility('{name}', '{name}', 'age >= 18', program => '{SHOP}'),
                    loyalty.bind_eligibility('{name}', '{name}', program => '{SHOP}')"
        ));
    }
    let asking =
        |binding: &str| format!("SELECT loyalty.is_eligible('{binding}', 'ada', program => '{SHOP}')");
    for conn in platform.citus.nodes().map(till) {
        assert!(conn.bool(&asking("own")));
        // The reader role cannot log in to the other worker.
        assert_eq!(conn.error(&asking("anywhere")).code, "08006");
    }
    platform.run("SELECT undistribute_table('people')");
    for conn in platform.citus.nodes().map(till) {
        conn.error(&asking("own")).assert("42P01", "people");
    }
}

#[test]
fn a_view_whose_rights_citus_does_not_keep_is_an_error_and_never_read_failed() {
    let platform = Platform::open();
    let grant = "GRANT SELECT ON adults TO loyalty_reader";
    platform.run("CREATE TABLE people AS SELECT 'ada' AS id, 36 AS age");
    platform.run("CREATE VIEW adults AS SELECT * FROM people WHERE age >= 18");
    platform.run(grant);
    platform.run("SELECT create_reference_table('people')");
    for call in [
        "define_subject('person', 'adults'",
        "define_eligibility('young', 'person', 'age < 40'",
        "bind_eligibility('young', 'young'",
    ] {
        platform.run(&format!("SELECT loyalty.{call}, program => '{SHOP}')"));
    }
    let question = format!("SELECT loyalty.is_eligible('young', 'ada', program => '{SHOP}')");
    platform.error(&question).assert("42501", "view adults");
    platform.run(grant);
    platform.error(&question).assert("42501", "table people_");
    platform.run("GRANT SELECT ON people TO loyalty_reader");
    assert!(platform.bool(&question));
}

#[test]
fn a_shop_keeps_its_rising_ids_and_its_place_in_the_views_when_it_is_isolated_and_moved() {
    let platform = Platform::open();
    platform.call(&format!(r#"configure_program('{{"queues": {{"crm": ["order_placed"]}}}}', '{SHOP}')"#));
    let mut last_ids = vec![0; 3];
    let mut check_ids_rise = |name: &str| {
        platform.run(&placing(SHOP, name));
        platform.call(&format!(
            r#"create_price_rule('{name}', '{{"kind": "free_shipping", "code": "{name}"}}', '{SHOP}')"#
        ));
        let ids = [
            format!("SELECT id FROM loyalty.price_rules WHERE name = '{name}'"),
            format!("SELECT change_id FROM loyalty.changes WHERE name = '{name}'"),
            format!("SELECT event_id FROM loyalty.take_events('crm', program => '{SHOP}')"),
        ]
        .map(|query| platform.int(&query));
        assert!(ids.iter().zip(&last_ids).all(|(id, last)| id > last), "{name}: {ids:?} after {last_ids:?}");
        last_ids = ids.to_vec();
    };
    platform.run(&format!(
        "SELECT isolate_tenant_to_new_shard('sales', '{SHOP}'::text, 'CASCADE', 'block_writes')"
    ));
    for round in 0..3 {
        (0..3).for_each(|number| check_ids_rise(&format!("r{round}n{number}")));
        let [from, to] = platform.home_and_other(SHOP);
        let stale = to.connect();
        stale.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
        if round < 2 {
            platform.run("CALL citus_cleanup_orphaned_resources()");
            platform.run(&format!(
                "SELECT citus_move_shard_placement(get_shard_id_for_distribution_column('sales', '{SHOP}'),
                                                   {}, 5432, {}, 5432, 'block_writes')",
                quote(from.folder().display()),
                quote(to.folder().display())
            ));
            assert_eq!(stale.error(&format!("SELECT loyalty.balance('ada', '{SHOP}')")).code, "40001");
        }
    }
    assert_eq!(platform.int("SELECT count(*) FROM loyalty.orders"), 9);
    platform.assert_all_sound();
}
