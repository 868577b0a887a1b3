//! Carts as documents.

use loyalty_tests::shop::{Shop, With, cart, fixed_off, percent_off, placing};
use loyalty_tests::{Rng, TestDb, Value, json, jsonb};

use crate::shop;

/// A cart whose second line has this key.
fn second_line(key: &str, value: Value) -> Value {
    let mut order = cart(&[(1, 100), (1, 100)]);
    order["lines"][1][key] = value;
    order
}

#[test]
fn a_quote_has_every_field_and_no_null_array() {
    let db = shop();
    assert_eq!(db.price("*", &cart(&[])), "USD|0|0|0|0|{}|0|{}|{}|0|0|{}|0|f");
    let id = db.create_rule("r", &fixed_off(30).with("code", "A"));
    assert_eq!(
        db.price("*", &cart(&[(2, 100), (1, 100)]).with("shipping_cents", 50).with("codes", json!(["a"]))),
        format!(
            r#"USD|300|50|30|320|{{20,10}}|0|{{"({id},r,A,30,\"{{20,10}}\")"}}|{{"(A,t,)"}}|0|0|{{0,0}}|0|f"#
        )
    );
}

#[test]
fn rows_of_a_table_are_lines_as_they_are() {
    let db = shop();
    db.create_rule("r", &percent_off(10).with("target", json!({"skus": ["17850"], "categories": ["tea"]})));
    let order = r#"{"member": 17850.0, "codes": null, "shipping_cents": "5", "lines": [
        {"line_id": 7.0, "sku": 17850.0, "quantity": "2", "unit_price_cents": 1000.00, "note": {"any": []}},
        {"line_id": null, "sku": "b", "quantity": 1.0, "unit_price_cents": 500, "category": "tea", "options": null}]}"#;
    assert_eq!(
        db.text(&format!("SELECT line_discounts FROM loyalty.place_order('o', {})", jsonb(order))),
        "{200,50}"
    );
    assert_eq!(
        db.rows(
            "SELECT member, line_id, sku FROM loyalty.orders JOIN loyalty.order_lines USING (order_id)
             ORDER BY position"
        ),
        ["17850|7|17850", "17850|2|b"]
    );
}

#[test]
fn a_bad_cart_is_refused_with_the_place_and_the_cause() {
    let db = shop();
    let one = cart(&[(1, 100)]);
    for (order, sqlstate, words) in [
        (json!({}), "22023", "lines"),
        (json!([]), "22023", "object"),
        (json!(one.to_string()), "22023", "string"),
        (json!({"lines": null}), "22023", "deferred"),
        (json!({"lines": null}), "22023", "header and its lines in one transaction"),
        (one.with("shiping_cents", 1), "22023", "shipping_cents"),
        (one.with("shipping_cents", -1), "22023", "shipping_cents"),
        (one.with("member", ""), "22023", "member"),
        (one.with("member", "m".repeat(201)), "22023", "member"),
        (one.with("currency", "$"), "22023", "currency"),
        (one.with("codes", json!([true])), "22023", "codes[0]"),
        (one.with("facts", json!([1])), "22023", "facts"),
        (one.with("redeem_points", -1), "22023", "redeem_points"),
        (one.with("redeem_points", 1), "22023", "member"),
        (second_line("sku", Value::Null), "22023", "sku"),
        (second_line("quantity", json!(0)), "22023", "lines[1].quantity"),
        (second_line("quantity", json!(1.5)), "22023", "lines[1].quantity"),
        (second_line("unit_price_cents", json!(-1)), "22023", "lines[1].unit_price_cents"),
        (second_line("unit_price_cents", json!(19.99)), "22023", "minor units"),
        (second_line("line_id", json!(1)), "22023", "line_id"),
        (second_line("options", json!({"discountible": false})), "22023", "discountable"),
        (second_line("options", json!({"earns": 7})), "22023", "lines[1].options.earns"),
        (cart(&[(2, i64::MAX)]), "22003", "bigint"),
        (cart(&[(1, i64::MAX), (1, 1)]), "22003", "bigint"),
        (cart(&[(1, i64::MAX)]).with("shipping_cents", 1), "22003", "bigint"),
        (cart(&[(1_000_000_001, 1)]), "54000", "quantity"),
        (cart(&[(1, 1); 10_001]), "54000", "lines"),
        (one.with("codes", Value::from_iter((0..51).map(|n| format!("C{n}")))), "54000", "codes"),
    ] {
        db.fails(&format!("price_cart({})", jsonb(&order))).assert(sqlstate, words);
        db.fails(&format!("explain_cart({})", jsonb(&order))).assert(sqlstate, words);
        db.error(&placing("o", &order)).assert(sqlstate, words);
    }
    db.fails("price_cart(NULL)").assert("22004", "cart");
    db.error(&placing("o", &cart(&[]))).assert("23514", "empty_cart");
}

