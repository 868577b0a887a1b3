//! `order_trigger`'s key `action`: a status column that drives an order's whole life.

use loyalty_tests::shop::{Shop, With, cart};
use loyalty_tests::{Conn, SqlError, TestDb, Value, json, jsonb, quote, wait_until};

use crate::{shop_with, usual_cart};

const TIMES: [&str; 2] = ["BEFORE", "AFTER"];

fn arguments() -> Value {
    json!({"order_id": "id", "cart": "cart", "expected_total": "paid", "set": {"total": "total_cents"}})
}

/// One use of 500 off, and a table whose `status` names the action that is taken on each new or changed row.
fn shop(when: &str, arguments: &Value) -> TestDb {
    let db = shop_with("usage_limit", 1);
    db.set_now("2100-01-01 12:00Z");
    db.run(
        "SET TimeZone = 'UTC'; CREATE TABLE sales (id text, status text, cart jsonb, paid int, total int)",
    );
    for action in ["place", "reserve", "confirm", "release", "cancel"] {
        attach(&db, when, action, arguments);
    }
    db
}

#[track_caller]
fn attach(db: &Conn, when: &str, action: &str, arguments: &Value) {
    db.run(&format!(
        "CREATE OR REPLACE TRIGGER {action} {when} INSERT OR UPDATE ON sales FOR EACH ROW
         WHEN (NEW.status = '{action}') EXECUTE FUNCTION loyalty.order_trigger({})",
        quote(arguments.with("action", action))
    ));
}

fn insert(db: &Conn, id: &str, status: &str) -> Result<(), SqlError> {
    db.try_run(&format!("INSERT INTO sales VALUES ('{id}', '{status}', {})", jsonb(usual_cart())))
}

fn set_status(db: &Conn, id: &str, status: &str) -> Result<(), SqlError> {
    db.try_run(&format!("UPDATE sales SET status = '{status}' WHERE id = '{id}'"))
}

/// The row's total, and the statuses of its reservation and its order.
fn state(db: &Conn, id: &str) -> String {
    db.text(&format!(
        "SELECT (SELECT total FROM sales WHERE id = '{id}'),
                (SELECT status FROM loyalty.reservations WHERE order_id = '{id}'),
                (SELECT status FROM loyalty.orders WHERE order_id = '{id}')"
    ))
}

#[test]
fn a_status_column_drives_the_whole_life_and_each_step_is_safe_to_repeat() {
    for when in TIMES {
        let db = shop(when, &arguments());
        insert(&db, "a", "draft").unwrap();
        for (status, expected, discount_left) in [
            ("reserve", "1500|reserved|NULL", 0),
            ("release", "1500|released|NULL", 500),
            ("reserve", "1500|reserved|NULL", 0),
            ("cancel", "1500|released|NULL", 500),
            ("reserve", "1500|reserved|NULL", 0),
            ("confirm", "1500|confirmed|placed", 0),
            ("cancel", "1500|confirmed|cancelled", 500),
        ] {
            for _ in 0..2 {
                set_status(&db, "a", status).unwrap();
                assert_eq!(state(&db, "a"), expected, "{when}: {status}");
                assert_eq!(db.discount(&usual_cart()), discount_left, "{when}: {status}");
            }
        }
        assert_eq!(db.text("SELECT key, refund_cents FROM loyalty.refunds"), "trigger|1500");
        db.assert_sound();
    }
}

#[test]
fn inserted_rows_drive_it_too_and_only_the_first_needs_a_cart() {
    for when in TIMES {
        let db = shop(when, &json!({"order_id": "id"}));
        attach(&db, when, "reserve", &arguments());
        for (id, status, expected) in [
            ("a", "reserve", "reserved|NULL"),
            ("a", "release", "released|NULL"),
            ("b", "reserve", "reserved|NULL"),
            ("b", "confirm", "confirmed|placed"),
            ("b", "cancel", "confirmed|cancelled"),
        ] {
            db.run("TRUNCATE sales");
            insert(&db, id, status).unwrap();
            let total = if status == "reserve" { "1500" } else { "NULL" };
            assert_eq!(state(&db, id), format!("{total}|{expected}"), "{when}: {status}");
        }
    }
}

