//! Defining, versions and suspension.

use loyalty_tests::{json, jsonb};

use crate::shop::{Asking, ELIGIBLE, INELIGIBLE, Shop, batch, define, unknown};

const SUSPEND: &str = "SELECT loyalty.suspend_binding('gold')";
const RESUME: &str = "SELECT loyalty.resume_binding('gold')";

#[test]
fn a_binding_follows_its_rule_unless_it_is_pinned() {
    let shop = Shop::new();
    shop.rule("gold", "tier = 'gold'");
    shop.run(r#"SELECT loyalty.bind_eligibility('first', 'gold', '{"version": 1}')"#);
    let versions = ["tier = 'gold'", "tier = 'silver'", "tier = 'silver'"]
        .map(|text| shop.int(&define("gold", text, &json!({}))));
    assert_eq!(versions, [1, 2, 2]);
    let requests = json!([{"binding": "gold", "subject": 1}, {"binding": "first", "subject": 1}]);
    assert_eq!(shop.rows(&batch("state, rule_version", requests)), ["ineligible|2", "eligible|1"]);
    assert_eq!(
        shop.rows(
            "SELECT binding, rule_version, pinned, on_uncertain, sample_rate FROM loyalty.bindings ORDER BY 1"
        ),
        ["first|1|t|closed|0", "gold|2|f|closed|0"]
    );
    assert_eq!(
        shop.rows("SELECT version, expression, is_latest FROM loyalty.eligibility_rules ORDER BY 1"),
        ["1|tier = 'gold'|f", "2|tier = 'silver'|t"]
    );
}

#[test]
fn definitions_follow_the_callers_snapshot() {
    let shop = Shop::new();
    shop.rule("gold", "true");
    shop.run(&format!("BEGIN; {}", define("gold", "false", &json!({}))));
    assert_eq!(shop.ask("'gold', '1'"), INELIGIBLE);
    shop.run("ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ");
    assert_eq!(shop.ask("'gold', '1'"), ELIGIBLE);
    shop.connect().rule("gold", "visits = 0");
    assert_eq!(shop.ask("'gold', '1'"), ELIGIBLE);
    shop.run("COMMIT");
    assert_eq!(shop.ask("'gold', '1'"), INELIGIBLE);
}

#[test]
fn scenario_16_a_suspended_binding_raises_under_every_policy() {
    let shop = Shop::new();
    let (app, admin) = (shop.system(), shop.connect_as(&["loyalty_admin"]));
    for policy in ["closed", "open_with_review", "defer"] {
        let bind = || {
            shop.rule_with(
                "gold",
                "tier = 'gold'",
                json!({}),
                json!({"on_uncertain": policy, "cache_seconds": 60}),
            )
        };
        bind();
        assert_eq!(app.ask("'gold', '1', consistency => 'display'"), ELIGIBLE);
        admin.run(SUSPEND);
        bind();
        for question in [
            "evaluate('gold', '1', consistency => 'display')",
            "evaluate('gold')",
            r#"evaluate_batch('[{"binding": "gold"}]')"#,
            "is_eligible('gold', '1')",
            "population('gold')",
        ] {
            assert!(
                app.error(&format!("SELECT loyalty.{question}"))
                    .assert("55000", "gold")
                    .detail
                    .starts_with("suspended")
            );
        }
        admin.run(RESUME);
        assert_eq!(app.ask("'gold', '1'"), ELIGIBLE);
    }
}

#[test]
fn scenario_16_resuming_needs_the_same_subject_and_no_new_fact() {
    let shop = Shop::new();
    let (app, admin) = (shop.system(), shop.connect_as(&["loyalty_admin"]));
    shop.rule_with("gold", "facts.a > 0", json!({"facts": {"a": "integer"}}), json!({}));
    admin.run(SUSPEND);
    for facts in [
        json!({"a": "integer", "b": "text"}),
        json!({"a": "numeric"}),
        json!({"a": {"type": "integer", "trust": "verified"}}),
    ] {
        shop.run(&define("gold", "facts.a > 0", &json!({"facts": facts})));
        admin.error(RESUME).assert("55000", "new_fact");
    }
    shop.run(
        "SELECT loyalty.define_subject('other', 'crm.contacts'),
         loyalty.define_eligibility('gold', 'other', 'true')",
    );
    admin.error(RESUME).assert("55000", "subject_changed");
    shop.run(&define("gold", "true", &json!({})));
    admin.run(RESUME);
    assert_eq!(app.ask("'gold', '1'"), ELIGIBLE);
}

#[test]
fn a_rule_that_changes_its_subject_suspends_its_followers_until_they_are_bound_anew() {
    let shop = Shop::new();
    shop.rule("gold", "true");
    shop.run(r#"SELECT loyalty.bind_eligibility('first', 'gold', '{"version": 1}')"#);
    shop.run(
        "SELECT loyalty.define_subject('other', 'crm.contacts'),
         loyalty.define_eligibility('gold', 'other', 'true')",
    );
    assert!(shop.take_notices().concat().contains("\"gold\" is now suspended"));
    assert_eq!(shop.rows("SELECT binding FROM loyalty.bindings WHERE suspended"), ["gold"]);

    shop.run(r#"SELECT loyalty.bind_eligibility('gold', 'gold', '{"version": 2}')"#);
    shop.refusal("'gold', '4'").assert("55000", "suspended");
    shop.run(RESUME);
    assert_eq!(
        [shop.ask("'gold', '4'"), shop.ask("'first', '4'")],
        [ELIGIBLE, &unknown("subject_not_found")]
    );
}

#[test]
fn a_definition_that_cannot_work_is_refused_with_its_cause() {
    let shop = Shop::new();
    shop.rule("gold", "true");
    let subject = |options| format!("define_subject('s', 'crm.contacts', {})", jsonb(options));
    let collection = |source, key| subject(json!({"collections": {"c": {"source": source, "key": key}}}));
    let binding = |options| format!("bind_eligibility('b', 'gold', {})", jsonb(options));
    for (call, code, words) in [
        (subject(json!({"id": "idd"})), "22023", "Did you mean \"id\"?"),
        (subject(json!({"id": "born_on"})), "22023", "integer, text or uuid"),
        (subject(json!({"tenant": {"column": "visits", "value": "north"}})), "22023", "tenant"),
        (subject(json!({"fields": {"incom": {"sensitive": true}}})), "22023", "Did you mean \"income\"?"),
        (subject(json!({"fields": {"income": {"sensitiv": true}}})), "22023", "Did you mean \"sensitive\"?"),
        (collection("crm.nothing", "contact_id"), "42704", "crm.nothing"),
        (collection("a.b.c.d", "contact_id"), "42704", "a.b.c.d"),
        (collection("crm.addresses", "country"), "22023", "key"),
        ("define_subject('s', 1::regclass)".into(), "42704", "source"),
        ("define_subject('s', NULL)".into(), "22004", "source"),
        ("define_subject('actor', 'crm.contacts')".into(), "22023", "reserved"),
        ("define_eligibility('r', 'nobody', 'true')".into(), "42704", "nobody"),
        (
            r#"define_eligibility('r', 'contact', 'true', '{"facts": {"a": "integr"}}')"#.into(),
            "22023",
            "\"integer\"",
        ),
        (r#"define_purpose('p', '{"callers": ["staff"]}')"#.into(), "22023", "callers[0]"),
        (r#"define_purpose('p', '{"role": "nobody"}')"#.into(), "42704", "nobody"),
        ("bind_eligibility('b', 'none')".into(), "42704", "none"),
        (binding(json!({"version": 2})), "42704", "version 2"),
        (binding(json!({"purpose": "none"})), "42704", "none"),
        (binding(json!({"on_uncertain": "open"})), "22023", "on_uncertain"),
        (binding(json!({"sample_rate": 5})), "22023", "from 0 to 1"),
        (binding(json!({"cache_seconds": -1})), "22023", "cache_seconds"),
        ("suspend_binding('none')".into(), "42704", "none"),
        ("resume_binding('none')".into(), "42704", "none"),
        ("link_login('ann', 'nobody', '1')".into(), "42704", "nobody"),
        ("link_login('ann', 'contact', 'x')".into(), "22023", "id"),
    ] {
        shop.error(&format!("SELECT loyalty.{call}")).assert(code, words);
    }
}

#[test]
fn a_temporary_table_or_a_sequence_is_refused_as_a_source() {
    let shop = Shop::new();
    shop.run("CREATE TEMP TABLE scratch (id int); CREATE SEQUENCE crm.numbers");
    for (source, words) in [("scratch", "temporary"), ("crm.numbers", "table or a view")] {
        shop.error(&format!("SELECT loyalty.define_subject('s', '{source}')")).assert("22023", words);
    }
}

#[test]
fn a_source_is_looked_up_once_by_its_definers_search_path() {
    let shop = Shop::new();
    let call = r#"loyalty.define_subject('contact', 'contacts',
        '{"collections": {"addresses": {"source": "Addresses", "key": "contact_id"}}}')"#;
    shop.run(&format!("SET search_path = crm; SELECT {call}"));
    shop.run(&format!("DO $$ BEGIN PERFORM {call}; END $$"));
    shop.rule("housed", "EXISTS (SELECT FROM addresses)");
    assert_eq!(shop.connect().ask("'housed', '1'"), ELIGIBLE);
}

#[test]
fn a_rule_that_has_lost_what_it_reads_fails_until_that_is_back() {
    let shop = Shop::new();
    shop.rule("high", "rank = 'high'");
    shop.run("ALTER TYPE crm.rank RENAME VALUE 'high' TO 'top'");
    let conn = shop.connect();
    assert_eq!([shop.ask("'high', '1'"), conn.ask("'high', '1'")], ["read_failed"; 2].map(unknown));
    shop.run("ALTER TYPE crm.rank RENAME VALUE 'top' TO 'high'");
    assert_eq!([shop.ask("'high', '1'"), conn.ask("'high', '1'")], [ELIGIBLE; 2]);

    shop.rule("housed", "NOT EXISTS (SELECT FROM addresses)");
    shop.run("SELECT loyalty.define_subject('contact', 'crm.contacts')");
    assert_eq!(shop.ask("'housed', '1', explanation => 'full'"), unknown("read_failed"));
    assert_eq!(shop.everyone("'housed'"), vec![unknown("read_failed"); 4]);
}
