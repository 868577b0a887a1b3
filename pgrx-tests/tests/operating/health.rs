//! What a monitor sees.

use loyalty_tests::shop::{Shop, With, cart, fixed_off};
use loyalty_tests::{Conn, json, jsonb};

use crate::shop::{self, NO_ROWS};

fn findings(conn: &Conn) -> Vec<String> {
    conn.rows("SELECT check_name, subject FROM loyalty.health()")
}

#[test]
fn a_live_rule_is_near_its_limit_from_nine_tenths() {
    let db = shop::empty();
    let one = cart(&[(1, 1000)]);
    db.create_rule("uses", &fixed_off(10).with("usage_limit", 10).with("ends_at", "2027-03-31"));
    db.create_rule("cents", &fixed_off(10).with("budget_cents", "101"));
    for order in 1..=8 {
        db.place(&order.to_string(), &one);
    }
    assert_eq!(findings(&db), NO_ROWS);
    db.call(&format!("reserve_order('r', {})", jsonb(&one)));
    assert_eq!(db.call("health()"), "limit_near|uses|It has used 9 of its usage_limit of 10.");
    db.set_now("2027-03-20Z");
    assert_eq!(findings(&db), NO_ROWS, "the reservation has lapsed");

    db.place("9", &one);
    db.update_rule("cents", json!({"budget_cents": 100}));
    assert_eq!(findings(&db), ["limit_near|cents", "limit_near|uses"]);
    db.set_now("2027-04-01Z");
    db.call("deactivate_price_rule('cents')");
    assert_eq!(findings(&db), NO_ROWS);
}

#[test]
fn a_binding_that_is_suspended_or_cannot_read_is_reported() {
    let db = shop::defined();
    db.run(
        "SELECT loyalty.define_eligibility('keen', 'contact', 'EXISTS (SELECT FROM visits)');
         SELECT loyalty.bind_eligibility('keen', 'keen')",
    );
    let monitor = db.connect_as(&["loyalty_report"]);
    monitor.run("SET default_transaction_read_only = on");
    let (club, keen) = ("binding_broken|club", "binding_broken|keen");
    for (fault, remedy, expected) in [
        (
            "SELECT loyalty.suspend_binding('club')",
            "SELECT loyalty.resume_binding('club')",
            &["binding_suspended|club"][..],
        ),
        (
            "ALTER TABLE contacts ALTER years TYPE numeric",
            "ALTER TABLE contacts ALTER years TYPE int",
            &[club],
        ),
        ("REVOKE SELECT ON visits FROM PUBLIC", "GRANT SELECT ON visits TO PUBLIC", &[keen]),
        ("ALTER TABLE contacts RENAME TO people", "ALTER TABLE people RENAME TO contacts", &[club, keen]),
        (
            r#"SELECT loyalty.define_provider('credit', 'credit(text[])', '{"fields": {}}')"#,
            r#"SELECT loyalty.define_provider('credit', 'credit(text[])', '{"fields": {"score": "integer"}}')"#,
            &[club],
        ),
    ] {
        db.run(fault);
        assert_eq!(findings(&monitor), expected, "{fault}");
        db.run(remedy);
        assert_eq!(findings(&monitor), NO_ROWS, "{remedy}");
    }
}

#[test]
fn an_open_circuit_is_reported_until_its_provider_may_be_called() {
    let db = shop::defined();
    db.run("DROP FUNCTION public.credit");
    db.run("SELECT loyalty.is_eligible('club', 'ann') FROM generate_series(1, 10)");
    assert_eq!(findings(&db), ["circuit_open|credit"]);
    db.set_now("2027-03-11Z");
    assert_eq!(findings(&db), NO_ROWS);
}

#[test]
fn an_update_is_pending_only_when_the_files_are_newer() {
    let db = shop::empty();
    for (in_use, expected) in [("0.1.0", &["update_pending|loyalty"][..]), ("0.100.0", &[])] {
        db.run(&format!("UPDATE pg_extension SET extversion = '{in_use}' WHERE extname = 'loyalty'"));
        assert_eq!(findings(&db), expected);
    }
}

#[test]
fn health_reads_no_history() {
    let db = shop::defined();
    db.create_rule("limited", &fixed_off(10).with("usage_limit", 1));
    db.place("o", &cart(&[(1, 1000)]).with("member", "ann"));
    let monitor = db.connect();
    monitor.run("BEGIN; SELECT loyalty.health()");
    let history = monitor.rows(
        "SELECT relname FROM pg_locks JOIN pg_class c ON c.oid = relation
         WHERE pid = pg_backend_pid() AND relnamespace = 'loyalty'::regnamespace AND relkind = 'r'
           AND relname <> ALL ('{_programs, _rules, _counters, _reserved_claims, _subjects, _providers,
                                 _eligibility_rules, _purposes, _bindings, _events, _cluster_secret}')",
    );
    assert_eq!(history, NO_ROWS);
}
