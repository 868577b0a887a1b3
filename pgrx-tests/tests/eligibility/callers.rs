//! Who may ask what.

use loyalty_tests::{json, jsonb};

use crate::shop::{Asking, ELIGIBLE, INELIGIBLE, Shop, batch, unknown};

#[test]
fn scenario_08_a_purpose_admits_its_callers_and_asks_for_its_role() {
    let shop = Shop::new();
    let desk = shop.create_role(&[]);
    let callers = [
        shop.connect_as(&["loyalty_app"]),
        shop.connect_as(&["loyalty_app", "loyalty_report"]),
        shop.connect_as(&["loyalty_console", "loyalty_report"]),
        shop.connect_as(&["loyalty_console", &desk]),
        shop.connect_as(&["loyalty_portal", "loyalty_console", "loyalty_app", &desk]),
        shop.portal("1"),
        shop.connect_as(&["loyalty_report"]),
        shop.connect_as(&["loyalty_admin"]),
    ];
    let admitted = || -> String {
        let answers = callers.iter().map(|caller| {
            let answers = [
                "SELECT eligible FROM loyalty.evaluate('gold', '1')",
                "SELECT loyalty.is_eligible('gold', '1')",
            ]
            .map(|question| caller.try_text(question).unwrap_or_else(|error| error.code));
            match answers.each_ref().map(String::as_str) {
                ["t", "t"] => 'y',
                ["42501", "42501"] => '-',
                other => panic!("{other:?}"),
            }
        });
        answers.collect()
    };

    shop.rule("gold", "tier = 'gold'");
    assert_eq!(admitted(), "-yy----y");
    for (purpose, expected) in [
        (json!({}), "-yy----y"),
        (json!({"callers": ["system"]}), "-y-----y"),
        (json!({"callers": ["Console"], "role": desk}), "---y----"),
        (json!({"callers": ["system", "portal"], "role": desk}), "----yy--"),
        (json!({"callers": ["portal"]}), "-----y--"),
        (json!({"role": "loyalty_app"}), "yy--y--y"),
    ] {
        shop.run(&format!("SELECT loyalty.define_purpose('why', {})", jsonb(&purpose)));
        shop.run(r#"SELECT loyalty.bind_eligibility('gold', 'gold', '{"purpose": "why"}')"#);
        assert_eq!(admitted(), expected, "{purpose}");
    }
}

#[test]
fn scenario_09_a_portal_caller_asks_only_about_themself() {
    let shop = Shop::new();
    shop.open_rule("self", "actor.id = id AND tier = 'gold'", json!({}), json!({}));
    let member = shop.portal("1");
    assert_eq!(member.ask("'self', '1'"), ELIGIBLE);
    assert_eq!(member.ask("'self', '1', actor => '1', consistency => 'display'"), ELIGIBLE);
    assert_eq!(member.ask("'self'"), unknown("subject_missing"));
    assert!(member.bool("SELECT loyalty.is_eligible('self', '1')"));
    assert_eq!(shop.recorded(), 0);

    for arguments in [
        "'2'",
        "'99'",
        "'1', actor => '2'",
        "'1', consistency => 'authorization'",
        "'1', consistency => 'transactional'",
    ] {
        member.refusal(&format!("'self', {arguments}")).assert("42501", "portal");
    }
    member.error("SELECT loyalty.is_eligible('self', '2')").assert("42501", "portal");
    let requests = json!([{"binding": "self", "subject": 1}, {"binding": "self", "subject": 2}]);
    member.error(&batch("*", requests)).assert("42501", "portal");

    shop.connect_as(&["loyalty_portal"]).refusal("'self', '1'").assert("42501", "not linked");
    let unlink = format!("SELECT loyalty.unlink_login('{}', 'contact')", member.text("SELECT current_user"));
    assert_eq!([shop.bool(&unlink), shop.bool(&unlink)], [true, false]);
    member.refusal("'self', '1'").assert("42501", "not linked");
}

#[test]
fn scenario_09_only_a_listed_gateway_may_name_the_sign_in() {
    let shop = Shop::new();
    shop.open_rule("gold", "tier = 'gold'", json!({}), json!({}));
    let web = shop.create_role(&["loyalty_portal"]);
    let gateway = shop.create_role(&[&web]);
    shop.run(&format!(
        "SELECT loyalty.link_login('auth|ann', 'contact', '1'), loyalty.link_login('{web}', 'contact', '2')"
    ));
    let conn = shop.login(&gateway);
    conn.run(&format!(r#"SET ROLE {web}; SET request.jwt.claims = '{{"sub": "auth|ann"}}'"#));
    conn.refusal("'gold', '1'").assert("42501", "portal");
    assert_eq!(conn.ask("'gold', '2'"), INELIGIBLE);

    shop.run(&format!("SELECT loyalty.configure_program({})", jsonb(json!({"gateways": [gateway]}))));
    assert_eq!(conn.ask("'gold', '1'"), ELIGIBLE);
    for claims in [r#"{"sub": "auth|ann"}"#, r#"{"sub": "auth|bob"}"#, "{}", "", "not json"] {
        conn.run(&format!("SET request.jwt.claims = '{claims}'"));
        conn.refusal("'gold', '2'").assert("42501", "");
    }
}

#[test]
fn only_a_system_callers_facts_can_be_verified() {
    let shop = Shop::new();
    let facts = json!({"facts": {"adult": {"type": "boolean", "trust": "verified"}}});
    shop.open_rule("checked", "facts.adult", facts, json!({}));
    let verified = r#"'checked', '1', '{"adult": {"value": true, "trust": "verified"}}'"#;
    let system = shop.system();
    assert_eq!(system.ask(verified), ELIGIBLE);
    assert_eq!(system.ask(r#"'checked', '1', '{"adult": true}'"#), unknown("fact_untrusted"));
    assert_eq!(system.ask(r#"'checked', '1', '{"adult": {"value": false}}'"#), unknown("fact_untrusted"));
    for person in [shop.portal("1"), shop.connect_as(&["loyalty_console", "loyalty_report"])] {
        assert_eq!(person.ask(verified), unknown("fact_untrusted"));
    }
}

#[test]
fn populations_and_trials_are_for_the_read_authority_and_never_for_a_portal() {
    let shop = Shop::new();
    shop.open_rule("gold", "tier = 'gold'", json!({}), json!({}));
    for question in
        ["SELECT loyalty.population('gold')", "SELECT loyalty.try_eligibility('contact', 'true', '1')"]
    {
        shop.connect_as(&["loyalty_report"]).run(question);
        for roles in [&["loyalty_app"][..], &["loyalty_console"], &["loyalty_portal", "loyalty_report"]] {
            shop.connect_as(roles).error(question).assert("42501", "");
        }
    }
}

#[test]
fn programs_share_nothing() {
    let shop = Shop::new();
    shop.rule("gold", "tier = 'gold'");
    shop.run("SELECT loyalty.evaluate('gold', '1')");
    let insider = shop.create_role(&["loyalty_admin"]);
    shop.run(&format!("SELECT loyalty.configure_program({})", jsonb(json!({"roles": [insider]}))));
    shop.run("SELECT loyalty.configure_program('{}', program => 'other')");

    let outsider = shop.connect_as(&["loyalty_admin"]);
    outsider.refusal("'gold', '1'").assert("42501", "");
    outsider.refusal("'gold', '1', program => 'other'").assert("42704", "gold");
    outsider
        .error("SELECT loyalty.try_eligibility('contact', 'true', '1', program => 'other')")
        .assert("42704", "contact");
    for view in ["decisions", "bindings", "eligibility_rules"] {
        let count = format!("SELECT count(*) FROM loyalty.{view}");
        assert_eq!((shop.login(&insider).int(&count), outsider.int(&count)), (1, 0));
    }
}
