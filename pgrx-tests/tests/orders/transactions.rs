//! A checkout commits or rolls back with its caller's transaction.

use loyalty_tests::shop::{Shop, With, percent_off, placing};
use loyalty_tests::{Cluster, Conn, TestDb, json, jsonb, replicate_new_tables, repo_path};

use crate::{FULL, REDUCED, shop_with, use_up, usual_cart};

/// The example's tables and deferred trigger, with 10% off for contacts who are students.
fn shop_with_contacts() -> TestDb {
    let db = TestDb::new();
    db.run(&std::fs::read_to_string(repo_path("examples/order_trigger.sql")).unwrap());
    replicate_new_tables(&db, "contacts");
    db.run(
        "CREATE TABLE shop.contacts (id text PRIMARY KEY, is_student boolean);
         GRANT USAGE ON SCHEMA shop TO loyalty_reader;
         GRANT SELECT ON shop.contacts TO loyalty_reader;
         GRANT INSERT ON shop.contacts TO loyalty_app;
         SELECT loyalty.define_subject('contact', 'shop.contacts');
         SELECT loyalty.define_eligibility('student', 'contact', 'is_student');
         SELECT loyalty.bind_eligibility('students', 'student')",
    );
    db.configure(json!({"earn": {"points": 1, "per_cents": 100}, "buy": {"price_per_1000": 900}}));
    db.create_rule("r", &percent_off(10).with("eligibility", "students").with("usage_limit", 1));
    db
}

/// Orders, applications, uses, points and decisions.
fn traces(db: &Conn) -> String {
    db.text(
        "SELECT (SELECT count(*) FROM loyalty.orders), (SELECT count(*) FROM loyalty.rule_applications),
                (SELECT usage_count FROM loyalty.price_rules), loyalty.balance('new'),
                (SELECT count(*) FROM loyalty.decisions)",
    )
}

#[test]
fn a_contact_their_order_and_all_that_follows_commit_together_or_not_at_all() {
    let db = shop_with_contacts();
    let app = db.connect_as(&["loyalty_app", "loyalty_report"]);
    let check_out = || {
        app.run(
            "INSERT INTO shop.contacts VALUES ('new', true);
             SELECT loyalty.require(loyalty.buy_points('new', 1000, 'top-up'));
             INSERT INTO shop.orders VALUES ('o', 'new');
             INSERT INTO shop.order_lines VALUES ('o', 1, 'tea', 2, 1000), ('o', 2, 'mug', 1, 3000);
             SET CONSTRAINTS shop.price IMMEDIATE; SET CONSTRAINTS shop.price DEFERRED",
        );
        assert_eq!(app.text("SELECT discount_cents, total_cents FROM shop.orders"), "500|4500");
        assert_eq!((traces(&app), traces(&db)), (ALL.into(), NONE.into()));
    };
    const NONE: &str = "0|0|0|0|0";
    const ALL: &str = "1|1|1|1045|1";
    assert_eq!(db.discount(&usual_cart().with("member", "new")), 0);

    app.run("BEGIN");
    check_out();
    app.run("ROLLBACK");
    assert_eq!(traces(&app), NONE);

    app.run("BEGIN; SAVEPOINT s");
    check_out();
    app.run("ROLLBACK TO s");
    assert_eq!(traces(&app), NONE);

    check_out();
    app.run("COMMIT");
    assert_eq!(traces(&db), ALL);
    db.assert_sound();
}

#[test]
fn a_transaction_sees_a_limit_run_out_and_come_back() {
    let db = shop_with("usage_limit", 150);
    let left = || use_up(&db, &usual_cart());
    db.run("BEGIN");
    db.place("o", &usual_cart());
    db.run("SAVEPOINT s");
    assert_eq!(left(), 149);
    db.run("ROLLBACK TO s");
    assert_eq!(left(), 149);
    db.call("cancel_order('o', 'k')");
    assert_eq!(left(), 1);
    db.update_rule("r", json!({"usage_limit": 153}));
    assert_eq!(left(), 3);
    db.run("COMMIT");
    assert_eq!(db.uses("r"), 153);
    db.assert_sound();
}

