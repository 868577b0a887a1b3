//! What each call does to a reservation that is live, has ended, or has become an order.

use loyalty_tests::shop::{Shop, With, cart, fixed_off, percent_off, placing};
use loyalty_tests::{TestDb, json, jsonb};

use crate::{
    DEADLINE, FULL, JUST_IN_TIME, REDUCED, START, assert_refused, confirming, confirming_late, limited_shops,
    other_cart, quoted, reserving, shop_with, status, usual_cart,
};

#[test]
fn every_limit_counts_a_reservation_until_it_is_released() {
    for db in limited_shops() {
        assert_eq!(db.int(&reserving("a", &usual_cart())), REDUCED);
        assert_eq!(quoted(&db, &usual_cart()), FULL);
        assert_eq!(db.int(&reserving("b", &usual_cart())), FULL);
        db.assert_sound();
        assert_eq!(["b", "a", "a"].map(|id| db.call(&format!("release_order('{id}')"))), ["t", "t", "f"]);
        assert_eq!(status(&db, "a"), "released");
        assert_refused(&db, &confirming("a"), "released");
        assert_refused(&db, &confirming_late("a"), "released");
        assert_eq!(db.int(&reserving("a", &usual_cart())), REDUCED);
        assert_eq!(db.int(&confirming("a")), REDUCED);
        assert_eq!(db.place("b", &usual_cart()), FULL);
        db.assert_sound();
        db.run("SELECT loyalty.cancel_order('a', 'k'), loyalty.cancel_order('b', 'k')");
        assert_eq!(quoted(&db, &usual_cart()), REDUCED);
        db.assert_sound();
    }
}

