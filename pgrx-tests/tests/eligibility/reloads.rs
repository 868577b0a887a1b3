//! A question that meets a table while it is being emptied and filled again, or rewritten.

use std::thread;

use loyalty_tests::shop::{cart, percent_off, placing};
use loyalty_tests::{Isolation, TestDb, json, jsonb};

use crate::shop::{Asking, INELIGIBLE, Shop};

const RELOADS: [&str; 3] = [
    "TRUNCATE crm.bans; INSERT INTO crm.bans VALUES (1)",
    "ALTER TABLE crm.bans ALTER contact_id TYPE integer USING contact_id + 0",
    "DROP TABLE crm.bans; CREATE TABLE crm.bans AS SELECT 1 AS contact_id",
];

/// More changes than a backend keeps a list of.
const MANY_CHANGES: &str =
    "DO $$ BEGIN FOR n IN 1..300 LOOP EXECUTE format('CREATE VIEW crm.v%s AS SELECT', n); END LOOP; END $$";

/// Each of these keeps contact 1 out, by way of `crm.bans`.
const BINDINGS: [&str; 6] = [
    "by_collection",
    "by_function",
    "by_provider",
    "by_failing_provider",
    "by_catching_function",
    "by_catching_provider",
];

/// Whoever holds advisory lock 1 stops `crm.is_listed` after it has caught its error.
fn shop_with_a_ban() -> Shop {
    with_a_ban(Shop::new())
}

fn with_a_ban(shop: Shop) -> Shop {
    shop.run(
        r#"CREATE TABLE crm.bans AS SELECT 1 AS contact_id;
           CREATE FUNCTION crm.is_banned(id int) RETURNS boolean LANGUAGE plpgsql STABLE
               AS 'BEGIN RETURN id IN (TABLE crm.bans); END';
           CREATE FUNCTION crm.is_listed(id int) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
               BEGIN SELECT contact_id INTO STRICT id FROM crm.bans WHERE contact_id = id; RETURN true;
               EXCEPTION WHEN no_data_found THEN PERFORM pg_advisory_xact_lock_shared(1); RETURN false; END $$;
           CREATE VIEW crm.people AS SELECT id, crm.is_banned(id), crm.is_listed(id) FROM crm.contacts;
           CREATE FUNCTION crm.catching(ids text[]) RETURNS TABLE (id text, facts jsonb) LANGUAGE sql STABLE
               AS $$ SELECT i, jsonb_build_object('has', crm.is_listed(i::int)) FROM unnest(ids) i $$;
           CREATE FUNCTION crm.ban_list(ids text[]) RETURNS TABLE (id text, facts jsonb) LANGUAGE plpgsql STABLE AS $$
               BEGIN RETURN QUERY SELECT i, jsonb_build_object('has', crm.is_banned(i::int)) FROM unnest(ids) i; END $$;
           CREATE FUNCTION crm.wary(ids text[]) RETURNS TABLE (id text, facts jsonb) LANGUAGE plpgsql STABLE AS $$
               BEGIN ASSERT EXISTS (TABLE crm.bans); RETURN QUERY SELECT * FROM crm.ban_list(ids); END $$;
           SELECT loyalty.define_provider(name, format('crm.%s(text[])', name)::regprocedure,
                                          '{"fields": {"has": "boolean"}, "timeout_ms": 600000}')
           FROM unnest('{ban_list, wary, catching}'::text[]) name;
           SELECT loyalty.define_subject('contact', 'crm.people',
               '{"collections": {"bans": {"source": "crm.bans", "key": "contact_id"}}}')"#,
    );
    let rules = [
        "NOT EXISTS (SELECT FROM bans)",
        "NOT is_banned",
        "NOT ban_list.has",
        "NOT wary.has",
        "NOT is_listed",
        "NOT catching.has",
    ];
    for (binding, rule) in BINDINGS.into_iter().zip(rules) {
        shop.rule_with(binding, rule, json!({}), json!({"on_uncertain": "open_with_review"}));
    }
    shop
}

#[test]
fn a_question_that_waits_for_a_reload_sees_the_new_rows() {
    let shop = shop_with_a_ban();
    let app = shop.system();
    for (reload, binding) in RELOADS.into_iter().flat_map(|reload| BINDINGS.map(|binding| (reload, binding)))
    {
        for (question, expected) in [
            (format!("SELECT loyalty.is_eligible('{binding}', '1')"), "f"),
            (format!("SELECT state, reasons FROM loyalty.evaluate('{binding}', '1')"), INELIGIBLE),
            (format!("SELECT count(*), sum(eligible::int) FROM loyalty.population('{binding}')"), "4|3"),
        ] {
            shop.run("BEGIN");
            shop.run(reload);
            assert_eq!(shop.blocks(&app, &question, "COMMIT").unwrap(), [expected], "{reload}; {question}");
        }
    }
    assert_eq!(shop.int("SELECT sum(total_failures) FROM loyalty.circuits"), 0);
}

