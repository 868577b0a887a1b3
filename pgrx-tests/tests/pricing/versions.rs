//! A rule's life: created, changed, scheduled and ended.

use loyalty_tests::shop::{Shop, With, cart, fixed_off, percent_off};
use loyalty_tests::{Conn, Value, at_once, json, jsonb};

use crate::{shop, watched_shop};

#[track_caller]
fn define(db: &Conn, definition: &Value) -> i64 {
    db.int(&format!("SELECT loyalty.define_price_rule('r', {})", jsonb(definition)))
}

/// The versions that read as active.
fn active(db: &Conn) -> Vec<String> {
    db.rows("SELECT version FROM loyalty.price_rules WHERE is_active ORDER BY version")
}

/// The discount on the 20th of January, February, March and April.
fn by_month(db: &Conn) -> [i64; 4] {
    let order = jsonb(cart(&[(1, 1000)]));
    [1, 2, 3, 4].map(|month| {
        db.int(&format!("SELECT discount_cents FROM loyalty.price_cart({order}, '2027-{month}-20Z')"))
    })
}

#[test]
fn an_update_makes_a_new_row_and_old_orders_keep_the_old_one() {
    let db = shop();
    let old = db.create_rule("r", &percent_off(10));
    db.place("first", &cart(&[(1, 10_000)]));
    let new = db.update_rule("r", json!({"percent": 20}));
    db.place("second", &cart(&[(1, 10_000)]));
    assert_eq!(
        db.rows(
            "SELECT order_id, discount_amount, id, version, is_active, definition -> 'percent', usage_count,
                    total_usage_count, total_discount_cents
             FROM loyalty.rule_applications JOIN loyalty.price_rules ON id = rule_id ORDER BY order_id"
        ),
        [format!("first|1000|{old}|1|f|10|1|2|3000"), format!("second|2000|{new}|2|t|20|1|2|3000")]
    );
    db.assert_sound();
}

#[test]
fn the_view_says_who_wrote_a_version_and_when() {
    let db = shop();
    let admin = db.create_role(&["loyalty_admin"]);
    db.run(&format!("SET ROLE {admin}"));
    db.create_rule("r", &json!({"kind": " Fixed_Off", "amount_cents": "5", "description": "it's \"five\""}));
    assert_eq!(
        db.text("SELECT program, kind, definition ->> 'description', created_at, created_by FROM loyalty.price_rules"),
        format!("default|fixed_off|it's \"five\"|2027-01-15 12:00:00+00|{admin}")
    );
}

#[test]
fn null_removes_a_key_and_a_kind_can_change_with_its_keys() {
    let db = shop();
    db.create_rule("r", &percent_off(10).with("min_subtotal_cents", 5000));
    db.update_rule("r", json!({"min_subtotal_cents": null}));
    assert_eq!(db.discount(&cart(&[(1, 1000)])), 100);
    db.fails(&format!("update_price_rule('r', {})", jsonb(fixed_off(7)))).assert("22023", "percent");
    db.update_rule("r", fixed_off(7).with("percent", Value::Null));
    assert_eq!(db.json("SELECT definition FROM loyalty.price_rules WHERE is_active"), fixed_off(7));
}

#[test]
fn names_are_taken_once_and_must_exist_to_be_changed() {
    let db = shop();
    db.create_rule("r", &fixed_off(1));
    db.call("deactivate_price_rule('r')");
    db.fails(&format!("create_price_rule('r', {})", jsonb(fixed_off(1))))
        .assert("23505", "price rule \"r\" already exists");
    db.fails("update_price_rule('nope', '{}')").assert("42704", "nope");
    db.fails("deactivate_price_rule('nope')").assert("42704", "nope");
    db.fails("deactivate_price_rule('r', program => 'nope')").assert("42704", "nope");
    db.fails("deactivate_price_rule(NULL)").assert("22004", "name");
}

