//! Who changed what.

use std::collections::BTreeSet;

use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{TestDb, json, jsonb};

use crate::shop::{self, NO_ROWS, NOW};

/// A call of each function that only an admin may call, in an order in which each changes something.
const CALLS: [&str; 26] = [
    r#"configure_program('{"status": [{"name": "gold", "min_points": 1000}]}')"#,
    "define_subject('contact', 'public.contacts')",
    r#"define_provider('credit', 'public.credit(text[])', '{"fields": {"score": "integer"}}')"#,
    "define_eligibility('grown', 'contact', 'years >= 18')",
    r#"define_purpose('shop', '{"callers": ["system"]}')"#,
    "bind_eligibility('grown', 'grown')",
    "suspend_binding('grown')",
    "resume_binding('grown')",
    "link_login('sign-in', 'contact', 'ann')",
    "unlink_login('sign-in', 'contact')",
    r#"create_price_rule('mail', '{"kind": "fixed_off", "amount_cents": 100, "code": "SECRET1"}')"#,
    r#"update_price_rule('mail', '{"code": "SECRET2"}')"#,
    r#"define_price_rule('mail', '{"kind": "fixed_off", "amount_cents": 200, "code": "SECRET3"}')"#,
    "add_codes('mail', '{SECRET4, SECRET5}', member => 'ann')",
    "generate_codes('mail', 3, 'batch', prefix => 'SECRET')",
    "set_code_expiry('{SECRET4}', '2030-01-01Z')",
    "disable_codes('{SECRET5}')",
    "deactivate_price_rule('mail')",
    "adjust_points('ann', 100, 'goodwill', 'A late parcel')",
    r#"import_member('bob', 'opening', '[{"points": 500}]')"#,
    "merge_members('bob', 'ann', 'twins')",
    "grant_status('ann', 'gold', '2030-01-01Z')",
    r#"import_order('old', '{"lines": [{"sku": "tea", "quantity": 1, "unit_price_cents": 500}]}', '2026-01-01Z', '[]')"#,
    r#"apply_definitions('{"purposes": {"desk": {"callers": ["console"]}}}')"#,
    "erase_member('gone')",
    "purge('reservations', 'infinity')",
];

/// The admins' functions that change nothing.
const READERS: [&str; 2] = ["export_definitions", "export_member"];
/// A second call of these is an error or a new version, and not a repeat.
const NOT_REPEATABLE: [&str; 2] = ["create_price_rule", "update_price_rule"];

fn function_of(call: &str) -> &str {
    call.split('(').next().unwrap()
}

#[test]
fn every_function_that_only_an_admin_may_call_records_its_change_once() {
    let db = shop::empty();
    let in_catalog = db.rows(
        "SELECT proname FROM pg_proc p
         WHERE pronamespace = 'loyalty'::regnamespace AND NOT starts_with(proname, '_')
           AND has_function_privilege('loyalty_admin', p.oid, 'EXECUTE')
           AND NOT EXISTS (SELECT FROM unnest('{loyalty_app, loyalty_report, loyalty_console, loyalty_portal}'::name[]) r
                           WHERE has_function_privilege(r, p.oid, 'EXECUTE'))",
    );
    let listed = BTreeSet::from_iter(CALLS.map(function_of).into_iter().chain(READERS));
    assert_eq!(BTreeSet::from_iter(in_catalog.iter().map(String::as_str)), listed);

    db.run(
        r#"SELECT loyalty.reserve_order('left', '{"member": "gone", "lines": [
               {"sku": "tea", "quantity": 1, "unit_price_cents": 500}]}')"#,
    );
    let role = db.create_role(&["loyalty_admin"]);
    db.run(&format!("ALTER ROLE {role} SET loyalty.now = '{NOW}'"));
    let admin = db.login(&role);
    for call in CALLS {
        let (function, sql) = (function_of(call), format!("SELECT * FROM loyalty.{call}"));
        admin.run(&format!("SET LOCAL loyalty.actor = 'Eve'; {sql}"));
        let recorded = format!("SELECT changed_by, actor FROM loyalty.changes WHERE kind = '{function}'");
        assert_eq!(db.rows(&recorded), [format!("{role}|Eve")], "{call}");
        if !NOT_REPEATABLE.contains(&function) {
            let count = db.int("SELECT count(*) FROM loyalty.changes");
            admin.run(&sql);
            assert_eq!(db.int("SELECT count(*) FROM loyalty.changes"), count, "a repeat of {call}");
        }
    }

    assert_eq!(db.rows("SELECT kind FROM loyalty._admin_changes c WHERE c::text ILIKE '%secret%'"), NO_ROWS);
    assert_eq!(
        db.rows(
            "SELECT kind FROM loyalty._admin_changes
             WHERE concat(name, before - 'member', after - 'member') ~ '\\m(ann|bob)\\M'"
        ),
        NO_ROWS,
        "a member's id is only in its known places"
    );
    let reporter = db.connect_as(&["loyalty_report"]);
    let shown = |kind| {
        reporter.record(&format!("SELECT name, before, after FROM loyalty.changes WHERE kind = '{kind}'"))
    };
    let with_code = |cents| fixed_off(cents).with("code", 1);
    assert_eq!(
        shown("define_price_rule"),
        json!({"name": "mail", "before": with_code(100), "after": with_code(200)})
    );
    assert_eq!(
        shown("deactivate_price_rule"),
        json!({"name": "mail", "before": with_code(200), "after": null})
    );
    assert_eq!(shown("add_codes")["after"], json!({"codes": 2, "usage_limit": 1, "member": "ann"}));
    assert_eq!(
        shown("adjust_points"),
        json!({"name": "ann", "before": null, "after": {"key": "goodwill", "points": 100, "balance": 100}})
    );
    assert_eq!(
        shown("define_eligibility")["after"],
        json!({"subject": "contact", "expression": "years >= 18", "facts": {}})
    );
}

