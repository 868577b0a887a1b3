//! `verify` on the counters of limits and balances.

use loyalty_tests::json;
use loyalty_tests::shop::{Shop, With, fixed_off};

use crate::{by_card, shop_with};

#[test]
fn each_kind_of_damage_is_named() {
    let db = shop_with(json!([{"uses": 1, "per": "card"}, {"cents": 50000, "period": "day"}]));
    db.create_rule("gift", &fixed_off(900).with("keep_balance", true).with("code", "A"));
    db.place("o", &by_card("a").with("codes", json!(["a"])));
    db.assert_sound();
    let code_balance = db.text("SELECT 'code_balance|code ' || -counter FROM loyalty._codes");
    let counters = "loyalty._counters";
    for (damage, found) in [
        (format!("DELETE FROM {counters} WHERE holder <> ''"), "limit_count|r"),
        (format!("UPDATE {counters} SET period = period + 1 WHERE period <> '-infinity'"), "limit_count|r"),
        (format!("UPDATE {counters} SET uses_left = 1 WHERE holder <> ''"), "limit_shares|r"),
        (
            format!("UPDATE {counters} SET cents_left = cents_left + 1 WHERE period <> '-infinity'"),
            "limit_shares|r",
        ),
        (
            format!("UPDATE {counters} SET cents = 0, cents_left = 900 WHERE counter < 0"),
            code_balance.as_str(),
        ),
    ] {
        db.run(&format!("BEGIN; {damage}"));
        assert_eq!(db.rows("SELECT DISTINCT check_name, subject FROM loyalty.verify()"), [found], "{damage}");
        db.run("ROLLBACK");
    }
}
