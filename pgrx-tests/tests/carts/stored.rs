//! What a stored cart keeps, and what a dump of it holds.

use std::fs;
use std::path::Path;

use loyalty_tests::release::dump;
use loyalty_tests::shop::{Shop, With, cart, placing};
use loyalty_tests::{Cluster, TestDb, Value, json, output_of, repo_path};

use crate::{assert_unreadable, replaying};

fn restored(script: &Path) -> Cluster {
    let cluster = Cluster::new();
    output_of(cluster.command("psql").args(["-Xq", "--set=ON_ERROR_STOP=1", "--file"]).arg(script));
    cluster
}

#[test]
fn a_repeat_has_equal_facts() {
    let db = TestDb::new();
    let with_facts = |facts: Value| cart(&[(1, 1000)]).with("facts", facts);
    db.place("o", &with_facts(json!({"age": 34, "tags": ["a", 0.5]})));
    assert!(db.bool(&replaying("place_order", "o", &with_facts(json!({"tags": ["a", 0.5], "age": 34.0})))));
    for other in [json!({"age": "34", "tags": ["a", 0.5]}), json!({"age": 34, "tags": [0.5, "a"]}), json!({})]
    {
        db.error(&placing("o", &with_facts(other))).assert("23505", "different cart");
    }
    let digest = db.json("SELECT cart -> 'facts' FROM loyalty._carts");
    assert_unreadable(&db, &with_facts(digest), "22023", "cart facts must be an object");
}

#[test]
fn a_released_dump_takes_identifiers_and_its_own_dump_holds_no_value() {
    let old = restored(&repo_path("pgrx-tests/tests/release/fixtures/0.1.0/dump.sql"));
    let db = old.connect();
    db.set_now("2027-03-01Z");
    let old_cart = db.json("SELECT cart FROM loyalty._carts WHERE order_id = 'repriced'");
    assert_eq!(old_cart["facts"], json!({"income": 900}));
    assert!(db.bool(&replaying("place_order", "repriced", &old_cart)));
    db.error(&placing("repriced", &old_cart.with("facts", json!({"income": 901}))))
        .assert("23505", "different cart");
    let with_options = db.json("SELECT cart FROM loyalty._carts WHERE order_id = 'full'");
    assert!(db.bool(&replaying("place_order", "full", &with_options)));
    assert!(
        db.bool("SELECT bool_and(subtotal_cents = quantity * unit_price_cents) FROM loyalty.order_lines")
    );

    let order = cart(&[(1, 1000)])
        .with("identifiers", json!({"card": "private card"}))
        .with("facts", json!({"illness": "private fact"}));
    db.place("placed", &order);
    db.run(&replaying("reserve_order", "reserved", &order));
    let (script, path) = (dump(&old, &[]), old.folder().join("dump.sql"));
    assert!(!script.contains("private card") && !script.contains("private fact"));

    fs::write(&path, script).unwrap();
    let new = restored(&path);
    let db = new.connect();
    db.set_now("2027-03-01Z");
    assert!(db.bool(&replaying("place_order", "placed", &order)));
    assert!(db.bool(&replaying("reserve_order", "reserved", &order)));
    db.assert_sound();
}
