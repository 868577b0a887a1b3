//! Which calls make which events, and that their data is the row of the public view.

use loyalty_tests::shop::{Shop, With, fixed_off, returning};
use loyalty_tests::{Conn, Value, json, jsonb};

use crate::{cart_of, shop};

/// Takes all events, and compares them with `kind|member|order_id` and the FROM item of the row that each holds.
#[track_caller]
fn assert_events(conn: &Conn, expected: &[(&str, &str)]) {
    conn.assert_sound();
    let taken = conn.json(
        "SELECT coalesce(jsonb_agg(jsonb_build_array(format('%s|%s|%s', kind, member, order_id), data)), '[]')
         FROM loyalty.take_events('crm')",
    );
    let row = |source: &str| {
        let (relation, condition) = source.split_once(" WHERE ").unwrap_or((source, "true"));
        conn.json(&format!("SELECT to_jsonb(r) FROM loyalty.{relation} r WHERE {condition}"))
    };
    assert_eq!(taken, Value::from_iter(expected.iter().map(|(event, source)| json!([event, row(source)]))));
}

#[test]
fn each_step_of_an_orders_life_is_announced_once() {
    let db = shop();
    db.set_now("2027-03-10 12:00:00.123456Z");
    db.run("SET loyalty.actor = 'eve'");
    let cart = cart_of("ann", 1000).with("attributes", json!({"channel": "app"}));
    let twice = |call: &str| (db.call(call), db.call(call));

    twice(&format!("place_order('o', {})", jsonb(&cart)));
    assert_events(&db, &[("order_placed|ann|o", "orders"), ("points_changed|ann|o", "ledger")]);
    twice(&format!("amend_order('o', 'more', {})", jsonb(cart_of("ann", 2000))));
    assert_events(
        &db,
        &[("points_changed|ann|o", "ledger WHERE sequence = 2"), ("order_amended|ann|o", "orders")],
    );
    twice(&format!("refund_order('o', 'one', {})", returning(&[(1, 1)])));
    assert_events(
        &db,
        &[("points_changed|ann|o", "ledger WHERE sequence = 3"), ("order_refunded|ann|o", "refunds")],
    );
    twice("cancel_order('o', 'rest')");
    db.call("cancel_order('o', 'again')");
    assert_events(
        &db,
        &[
            ("points_changed|ann|o", "ledger WHERE sequence = 4"),
            ("order_cancelled|ann|o", "refunds WHERE key = 'rest'"),
        ],
    );
}

#[test]
fn returning_the_last_unit_is_a_refund_and_a_cancellation() {
    let db = shop();
    db.place("o", &cart_of("ann", 10));
    assert_events(&db, &[("order_placed|ann|o", "orders")]);
    db.call(&format!("refund_order('o', 'all', {})", returning(&[(1, 2)])));
    db.call("cancel_order('o', 'again')");
    assert_events(&db, &[("order_refunded|ann|o", "refunds"), ("order_cancelled|ann|o", "refunds")]);
}

#[test]
fn an_event_keeps_the_order_as_its_call_wrote_it() {
    let db = shop();
    db.place("o", &cart_of("ann", 10).with("member", Value::Null));
    let placed = db.json("SELECT to_jsonb(o) FROM loyalty.orders o");
    db.call("cancel_order('o', 'k')");
    assert_eq!(db.json("SELECT data FROM loyalty.take_events('crm', 1)"), placed);
    assert_events(&db, &[("order_cancelled||o", "refunds")]);
}

#[test]
fn a_new_orders_event_is_its_row_at_any_instant_and_with_every_amount() {
    let db = shop();
    db.configure(json!({"redeem": {"points": 1, "cents": 2}}));
    db.create_rule("goods", &fixed_off(70));
    db.create_rule("shipping", &json!({"kind": "free_shipping", "max_discount_cents": 120}));
    db.call("earn_points('ann', 1000, 'gift')");
    let cart = cart_of("ann", 1000)
        .with("shipping_cents", 300)
        .with("redeem_points", 11)
        .with("attributes", json!({"rate": 1.5, "tags": ["a"]}));
    for (id, time) in ["10:00:00", "10:00:00.5", "10:00:10.00012", "10:00:10.999999"].iter().enumerate() {
        db.set_now(&format!("2027-03-11 {time}Z"));
        db.place(&format!("placed {id}"), &cart);
        db.call(&format!("reserve_order('confirmed {id}', {})", jsonb(&cart)));
        db.call(&format!("confirm_order('confirmed {id}')"));
    }
    let same = db.text(
        "SELECT count(*), min(o.points_cents), min(o.shipping_discount_cents)
         FROM loyalty.take_events('crm', 100) e JOIN loyalty.orders o USING (order_id)
         WHERE e.kind = 'order_placed' AND e.data = to_jsonb(o)",
    );
    assert_eq!(same, "8|22|120");

    db.run("SET timezone = 'Asia/Tokyo'");
    db.place("abroad", &cart);
    assert!(db.bool(
        "SELECT (data ->> 'placed_at')::timestamptz = occurred_at FROM loyalty.take_events('crm')
         WHERE kind = 'order_placed'"
    ));
}

