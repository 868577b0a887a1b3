//! A cart's identifiers, and the key under which they are hashed.

use loyalty_tests::shop::{Shop, With, cart, fixed_off, placing};
use loyalty_tests::{Conn, Isolation, TestDb, Value, json, jsonb};

use crate::{REPRICE, amending, assert_unreadable, refund, replaying};

fn with_identifiers(identifiers: Value) -> Value {
    cart(&[(2, 1000)]).with("identifiers", identifiers)
}

fn by_card(card: &str) -> Value {
    with_identifiers(json!({"card": card}))
}

fn key_count(db: &Conn) -> i64 {
    db.int("SELECT count(*) FROM loyalty._identifier_keys")
}

#[test]
fn a_repeat_has_the_same_ones_whatever_has_been_configured_since() {
    let db = TestDb::new();
    let others = [by_card("43"), with_identifiers(json!({"address": "42"})), cart(&[(2, 1000)])];
    db.place("placed", &by_card("42"));
    db.run(&replaying("reserve_order", "reserved", &by_card("42")));
    db.configure(json!({"time_zone": "Europe/Paris"}));
    db.create_rule("r", &fixed_off(1));

    let same = with_identifiers(json!({"card": 42, "address": null}));
    assert!(db.bool(&replaying("place_order", "placed", &same)));
    assert!(db.bool(&replaying("reserve_order", "reserved", &same)));
    for other in &others {
        db.error(&placing("placed", other)).assert("23505", "different cart");
        assert!(!db.bool(&replaying("reserve_order", "reserved", other)));
    }
    db.assert_sound();
}

#[test]
fn an_amendment_cannot_change_them() {
    let db = TestDb::new();
    db.place("o", &by_card("fp_81"));
    db.place("none", &cart(&[(2, 1000)]));
    for (order_id, changed) in
        [("o", by_card("fp_82")), ("o", cart(&[(2, 1000)])), ("none", by_card("fp_81"))]
    {
        let quote = format!("SELECT loyalty.quote_amendment('{order_id}', {})", jsonb(&changed));
        for sql in [amending(order_id, "k", &changed), quote] {
            db.error(&sql).assert("22023", "cart identifiers are not those of order");
        }
    }
    let larger = by_card("fp_81").with("shipping_cents", 300);
    for _ in 0..2 {
        assert_eq!(db.int(&amending("o", "k", &larger)), 300);
    }
    db.error(&amending("o", "k", &larger.with("identifiers", json!({})))).assert("23505", "different cart");
}

#[test]
fn a_stored_cart_is_priced_again_from_its_hashes() {
    let db = TestDb::new();
    db.set_now("2027-03-01Z");
    db.create_rule("r", &fixed_off(500).with("limits", json!([{"uses": 1, "per": "card"}])));
    db.run(&replaying("reserve_order", "o", &by_card("fp_81")));
    db.set_now("2027-03-02Z");
    assert_eq!(db.int(r#"SELECT total_cents FROM loyalty.confirm_order('o', NULL, '{"late": true}')"#), 1500);
    assert_eq!((db.discount(&by_card("fp_81")), db.discount(&by_card("fp_82"))), (0, 500));
    assert_eq!(refund(&db, "o", &[(1, 1)], REPRICE), "1000|0");
    let drafts = jsonb(json!({"draft": fixed_off(100)}));
    assert_eq!(db.call(&format!("backtest({drafts}, '-infinity', 'infinity')")), "o|500|100");
    db.assert_sound();
}

#[test]
fn only_a_call_that_stores_one_makes_the_key_and_each_program_has_its_own() {
    let db = TestDb::new();
    db.place("plain", &cart(&[(1, 1)]));
    db.run("BEGIN READ ONLY");
    assert_eq!(db.price("total_cents", &by_card("fp_81")), "2000");
    db.run("COMMIT; BEGIN");
    db.place("undone", &by_card("fp_81"));
    db.run("ROLLBACK");
    assert_eq!(key_count(&db), 0);

    db.call("configure_program('{}', 'outlet')");
    db.place("o", &by_card("fp_81"));
    db.call(&format!("place_order('o', {}, program => 'outlet')", jsonb(by_card("fp_81"))));
    assert_eq!(db.int("SELECT count(DISTINCT cart -> 'identifiers') FROM loyalty._carts"), 2);
    db.connect_as(&["loyalty_admin"])
        .error("TABLE loyalty._identifier_keys")
        .assert("42501", "permission denied");

    db.run("DELETE FROM loyalty._identifier_keys");
    assert_eq!(
        db.call("verify()"),
        "order_parts|o|it has identifiers, and the key of their hashes is missing"
    );
}

#[test]
fn first_orders_that_race_end_with_one_key() {
    for ending in ["COMMIT", "ROLLBACK"] {
        let db = TestDb::new();
        let second = db.connect();
        db.run("BEGIN");
        db.place("first", &by_card("fp_81"));
        assert_eq!(db.blocks(&second, &placing("second", &by_card("fp_81")), ending).unwrap(), ["2000"]);
        assert_eq!(db.int("SELECT count(DISTINCT cart -> 'identifiers') FROM loyalty._carts"), 1);
        assert!(db.bool(&replaying("place_order", "second", &by_card("fp_81"))));
    }

    let db = TestDb::new();
    let late = db.connect();
    late.begin(Isolation::RepeatableRead);
    assert_eq!(key_count(&late), 0);
    db.place("first", &by_card("fp_81"));
    assert!(late.error(&placing("second", &by_card("fp_81"))).is_serialization_failure());
}

#[test]
fn bad_ones_are_refused_without_their_values() {
    let db = TestDb::new();
    let many = |count| with_identifiers(Value::from_iter((0..count).map(|n: i32| (n.to_string(), "x"))));
    assert_eq!(db.discount(&many(10)), 0);
    assert_unreadable(&db, &many(11), "54000", "11 identifiers, more than 10");
    for (identifiers, words) in [
        (json!("4242"), "cart identifiers must be an object"),
        (json!({"card": 4242.5}), r#"cart identifiers "card" must be"#),
        (json!({"card": ["4242"]}), r#"cart identifiers "card" must be"#),
        (json!({"card": "4242".repeat(51)}), "1 to 200 bytes"),
        (json!({"card": ""}), "1 to 200 bytes"),
        (json!({"": "4242"}), "has a name that must be 1 to 200 bytes"),
    ] {
        let error = db.error(&placing("o", &with_identifiers(identifiers)));
        assert!(!error.assert("22023", words).to_string().contains("4242"), "{error}");
    }
}