#[test]
fn defining_the_same_rule_again_changes_nothing_even_once_it_is_deactivated() {
    let db = shop();
    let rule = percent_off(10).with("min_quantity", 1);
    let id = define(&db, &rule);
    assert_eq!(define(&db, &rule), id);
    assert_eq!(define(&db, &rule.with("percent", 10.0).with("group", Value::Null)), id);
    for _ in 0..2 {
        db.call("deactivate_price_rule('r')");
    }
    assert_eq!(define(&db, &rule), id);
    assert_eq!((active(&db).len(), db.discount(&cart(&[(1, 1000)]))), (0, 0));
    assert_ne!(define(&db, &fixed_off(5)), id);
    assert_eq!(db.json("SELECT definition FROM loyalty.price_rules WHERE is_active"), fixed_off(5));
}

/// A rule and two scheduled changes. It gives their ids.
fn migrate(db: &Conn) -> [i64; 3] {
    let later = |cents, start| fixed_off(cents).with("starts_at", start);
    [fixed_off(1), later(2, "2027-02-01"), later(3, "2027-03-01")].map(|rule| define(db, &rule))
}

#[test]
fn a_script_with_scheduled_changes_can_be_repeated_at_any_time() {
    let days = ["2027-01-15Z", "2027-02-15Z", "2027-03-15Z"];
    for first in 0..days.len() {
        let db = shop();
        db.set_now(days[first]);
        let ids = migrate(&db);
        let rows = || db.rows("SELECT * FROM loyalty._rules ORDER BY version");
        for change in [
            "configure_program('{}')",
            r#"configure_program('{"time_zone": "Pacific/Kiritimati"}')"#,
            "deactivate_price_rule('r')",
        ] {
            db.call(change);
            let before = rows();
            for day in &days[first..] {
                db.set_now(day);
                assert_eq!((migrate(&db), &rows()), (ids, &before), "on {day}, after {change}");
            }
        }
        assert_eq!(by_month(&db), [0; 4]);
    }
}

#[test]
fn a_script_whose_scheduled_change_is_edited_changes_only_that() {
    let db = shop();
    let first = define(&db, &fixed_off(1));
    for (cents, start, expected) in [
        (2, "2027-02-01", [1, 2, 2, 2]),
        (3, "2027-02-01", [1, 3, 3, 3]),
        (2, "2027-02-01", [1, 2, 2, 2]),
        (2, "2027-04-01", [1, 1, 1, 2]),
        (2, "2027-02-01", [1, 2, 2, 2]),
    ] {
        let change = fixed_off(cents).with("starts_at", start);
        let id = define(&db, &change);
        assert_eq!([define(&db, &fixed_off(1)), define(&db, &change)], [first, id]);
        assert_eq!(by_month(&db), expected, "{change}");
    }
}

#[test]
fn an_earlier_definition_can_be_returned_to() {
    let db = shop();
    let ids = [1, 2, 1].map(|cents| define(&db, &fixed_off(cents)));
    assert_ne!(ids[0], ids[2]);
    assert_eq!(by_month(&db), [1; 4]);

    migrate(&db);
    assert_eq!(by_month(&db), [1, 2, 3, 3]);
    db.update_rule("r", json!({"amount_cents": 1, "starts_at": null}));
    assert_eq!(by_month(&db), [1; 4]);

    migrate(&db);
    define(&db, &fixed_off(1).with("starts_at", "2027-01-15"));
    assert_eq!(by_month(&db), [1; 4]);
}

