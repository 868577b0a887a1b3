//! `configure_program`, its views, and the clock.

use loyalty_tests::{Conn, TestDb, at_once, jsonb};

const PROGRAMS: &str = "SELECT program, version, settings FROM loyalty.programs ORDER BY 1";

fn configure(settings: &str) -> String {
    format!("SELECT loyalty.configure_program({})", jsonb(settings))
}

/// Whether a call made now is dated at the start of its statement.
fn uses_the_real_clock(conn: &Conn, key: &str) -> bool {
    conn.bool(&format!(
        "SELECT loyalty.earn_points('m1', 1, '{key}');
         SELECT created_at = statement_timestamp() FROM loyalty.ledger WHERE key = '{key}'"
    ))
}

#[test]
fn default_exists_from_the_start_in_dollars_with_everything_off() {
    let db = TestDb::new();
    assert_eq!(db.rows(PROGRAMS), ["default|0|{}"]);
    assert_eq!(db.text(r#"SELECT currency FROM loyalty.price_cart('{"lines": []}')"#), "USD");
    assert!(
        db.error("SELECT loyalty.buy_points('m1', 1000, 'k')")
            .assert("55000", "sell")
            .detail
            .starts_with("not_configured")
    );

    db.run(r#"SELECT loyalty.create_price_rule('all', '{"kind": "free_shipping"}'), loyalty.configure_program('{}', 'outlet')"#);
    assert_eq!(db.rows(PROGRAMS), ["default|0|{}", "outlet|1|{}"]);
}

#[test]
fn a_key_replaces_that_key_null_removes_it_and_old_versions_stay() {
    let db = TestDb::new();
    db.set_now("2027-01-01 00:00Z");
    let steps = [
        (r#"{"currency": "EUR", "earn": {"points": 1, "per_cents": 100, "pending_days": 7}}"#, 1),
        (r#"{"earn": {"points": 2, "per_cents": 100}}"#, 2),
        (r#"{"earn": {"per_cents": 100.0, "points": 2}, "expiry": null}"#, 2),
        ("{}", 2),
        (r#"{"currency": null}"#, 3),
    ];
    for (settings, version) in steps {
        assert_eq!(db.int(&configure(settings)), version, "{settings}");
    }
    assert_eq!(db.rows(PROGRAMS), [r#"default|3|{"earn": {"points": 2, "per_cents": 100}}"#]);
    let history =
        "SELECT version, settings ->> 'currency', settings #>> '{earn, pending_days}', created_at, created_by
                   FROM loyalty.program_versions WHERE version < 3 ORDER BY 1";
    assert_eq!(
        db.rows(history),
        ["1|EUR|7|2027-01-01 00:00:00+00|postgres", "2|EUR|NULL|2027-01-01 00:00:00+00|postgres"]
    );
}

#[test]
fn settings_that_cannot_work_are_refused_and_create_nothing() {
    let db = TestDb::new();
    for (settings, code, words) in [
        (r#"{"timezone": "UTC"}"#, "22023", "Did you mean \"time_zone\"?"),
        (r#"{"timezone": null}"#, "22023", "unknown key"),
        (r#"{"time_zone": "Europe/Pari"}"#, "22023", "pg_timezone_names"),
        (r#"{"time_zone": "UTC+2"}"#, "22023", "not an offset"),
        (r#"{"time_zone": "Etc/GMT+5x"}"#, "22023", "not an offset"),
        (r#"{"time_zone": "Etc/GMT+99"}"#, "22023", "not an offset"),
        (r#"{"currency": "euro"}"#, "22023", "ISO 4217"),
        (r#"{"roles": []}"#, "22023", "roles must not be empty"),
        (r#"{"roles": ["nobody at all"]}"#, "42704", "does not exist"),
        (r#"{"gateways": ["nobody at all"]}"#, "42704", "does not exist"),
        (r#"{"expiry": {"months": 0}}"#, "22023", "expiry.months"),
        (r#"{"earn": {"points": 1}}"#, "22023", "earn.per_cents is required"),
        ("[]", "22023", "must be an object"),
        (r#""{}""#, "22023", "JSON string"),
    ] {
        db.error(&format!("SELECT loyalty.configure_program({}, 'new')", jsonb(settings)))
            .assert(code, words);
    }
    assert_eq!(db.rows(PROGRAMS), ["default|0|{}"]);
}

#[test]
fn changes_made_at_once_each_get_a_version_and_none_is_lost() {
    let db = TestDb::new();
    let changes =
        [r#"{"currency": "EUR"}"#, r#"{"time_zone": "Asia/Tokyo"}"#, r#"{"expiry": {"months": 1}}"#];
    let mut versions = at_once(db.connections(3), |index, conn| conn.int(&configure(changes[index])));
    versions.sort_unstable();
    assert_eq!(versions, [1, 2, 3]);
    assert_eq!(db.int("SELECT count(*) FROM loyalty.programs, jsonb_object_keys(settings)"), 3);
}

#[test]
fn only_a_member_of_a_role_may_make_it_the_reader() {
    let db = TestDb::new();
    let reader = db.create_role(&[]);
    let naming = |role: &str| configure(&format!(r#"{{"reader": "{role}"}}"#));
    let admin = db.connect_as(&["loyalty_admin"]);
    admin.error(&naming(&reader)).assert("42501", "only a member");
    admin.error(&naming("postgres")).assert("42501", "only a member");
    assert_eq!(db.connect_as(&["loyalty_admin", &reader]).int(&naming(&reader)), 1);
    assert_eq!(admin.int(&configure(r#"{"currency": "EUR"}"#)), 2);
}

#[test]
fn the_clock_is_the_statements_start_unless_a_superuser_sets_it() {
    let db = TestDb::new();
    db.run("BEGIN; SELECT pg_sleep(0.01)");
    assert!(uses_the_real_clock(&db, "real"));
    db.set_now("2040-05-06 07:08:09+02");
    assert!(!uses_the_real_clock(&db, "pinned"));
    assert_eq!(
        db.text("SELECT created_at FROM loyalty.ledger WHERE key = 'pinned'"),
        "2040-05-06 05:08:09+00"
    );
    db.run("ROLLBACK");
    assert!(uses_the_real_clock(&db, "reset"));

    for nonsense in ["soon", "infinity", "12000-01-01"] {
        db.error(&format!("SET LOCAL loyalty.now = '{nonsense}'; SELECT loyalty.balance('m1')"))
            .assert("22023", "loyalty.now must be a timestamptz");
    }
}

/// Until the library is loaded, PostgreSQL lets anyone set any name with a dot in it.
#[test]
fn nobody_else_moves_the_clock_even_before_the_library_loads() {
    let db = TestDb::new();
    db.run("SELECT loyalty.earn_points('m1', 100, 'gift', expires_at => now() + '1 year')");
    let (caller, viewer) = (db.connect_as(&["loyalty_admin"]), db.connect_as(&["loyalty_admin"]));
    caller.set_now("2999-01-01");
    viewer.set_now("2999-01-01");
    assert_eq!(viewer.int("SELECT available FROM loyalty.balances"), 100);
    assert!(uses_the_real_clock(&caller, "real"));
    caller.error("SET loyalty.now = '2999-01-01'").assert("42501", "permission denied");
}
