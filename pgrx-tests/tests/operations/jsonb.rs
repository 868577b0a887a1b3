//! The reader of binary `jsonb` finds in a document what `serde_json` does, however PostgreSQL has stored it.

use loyalty_tests::{Rng, TestDb, Value, json, jsonb};

fn text(rng: &mut Rng) -> String {
    const LETTERS: [char; 12] = ['a', 'b', 'Z', '0', ' ', '"', '\\', '\n', '\'', 'é', '茶', '🫖'];
    let longest = [3, 3, 10, 300][rng.usize(..4)];
    (0..rng.usize(..longest)).map(|_| LETTERS[rng.usize(..LETTERS.len())]).collect()
}

/// PostgreSQL lays out every 32nd child differently, so some containers are wider than that.
fn value(rng: &mut Rng, depth: usize) -> Value {
    let width = rng.usize(..if depth == 1 || depth == 4 { 70 } else { 4 });
    match rng.usize(..if depth == 0 { 5 } else { 7 }) {
        0 => Value::Null,
        1 => json!(rng.bool()),
        2 => json!(rng.i64(..) >> rng.u32(..64)),
        3 => json!(f64::from(rng.i32(..)) / 64.0),
        4 => json!(text(rng)),
        5 => (0..width).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..width).map(|_| (text(rng), value(rng, depth - 1))).collect(),
    }
}

/// An order's facts are read value by value, to make the digest that it stores.
#[test]
fn random_documents_are_read_alike_inline_compressed_and_toasted() {
    let (db, mut rng) = (TestDb::new(), Rng::with_seed(7));
    db.run(
        "CREATE TABLE carts (id int, usual jsonb, uncompressed jsonb);
         ALTER TABLE carts ALTER uncompressed SET STORAGE EXTERNAL",
    );
    let documents = Vec::from_iter((0..150).map(|_| json!({"it": value(&mut rng, 4)})));
    for (id, facts) in documents.iter().enumerate() {
        let cart = json!({"facts": facts, "lines": [{"sku": "pot", "quantity": 1, "unit_price_cents": 1}]});
        db.run(&format!(
            "INSERT INTO carts SELECT {id}, cart, cart FROM (SELECT {} AS cart) once",
            jsonb(cart)
        ));
    }
    let forms = "SELECT bool_or(pg_column_size(usual) < 1000), bool_or(pg_column_compression(usual) IS NOT NULL),
                        bool_or(pg_column_size(usual) > 8192), bool_or(pg_column_size(uncompressed) > 8192) FROM carts";
    assert_eq!(db.text(forms), "t|t|t|t");

    for column in ["usual", "uncompressed"] {
        db.run(&format!("SELECT loyalty.place_order('{column}' || id, {column}) FROM carts"));
        let digests_follow_facts = format!(
            "SELECT bool_and((a.cart -> 'facts' = b.cart -> 'facts') = (x.usual = y.usual))
             FROM carts x JOIN loyalty._carts a ON a.order_id = 'usual' || x.id,
                  carts y JOIN loyalty._carts b ON b.order_id = '{column}' || y.id
             WHERE y.id BETWEEN x.id AND x.id + 5"
        );
        assert!(db.bool(&digests_follow_facts));
    }
    let all_repeat =
        "SELECT bool_and((loyalty.place_order('usual' || id, uncompressed)).replayed) FROM carts";
    assert!(db.bool(all_repeat));
}

#[test]
fn numbers_are_exact_in_every_spelling() {
    let (db, mut rng) = (TestDb::new(), Rng::with_seed(8));
    let subtotal = |price: &str| {
        format!(
            r#"SELECT subtotal_cents FROM loyalty.price_cart('{{"lines": [{{"sku": "a", "quantity": 1, "unit_price_cents": {price}}}]}}')"#
        )
    };
    for _ in 0..200 {
        let zeros = 10_i64.pow(rng.u32(..19));
        let whole = (rng.i64(0..) >> rng.u32(..63)) / zeros * zeros;
        for spelling in
            [format!("{whole}"), format!("{whole}.{:070}", 0), format!("{whole:e}"), format!("\"{whole}\"")]
        {
            assert_eq!(db.int(&subtotal(&spelling)), whole, "{spelling}");
        }
        let fraction = format!("{whole}.{:01$}", rng.u32(1..1000), rng.usize(..15));
        db.error(&subtotal(&fraction)).assert("22023", &format!("found {fraction}"));
    }
    for outside in ["9223372036854775808", "1e400", "1e131071", "1e-16383", "-1e400"] {
        db.error(&subtotal(outside)).assert("22023", "unit_price_cents");
    }
}

/// Were the timeout noticed only at the end, the unknown key would be reported first.
#[test]
fn a_timeout_stops_the_work_on_a_large_document() {
    let db = TestDb::new();
    db.run(
        "CREATE TABLE rules (wide jsonb); ALTER TABLE rules ALTER wide SET STORAGE EXTERNAL;
         INSERT INTO rules SELECT jsonb_object_agg(to_hex(n), true) FROM generate_series(1, 600000) n",
    );
    let creating = "SELECT loyalty.create_price_rule('wide', wide) FROM rules";
    db.error(creating).assert("22023", "unknown key");
    db.error(&format!("SET statement_timeout = 40; {creating}")).assert("57014", "timeout");
}
