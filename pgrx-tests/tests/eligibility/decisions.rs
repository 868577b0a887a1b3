//! States, policies, batches and records.

use loyalty_tests::{Cluster, Value, json, wait_until};

use crate::shop::{Asking, ELIGIBLE, INELIGIBLE, Shop, batch, unknown};

#[test]
fn scenario_01_the_policy_decides_what_indeterminate_means() {
    let shop = Shop::new();
    let app = shop.system();
    let policies =
        [("closed", "f|f"), ("open_with_review", "t|t"), ("open-with-review", "t|t"), (" Defer", "NULL|f")];
    for (policy, expected) in policies {
        shop.rule_with("gold", "tier = 'gold'", json!({}), json!({"on_uncertain": policy}));
        let expected = ["eligible|t|f", "ineligible|f|f", &format!("indeterminate|{expected}")];
        let singly = "SELECT state, eligible, needs_review
             FROM unnest('{1,2,3}'::text[]) id, loyalty.evaluate('gold', id)";
        assert_eq!(app.rows(singly), expected);
        assert_eq!(
            app.rows("SELECT state, eligible, needs_review FROM loyalty.population('gold') ORDER BY subject"),
            expected
        );
        assert_eq!(app.bool("SELECT loyalty.is_eligible('gold', '3')"), policy.starts_with("open"));
    }
    shop.rule("gold", "tier = 'gold'");
    assert_eq!(app.text("SELECT eligible FROM loyalty.evaluate('gold', '3')"), "f");
}

#[test]
fn scenario_02_the_subject_must_exist() {
    let shop = Shop::new();
    let app = shop.system();
    shop.rule_with("paid", "facts.paid", json!({"facts": {"paid": "boolean"}}), json!({}));
    let ids =
        ["99", "4", "1", "abc", "01", " 1", "99999999999999999999", "1; DROP TABLE x", &"9".repeat(5000)];
    let requests: Value =
        ids.iter().map(|id| json!({"binding": "paid", "subject": id, "facts": {"paid": true}})).collect();
    let mut expected = vec![unknown("subject_not_found"); ids.len()];
    expected[2] = ELIGIBLE.into();
    assert_eq!(app.rows(&batch("state, reasons", requests)), expected);
    assert_eq!(app.ask("'paid', '99'"), unknown("subject_not_found"));
}

#[test]
fn scenario_03_no_subject_is_not_an_error() {
    let shop = Shop::new();
    let app = shop.system();
    shop.rule("all", "true");
    for arguments in ["'all'", "'all', NULL", "'all', ''"] {
        assert_eq!(app.ask(arguments), unknown("subject_missing"));
    }
    let requests =
        json!([{"binding": "all"}, {"binding": "all", "subject": null}, {"binding": "all", "subject": ""}]);
    assert_eq!(app.rows(&batch("state, reasons", requests)), vec![unknown("subject_missing"); 3]);
    assert!(!app.bool("SELECT loyalty.is_eligible('all', NULL)"));
    app.refusal("NULL, '1'").assert("22004", "binding");
    app.refusal("'none', '1'").assert("42704", "\"none\"");
}

#[test]
fn scenario_05_an_empty_collection_is_a_plain_no() {
    let shop = Shop::new();
    let app = shop.system();
    shop.rule("us", "EXISTS (SELECT FROM addresses WHERE country = 'US')");
    assert_eq!(app.everyone("'us'"), [ELIGIBLE, INELIGIBLE, INELIGIBLE]);
    assert_eq!(app.ask("'us', '3'"), INELIGIBLE);
    shop.rule("spent", "(SELECT sum(cents) FROM purchases) > 0");
    assert_eq!(app.ask("'spent', '3'"), INELIGIBLE);

    let facts = json!({"facts": {"country": "text"}});
    shop.rule_with("there", "EXISTS (SELECT FROM addresses WHERE country = facts.country)", facts, json!({}));
    assert_eq!(app.ask("'there', '3'"), INELIGIBLE);
    assert_eq!(app.ask("'there', '1'"), unknown("fact_missing"));
}

