//! `issue_code`, and the checks of a rule's `issue`.

use loyalty_tests::shop::{Shop, With};
use loyalty_tests::{json, jsonb};

use crate::{balance, cart_with, issue, issuing_rule, shop};

fn answer(arguments: &str) -> String {
    format!("SELECT accepted, reason, points, balance, replayed FROM loyalty.issue_code({arguments})")
}

#[test]
fn a_reward_costs_its_points_once_and_is_personal() {
    let db = shop();
    let app = db.connect_as(&["loyalty_app"]);
    assert_eq!(app.text(&answer("'reward', 'ann', 'start'")), "t|NULL|400|600|f");
    let code = issue(&app, "reward", "start");
    assert_eq!(app.text(&answer("'reward', 'ann', 'b'")), "t|NULL|400|200|f");
    assert_eq!(app.text(&answer("'reward', 'ann', 'start'")), "t|NULL|400|600|t");
    assert_eq!(app.call("issue_code('reward', 'ann', 'c')"), "f|insufficient|NULL|NULL|0|200|f");
    db.call("earn_points('ann', 200, 'more')");
    assert_eq!(app.text(&answer("'reward', 'ann', 'c'")), "t|NULL|400|0|f");

    assert_eq!(db.price("codes[1].reason", &cart_with(&code).with("member", "bob")), "wrong_member");
    assert_eq!(db.discount(&cart_with(&code).with("codes", json!([]))), 0);
    assert_eq!(db.place("1", &cart_with(&code)), 1500);
    assert_eq!(db.price("codes[1].reason", &cart_with(&code)), "usage_limit");
    db.assert_sound();
}

#[test]
fn a_reward_shows_in_the_reports_and_cannot_be_reversed() {
    let db = shop();
    issue(&db, "reward", "a");
    db.text(&crate::returning(&issue(&db, "reward", "b")));
    assert_eq!(
        db.rows(
            "SELECT kind, points, balance, key, note FROM loyalty.statement('ann', '-infinity', 'infinity')"
        ),
        [
            "opening|0|0|NULL|NULL",
            "earn|1000|1000|start|NULL",
            "reward|-400|600|a|reward",
            "reward|-400|200|b|reward",
            "reward_return|400|600|b|reward",
            "closing|0|600|NULL|NULL"
        ]
    );
    let liability = "SELECT outstanding, issued, redeemed FROM loyalty.liability()";
    assert_eq!(db.text(&format!("{liability} WHERE source = 'earned'")), "600|1000|400");
    for key in ["a", "b"] {
        db.fails(&format!("reverse_points('ann', '{key}', 'undo', 400)")).assert("22023", "return_code");
    }
    db.assert_sound();
}

#[test]
fn a_key_is_per_rule_member_and_program() {
    let db = shop();
    let free = issuing_rule(json!({}));
    db.create_rule("a", &free);
    db.create_rule("b", &free);
    db.call("configure_program('{}', 'outlet')");
    db.call(&format!("create_price_rule('a', {}, 'outlet')", jsonb(&free)));
    let codes = "SELECT count(DISTINCT code), count(*) FILTER (WHERE replayed)
                 FROM unnest('{a,b,a,a,a}'::text[], '{ann,ann,bob,NULL,ann}'::text[],
                             '{default,default,default,default,outlet}'::text[]) r (rule, member, program),
                      loyalty.issue_code(rule, member, 'k', '{}', program)";
    assert_eq!(db.text(codes), "5|0");
    assert_eq!(db.text(codes), "5|5");
    assert_eq!(db.text(&answer("'a', 'ann', 'new'")), "t|NULL|0|1000|f");
    assert_eq!(db.text(&answer("'a', NULL, 'new'")), "t|NULL|0|NULL|f");
    let for_anybody = db.text("SELECT code FROM loyalty.issue_code('a', NULL, 'k')");
    assert_eq!(db.discount(&cart_with(&for_anybody).with("member", json!(null))), 500);
}