#[test]
fn an_option_outside_options_does_nothing_and_gets_one_warning_a_call() {
    let db = shop();
    db.configure(json!({"earn": {"points": 1, "per_cents": 1}}));
    db.create_rule("r", &percent_off(10));
    for key in ["discountable", "earns"] {
        let mut order = cart(&[(1, 100); 3]).with("member", "m");
        for line in [1, 2] {
            order["lines"][line][key] = json!(false);
        }
        let (order, id) = (jsonb(order), format!("'{key}'"));
        let warning = format!("cart lines[1].{key} must be inside the line's \"options\" to have any effect");
        for call in [
            format!("price_cart({order})"),
            format!("explain_cart({order})"),
            format!("preview_cart({order}, '{{}}')"),
            format!("place_order({id}, {order})"),
            format!("place_order({id}, {order})"),
        ] {
            db.call(&call);
            assert_eq!(db.take_notices(), [warning.as_str()], "{call}");
        }
        assert_eq!(
            db.text(&format!("SELECT discount_cents, points_earned FROM loyalty.get_order({id})")),
            "30|270"
        );
        db.run("SELECT loyalty.backtest('{}', '-infinity', 'infinity')");
        db.call(&format!("cancel_order({id}, 'k')"));
        assert_eq!(db.take_notices(), [""; 0]);
    }

    let mut both = second_line("earns", json!(0));
    both["lines"][0]["discountable"] = json!("FALSE");
    db.discount(&both);
    assert!(
        matches!(&db.take_notices()[..], [only] if only.contains("lines[0].discountable and lines[1].earns"))
    );

    let mut mapped = second_line("earns", json!(false));
    mapped["lines"][1]["options"] = json!({"earns": false});
    for quiet in [mapped, second_line("discountable", json!(true)), second_line("taxable", json!(false))] {
        assert_eq!(db.discount(&quiet), 20);
    }
    assert_eq!(db.take_notices(), [""; 0]);
}

#[test]
fn the_largest_cart_is_priced_placed_and_cancelled() {
    let db = shop();
    db.create_rule("r", &fixed_off(9999));
    let codes = Value::from_iter((0..50).map(|n| format!("C{n}")));
    assert_eq!(db.place("o", &cart(&[(1, 100); 10_000]).with("codes", codes)), 990_001);
    assert_eq!(
        db.text("SELECT line_discounts[9999:], cardinality(codes) FROM loyalty.get_order('o')"),
        "{1,0}|50"
    );
    assert_eq!(db.int("SELECT refund_cents FROM loyalty.cancel_order('o', 'k')"), 990_001);
    db.assert_sound();
}

#[test]
fn a_quote_answers_for_points_as_the_order_would() {
    let db = shop();
    db.configure(json!({"redeem": {"points": 1, "cents": 1}}));
    let order = cart(&[(1, 100)]).with("member", "m").with("redeem_points", 10);
    db.fails(&format!("price_cart({})", jsonb(&order))).assert("23514", "insufficient");
    assert_eq!(db.price("total_cents, points_redeemed", &order.with("currency", "EUR")), "100|0");
}

/// From a share on every line to one on a few, and with names that need every amount of padding.
#[test]
fn a_long_carts_applications_read_the_same_at_once_and_from_a_table() {
    let mut rng = Rng::with_seed(1);
    for (skus, dearest) in [(1, 1 << 50), (2, 900), (40, 900), (700, 1 << 40)] {
        let db = TestDb::new();
        let sku_of_line = Vec::from_iter((0..1001).map(|_| rng.usize(..skus)));
        let line =
            |sku| json!({"sku": sku, "quantity": 1, "unit_price_cents": rng.i64(dearest / 2..dearest)});
        let order = json!({"lines": Vec::from_iter(sku_of_line.iter().map(line))});
        for (rule, sku) in sku_of_line.iter().enumerate().take(20) {
            let target = json!({"skus": [sku]});
            db.create_rule(&"r".repeat(rule + 1), &percent_off(3).with("target", target));
        }
        db.run(&format!("CREATE TABLE kept AS SELECT * FROM loyalty.place_order('o', {})", jsonb(&order)));
        db.run("CREATE TABLE stored AS SELECT * FROM loyalty._all_applications");
        let stored = "SELECT array_agg((rule_id, rule_name, code, discount_amount, ARRAY(
                          SELECT coalesce(cents, 0) FROM generate_series(1, 1001) line
                          LEFT JOIN unnest(lines, line_cents) share (line, cents) USING (line) ORDER BY line)
                      ) ORDER BY position), count(*) FROM stored";
        let expected = db.text(stored);
        assert!(expected.ends_with("|20"));
        for source in ["kept".to_owned(), format!("loyalty.price_cart({})", jsonb(&order))] {
            assert_eq!(
                db.text(&format!("SELECT applications, cardinality(applications) FROM {source}")),
                expected
            );
        }
    }
}
