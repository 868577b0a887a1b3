//! Points that one member buys for another.

use loyalty_tests::json;
use loyalty_tests::shop::Shop;

use crate::{offer_for, program, purchase};

#[test]
fn a_gift_is_under_the_members_keys_and_annual_limit_and_on_the_buyers_offer() {
    let db = program(
        json!({"buy_offers": [{"name": "gold", "statuses": ["gold"], "price_per_1000": 1000, "per_member_limit": 1}]}),
    );
    db.call("grant_status('aunt', 'gold', NULL)");
    let gift = |member, points, key| purchase(member, points, key, json!({"buyer": "aunt"}));
    assert_eq!(db.call(&gift("m", 15000, "k")), "t|NULL|15000|1500|15000|15000|16500|f");
    assert_eq!(db.call(&gift("m", 15000, "k")), "t|NULL|15000|1500|15000|15000|16500|t");
    assert_eq!(db.call(&gift("m", 6000, "more")), "f|limit|0|0|0|15000|16500|f");
    assert_eq!(db.call(&gift("n", 6000, "k")), "t|NULL|6000|600|7500|6000|6600|f");
    db.fails("buy_points('m', 15000, 'k')").assert("23505", "different request");
    db.fails(&purchase("m", 15000, "k", json!({"buyer": "uncle"}))).assert("23505", "different request");
    assert_eq!(
        db.rows("SELECT member, offer, buyer FROM loyalty.purchases ORDER BY member"),
        ["m|gold|aunt", "n|NULL|aunt"]
    );
    assert_eq!(db.text("SELECT available, bought_ytd FROM loyalty.member_summary('aunt')"), "0|0");
    assert_eq!(
        db.rows("SELECT kind, points FROM loyalty.statement('m', '-infinity', 'infinity')"),
        ["opening|0", "buy|16500", "closing|0"]
    );
    db.assert_sound();

    assert_eq!(db.call("refund_purchase('m', 'k', 'r', 15000)"), "t|NULL|15000|1500|15000|0|0|f");
    assert_eq!(offer_for(&db, "aunt"), "gold");
    db.assert_sound();
}

#[test]
fn a_gift_leaves_the_members_own_use_and_a_gift_to_oneself_is_a_purchase() {
    let db = program(json!({"buy_offers": [{"name": "once", "per_member_limit": 1}]}));
    db.call(&purchase("m", 1000, "gift", json!({"buyer": 7})));
    assert_eq!([offer_for(&db, "m"), offer_for(&db, "7")], ["once", "NULL"]);
    db.call(&purchase("m", 1000, "own", json!({"buyer": "m"})));
    assert!(db.bool("SELECT replayed FROM loyalty.buy_points('m', 1000, 'own')"));
    assert_eq!(db.text("SELECT offer, buyer FROM loyalty.purchases WHERE key = 'own'"), "once|NULL");
    db.fails(&purchase("m", 1000, "x", json!({"buyer": ""}))).assert("22023", "options buyer");
}