#[test]
fn an_open_transaction_gets_a_use_that_another_gave_back() {
    let db = shop_with("usage_limit", 1);
    let buyer = db.connect();
    db.place("o", &usual_cart());
    buyer.run("BEGIN");
    assert_eq!(buyer.place("none left", &usual_cart()), FULL);
    db.run("SET lock_timeout = '1s'");
    db.call("cancel_order('o', 'k')");
    assert_eq!(buyer.place("one again", &usual_cart()), REDUCED);
}

#[test]
fn a_long_transaction_counts_only_the_orders_whose_blocks_succeeded() {
    for (key, limit, uses) in
        [("usage_limit", 700, 700), ("budget_cents", 350_000, 700), ("priority", 1, 1000)]
    {
        let db = shop_with(key, limit);
        db.run(&format!(
            "DO $$ BEGIN FOR n IN 1..1500 LOOP
                 BEGIN
                     PERFORM loyalty.place_order(n::text, {});
                     PERFORM 1 / (n % 3);
                 EXCEPTION WHEN division_by_zero THEN END;
             END LOOP; END $$",
            jsonb(usual_cart())
        ));
        assert_eq!((db.int("SELECT count(*) FROM loyalty.orders"), db.uses("r")), (1000, uses));
        db.assert_sound();
    }
}

/// On a server of its own, since every database draws on the same multixacts.
#[test]
fn a_long_transaction_does_not_use_up_multixacts() {
    let cluster = Cluster::new();
    let conn = cluster.connect();
    conn.run("CREATE EXTENSION loyalty");
    conn.create_rule("r", &percent_off(5));
    conn.run(
        "SELECT loyalty.create_price_rule(n::text, jsonb_build_object(
                    'kind', 'percent_off', 'percent', 5, 'target', jsonb_build_object('skus', ARRAY[n])))
         FROM generate_series(0, 299) n",
    );
    // The first round makes the counters' rows, and the second finds them there.
    for round in ["first", "second"] {
        conn.run(&format!(
            "SELECT loyalty.place_order('{round}' || n, jsonb_build_object('lines', jsonb_build_array(
                        jsonb_build_object('sku', n % 300, 'quantity', 1, 'unit_price_cents', 1000))))
             FROM generate_series(1, 900) n"
        ));
    }
    assert_eq!((conn.uses("r"), conn.uses("7")), (1800, 6));
    let made = conn.int("SELECT mxid_age('1')");
    assert!(made < 10, "{made} multixacts");
    conn.assert_sound();
}

#[test]
fn counts_survive_their_rows_being_moved_between_transactions() {
    let db = shop_with("usage_limit", 200);
    for id in ["a", "b", "c"] {
        db.run(&placing(id, &usual_cart()));
        db.run("VACUUM FULL loyalty._counters");
    }
    db.run(&format!("BEGIN; {}", placing("d", &usual_cart())));
    db.run("CLUSTER loyalty._counters USING _counters_pkey");
    assert_eq!(use_up(&db, &usual_cart()), 196);
    db.assert_sound();
}

#[test]
fn programs_whose_rules_have_the_same_id_count_apart() {
    let db = shop_with("usage_limit", 2);
    db.run(
        r#"SELECT loyalty.configure_program('{}', 'outlet');
           INSERT INTO loyalty._rules
           SELECT copy.* FROM loyalty._rules r, jsonb_populate_record(r, '{"program": "outlet"}') copy;
           BEGIN"#,
    );
    for (id, total) in [("a", REDUCED), ("b", REDUCED), ("c", FULL)] {
        for program in ["default", "outlet"] {
            let call = format!("place_order('{id}', {}, program => '{program}')", jsonb(usual_cart()));
            assert_eq!(
                db.int(&format!("SELECT total_cents FROM loyalty.{call}")),
                total,
                "{id} in {program}"
            );
        }
    }
    assert_eq!(db.rows("SELECT usage_count FROM loyalty.price_rules"), ["2", "2"]);
}