#[test]
fn a_reservation_is_announced_only_when_it_becomes_an_order() {
    let db = shop();
    let cart = cart_of("ann", 10);
    for id in ["confirmed", "placed", "released"] {
        db.call(&format!("reserve_order('{id}', {})", jsonb(&cart)));
    }
    db.call("release_order('released')");
    assert_events(&db, &[]);
    db.call("confirm_order('confirmed')");
    db.place("placed", &cart);
    assert_events(
        &db,
        &[
            ("order_placed|ann|confirmed", "orders WHERE order_id = 'confirmed'"),
            ("order_placed|ann|placed", "orders WHERE order_id = 'placed'"),
        ],
    );
}

#[test]
fn imports_holds_and_refusals_make_no_event_and_a_lapse_makes_one_when_it_is_written() {
    let db = shop();
    db.call(&format!("import_order('old', {}, '2026-01-01Z')", jsonb(cart_of("ann", 1000))));
    db.call(
        r#"import_member('ann', 'in', '[{"points": 50, "expires_at": "2027-04-01T00:00:00Z"}]',
                         '{"status_points": [{"points": 5000, "earned_at": "2027-01-01T00:00:00Z"}]}')"#,
    );
    db.call("hold_points('ann', 5, 'hold')");
    db.call("release_hold('ann', 'hold')");
    db.call("redeem_points('ann', 51, 'too many')");
    assert_events(&db, &[]);

    db.call("transfer_points('ann', 'bob', 10, 'gift')");
    assert_events(
        &db,
        &[
            ("points_changed|ann|", "ledger WHERE kind = 'transfer_out'"),
            ("points_changed|bob|", "ledger WHERE kind = 'transfer_in'"),
        ],
    );
    db.set_now("2027-05-01Z");
    assert_events(&db, &[]);
    db.call("expire_points()");
    let lapses = db
        .rows("SELECT member, data ->> 'kind', data -> 'points' FROM loyalty.take_events('crm') ORDER BY 1");
    assert_eq!(lapses, ["ann|expire|-40", "bob|expire|-10"]);
}

#[test]
fn an_issued_code_is_announced_with_its_text_and_listed_codes_are_not() {
    let db = shop();
    db.create_rule(
        "card",
        &fixed_off(500).with("keep_balance", true).with("issue", json!({"valid_days": 30})),
    );
    db.create_rule("friend", &fixed_off(500).with("issue", json!({"referral_points": 100})));
    db.create_rule("listed", &fixed_off(500).with("requires_code", true));
    db.call("add_codes('listed', '{A}')");
    let app = db.connect_as(&["loyalty_app"]);
    for rule in ["card", "card", "friend"] {
        app.call(&format!("issue_code('{rule}', 'ann', 'k')"));
    }
    assert_events(
        &db,
        &[
            ("code_issued|ann|", "codes WHERE rule_name = 'card'"),
            ("code_issued|ann|", "codes WHERE rule_name = 'friend'"),
        ],
    );
    let code = app.text("SELECT code FROM loyalty.issue_code('card', NULL, 'guest')");
    assert_eq!(
        app.text("SELECT member, data ->> 'code' FROM loyalty.take_events('crm')"),
        format!("NULL|{code}")
    );
}

#[test]
fn a_status_is_announced_when_an_order_or_its_amendment_raises_it() {
    for terms in [Value::Null, json!({"period": "calendar_year", "keep_months": 12})] {
        let db = shop();
        db.configure(json!({"status_terms": terms, "queues": {"crm": ["status_reached"]}}));
        db.place("below", &cart_of("ann", 4950));
        assert_events(&db, &[]);
        db.place("reaches", &cart_of("ann", 50));
        assert_events(&db, &[("status_reached|ann|reaches", "member_status('ann')")]);
        db.place("stays", &cart_of("ann", 50));
        assert_events(&db, &[]);
        db.set_now("2027-03-11Z");
        db.call(&format!("amend_order('stays', 'more', {})", jsonb(cart_of("ann", 50_000))));
        assert_events(&db, &[("status_reached|ann|stays", "member_status('ann')")]);

        db.call("grant_status('bob', 'gold', NULL)");
        db.place("granted", &cart_of("bob", 5000));
        assert_events(&db, &[]);
    }
}

#[test]
fn an_amendment_goes_to_todays_queues_and_not_to_those_of_its_order() {
    let db = shop();
    db.place("o", &cart_of("ann", 1000));
    db.configure(json!({"queues": {"new": ["points_changed", "order_amended"]}}));
    db.call(&format!("amend_order('o', 'more', {})", jsonb(cart_of("ann", 2000))));
    assert_eq!(db.rows("SELECT queue, waiting FROM loyalty.queues ORDER BY 1"), ["crm|2", "new|2"]);
}