#[test]
fn a_reservation_is_not_an_order() {
    let db = shop_with("requires_code", true);
    db.configure(json!({"earn": {"points": 1, "per_cents": 100}}));
    db.call("add_codes('r', '{A}', 5)");
    db.int(&reserving("a", &usual_cart()));
    db.update_rule("r", json!({"amount_cents": 100}));
    db.int(&reserving("b", &usual_cart()));
    for view in ["orders", "order_lines", "rule_applications", "ledger", "balances"] {
        assert_eq!(db.int(&format!("SELECT count(*) FROM loyalty.{view}")), 0, "{view}");
    }
    let counts = "SELECT usage_count, total_usage_count, total_discount_cents, reserved_count
                  FROM loyalty.price_rules ORDER BY version";
    assert_eq!(db.rows(counts), ["0|0|0|2", "0|0|0|2"]);
    let (reporter, codes) =
        (db.connect_as(&["loyalty_report"]), "SELECT code IS NULL, usage_count FROM loyalty.codes");
    assert_eq!(reporter.text(codes), "t|0");
    assert!(db.bool("SELECT loyalty.get_order('a') IS NULL"));
    db.fails("cancel_order('a', 'k')").assert("42704", "does not exist");
    db.fails(r#"refund_order('a', 'k', '[{"line_id": 1, "quantity": 1}]')"#)
        .assert("42704", "does not exist");
    db.assert_sound();

    db.int(&confirming("a"));
    assert_eq!(db.rows(counts), ["1|1|500|1", "0|1|500|1"]);
    assert_eq!(reporter.text(codes), "f|1");
    assert_eq!(db.call("balance('m')"), "15");
    db.assert_sound();
}

#[test]
fn confirming_writes_the_order_that_placing_would_have_whatever_has_changed() {
    let db = shop_with("code", "A");
    db.configure(json!({"earn": {"points": 1, "per_cents": 10}, "redeem": {"points": 1, "cents": 1}}));
    db.create_rule("second line", &percent_off(10).with("target", json!({"skus": ["s2"]})));
    db.create_rule("shipping", &json!({"kind": "free_shipping", "per_member_limit": 5}));
    db.call("earn_points('m', 1000, 'k')");
    let mut order = usual_cart().with("lines", cart(&[(3, 333), (1, 2500), (2, 70)])["lines"].clone());
    order = order.with("codes", json!(["A", "NONE"])).with("shipping_cents", 400).with("redeem_points", 77);
    order["lines"][2]["options"] = json!({"earns": false});
    let placed = db.call(&format!("place_order('placed', {})", jsonb(&order)));
    assert_eq!(db.call(&format!("reserve_order('reserved', {})", jsonb(&order))), placed);

    db.set_now(JUST_IN_TIME);
    db.update_rule("r", json!({"usage_limit": 0}));
    db.run("SELECT loyalty.deactivate_price_rule('shipping'), loyalty.disable_codes('{A}')");
    db.configure(json!({"earn": {"points": 5, "per_cents": 10}, "redeem": null}));
    assert_eq!(db.call("confirm_order('reserved')"), placed);
    assert_eq!(db.call("get_order('reserved')"), placed);
    for table in ["_orders", "_all_applications", "_carts"] {
        let rows = |id| {
            db.rows(&format!(
                "SELECT to_jsonb(t) - '{{order_id, placed_at, priced_at, applied_at}}'::text[] FROM loyalty.{table} t
                 WHERE order_id = '{id}' ORDER BY 1"
            ))
        };
        assert_eq!(rows("reserved"), rows("placed"), "{table}");
    }
    assert!(db.bool(&format!(
        "SELECT (placed_at, reserved_at, expires_at, ended_at, r.status)
              = ('{JUST_IN_TIME}', '{START}', '{DEADLINE}', '{JUST_IN_TIME}', 'confirmed')
         FROM loyalty.orders JOIN loyalty.reservations r USING (order_id)"
    )));
    assert_eq!(db.call("cancel_order('reserved', 'k')"), db.call("cancel_order('placed', 'k')"));
    db.assert_sound();
}

#[test]
fn a_repeat_keeps_the_price_and_moves_the_deadline_only_later_and_within_90_days() {
    let db = shop_with("usage_limit", 1);
    db.int(&reserving("a", &usual_cart()));
    db.update_rule("r", json!({"amount_cents": 1}));
    db.set_now(JUST_IN_TIME);
    let repeat = jsonb(usual_cart().with("reservation", "ignored"));
    for (ttl, deadline) in [
        ("0:00:00.000001", DEADLINE),
        ("1 day 0:00:00.000001", "2027-03-02 12:30Z"),
        ("1 min", "2027-03-02 12:30Z"),
        ("90 days", "2027-05-30 12:00Z"),
    ] {
        let sql =
            format!("SELECT total_cents, replayed FROM loyalty.reserve_order('a', {repeat}, ttl => '{ttl}')");
        assert_eq!(db.text(&sql), "1500|t");
        assert!(db.bool(&format!("SELECT expires_at = '{deadline}' FROM loyalty.reservations")), "{ttl}");
        db.assert_sound();
    }
    assert_refused(&db, &format!("SELECT loyalty.reserve_order('a', {repeat}, 1999)"), "total_changed");
    db.set_now("2027-05-30 11:59Z");
    assert_eq!(quoted(&db, &usual_cart()), FULL);
    assert_eq!(db.int(&confirming("a")), REDUCED);
}

#[test]
fn a_repeat_answers_in_the_order_of_its_own_lines() {
    let db = shop_with("target", json!({"skus": ["x"]}));
    let line = |sku| json!({"line_id": sku, "sku": sku, "quantity": 1, "unit_price_cents": 900});
    db.int(&reserving("a", &json!({"lines": [line("x"), line("y")]})));
    let swapped = jsonb(json!({"lines": [line("y"), line("x")]}));
    for (function, expected) in [("reserve_order", "{0,500}|t"), ("place_order", "{0,500}|f")] {
        assert_eq!(
            db.text(&format!("SELECT line_discounts, replayed FROM loyalty.{function}('a', {swapped})")),
            expected
        );
    }
    assert_eq!(db.text("SELECT line_discounts FROM loyalty.get_order('a')"), "{500,0}");
}

#[test]
fn another_cart_can_have_what_the_reservation_held_and_a_quote_says_so() {
    for db in limited_shops() {
        db.int(&reserving("a", &usual_cart()));
        let naming = |id: &str| other_cart().with("reservation", id);
        assert_eq!([quoted(&db, &naming("a")), quoted(&db, &naming("unknown"))], [REDUCED, FULL]);
        assert!(db.bool(&format!("SELECT applied FROM loyalty.explain_cart({})", jsonb(naming("a")))));
        // Only a quote reads the key.
        assert_eq!(db.int(&reserving("b", &naming("a"))), FULL);
        db.call("release_order('b')");

        assert_refused(
            &db,
            &format!("SELECT loyalty.reserve_order('a', {}, 1)", jsonb(other_cart())),
            "total_changed",
        );
        assert_refused(&db, &reserving("a", &cart(&[])), "empty_cart");
        assert_eq!(db.int(&reserving("a", &other_cart())), REDUCED);
        assert_eq!(quoted(&db, &usual_cart()), FULL);
        db.assert_sound();
        assert_eq!(db.place("a", &usual_cart()), REDUCED);
        assert_eq!((status(&db, "a").as_str(), db.uses("r")), ("released", 1));
        assert_eq!(db.text("SELECT quantity FROM loyalty.order_lines"), "2");
        assert_eq!(db.text("SELECT replayed FROM loyalty.confirm_order('a')"), "t");
        db.assert_sound();
    }
}

#[test]
fn a_replacement_gives_back_what_it_does_not_need() {
    let db = TestDb::new();
    db.create_rule("r", &percent_off(10).with("budget_cents", 1000));
    assert_eq!(db.int(&reserving("a", &cart(&[(1, 9000)]))), 8100);
    assert_eq!(db.int(&reserving("a", &cart(&[(1, 10_000)]))), 9000);
    assert_eq!(db.int(&reserving("a", &cart(&[(1, 4000)]))), 3600);
    assert_eq!([6000, 6010].map(|cents| db.discount(&cart(&[(1, cents)]))), [600, 0]);
    assert_eq!(db.int(&reserving("a", &cart(&[(1, 20_000)]))), 20_000);
    assert_eq!(db.discount(&cart(&[(1, 10_000)])), 1000);
    db.assert_sound();
}

#[test]
fn an_orders_id_is_no_longer_a_reservations() {
    let db = shop_with("usage_limit", 9);
    db.int(&reserving("reserved", &usual_cart()));
    db.update_rule("r", json!({"amount_cents": 100}));
    assert_eq!(db.place("reserved", &usual_cart()), REDUCED);
    assert_eq!(status(&db, "reserved"), "confirmed");
    db.place("placed", &usual_cart());
    for id in ["reserved", "placed"] {
        for call in
            [format!("confirm_order('{id}')"), format!("reserve_order('{id}', {})", jsonb(usual_cart()))]
        {
            assert!(db.bool(&format!("SELECT replayed FROM loyalty.{call}")));
        }
        db.error(&reserving(id, &other_cart())).assert("23505", "different cart");
        assert_refused(&db, &format!("SELECT loyalty.confirm_order('{id}', 1)"), "total_changed");
        assert_refused(&db, &format!("SELECT loyalty.release_order('{id}')"), "placed");
        db.call(&format!("cancel_order('{id}', 'k')"));
        for sql in [confirming(id), reserving(id, &usual_cart()), placing(id, &usual_cart())] {
            assert_refused(&db, &sql, "cancelled");
        }
    }
    assert_eq!(db.int("SELECT count(*) FROM loyalty.reservations"), 1);
    db.assert_sound();
}

#[test]
fn bad_requests_are_refused_and_leave_the_reservation_standing() {
    let db = shop_with("usage_limit", 1);
    db.int(&reserving("a", &usual_cart()));
    let order = jsonb(other_cart());
    for ttl in ["0", "-1 hour", "90 days 1 second", "100000 years"] {
        db.fails(&format!("reserve_order('a', {order}, ttl => '{ttl}')")).assert("22023", "ttl");
    }
    db.fails(&format!(r#"reserve_order('a', {order}, options => '{{"late": true}}')"#))
        .assert("22023", "late");
    db.fails(r#"confirm_order('a', options => '{"lat": true}')"#).assert("22023", "lat");
    db.fails("expire_reservations(0)").assert("22023", "max_orders");
    db.fails("confirm_order('unknown')").assert("42704", "does not exist");
    assert_eq!(db.call("release_order('unknown')"), "f");
    assert_refused(&db, "SELECT loyalty.confirm_order('a', 2000)", "total_changed");
    assert_eq!(db.int("SELECT total_cents FROM loyalty.confirm_order('a', 1500)"), REDUCED);
}

#[test]
fn a_reservation_keeps_the_shares_of_many_rules_on_many_lines() {
    let db = TestDb::new();
    for number in 0..120 {
        let skus = Vec::from_iter((number..150).step_by(number + 1).map(|line| format!("s{}", line + 1)));
        db.create_rule(&number.to_string(), &fixed_off(300).with("target", json!({"skus": skus})));
    }
    let order = jsonb(cart(&[(3, 7001); 150]));
    let placed = db.call(&format!("place_order('placed', {order})"));
    assert_eq!(db.call(&format!("reserve_order('a', {order})")), placed);
    assert_eq!([db.call("confirm_order('a')"), db.call("get_order('a')")], [placed.as_str(); 2]);
    db.assert_sound();
}
