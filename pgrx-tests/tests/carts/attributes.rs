//! The attributes of a whole cart.

use loyalty_tests::shop::{Shop, With, cart, percent_off};
use loyalty_tests::{Conn, TestDb, Value, json, jsonb, quote};

use crate::{REPRICE, amending, assert_unreadable, refund, replaying};

fn with_attributes(attributes: Value) -> Value {
    cart(&[(2, 1000)]).with("attributes", attributes)
}

fn shown(db: &Conn, order_id: &str) -> Value {
    db.json(&format!("SELECT attributes FROM loyalty.orders WHERE order_id = '{order_id}'"))
}

#[test]
fn the_view_shows_those_of_the_latest_revision_however_the_order_came() {
    let db = TestDb::new();
    let order = with_attributes(json!({"channel": "app", "store": [7, "3", 7], "gift": null}));
    db.place("placed", &order);
    db.run(&replaying("reserve_order", "confirmed", &order));
    db.call("confirm_order('confirmed')");
    db.call(&format!("import_order('imported', {}, '2020-01-01Z')", jsonb(&order)));
    for order_id in ["placed", "confirmed", "imported"] {
        assert_eq!(shown(&db, order_id), json!({"channel": ["app"], "store": ["3", "7"]}));
    }
    db.run(&amending("placed", "web", &with_attributes(json!({"channel": "web"}))));
    assert_eq!(shown(&db, "placed"), json!({"channel": ["web"]}));
    db.run(&amending("placed", "none", &cart(&[(2, 1000)])));
    assert_eq!(shown(&db, "placed"), json!({}));
    db.assert_sound();

    db.run("UPDATE loyalty._orders SET attributes = NULL WHERE order_id = 'imported'");
    assert_eq!(db.call("verify()"), "order_parts|imported|its cart has other attributes");
}

#[test]
fn a_repeat_has_the_same_values_in_any_spelling() {
    let db = TestDb::new();
    db.place("o", &with_attributes(json!({"store": 7})));
    assert!(db.bool(&replaying("place_order", "o", &with_attributes(json!({"store": ["7"], "other": []})))));
    for other in [json!({"store": 8}), json!({})] {
        db.error(&replaying("place_order", "o", &with_attributes(other))).assert("23505", "different cart");
    }
}

#[test]
fn repricing_and_backtests_read_them_from_the_stored_cart() {
    let db = TestDb::new();
    let rule = percent_off(10).with("when", json!({"channel": ["app"]}));
    db.create_rule("app", &rule);
    assert_eq!(db.place("o", &with_attributes(json!({"channel": "app"}))), 1800);
    assert_eq!(refund(&db, "o", &[(1, 1)], REPRICE), "900|0");
    let drafts = jsonb(json!({"twice": rule.with("percent", 20)}));
    assert_eq!(db.call(&format!("backtest({drafts}, '-infinity', 'infinity')")), "o|200|400");
}

#[test]
fn the_trigger_takes_every_key_of_a_cart() {
    let db = TestDb::new();
    let arguments = json!({"order_id": "id", "cart": "cart", "set": {"total": "total_cents"}});
    db.run(&format!(
        "CREATE TABLE sales (id text, cart jsonb, total bigint);
         CREATE TRIGGER price BEFORE INSERT ON sales FOR EACH ROW EXECUTE FUNCTION loyalty.order_trigger({})",
        quote(arguments)
    ));
    let order = json!({
        "attributes": {"channel": "till"}, "identifiers": {"card": "fp_81"},
        "lines": [{"sku": "screw", "quantity": 1000, "options": {"total_cents": 89404}}],
    });
    assert_eq!(db.int(&format!("INSERT INTO sales VALUES ('o', {}) RETURNING total", jsonb(&order))), 89404);
    assert_eq!(shown(&db, "o"), json!({"channel": ["till"]}));
    assert!(db.bool(&replaying("place_order", "o", &order)));
}

#[test]
fn their_number_is_limited() {
    let db = TestDb::new();
    let names = |count| with_attributes(Value::from_iter((0..count).map(|n: i32| (n.to_string(), 1))));
    let values = |count| with_attributes(json!({"tag": Vec::from_iter(0..count)}));
    assert_eq!((db.discount(&names(100)), db.discount(&values(1000))), (0, 0));
    assert_unreadable(&db, &names(101), "54000", "101 attributes, more than 100");
    assert_unreadable(&db, &values(1001), "54000", r#""tag" has 1001 values, more than 1000"#);
    assert_unreadable(&db, &with_attributes(json!({"tag": {}})), "22023", "cart attributes.tag must be");
}
