//! Backends compile a program again when its token changes, so it must change just when a definition does.

use loyalty_tests::{Conn, TestDb};

use crate::{calls, shop};

const DEFINING: [&str; 13] = [
    "configure_program",
    "define_subject",
    "define_provider",
    "define_purpose",
    "define_eligibility",
    "bind_eligibility",
    "suspend_binding",
    "resume_binding",
    "create_price_rule",
    "update_price_rule",
    "define_price_rule",
    "deactivate_price_rule",
    "apply_definitions",
];

fn renews_token(conn: &Conn, sql: &str) -> bool {
    let token = || conn.int("SELECT coalesce((SELECT token FROM loyalty._programs), 0)");
    let before = token();
    conn.run(sql);
    token() != before
}

#[test]
fn only_a_call_that_changes_a_definition_renews_the_token() {
    let db = shop::open();
    for call in calls::all(&db) {
        let defines = DEFINING.contains(&call.name);
        assert_eq!(renews_token(&db, &call.sql()), defines, "{}", call.name);
        // These two add a version each time.
        if defines && !["create_price_rule", "update_price_rule"].contains(&call.name) {
            assert!(!renews_token(&db, &call.sql()), "{} again", call.name);
        }
    }
}

#[test]
fn replacing_a_definition_renews_the_token() {
    let db = shop::open();
    for call in [
        r#"define_purpose('offers', '{"callers": ["system"]}')"#,
        r#"define_provider('bureau', 'shop.scores(text[])', '{"fields": {"score": "integer"}}')"#,
        "define_eligibility('adult', 'contact', 'age(born_on) >= 21')",
        "bind_eligibility('club', 'adult')",
        "define_subject('contact', 'shop.contacts')",
        r#"update_price_rule('club', '{"percent": 5, "starts_at": "2028-01-01"}')"#,
    ] {
        assert!(renews_token(&db, &format!("SELECT loyalty.{call}")), "{call}");
    }
}

#[test]
fn a_change_of_nothing_keeps_the_token_of_a_program_that_has_no_row() {
    assert!(!renews_token(&TestDb::new(), "SELECT loyalty.disable_codes('{NONE}')"));
}

#[test]
fn a_change_after_a_change_of_nothing_shows_and_can_be_rolled_back() {
    let db = shop::open();
    let (other, quote) = (db.connect(), "SELECT total_cents FROM loyalty.price_cart(shop.cart())");
    let before = other.int(quote);
    let change = "SELECT loyalty.deactivate_price_rule('shipping')";
    db.run(&format!("BEGIN; SELECT loyalty.disable_codes('{{NONE}}'); {quote}; SAVEPOINT s; {change}"));
    assert_eq!(db.int(quote), before + 500);
    db.run("ROLLBACK TO s");
    assert_eq!(db.int(quote), before);
    db.run(&format!("{change}; COMMIT"));
    assert_eq!(other.int(quote), before + 500);
}

#[test]
fn a_migration_of_many_rules_writes_the_programs_row_twice() {
    let db = TestDb::new();
    db.run(
        r#"BEGIN;
           SELECT loyalty.define_price_rule((n % 100)::text, '{"kind": "free_shipping"}') FROM generate_series(1, 200) n"#,
    );
    let written = "SELECT n_tup_ins + n_tup_upd FROM pg_stat_xact_user_tables WHERE relname = '_programs'";
    assert_eq!(db.int(written), 2);
}