#[test]
fn scenario_06_dates_are_relative_to_as_of() {
    let shop = Shop::new();
    let app = shop.system();
    shop.rule("adult", "age(born_on) >= 18");
    assert_eq!(app.text("SELECT state, as_of FROM loyalty.evaluate('adult', '1')"), "eligible|2026-12-15");
    for (day, expected) in [("2015-01-01", INELIGIBLE), ("2018-06-14", INELIGIBLE), ("2018-06-15", ELIGIBLE)]
    {
        assert_eq!(app.ask(&format!("'adult', '1', as_of => '{day}'")), expected);
    }
    shop.run(r#"SELECT loyalty.configure_program('{"time_zone": "Pacific/Auckland"}')"#);
    assert_eq!(app.text("SELECT as_of FROM loyalty.evaluate('adult', '1')"), "2026-12-16");
    app.refusal("'adult', '1', as_of => 'infinity'").assert("22023", "as_of");
}

#[test]
fn scenario_07_batches_keep_their_order_and_stop_at_fifty() {
    let shop = Shop::new();
    let app = shop.system();
    shop.rule("gold", "tier = 'gold'");
    let requests =
        |count: usize| (0..count).map(|n| json!({"binding": "gold", "subject": 3 - n % 3})).collect();
    for count in [1, 2, 50] {
        let expected = ["3|indeterminate", "2|ineligible", "1|eligible"].into_iter().cycle().take(count);
        assert_eq!(app.rows(&batch("subject, state", requests(count))), expected.collect::<Vec<_>>());
    }

    // Any read would now wait for ever, and any record would use up an id.
    let locker = shop.connect();
    locker.run("BEGIN; LOCK crm.contacts");
    app.error(&batch("*", requests(51))).assert("54000", "50");
    app.error(&batch("*", requests(0))).assert("22023", "at least");
    let misspelt = json!([{"binding": "gold", "subject": 1}, {"binding": "gold", "subjet": 1}]);
    app.error(&batch("*", misspelt)).assert("22023", "Did you mean \"subject\"?");
    locker.run("ROLLBACK");
    assert_eq!(app.int("SELECT decision_id FROM loyalty.evaluate('gold', '1')"), 54);
}

#[test]
fn scenario_12_a_decision_is_part_of_the_callers_transaction() {
    let (shop, insert) = (Shop::new(), "INSERT INTO crm.contacts (id, tier) VALUES (5, 'gold')");
    shop.rule("gold", "tier = 'gold'");
    let other = shop.connect();
    for (end, kept) in [("ROLLBACK", 0), ("ROLLBACK TO s; COMMIT", 0), ("COMMIT", 1)] {
        shop.run(&format!("BEGIN; SAVEPOINT s; {insert}"));
        assert_eq!(shop.ask("'gold', '5', consistency => 'transactional'"), ELIGIBLE);
        assert_eq!((shop.recorded(), other.recorded()), (1, 0));
        shop.run(end);
        assert_eq!(other.recorded(), kept);
    }

    let staff = shop.connect_as(&["loyalty_console", "loyalty_report"]);
    staff.refusal("'gold', '1', consistency => 'transactional'").assert("22023", "system");
    assert_eq!(shop.system().ask("'gold', '1', consistency => ' Transactional'"), ELIGIBLE);
    shop.refusal("'gold', '1', consistency => 'strong'").assert("22023", "consistency");
}

#[test]
fn scenario_12_a_decision_sees_the_row_that_its_own_statement_wrote() {
    let shop = Shop::new();
    shop.rule("gold", "tier = 'gold'");
    let same_statement = "INSERT INTO crm.contacts (id, tier) VALUES (6, 'gold')
        RETURNING loyalty.is_eligible('gold', id::text), (loyalty.evaluate('gold', id::text)).state";
    assert_eq!(shop.text(same_statement), "t|eligible");
}

#[test]
fn scenario_15_a_trial_agrees_with_a_binding_but_has_no_policy_or_record() {
    let shop = Shop::new();
    let analyst = shop.connect_as(&["loyalty_report"]);
    let trial = "SELECT state, eligible, needs_review, binding, rule_version, decision_id
        FROM unnest('{1,2,3}'::text[]) id, loyalty.try_eligibility('contact', $$tier = 'gold'$$, id)";
    let expected =
        ["eligible|t", "ineligible|f", "indeterminate|NULL"].map(|row| format!("{row}|f|NULL|NULL|NULL"));
    assert_eq!(analyst.rows(trial), expected);
    assert_eq!(shop.recorded(), 0);

    shop.rule_with("gold", "tier = 'gold'", json!({}), json!({"on_uncertain": "open_with_review"}));
    let bound =
        shop.rows("SELECT state, eligible FROM unnest('{1,2,3}'::text[]) id, loyalty.evaluate('gold', id)");
    assert_eq!(bound, ["eligible|t", "ineligible|f", "indeterminate|t"]);
    assert_eq!(shop.recorded(), 3);
}

#[test]
fn scenario_17_strong_answers_are_recorded_and_display_answers_sampled() {
    let shop = Shop::new();
    let app = shop.system();
    shop.rule("gold", "tier = 'gold'");
    app.run(
        "SELECT loyalty.evaluate('gold', '3', actor => '1'), loyalty.evaluate('gold', '2',
         consistency => 'transactional')",
    );
    app.run(
        "SELECT loyalty.evaluate('gold', '1', consistency => 'display'), loyalty.is_eligible('gold', '1')",
    );
    let columns = "decision_id, binding, subject, actor, state, eligible, reasons, rule_version,
         consistency, caller, caller_kind";
    let role = app.text("SELECT current_user");
    assert_eq!(
        app.rows(&format!("SELECT {columns} FROM loyalty.decisions ORDER BY 1")),
        [
            format!("1|gold|3|1|indeterminate|f|{{value_null}}|1|authorization|{role}|system"),
            format!("2|gold|2|NULL|ineligible|f|{{not_satisfied}}|1|transactional|{role}|system"),
        ]
    );

    let sampled = |rate: Value| {
        shop.rule_with("gold", "tier = 'gold'", json!({}), json!({"sample_rate": rate}));
        let before = shop.recorded();
        let ids = app.int(
            "SELECT count((loyalty.evaluate('gold', '1',
             consistency => 'display')).decision_id) FROM generate_series(1, 1000)",
        );
        assert_eq!(shop.recorded() - before, ids);
        ids
    };
    assert_eq!(sampled(json!(0)), 0);
    // Ten standard deviations either way.
    assert!((113..=387).contains(&sampled(json!(0.25))));
    assert_eq!(sampled(json!("1")), 1000);

    app.run("SET default_transaction_read_only = on");
    assert_eq!(
        app.text("SELECT state, decision_id FROM loyalty.evaluate('gold', '1', consistency => 'display')"),
        "eligible|NULL"
    );
    app.refusal("'gold', '1'").assert("25006", "read-only");
}

