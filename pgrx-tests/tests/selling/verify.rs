//! `verify` names damage to the uses of offers, to grants and to an order's points from rules.

use loyalty_tests::json;
use loyalty_tests::shop::Shop;

use crate::{cart_of, program, purchase};

#[test]
fn each_kind_of_damage_is_named() {
    let db = program(json!({"buy_offers": [{"name": "sale"}]}));
    db.call(&purchase("m", 1000, "k", json!({"buyer": "aunt"})));
    db.call("grant_status('m', 'silver', NULL)");
    db.place("o", &cart_of(1));
    db.assert_sound();
    let from_rules =
        |points: i64| format!("UPDATE _entries SET rule_points = {points} WHERE kind = 'order_earn'");
    let counting = |points: i64| format!("UPDATE _status_points SET points = {points}");
    for (damage, found) in [
        ("DELETE FROM _offer_uses".into(), "offer_uses|aunt|the uses of offer 'sale': stored 0, expected 1"),
        (
            "UPDATE _entries SET offer = NULL".into(),
            "offer_uses|aunt|the uses of offer 'sale': stored 1, expected 0",
        ),
        ("UPDATE _members SET granted_until = NULL".into(), "status_grant|m|the granted status lacks"),
        (from_rules(30), "status_points|m|the status points of entry 2: stored 100, expected 70"),
        (
            format!("{}; {}", from_rules(-5), counting(105)),
            "status_points|m|5 points more were taken of order 'o'",
        ),
    ] {
        db.run(&format!("BEGIN; SET LOCAL search_path = loyalty; {damage}"));
        // The order's own check of its bonus points sees damage to `rule_points` too.
        let also_named = db.int("SELECT count(*) FROM loyalty.verify() WHERE check_name = 'bonus_points'");
        assert_eq!(also_named, i64::from(damage.contains("rule_points")), "{damage}");
        let fault = db.text("SELECT * FROM loyalty.verify() WHERE check_name <> 'bonus_points'");
        assert!(fault.starts_with(found), "{damage} gave {fault}");
        db.run("ROLLBACK");
    }
}
