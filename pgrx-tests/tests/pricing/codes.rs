//! Shared, single-use, personal and generated codes.

use std::collections::BTreeSet;

use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{Conn, TestDb, Value, json, jsonb};

use crate::shop;

/// A shop whose rule `r` gives 500 off for a code.
pub fn coded() -> TestDb {
    let db = shop();
    db.create_rule("r", &fixed_off(500).with("requires_code", true));
    db
}

pub fn typed(codes: &[&str]) -> Value {
    cart(&[(1, 2000)]).with("codes", codes)
}

/// Each code with `applied` or its reason: `A applied, B unknown_code`.
#[track_caller]
pub fn results(db: &Conn, cart: &Value) -> String {
    let rows = db.rows(&format!(
        "SELECT c.code, CASE WHEN c.applied AND c.reason IS NULL THEN 'applied' ELSE c.reason END
         FROM loyalty.price_cart({}) p, unnest(p.codes) c",
        jsonb(cart)
    ));
    rows.join(", ").replace('|', " ")
}

#[test]
fn a_single_use_code_works_once_however_it_is_typed() {
    let db = coded();
    assert_eq!(db.call("add_codes('r', '{SAVE5}')"), "1");
    assert_eq!(db.place("first", &typed(&[" save5"])), 1500);
    assert_eq!(db.place("second", &typed(&["SAVE5"])), 2000);
    assert_eq!(db.text("SELECT codes FROM loyalty.get_order('second')"), r#"{"(SAVE5,f,usage_limit)"}"#);
    assert_eq!(db.rows("SELECT order_id, code FROM loyalty.rule_applications"), ["first|SAVE5"]);
    let row = "SELECT code, rule_name, member, usage_limit, usage_count, is_active FROM loyalty.codes";
    assert_eq!(db.text(row), "SAVE5|r|NULL|1|1|t");
    db.call("cancel_order('first', 'k')");
    assert_eq!(results(&db, &typed(&["SAVE5"])), "SAVE5 applied");
    db.assert_sound();
}

#[test]
fn case_space_and_a_byte_order_mark_are_ignored_on_both_sides() {
    let db = coded();
    assert_eq!(db.call("add_codes('r', ARRAY['\u{feff}été ', 'ÉTÉ', E'Two\\r\\n'])"), "2");
    assert_eq!(results(&db, &typed(&["\u{a0}Été\t"])), "ÉTÉ applied");
    assert_eq!(results(&db, &typed(&["\u{feff}two"])), "TWO applied");
}

#[test]
fn a_carts_codes_come_back_sorted_and_once_each() {
    let db = coded();
    db.call("add_codes('r', '{B,C}')");
    let order = typed(&["c", "b", " B", "a'; --", " "]);
    assert_eq!(results(&db, &order), " unknown_code, A'; -- unknown_code, B applied, C other_code");
    assert_eq!(db.place("o", &order), 1500);
    assert_eq!(results(&db, &typed(&["B", "C"])), "B usage_limit, C applied");
    assert_eq!(results(&db, &typed(&[&"X".repeat(150)])), format!("{} unknown_code", "X".repeat(150)));
}

#[test]
fn a_code_says_why_its_rule_gave_nothing() {
    let db = shop();
    for (reason, key, value) in [
        ("expired", "ends_at", json!("2027-01-14")),
        ("not_started", "starts_at", json!("2027-01-16")),
        ("schedule", "schedule", json!({"days": ["mon"]})),
        ("min_subtotal", "min_subtotal_cents", json!(2001)),
        ("min_quantity", "min_quantity", json!(2)),
        ("currency", "currency", json!("EUR")),
        ("no_matching_lines", "target", json!({"skus": ["absent"]})),
        ("member_required", "first_order", json!(true)),
        ("usage_limit", "usage_limit", json!(0)),
        ("budget", "budget_cents", json!(499)),
    ] {
        db.create_rule(reason, &fixed_off(500).with("code", reason).with(key, value));
        assert_eq!(results(&db, &typed(&[reason])), format!("{} {reason}", reason.to_uppercase()));
    }
}

#[test]
fn a_personal_code_is_only_its_members() {
    let db = coded();
    db.call("add_codes('r', '{MINE}', member => 'm')");
    let members = [json!("m"), json!("n"), Value::Null];
    assert_eq!(
        members.map(|member| results(&db, &typed(&["mine"]).with("member", member))),
        ["MINE applied", "MINE wrong_member", "MINE wrong_member"]
    );
}

#[test]
fn adding_a_code_again_replaces_its_limit_and_member_and_keeps_its_count() {
    let db = coded();
    let mut orders = 0;
    let mut is_accepted = || {
        orders += 1;
        db.place(&orders.to_string(), &typed(&["A"])) == 1500
    };
    assert_eq!([(); 2].map(|()| db.call("add_codes('r', '{A}', 2)")), ["1", "0"]);
    assert_eq!([(); 3].map(|()| is_accepted()), [true, true, false]);
    db.call("add_codes('r', '{A}', 3)");
    assert_eq!([(); 2].map(|()| is_accepted()), [true, false]);
    db.call("add_codes('r', '{A}', NULL)");
    assert_eq!([(); 2].map(|()| is_accepted()), [true, true]);
    db.call("add_codes('r', '{A}', 0)");
    db.call("cancel_order('1', 'k')");
    assert!(!is_accepted());
    db.call("add_codes('r', '{A}', 100, 'm')");
    assert_eq!(results(&db, &typed(&["A"])), "A wrong_member");
    assert_eq!(db.text("SELECT usage_limit, usage_count, member FROM loyalty.codes"), "100|4|m");
    db.assert_sound();
}

#[test]
fn added_codes_follow_the_rule_and_a_definitions_code_opens_only_its_own_versions() {
    let db = shop();
    db.create_rule("r", &fixed_off(500).with("code", "old"));
    db.call("add_codes('r', '{ADDED}', NULL)");
    assert_eq!(["1", "2"].map(|id| db.place(id, &typed(&["OLD"]))), [1500, 1500]);
    db.update_rule("r", json!({"code": "new", "amount_cents": 700, "starts_at": "2027-02-01"}));
    let discounts = || ["OLD", "NEW", "ADDED"].map(|code| db.discount(&typed(&[code])));
    assert_eq!(discounts(), [500, 0, 500]);
    assert_eq!(results(&db, &typed(&["NEW"])), "NEW not_started");
    db.set_now("2027-02-01Z");
    assert_eq!(discounts(), [0, 700, 700]);
    assert_eq!(db.rows("SELECT code FROM loyalty.codes WHERE is_active ORDER BY code"), ["ADDED", "NEW"]);
    db.call("deactivate_price_rule('r')");
    assert_eq!(results(&db, &typed(&["ADDED"])), "ADDED inactive");
}

#[test]
fn a_disabled_code_stays_disabled() {
    let db = coded();
    let inline = format!("define_price_rule('s', {})", jsonb(fixed_off(1).with("code", "B")));
    db.call(&inline);
    db.call("add_codes('r', '{A}')");
    assert_eq!([(); 2].map(|()| db.call("disable_codes('{a, b, unknown}')")), ["2", "0"]);
    db.call("add_codes('r', '{A}')");
    db.call(&inline);
    db.update_rule("s", json!({"amount_cents": 2}));
    assert_eq!(results(&db, &typed(&["A", "B"])), "A disabled, B disabled");
}

#[test]
fn generated_codes_are_distinct_readable_and_repeatable() {
    let db = coded();
    let generate = |key| -> BTreeSet<String> {
        db.rows(&format!("SELECT * FROM loyalty.generate_codes('r', 500, '{key}', 'vip-', 2)"))
            .into_iter()
            .collect()
    };
    let codes = generate("k");
    assert_eq!(codes.len(), 500);
    for code in &codes {
        let random = code.strip_prefix("VIP-").expect("the prefix, in upper case");
        assert!(random.len() >= 10 && !random.contains(['0', 'O', '1', 'I']), "{code}");
    }
    assert_eq!(generate("k"), codes);
    assert!(generate("other").is_disjoint(&codes));
    db.fails("generate_codes('r', 501, 'k', 'vip-', 2)")
        .assert("23505", "key \"k\" has already generated codes");
    assert_eq!(db.int("SELECT count(*) FROM loyalty.codes"), 1000);
    let order = typed(&[&codes.first().unwrap().to_lowercase()]);
    assert_eq!(["1", "2", "3"].map(|id| db.place(id, &order)), [1500, 1500, 2000]);
}

#[test]
fn a_reporting_role_reads_a_code_only_once_it_is_used() {
    let db = shop();
    db.create_rule("r", &fixed_off(500).with("code", "SECRET"));
    db.call("add_codes('r', '{USED}')");
    db.place("o", &typed(&["USED"]));
    let report = db.connect_as(&["loyalty_report"]);
    assert_eq!(report.rows("SELECT code FROM loyalty.codes ORDER BY code"), ["USED", "NULL"]);
    assert_eq!(report.int("SELECT count(*) FROM loyalty.price_rules r WHERE r::text LIKE '%SECRET%'"), 0);
}

#[test]
fn codes_that_cannot_work_are_refused_whole() {
    let db = coded();
    db.create_rule("automatic", &fixed_off(1));
    db.create_rule("other", &fixed_off(1).with("code", "TAKEN"));
    for (call, sqlstate, words) in [
        ("add_codes('nope', '{A}')", "42704", "nope"),
        ("add_codes('automatic', '{A}')", "22023", "requires_code"),
        ("add_codes('r', '{A,taken}')", "23505", "TAKEN"),
        ("add_codes('r', '{A,\" \"}')", "22023", "codes"),
        ("add_codes('r', '{A,NULL}')", "22004", "codes"),
        ("add_codes('r', ARRAY[repeat('x', 201)])", "22023", "codes"),
        ("add_codes('r', '{A}', -1)", "22023", "usage_limit"),
        ("add_codes('r', NULL)", "22004", "codes"),
        ("generate_codes('r', -1, 'k')", "22023", "count"),
        ("generate_codes('r', 1, 'k', repeat('x', 200))", "22023", "prefix"),
        ("generate_codes('automatic', 1, 'k')", "22023", "requires_code"),
        (r#"update_price_rule('r', '{"code": "taken"}')"#, "23505", "TAKEN"),
    ] {
        db.fails(call).assert(sqlstate, words);
    }
    assert_eq!(db.rows("SELECT code FROM loyalty.codes"), ["TAKEN"]);
}

#[test]
fn a_call_that_waits_to_change_one_code_holds_none_of_its_new_ones() {
    let db = coded();
    db.call("add_codes('r', '{OLD}')");
    db.run("BEGIN");
    db.update_rule("r", json!({}));
    let naming_it = r#"SELECT loyalty.update_price_rule('r', '{"code": "NEW"}'); COMMIT"#;
    let added = db.blocks(&db.connect(), "SELECT loyalty.add_codes('r', '{NEW,OLD}', 5)", naming_it);
    assert_eq!(added.unwrap(), ["2"]);
}

#[test]
fn a_reporter_reads_no_unused_code_from_an_order() {
    let db = TestDb::new();
    db.create_rule("r", &fixed_off(500).with("requires_code", true));
    db.call("add_codes('r', '{AAA,BBB}')");
    db.place("o", &cart(&[(1, 2000)]).with("codes", json!(["AAA", "BBB"])));
    let seen = |role| {
        db.connect_as(&[role, "loyalty_report"]).text(
            "SELECT o.codes, o.applications[1].code, a.code FROM loyalty.get_order('o') o, loyalty.rule_applications a",
        )
    };
    assert_eq!(seen("loyalty_console"), r#"{"(AAA,t,)","(,f,other_code)"}|AAA|AAA"#);
    db.call("cancel_order('o', 'k')");
    assert_eq!(seen("loyalty_console"), r#"{"(,t,)","(,f,other_code)"}|NULL|NULL"#);
    assert_eq!(seen("loyalty_app"), r#"{"(AAA,t,)","(BBB,f,other_code)"}|AAA|NULL"#);
    assert_eq!(seen("loyalty_admin"), r#"{"(AAA,t,)","(BBB,f,other_code)"}|AAA|AAA"#);
}

#[test]
fn removing_a_rules_code_does_not_open_it_to_everyone_unasked() {
    let (db, order) = (TestDb::new(), cart(&[(1, 2000)]));
    for (name, requires_code, discount) in [("closed", true, 0), ("open", false, 500)] {
        db.create_rule(name, &fixed_off(500).with("code", name));
        db.fails(&format!(r#"update_price_rule('{name}', '{{"code": null}}')"#))
            .assert("22023", "every cart");
        db.update_rule(name, json!({"code": null, "requires_code": requires_code}));
        assert_eq!(db.discount(&order), discount);
    }
    for (key, value, removed) in [
        ("issue", json!({}), json!(null)),
        ("codes_of", json!("issue"), json!(null)),
        ("per_code", json!(true), json!(false)),
        ("keep_balance", json!(true), json!(null)),
    ] {
        db.create_rule(key, &fixed_off(500).with(key, value));
        db.fails(&format!("update_price_rule('{key}', '{}')", json!({key: removed})))
            .assert("22023", "every cart");
    }
}