#[test]
fn questions_that_record_nothing_take_no_transaction_id() {
    let shop = Shop::new();
    shop.rule("gold", "tier = 'gold'");
    shop.run(
        "BEGIN;
         SELECT loyalty.evaluate('gold', '1', consistency => 'display'), loyalty.is_eligible('gold', '1'),
                loyalty.try_eligibility('contact', 'true', '1'), loyalty.population('gold')",
    );
    assert_eq!(shop.text("SELECT pg_current_xact_id_if_assigned()"), "NULL");
}

#[test]
fn a_standby_gives_display_answers_and_follows_the_primary() {
    let cluster = Cluster::new();
    let primary = cluster.connect();
    primary.run("CREATE EXTENSION loyalty");
    Shop::furnish(&primary);
    primary.rule_with("gold", "tier = 'gold'", json!({}), json!({"sample_rate": 1}));
    let standby = cluster.standby();
    let replica = standby.connect();

    assert_eq!(replica.ask("'gold', '1', consistency => 'display'"), ELIGIBLE);
    assert_eq!(replica.everyone("'gold'"), [ELIGIBLE, INELIGIBLE, &unknown("value_null")]);
    replica.refusal("'gold', '1'").assert("25006", "");
    primary.rule("gold", "tier = 'silver'");
    wait_until("the standby has the new rule", || replica.bool("SELECT loyalty.is_eligible('gold', '2')"));
}
