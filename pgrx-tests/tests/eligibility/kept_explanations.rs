//! A binding's `keep_explanation`.

use loyalty_tests::json;
use loyalty_tests::shop::{Shop as _, With, cart, fixed_off};

use crate::shop::{Asking, Shop};

const RULE: &str = "visits > 9 AND income > 1000";

#[test]
fn each_recorded_decision_keeps_its_admin_explanation_after_the_data_has_changed() {
    let shop = Shop::new();
    shop.open_rule("keen", RULE, json!({}), json!({"keep_explanation": true, "sample_rate": 1}));
    shop.create_rule("keen", &fixed_off(100).with("eligibility", "keen"));
    let expected = shop.json("SELECT explanation FROM loyalty.evaluate('keen', '1', explanation => 'admin')");
    assert_eq!(expected["conditions"][0]["held"], 10);
    assert!(!expected.to_string().contains("91234"), "a sensitive value is hidden");

    shop.run("SELECT loyalty.evaluate('keen', '1', explanation => 'full')");
    assert_eq!(shop.system().text("SELECT explanation FROM loyalty.evaluate('keen', '1')"), "NULL");
    assert_eq!(
        shop.portal("1")
            .text("SELECT explanation FROM loyalty.evaluate('keen', '1', consistency => 'display')"),
        "NULL"
    );
    assert_eq!(shop.place("o", &cart(&[(1, 1000)]).with("member", "1")), 900);
    shop.run("UPDATE crm.contacts SET visits = 0");
    assert_eq!(shop.json("SELECT jsonb_agg(explanation) FROM loyalty.decisions"), json!(vec![expected; 5]));
}

#[test]
fn other_bindings_keep_none_and_store_no_such_option() {
    let shop = Shop::new();
    shop.rule_with("keen", RULE, json!({}), json!({"keep_explanation": false}));
    shop.run("SELECT loyalty.evaluate('keen', '1', explanation => 'admin')");
    assert_eq!(shop.text("SELECT explanation FROM loyalty.decisions"), "NULL");
    assert!(!shop.bool("SELECT options ? 'keep_explanation' FROM loyalty._bindings"));
}
