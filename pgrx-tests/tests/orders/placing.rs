//! Placing an order, repeating it, and reading it back.

use loyalty_tests::shop::{Shop, With, cart, percent_off, placing};
use loyalty_tests::{Isolation, TestDb, Value, at_once, json, jsonb};

use crate::{FULL, REDUCED, assert_refused, shop_with, usual_cart};

#[test]
fn the_views_show_an_order_as_it_was_placed() {
    let db = TestDb::new();
    db.set_now("2027-01-15 12:00Z");
    let id = db.create_rule("r", &percent_off(10).with("code", "ten"));
    let mut order = cart(&[(2, 1000), (1, 500)]).with("member", "m").with("shipping_cents", 300);
    order["lines"][0]["line_id"] = json!("it's");
    db.place("o", &order.with("codes", json!(["Ten"])));
    let rows = |columns: &str, view: &str| {
        db.rows(&format!("SELECT program, order_id, {columns} FROM loyalty.{view}"))
    };
    assert_eq!(
        rows(
            "member, status, currency, subtotal_cents, shipping_cents, discount_cents, points_cents, total_cents,
             refunded_cents, placed_at",
            "orders"
        ),
        ["default|o|m|placed|USD|2500|300|250|0|2550|0|2027-01-15 12:00:00+00"]
    );
    assert_eq!(
        rows(
            "line_id, sku, quantity, unit_price_cents, discount_cents, refunded_quantity",
            "order_lines ORDER BY position"
        ),
        ["default|o|it's|s1|2|1000|200|0", "default|o|2|s2|1|500|50|0"]
    );
    assert_eq!(
        rows("rule_id, rule_name, code, discount_amount, applied_at, reversed_at", "rule_applications"),
        [format!("default|o|{id}|r|TEN|250|2027-01-15 12:00:00+00|NULL")]
    );
    assert!(db.bool("SELECT loyalty.get_order('absent') IS NOT DISTINCT FROM NULL"));
}

