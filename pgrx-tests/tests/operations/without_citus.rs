//! What of running on a cluster can be seen on one server.

use loyalty_tests::TestDb;

#[test]
fn distribute_needs_citus_and_a_superuser() {
    let db = TestDb::new();
    db.run("CREATE TABLE shops (name text)");
    for call in ["loyalty.distribute()", "loyalty.distribute(colocate_with => 'shops')"] {
        let error = db.error(&format!("SELECT {call}"));
        error.assert("55000", "does not have Citus");
        assert_eq!(error.detail, "not_configured");
    }
    let admin = db.create_role(&["loyalty_admin"]);
    db.login(&admin).error("SELECT loyalty.distribute()").assert("42501", "permission denied");
    db.run(&format!("GRANT EXECUTE ON FUNCTION loyalty.distribute TO {admin}"));
    db.login(&admin).error("SELECT loyalty.distribute()").assert("42501", "only a superuser");
}

#[test]
fn the_functions_that_nodes_call_give_nothing_away() {
    let db = TestDb::new();
    db.run(
        "CREATE VIEW loyalty._plain_orders AS TABLE loyalty.orders; CREATE VIEW _plain_orders AS SELECT 1",
    );
    let (anyone, reporter) = (db.connect_as(&[]), db.connect_as(&["loyalty_report"]));
    anyone.error("SELECT loyalty._enter('default', '{2030-01-01}')").assert("55000", "not set up");

    let rows = |shape: &str, conditions: &str| {
        format!("SELECT * FROM loyalty._view_rows(NULL::{shape}, NULL::text{conditions})")
    };
    for shape in ["loyalty._identifier_keys", "loyalty._ledger", "public._plain_orders"] {
        reporter.error(&rows(shape, "")).assert("22023", "not that of a view");
    }
    anyone.error(&rows("loyalty._plain_orders", "")).assert("42501", "permission denied for view orders");
    for conditions in [
        ", 'member'::text",
        ", 'member'::text, 'IS NULL OR true ='::text, 1",
        ", 'member'::text, '='::text, NULL::loyalty.receipt",
    ] {
        reporter.error(&rows("loyalty._plain_orders", conditions)).assert("22023", "a condition must be");
    }
    reporter
        .error(&rows("loyalty._plain_orders", " ) v WHERE (member = 'ann'"))
        .assert("55000", "not set up");
}

/// Each node of a cluster has every 1,024th id, and a program that moves brings ids of another node.
#[test]
fn a_sequence_that_skips_taken_ids_keeps_to_its_own() {
    let db = TestDb::new();
    let define = |name: &str| {
        db.run(&format!(
            r#"SELECT loyalty.create_price_rule('{name}', '{{"kind": "free_shipping", "code": "{name}"}}')"#
        ));
    };
    let become_node = |first_id: i32| {
        db.run(&format!(
            "ALTER SEQUENCE loyalty._rule_ids INCREMENT 1024 START {first_id} RESTART;
             ALTER SEQUENCE loyalty._code_counters INCREMENT -1024 START -{first_id} RESTART"
        ));
    };
    become_node(3);
    define("a");
    define("b");
    become_node(2);
    define("c");
    assert_eq!(db.rows("SELECT id FROM loyalty.price_rules ORDER BY name"), ["3", "1027", "3074"]);
    assert_eq!(db.rows("SELECT counter FROM loyalty._codes ORDER BY code"), ["-3", "-1027", "-3074"]);
}