/// Rows read stand in for time, which only the benchmark measures.
#[test]
fn adding_a_rule_past_id_100_000_does_not_count_the_others() {
    let db = watched_shop();
    db.create_rule("first", &fixed_off(1));
    db.run(
        "INSERT INTO loyalty._rules
         SELECT copy.* FROM generate_series(200001, 201000) n, loyalty._rules r,
              jsonb_populate_record(r, jsonb_build_object('name', n, 'id', n, 'family', n)) copy;
         SELECT setval('loyalty._rule_ids', 201000)",
    );
    let rows_read = |name: &str| {
        let conn = db.connect();
        conn.run("BEGIN");
        conn.create_rule(name, &fixed_off(1));
        let read = conn.int(
            r"SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
              WHERE relname ~ '^_rules(_\d+)?$'",
        );
        conn.run("COMMIT");
        read
    };
    assert!(rows_read("counts") > 1000);
    assert!(rows_read("second") < 10 && rows_read("third") < 10);
}

#[test]
fn updating_a_deactivated_rule_brings_it_back() {
    let db = shop();
    db.create_rule("r", &fixed_off(5));
    db.call("deactivate_price_rule('r')");
    db.update_rule("r", json!({}));
    assert_eq!(active(&db), ["2"]);
    assert_eq!(db.discount(&cart(&[(1, 1000)])), 5);
}

#[test]
fn a_change_that_starts_later_leaves_the_old_version_until_then() {
    let db = shop();
    db.create_rule("r", &fixed_off(1));
    db.update_rule("r", json!({"amount_cents": 2, "starts_at": "2027-02-01"}));
    db.update_rule("r", json!({"amount_cents": 3, "starts_at": "2027-03-01", "ends_at": "2027-03-31"}));
    assert_eq!(by_month(&db), [1, 2, 3, 0]);
    for (now, total, versions) in
        [("2027-01-31 23:59:59Z", 999, "1 2 3"), ("2027-02-01Z", 998, "2 3"), ("2027-03-01Z", 997, "3")]
    {
        db.set_now(now);
        assert_eq!((db.place(now, &cart(&[(1, 1000)])), active(&db).join(" ").as_str()), (total, versions));
    }
    db.assert_sound();
}

#[test]
fn moving_only_the_dates_of_a_waiting_version_replaces_it() {
    let db = shop();
    db.create_rule("r", &fixed_off(1));
    db.update_rule("r", json!({"amount_cents": 2, "starts_at": "2027-03-01"}));
    db.update_rule("r", json!({"starts_at": "2027-04-01"}));
    assert_eq!(by_month(&db), [1, 1, 1, 2]);
    db.update_rule("r", json!({"starts_at": "2027-02-01"}));
    assert_eq!(by_month(&db), [1, 2, 2, 2]);
    assert_eq!(active(&db), ["1", "4"]);
}

#[test]
fn a_waiting_version_can_be_amended_or_started_now() {
    let db = shop();
    db.create_rule("r", &fixed_off(1));
    db.update_rule("r", json!({"amount_cents": 2, "starts_at": "2027-03-01"}));
    db.update_rule("r", json!({"amount_cents": 3}));
    assert_eq!(by_month(&db), [1, 1, 3, 3]);
    db.update_rule("r", json!({"starts_at": null}));
    assert_eq!(by_month(&db), [3, 3, 3, 3]);
    assert_eq!(active(&db), ["4"]);
}

#[test]
fn deactivating_ends_a_scheduled_change_too() {
    let db = shop();
    db.create_rule("r", &fixed_off(1));
    db.update_rule("r", json!({"amount_cents": 2, "starts_at": "2027-02-01"}));
    db.call("deactivate_price_rule('r')");
    assert_eq!((by_month(&db), active(&db).len()), ([0; 4], 0));
    db.update_rule("r", json!({"starts_at": "2027-03-01"}));
    assert_eq!(by_month(&db), [0, 0, 2, 2]);
}

#[test]
fn changes_made_at_once_each_get_a_version_and_leave_one_live() {
    let db = shop();
    at_once(db.connections(8), |_, conn| define(&conn, &fixed_off(1)));
    at_once(db.connections(8), |index, conn| conn.update_rule("r", json!({"amount_cents": index + 2})));
    assert_eq!(active(&db), ["9"]);
}