#[test]
fn a_repeat_gives_the_first_result_whatever_has_changed() {
    let db = shop_with("usage_limit", 1);
    let place = || db.record(&format!("SELECT * FROM loyalty.place_order('o', {})", jsonb(usual_cart())));
    let first = place();
    assert_eq!((&first["total_cents"], &first["replayed"]), (&json!(REDUCED), &json!(false)));
    assert_eq!(place(), first.with("replayed", true));
    db.update_rule("r", json!({"amount_cents": 1}));
    db.configure(json!({"currency": "EUR"}));
    db.call(r#"refund_order('o', 'k', '[{"line_id": 1, "quantity": 1}]')"#);
    assert_eq!(place(), first.with("replayed", true));
    assert_eq!(db.record("SELECT * FROM loyalty.get_order('o')"), first);
    assert_eq!(db.uses("r"), 1);
}

#[test]
fn a_repeat_may_spell_the_cart_differently_and_gets_its_own_line_order() {
    let db = shop_with("code", "A");
    let tea = json!({"line_id": 1, "sku": "tea", "quantity": 1, "unit_price_cents": 4000, "category": "x"});
    let mug = json!({"line_id": "m", "sku": "mug", "quantity": 1, "unit_price_cents": 1000});
    let place = |cart: Value| {
        db.text(&format!("SELECT line_discounts, replayed FROM loyalty.place_order('o', {})", jsonb(cart)))
    };
    assert_eq!(place(json!({"member": 7, "codes": ["a", "B"], "lines": [tea, mug]})), "{400,100}|f");
    let tea = tea.with("quantity", "1").with("category", Value::Null).with("categories", json!(["x"]));
    let mug = mug.with("colour", "red").with("options", json!({"discountable": true}));
    let again = json!({"member": "7", "codes": ["b ", "A", "a"], "shipping_cents": 0, "facts": {}, "lines": [mug, tea]});
    assert_eq!(place(again.clone()), "{100,400}|t");
    assert_eq!(place(again.with("currency", "usd")), "{100,400}|t");
}

#[test]
fn another_cart_under_the_same_id_is_refused() {
    let db = TestDb::new();
    let order = cart(&[(1, 100), (2, 200)]).with("member", "m");
    db.place("o", &order);
    let first_line = |key, value: Value| {
        order.with("lines", json!([order["lines"][0].with(key, value), order["lines"][1]]))
    };
    for other in [
        order.with("member", "n"),
        order.with("currency", "EUR"),
        order.with("codes", json!(["A"])),
        order.with("shipping_cents", 1),
        order.with("redeem_points", 1),
        order.with("facts", json!({"a": 1})),
        order.with("lines", json!([order["lines"][1], order["lines"][0]])),
        order.with("lines", json!([order["lines"][0]])),
        first_line("quantity", json!(2)),
        first_line("line_id", json!("x")),
        first_line("category", json!("x")),
        first_line("attributes", json!({"brand": "x"})),
        first_line("options", json!({"earns": false})),
    ] {
        db.error(&placing("o", &other)).assert("23505", "order \"o\" has already been placed");
    }
    db.place("euros", &order.with("currency", "EUR"));
    db.error(&placing("euros", &order)).assert("23505", "euros");
}

#[test]
fn one_order_sent_on_many_connections_is_placed_once() {
    let db = shop_with("usage_limit", 100);
    let conns = db.connections(8);
    for isolation in Isolation::ALL {
        let sql = format!(
            "SELECT total_cents, replayed FROM loyalty.place_order('{isolation}', {}), pg_sleep(0.005)",
            jsonb(usual_cart())
        );
        let mut results =
            at_once(&conns, |_, conn| conn.retry(isolation, |conn| conn.try_text(&sql)).unwrap());
        results.sort();
        assert_eq!(results, [vec!["1500|f"], vec!["1500|t"; 7]].concat());
    }
    assert_eq!(db.uses("r"), 3);
}

#[test]
fn a_repeat_that_waited_for_a_rollback_places_the_order() {
    let db = shop_with("usage_limit", 1);
    let order = placing("o", &usual_cart());
    db.run(&format!("BEGIN; {order}"));
    assert_eq!(db.blocks(&db.connect(), &order, "ROLLBACK").unwrap(), ["1500"]);
    assert_eq!(db.uses("r"), 1);
}

#[test]
fn a_total_other_than_the_expected_one_stores_nothing() {
    let db = shop_with("usage_limit", 1);
    let expecting =
        |id, total| format!("place_order('{id}', {}, {total})", jsonb(usual_cart().with("member", "m")));
    assert_eq!(db.price("total_cents", &usual_cart()), "1500");
    assert_refused(&db, &expecting("mine", FULL), "total_changed");
    assert_eq!(db.place("theirs", &usual_cart()), REDUCED);
    assert_refused(&db, &expecting("mine", REDUCED), "total_changed");
    db.fails(&expecting("mine", REDUCED))
        .assert("23514", "2000")
        .assert("23514", "r does not apply (usage_limit)");
    assert_eq!(db.rows("SELECT order_id FROM loyalty.orders"), ["theirs"]);
    db.call(&expecting("mine", FULL));
    db.call(&expecting("mine", FULL));
    assert_refused(&db, &expecting("mine", REDUCED), "total_changed");
    db.assert_sound();
}

#[test]
fn bad_arguments_are_named() {
    let db = TestDb::new();
    let order = jsonb(usual_cart());
    for (arguments, sqlstate, words) in [
        (format!("NULL, {order}"), "22004", "order_id"),
        (format!("'', {order}"), "22023", "order_id"),
        (format!(r#"'o', {order}, options => '{{"dry": true}}'"#), "22023", "dry"),
        (format!("'o', {order}, program => 'nope'"), "42704", "nope"),
    ] {
        db.fails(&format!("place_order({arguments})")).assert(sqlstate, words);
    }
}