#[test]
fn the_cart_function_is_not_run_for_an_action_that_needs_no_cart() {
    let db = shop("AFTER", &json!({"order_id": "id", "cart_function": "public.cart_of"}));
    db.run(
        "CREATE FUNCTION cart_of(sales) RETURNS jsonb LANGUAGE plpgsql AS $$ BEGIN RAISE 'no lines'; END $$",
    );
    db.place("a", &usual_cart());
    for (id, status) in [("a", "confirm"), ("a", "cancel"), ("b", "release")] {
        insert(&db, id, status).unwrap();
    }
    insert(&db, "c", "reserve").unwrap_err().assert("P0001", "no lines");
}

#[test]
fn changing_the_cart_replaces_the_reservation_and_placing_the_row_confirms_it() {
    for when in TIMES {
        let db = shop(when, &arguments());
        insert(&db, "a", "reserve").unwrap();
        db.run(&format!("UPDATE sales SET cart = {}", jsonb(cart(&[(3, 1000)]))));
        assert_eq!(state(&db, "a"), "2500|reserved|NULL");
        db.update_rule("r", json!({"amount_cents": 1}));
        set_status(&db, "a", "place").unwrap();
        assert_eq!(state(&db, "a"), "2500|confirmed|placed");
    }
}

#[test]
fn confirming_checks_the_total_and_writes_the_reserved_amounts() {
    for when in TIMES {
        let db = shop(when, &arguments().with("scale", 2));
        db.call(&format!("reserve_order('a', {})", jsonb(usual_cart())));
        db.update_rule("r", json!({"amount_cents": 1}));
        let pay = |paid| {
            db.try_run(&format!("INSERT INTO sales (id, status, paid) VALUES ('a', 'confirm', {paid})"))
        };
        pay(20).unwrap_err().assert("23514", "total_changed");
        pay(15).unwrap();
        assert_eq!(state(&db, "a"), "15|confirmed|placed");
    }
}

#[test]
fn confirming_is_late_unless_the_use_has_gone() {
    for when in TIMES {
        let db = shop(when, &arguments());
        insert(&db, "a", "reserve").unwrap();
        db.set_now("2100-01-01 12:30Z");
        assert_eq!(state(&db, "a"), "1500|expired|NULL");
        insert(&db, "b", "reserve").unwrap();
        set_status(&db, "a", "confirm").unwrap_err().assert("23514", "expired");
        set_status(&db, "b", "release").unwrap();
        set_status(&db, "a", "confirm").unwrap();
        assert_eq!(state(&db, "a"), "1500|confirmed|placed");
        set_status(&db, "b", "confirm").unwrap_err().assert("23514", "released");
    }
}

#[test]
fn release_and_cancel_pass_over_an_unknown_id_and_an_ended_reservation() {
    for when in TIMES {
        let db = shop(when, &arguments());
        insert(&db, "lapsed", "reserve").unwrap();
        db.set_now("2100-01-02");
        insert(&db, "unknown", "draft").unwrap();
        for status in ["release", "cancel"] {
            db.run(&format!("UPDATE sales SET status = '{status}'"));
            assert_eq!(
                [state(&db, "lapsed"), state(&db, "unknown")],
                ["1500|expired|NULL", "NULL|NULL|NULL"]
            );
        }
        set_status(&db, "unknown", "confirm").unwrap_err().assert("42704", "unknown");
    }
}