#[test]
fn a_code_has_its_prefix_its_limit_and_its_last_day_in_the_programs_zone() {
    let db = shop();
    db.configure(json!({"time_zone": "Europe/Paris"}));
    db.create_rule("r", &issuing_rule(json!({"prefix": "hi-", "usage_limit": 2, "valid_days": 20})));
    db.set_now("2027-03-10 23:30Z");
    let code = issue(&db, "r", "k");
    assert!(code.starts_with("HI-") && code.len() == 17, "{code}");
    assert!(db.bool("SELECT expires_at = '2027-03-31 22:00Z' FROM loyalty.issue_code('r', 'ann', 'k')"));
    assert_eq!(
        db.text(&format!("SELECT usage_limit, member FROM loyalty.codes WHERE code = '{code}'")),
        "2|ann"
    );
    db.set_now("2027-03-31 21:59:59Z");
    assert_eq!(db.discount(&cart_with(&code)), 500);
    db.set_now("2027-03-31 22:00Z");
    assert_eq!(db.price("codes[1].reason", &cart_with(&code)), "expired");
}

#[test]
fn a_code_is_issued_on_the_terms_in_force_until_the_rule_ends() {
    let db = shop();
    db.update_rule(
        "reward",
        json!({"starts_at": "2027-04-01", "ends_at": "2027-04-30", "issue": {"points": 100}}),
    );
    assert_eq!(db.text(&answer("'reward', 'ann', 'march'")), "t|NULL|400|600|f");
    db.set_now("2027-04-02");
    assert_eq!(db.text(&answer("'reward', 'ann', 'april'")), "t|NULL|100|500|f");
    db.set_now("2027-05-01");
    assert_eq!(db.text(&answer("'reward', 'ann', 'may'")), "f|inactive|0|500|f");
    assert_eq!(db.text(&answer("'reward', 'ann', 'march'")), "t|NULL|400|600|t");

    db.create_rule("later", &issuing_rule(json!({})).with("starts_at", "2028-01-01"));
    assert_eq!(db.text(&answer("'later', 'ann', 'a'")), "t|NULL|0|500|f");
    db.call("deactivate_price_rule('later')");
    assert_eq!(db.text(&answer("'later', 'ann', 'b'")), "f|inactive|0|500|f");
    db.update_rule("later", json!({"issue": null, "requires_code": true}));
    db.error(&answer("'later', 'ann', 'b'")).assert("55000", "not_configured");
    assert_eq!(db.text(&answer("'later', 'ann', 'a'")), "t|NULL|0|500|t");
}

#[test]
fn a_member_has_one_live_referral_code_for_other_people() {
    let db = shop();
    db.create_rule("friend", &issuing_rule(json!({"referral_points": 50, "valid_days": 0})));
    let code = issue(&db, "friend", "a");
    assert_eq!(
        db.text("SELECT code, replayed FROM loyalty.issue_code('friend', 'ann', 'b')"),
        format!("{code}|t")
    );
    assert_eq!(db.price("codes[1].reason", &cart_with(&code)), "own_code");
    assert_eq!(db.price("codes[1].reason", &cart_with(&code).with("member", json!(null))), "member_required");
    for friend in ["bob", "cy"] {
        assert_eq!(db.place(friend, &cart_with(&code).with("member", friend)), 1500);
    }

    db.set_now("2027-03-11");
    assert_eq!(issue(&db, "friend", "a"), code);
    let second = issue(&db, "friend", "b");
    assert_ne!(second, code);
    assert_eq!(issue(&db, "friend", "a"), second);
    db.text(&crate::returning(&second));
    assert_ne!(issue(&db, "friend", "c"), second);
    db.assert_sound();
}

