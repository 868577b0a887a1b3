//! A stored rule that cannot be read is an error, and never a discount that is silently missing.

use loyalty_tests::shop::{Shop, With, cart};
use loyalty_tests::{TestDb, Value, json, jsonb};

use crate::{discount, off_sku};

fn store(db: &TestDb, definition: &Value) {
    db.run(&format!("UPDATE loyalty._rules SET definition = {} WHERE name = 'broken'", jsonb(definition)));
}

#[test]
fn a_damaged_rule_fails_the_carts_that_it_was_for_until_it_is_repaired() {
    let db = TestDb::new();
    let whole = off_sku(5, "s1");
    db.create_rule("broken", &whole);
    let order = jsonb(cart(&[(1, 1000)]));
    for damaged in [
        whole.with("kind", "nonsense"),
        whole.with("amount_cents", -1),
        whole.with("target", "s1"),
        whole.with("target", json!({"skus": []})),
        whole.with("target", json!({"skus": ["other", ["s1"]]})),
        whole.with("target", json!({"skus": ["other"], "sku": "s1"})),
        whole.with("requires_code", "perhaps"),
        whole.with("requires_code", false).with("code", "A"),
        off_sku(5, "other").with("targets", json!({"skus": ["s1"]})),
        json!([]),
    ] {
        store(&db, &damaged);
        let till = db.connect();
        for call in ["price_cart(", "price_items(", "explain_cart(", "place_order('o', "] {
            till.fails(&format!("{call}{order})")).assert("22023", r#"It is rule "broken""#);
        }
        store(&db, &whole);
        assert_eq!(discount(&till), 5, "{damaged}");
    }
}

#[test]
fn a_damaged_rule_fails_its_code_and_can_be_deactivated() {
    let db = TestDb::new();
    let coupon = off_sku(5, "s1").with("code", "A");
    db.create_rule("broken", &coupon);
    db.create_rule("whole", &off_sku(1, "s1"));
    store(&db, &coupon.with("amount_cents", "five"));
    let with_code = cart(&[(1, 1000)]).with("codes", json!(["A"]));
    db.fails(&format!("price_cart({})", jsonb(&with_code))).assert("22023", r#"It is rule "broken""#);
    assert_eq!(discount(&db), 1);
    db.call("deactivate_price_rule('broken')");
    assert_eq!(db.discount(&with_code), 1);
}