#[test]
fn an_order_that_waits_for_a_reload_gives_a_banned_member_no_discount() {
    let shop = shop_with_a_ban();
    let (app, mut rule, mut cart) = (shop.system(), percent_off(10), cart(&[(1, 1000)]));
    rule["eligibility"] = json!("by_collection");
    shop.run(&format!("SELECT loyalty.create_price_rule('club', {})", jsonb(rule)));
    for (member, total) in [("1", "1000"), ("2", "900")] {
        cart["member"] = json!(member);
        shop.run(&format!("BEGIN; {}", RELOADS[0]));
        assert_eq!(shop.blocks(&app, &placing(member, &cart), "COMMIT").unwrap(), [total]);
    }
}

#[test]
fn a_population_that_waits_for_a_reload_of_its_subjects_lists_them() {
    let shop = Shop::new();
    shop.rule("gold", "tier = 'gold'");
    let app = shop.system();
    for others in ["", MANY_CHANGES] {
        shop.run(&format!(
            "BEGIN; TRUNCATE crm.contacts; INSERT INTO crm.contacts (id) VALUES (7), (8); {others}"
        ));
        let subjects = "SELECT subject FROM loyalty.population('gold') ORDER BY 1";
        assert_eq!(shop.blocks(&app, subjects, "COMMIT").unwrap(), ["7", "8"]);
    }
}

#[test]
fn a_transaction_whose_snapshot_is_older_than_a_reload_must_run_again() {
    let shop = shop_with_a_ban();
    for isolation in [Isolation::RepeatableRead, Isolation::Serializable] {
        for binding in BINDINGS {
            // The first time, the library is not loaded until the reload is over.
            let (app, question) = (shop.system(), format!("SELECT loyalty.is_eligible('{binding}', '1')"));
            for reload in RELOADS {
                app.begin(isolation);
                app.take_snapshot();
                shop.run(reload);
                app.error(&question).assert("40001", "\"bans\" was reloaded");
                app.run("ROLLBACK");
                app.begin(isolation);
                assert!(!app.bool(&question));
                app.run("COMMIT");
            }
        }
    }
}

#[test]
fn a_change_that_hides_no_row_leaves_a_transaction_its_snapshot() {
    let shop = shop_with_a_ban();
    let app = shop.system();
    app.begin(Isolation::RepeatableRead);
    app.take_snapshot();
    shop.run("DELETE FROM crm.bans; TRUNCATE crm.addresses; INSERT INTO crm.addresses VALUES (1)");
    shop.run("VACUUM FULL crm.bans");
    for binding in BINDINGS {
        assert_eq!(app.ask(&format!("'{binding}', '1'")), INELIGIBLE);
    }
}

const ASK_CATCHING: &str = "SELECT loyalty.is_eligible('by_catching_function', '1')";

#[test]
fn a_function_that_catches_an_error_sees_a_reload_among_many_changes() {
    let shop = shop_with_a_ban();
    let app = shop.system();
    shop.run(&format!("BEGIN; {}; {MANY_CHANGES}", RELOADS[0]));
    assert_eq!(shop.blocks(&app, ASK_CATCHING, "COMMIT").unwrap(), ["f"]);
}

#[test]
fn a_second_reload_after_a_function_has_caught_an_error_lets_no_one_through() {
    let shop = with_a_ban(Shop::in_database(TestDb::watched()));
    let (app, gate) = (shop.system(), shop.system());
    let ask_across = |second_reload: &str| {
        gate.run("SELECT pg_advisory_lock(1)");
        shop.run(&format!("BEGIN; {}", RELOADS[0]));
        thread::scope(|scope| {
            let answer = scope.spawn(|| app.try_text(ASK_CATCHING));
            shop.wait_until_blocked(&app);
            shop.run("COMMIT");
            gate.wait_until_blocked(&app);
            shop.run(&format!("BEGIN; {second_reload}"));
            gate.run("SELECT pg_advisory_unlock(1)");
            shop.wait_until_blocked(&app);
            shop.run("COMMIT");
            answer.join().unwrap()
        })
    };
    assert_eq!(ask_across(RELOADS[0]).unwrap(), "f");
    ask_across(RELOADS[2]).unwrap_err().assert("40001", "a table was dropped");
    assert!(!app.bool(ASK_CATCHING));
}

#[test]
fn a_function_that_catches_an_error_is_not_refused_for_a_table_that_it_does_not_read() {
    let shop = shop_with_a_ban();
    let app = shop.system();
    app.begin(Isolation::RepeatableRead);
    app.take_snapshot();
    shop.run("CREATE TABLE crm.other AS SELECT 1");
    assert!(app.bool("SELECT loyalty.is_eligible('by_catching_function', '2')"));
}