#[test]
fn bad_requests_and_bad_terms_are_refused_by_name() {
    let db = shop();
    db.create_rule("friend", &issuing_rule(json!({"referral_points": 50})));
    db.fails("issue_code('none', 'ann', 'k')").assert("42704", "\"none\" does not exist");
    db.fails("issue_code('reward', NULL, 'k')").assert("22004", "member must not be NULL");
    db.fails("issue_code('friend', NULL, 'k')").assert("22004", "member must not be NULL");
    db.fails("issue_code('reward', 'ann', NULL)").assert("22004", "key");
    db.fails(r#"issue_code('reward', 'ann', 'k', '{"points": 1}')"#).assert("22023", "unknown key");
    db.connect_as(&["loyalty_report"]).fails("member_codes('ann')").assert("42501", "member_codes");
    assert_eq!(balance(&db), 1000);

    let closed = issuing_rule(json!({})).with("requires_code", false);
    db.fails(&format!("create_price_rule('bad', {})", jsonb(closed))).assert("22023", "requires_code");
    for (issue, words) in [
        (
            json!({"points": 1, "referral_points": 1}),
            "issue.points cannot stand beside issue.referral_points",
        ),
        (json!({"points": 0}), "issue.points must be at least 1"),
        (json!({"referral_points": -1}), "issue.referral_points must be at least 1"),
        (json!({"points": 1, "usage_limit": 0}), "issue.usage_limit must be at least 1"),
        (json!({"valid_days": 36_501}), "issue.valid_days"),
        (json!({"prefix": "x".repeat(187)}), "issue.prefix"),
        (json!({"point": 1}), "unknown key \"point\""),
    ] {
        db.fails(&format!("create_price_rule('bad', {})", jsonb(issuing_rule(issue)))).assert("22023", words);
    }
    let spelt_out = issuing_rule(json!({"points": 400, "usage_limit": 1, "prefix": " "}));
    db.call(&format!("define_price_rule('reward', {})", jsonb(spelt_out)));
    assert_eq!(db.int("SELECT count(*) FROM loyalty.price_rules WHERE name = 'reward'"), 1);
}

#[test]
fn codes_whose_prefix_is_not_ascii_are_found_by_any_spelling() {
    let db = shop();
    db.create_rule("summer", &issuing_rule(json!({"prefix": "Été-"})));
    db.create_rule("plain", &issuing_rule(json!({"prefix": "Sun-"})));
    // The first calls of a connection make its plans, and the later ones reuse them.
    for key in ["a", "b", "c"] {
        for rule in ["summer", "plain"] {
            let typed_wide = issue(&db, rule, key).replace('-', "－");
            assert_eq!(db.place(&format!("{rule}-{key}"), &cart_with(&typed_wide)), 1500, "{typed_wide}");
        }
    }
    db.assert_sound();
}

#[test]
fn a_sequence_that_is_behind_gives_no_two_codes_one_counter() {
    let db = shop();
    db.create_rule("free", &issuing_rule(json!({})));
    issue(&db, "free", "a");
    issue(&db.connect(), "free", "b");
    for (conn, key) in [(&*db, "c"), (&db.connect(), "d")] {
        db.run("ALTER SEQUENCE loyalty._code_counters RESTART");
        issue(conn, "free", key);
    }
    // The next id is that of this connection's own last code.
    db.run("SELECT setval('loyalty._code_counters', -2)");
    issue(&db, "free", "e");
    assert_eq!(db.int("SELECT count(DISTINCT counter) FROM loyalty._codes"), 5);
}

#[test]
fn verify_finds_a_reward_that_the_ledger_does_not_match() {
    let db = shop();
    db.text(&crate::returning(&issue(&db, "reward", "a")));
    for (damage, check) in [
        ("UPDATE loyalty._issued_codes SET points = 1", "reward"),
        ("UPDATE loyalty._issued_codes SET returned_at = NULL", "reward"),
        ("UPDATE loyalty._codes SET is_active = true", "issued_code"),
        ("DELETE FROM loyalty._counters", "issued_code"),
        ("DELETE FROM loyalty._codes", "issued_code"),
    ] {
        assert_eq!(db.rows(&format!("BEGIN; {damage}; SELECT check_name FROM loyalty.verify()")), [check]);
        db.run("ROLLBACK");
    }
}