#[test]
fn an_order_cannot_be_released_and_cancelling_returns_what_is_left_of_it() {
    for when in TIMES {
        let db = shop(when, &arguments());
        insert(&db, "a", "place").unwrap();
        set_status(&db, "a", "release").unwrap_err().assert("23514", "placed");
        db.call(r#"refund_order('a', 'one', '[{"line_id": 1, "quantity": 1}]')"#);
        set_status(&db, "a", "cancel").unwrap();
        assert_eq!(
            db.rows("SELECT key, refund_cents FROM loyalty.refunds ORDER BY key"),
            ["one|750", "trigger|750"]
        );
    }
}

#[test]
fn cancelling_behind_a_confirmation_cancels_the_order() {
    let db = shop("AFTER", &arguments());
    insert(&db, "a", "reserve").unwrap();
    let (webhook, clerk) = (db.connect(), db.connect());
    webhook.run("BEGIN; SELECT loyalty.confirm_order('a')");
    std::thread::scope(|scope| {
        scope.spawn(|| set_status(&clerk, "a", "cancel").unwrap());
        wait_until("the cancellation waits", || !db.blockers_of(&clerk).is_empty());
        webhook.run("COMMIT");
    });
    assert_eq!(state(&db, "a"), "1500|confirmed|cancelled");
}

#[test]
fn ttl_sets_the_deadline() {
    let db = shop("BEFORE", &arguments());
    for (id, ttl, deadline) in
        [("a", None, "2100-01-01 12:30:00+00"), ("b", Some("2 days 1 hour"), "2100-01-03 13:00:00+00")]
    {
        attach(&db, "BEFORE", "reserve", &arguments().with("ttl", ttl));
        insert(&db, id, "reserve").unwrap();
        assert_eq!(
            db.text(&format!("SELECT expires_at FROM loyalty.reservations WHERE order_id = '{id}'")),
            deadline
        );
    }
}

#[test]
fn a_malformed_action_or_ttl_says_why() {
    let db = shop("BEFORE", &arguments());
    for (action, arguments, words) in [
        ("refund", arguments(), "action must be one of place, reserve, confirm, release, cancel"),
        ("reserve", json!({"order_id": "id"}), "cart_function"),
        ("reserve", arguments().with("ttl", "soon"), "trigger \"reserve\" ttl must be an interval"),
        ("reserve", arguments().with("ttl", 30), "ttl must be a string"),
        ("reserve", arguments().with("ttl", "-1 min"), "ttl must be positive"),
        ("reserve", arguments().with("ttl", "91 days"), "at most 90 days"),
        ("place", arguments().with("ttl", "1 min"), "has a ttl, but its action is place"),
    ] {
        attach(&db, "BEFORE", action, &arguments);
        insert(&db, "a", action).unwrap_err().assert("22023", words);
    }
}

#[test]
fn on_repeat_refuses_the_id_of_an_order_but_not_of_a_reservation() {
    let db = shop("BEFORE", &arguments().with("on_repeat", "error"));
    for status in ["reserve", "reserve", "confirm"] {
        insert(&db, "a", status).unwrap();
    }
    for status in ["reserve", "confirm", "place"] {
        insert(&db, "a", status).unwrap_err().assert("23505", "has already been placed");
    }
    insert(&db, "a", "cancel").unwrap();
    assert_eq!(db.text("SELECT status FROM loyalty.orders"), "cancelled");
}

#[test]
fn every_action_uses_the_same_id_and_program_and_needs_the_role_of_an_app() {
    let arguments =
        arguments().with("order_id", json!(["id", "id"])).with("prefix", "eu:").with("program", "eu");
    let db = shop("AFTER", &arguments);
    db.run("SELECT loyalty.configure_program('{}', program => 'eu'); GRANT ALL ON sales TO PUBLIC");
    let (app, reporter) = (db.connect_as(&["loyalty_app"]), db.connect_as(&["loyalty_report"]));
    insert(&app, "a/b", "draft").unwrap();
    for status in ["reserve", "release", "reserve", "confirm", "cancel"] {
        set_status(&reporter, "a/b", status).unwrap_err().assert("42501", "may not");
        set_status(&app, "a/b", status).unwrap();
    }
    assert_eq!(db.text("SELECT program, order_id, status FROM loyalty.orders"), r"eu|eu:a\/b/a\/b|cancelled");
}
