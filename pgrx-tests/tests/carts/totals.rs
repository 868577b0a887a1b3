//! Lines that give their whole price, and the other options that speak of a line's price.

use loyalty_tests::movements::assert_movements_add_up;
use loyalty_tests::shop::{Shop, With, cart, percent_off, placing};
use loyalty_tests::{TestDb, Value, json, jsonb};

use crate::{PLAIN, REPRICE, amending, assert_unreadable, cart_of, refund, replaying};

fn screws(quantity: i64, total_cents: i64) -> Value {
    cart_of(&[(quantity, json!({"total_cents": total_cents}))])
}

/// Sets a key of the first line.
fn with_line_key(cart: &Value, key: &str, value: impl Into<Value>) -> Value {
    cart.with("lines", json!([cart["lines"][0].with(key, value)]))
}

#[test]
fn every_view_has_the_spare_cents() {
    let db = TestDb::new();
    assert_eq!(db.place("o", &screws(1000, 89404)), 89404);
    let lines = "SELECT quantity, unit_price_cents, subtotal_cents FROM loyalty.order_lines";
    assert_eq!(db.text(lines), "1000|89|89404");
    assert_eq!(db.text("SELECT gross_cents, money_cents FROM loyalty.order_movements"), "89404|89404");
    assert_eq!(db.int("SELECT subtotal_cents FROM loyalty.get_order('o')"), 89404);
    assert_eq!(db.int(&amending("o", "k", &screws(1000, 89405))), 1);
    assert_eq!(db.text(lines), "1000|89|89405");
    assert_movements_add_up(&db);
    db.assert_sound();

    db.run("UPDATE loyalty._carts SET unit_prices = '{90}'");
    assert_eq!(db.text("SELECT check_name FROM loyalty.verify()"), "order_total");
}

#[test]
fn returned_units_take_their_part_of_the_total_with_or_without_repricing() {
    let db = TestDb::new();
    for (order_id, options) in [("plain", PLAIN), ("repriced", REPRICE)] {
        db.place(order_id, &screws(1000, 89404));
        let refunds = [1, 499, 499, 1].map(|units| refund(&db, order_id, &[(1, units)], options));
        assert_eq!(refunds, ["89|0", "44613|0", "44612|0", "90|0"]);
    }
    let odd = "SELECT count(*) FROM loyalty.order_movements WHERE gross_cents <> money_cents";
    assert_eq!(db.int(odd), 0);

    db.create_rule("bulk", &percent_off(10).with("min_subtotal_cents", 44702));
    assert_eq!(db.place("bulk", &screws(1000, 89404)), 80464);
    // 500 screws are 44702, which is just enough for the rule.
    assert_eq!(refund(&db, "bulk", &[(1, 500)], REPRICE), "40232|0");
    assert_eq!(refund(&db, "bulk", &[(1, 1)], REPRICE), "0|0");
    assert_movements_add_up(&db);
    db.assert_sound();
}

#[test]
fn a_unit_price_beside_the_total_must_be_its_quotient() {
    let db = TestDb::new();
    let order = screws(1000, 89404);
    db.place("o", &order);
    assert!(db.bool(&replaying("place_order", "o", &with_line_key(&order, "unit_price_cents", 89))));
    db.error(&placing("o", &screws(1000, 89405))).assert("23505", "different cart");
    let words =
        "cart lines[0] has unit_price_cents 90, but options.total_cents 89404 for 1000 units makes it 89";
    assert_unreadable(&db, &with_line_key(&order, "unit_price_cents", 90), "22023", words);

    db.place("even", &screws(4, 1000));
    assert!(db.bool(&replaying("place_order", "even", &cart(&[(4, 250)]).with("member", "m"))));
}

#[test]
fn a_bad_price_or_quantity_is_refused_with_a_hint() {
    let db = TestDb::new();
    let unpriced = with_line_key(&screws(3, 1), "options", json!({}));
    assert_unreadable(&db, &unpriced, "22023", "cart lines[0].unit_price_cents is required");
    assert_unreadable(
        &db,
        &with_line_key(&unpriced, "total_cents", 10),
        "22023",
        r#"inside the line's "options""#,
    );
    assert_unreadable(&db, &screws(3, -1), "22023", "cart lines[0].options.total_cents must be at least 0");
    assert_eq!(db.price("total_cents", &screws(10, i64::MAX)), i64::MAX.to_string());
    assert_unreadable(&db, &screws(10, i64::MAX).with("shipping_cents", 1), "22003", "the cart's total");

    let weighed = with_line_key(&screws(1, 100), "quantity", 0.75);
    assert_unreadable(&db, &weighed, "22023", "cart lines[0].quantity must be a whole number, found 0.75");
    assert_unreadable(&db, &weighed, "22023", "Send weighed goods as one unit");
}

#[test]
fn a_line_is_reduced_while_its_total_is_below_its_list_price() {
    let db = TestDb::new();
    db.create_rule("all", &percent_off(100).with("target", json!({"reduced": true})));
    let discount =
        |total: i64| db.discount(&cart_of(&[(10, json!({"total_cents": total, "list_price_cents": 90}))]));
    assert_eq!([890, 899, 900, 901].map(discount), [890, 899, 0, 0]);
}

#[test]
fn floors_and_list_prices_are_kept_for_repricing_and_repeats() {
    let db = TestDb::new();
    db.create_rule("half", &percent_off(50).with("target", json!({"reduced": true})));
    let options = json!({"total_cents": 3000, "list_price_cents": 1200, "floor_cents": 800});
    assert_eq!(db.place("o", &cart_of(&[(3, options.clone())])), 2400);
    assert_eq!(refund(&db, "o", &[(1, 1)], REPRICE), "800|0");
    for key in ["list_price_cents", "floor_cents"] {
        db.error(&placing("o", &cart_of(&[(3, options.with(key, 1100))]))).assert("23505", "different cart");
    }
}

#[test]
fn an_option_outside_options_draws_a_warning_if_it_would_matter() {
    let db = TestDb::new();
    let warnings = |key: &str, value: Value| {
        let order = with_line_key(&cart(&[(10, 89)]), key, value);
        assert_eq!(db.int(&format!("SELECT total_cents FROM loyalty.price_cart({})", jsonb(order))), 890);
        db.take_notices()
    };
    for (key, mistaken, harmless) in [
        ("redeemable", json!(false), vec![json!(true)]),
        ("total_cents", json!(894), vec![json!(890), json!(1068), json!("n/a")]),
        ("list_price_cents", json!(90), vec![json!(89), json!({})]),
        ("floor_cents", json!(50), vec![json!(0), json!(null)]),
    ] {
        let expected = format!("cart lines[0].{key} must be inside");
        assert!(matches!(&warnings(key, mistaken)[..], [only] if only.contains(&expected)), "{key}");
        for value in harmless {
            assert_eq!(warnings(key, value), [""; 0]);
        }
    }
}

#[test]
fn a_kept_unit_with_a_spare_cent_meets_the_same_price_filter_when_it_is_repriced() {
    let db = TestDb::new();
    let target = json!({"max_unit_price_cents": 333});
    db.create_rule("half", &json!({"kind": "percent_off", "percent": 50, "max_units": 3, "target": target}));
    db.place("o", &json!({"lines": [{"sku": "a", "quantity": 3, "options": {"total_cents": 1000}}]}));
    let refund = r#"refund_order('o', 'k', '[{"line_id": 1, "quantity": 2}]', '{"reprice": true}')"#;
    assert_eq!(db.int(&format!("SELECT refund_cents FROM loyalty.{refund}")), 333);
    db.assert_sound();
}