#[test]
fn a_change_belongs_to_its_transaction_and_has_what_it_replaced() {
    let db = TestDb::new();
    db.configure(json!({"currency": "EUR"}));
    db.run(r#"BEGIN; SELECT loyalty.configure_program('{"currency": "GBP"}'); ROLLBACK"#);
    db.fails(r#"configure_program('{"currency": "pounds"}')"#);
    // Logical replication copies the rows, and leaves the sequence behind.
    db.run("ALTER SEQUENCE loyalty._change_ids RESTART");
    db.configure(json!({"currency": "CHF"}));
    assert_eq!(
        db.rows("SELECT name, actor, before, after FROM loyalty.changes ORDER BY change_id"),
        [
            r#"default|NULL|NULL|{"currency": "EUR"}"#,
            r#"default|NULL|{"currency": "EUR"}|{"currency": "CHF"}"#
        ]
    );
}

#[test]
fn the_ledger_and_refunds_name_the_actor_and_a_lapse_has_none() {
    let db = TestDb::new();
    db.set_now("2027-01-01Z");
    db.call("earn_points('ann', 5, 'old', expires_at => '2027-01-02Z')");
    db.place("o", &cart(&[(2, 500)]));
    // The setting is given before the connection has loaded the library.
    let app = db.connect_as(&["loyalty_app"]);
    app.run(&format!(
        "SET LOCAL loyalty.actor = 'Eve'; SELECT loyalty.earn_points('bob', 7, 'new');
         SELECT loyalty.refund_order('o', 'first', {})",
        jsonb(json!([{"line_id": 1, "quantity": 1}]))
    ));
    app.call("cancel_order('o', 'second')");
    db.set_now("2027-02-01Z");
    db.run("SET LOCAL loyalty.actor = 'Max'; SELECT loyalty.earn_points('ann', 7, 'new')");
    assert_eq!(
        db.rows("SELECT member, kind, actor FROM loyalty.ledger ORDER BY member, sequence"),
        ["ann|earn|NULL", "ann|expire|NULL", "ann|earn|Max", "bob|earn|Eve"]
    );
    assert_eq!(db.rows("SELECT key, actor FROM loyalty.refunds ORDER BY key"), ["first|Eve", "second|NULL"]);
    app.error(&format!(
        "SET LOCAL loyalty.actor = '{}'; SELECT loyalty.earn_points('bob', 1, 'k')",
        "x".repeat(5000)
    ))
    .assert("54000", "loyalty.actor");
}

#[test]
fn subjects_providers_purposes_and_logins_can_be_read_back() {
    let db = shop::defined();
    db.call("link_login('sign-in', 'contact', 'bob')");
    db.call("link_login('sign-in', 'contact', 'ann')");
    let reporter = db.connect_as(&["loyalty_report"]);
    assert_eq!(
        reporter.text(
            "SELECT name, source::regclass, options -> 'fields' -> 'years' ->> 'label' FROM loyalty.subjects"
        ),
        "contact|contacts|Age"
    );
    assert_eq!(
        reporter.text("SELECT name, function::regproc, options ->> 'batch_size' FROM loyalty.providers"),
        "credit|credit|50"
    );
    assert_eq!(reporter.text("SELECT * FROM loyalty.purposes"), r#"default|shop|{"callers": ["system"]}"#);
    assert_eq!(reporter.text("SELECT * FROM loyalty.logins"), "default|sign-in|contact|ann");
    assert_eq!(
        reporter.rows("SELECT name, before ->> 'member' FROM loyalty.changes WHERE kind = 'link_login' ORDER BY change_id"),
        ["bob|NULL", "ann|bob"]
    );

    db.configure(json!({"roles": [db.create_role(&[])]}));
    for view in ["subjects", "providers", "purposes", "logins", "changes"] {
        assert_eq!(reporter.rows(&format!("TABLE loyalty.{view}")), NO_ROWS, "{view}");
    }
}
