//! The kind `gift`.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, cart, percent_off, returning};
use loyalty_tests::{Value, json, jsonb};

use crate::{fate, miss, shares, shop};

/// The cart's second line is the mug.
fn mug() -> Value {
    json!({"kind": "gift", "get_target": {"skus": ["s2"]}})
}

#[test]
fn a_gift_does_not_count_toward_its_own_minimum() {
    let db = shop();
    db.create_rule("mug", &mug().with("min_subtotal_cents", 2000));
    assert_eq!(db.place("small", &cart(&[(1, 500), (1, 1500)])), 2000);
    assert_eq!(db.place("large", &cart(&[(1, 2000), (1, 1500)])), 2000);
    assert_eq!(db.place("two mugs", &cart(&[(1, 500), (2, 1500)])), 2000);
    assert_eq!(miss(&db, "mug", &cart(&[(1, 500), (1, 1500)])), "min_subtotal: 1500 short of the minimum");
    db.assert_sound();
}

#[test]
fn only_a_cart_that_would_get_the_gift_is_told_that_it_is_missing() {
    let db = shop();
    db.create_rule("mug", &mug().with("min_subtotal_cents", 2000));
    db.create_rule("welcome", &mug().with("first_order", true));
    db.create_rule("coded", &mug().with("code", "MUG"));
    let goods = cart(&[(1, 2000)]);
    assert_eq!(miss(&db, "mug", &goods), "gift_missing: the cart qualifies, but does not hold the gift");
    assert_eq!(fate(&db, "mug", &cart(&[(1, 1999)])), "min_subtotal");
    assert_eq!(fate(&db, "welcome", &goods), "member_required");
    assert_eq!(db.price("codes[1].reason", &goods.with("codes", json!(["MUG"]))), "gift_missing");
}

#[test]
fn a_target_says_what_must_be_bought() {
    let db = shop();
    let rule = [mug().with("target", json!({"skus": ["s1"]})).with("min_quantity", 2).with("quantity", 2)];
    assert_eq!(shares(&db, &rule, &cart(&[(2, 100), (3, 1500)])), "a {0,3000}");
    assert_eq!(shares(&db, &rule, &cart(&[(1, 100), (3, 1500)])), "");
}

#[test]
fn a_minimum_after_discounts_leaves_out_what_is_left_of_the_gift() {
    let db = shop();
    let mug = mug().with("min_subtotal_cents", 2000).with("minimums", "after_discounts");
    let rules = [percent_off(50).with("priority", 1), mug];
    assert_eq!(shares(&db, &rules, &cart(&[(1, 4000), (1, 1500)])), "a {2000,750}, b {0,750}");
    assert_eq!(shares(&db, &rules, &cart(&[(1, 3998), (1, 1500)])), "a {1999,750}");
}

#[test]
fn a_gift_serves_no_later_deal() {
    let rules = [mug(), buy_x_get_y(1, 1)];
    assert_eq!(shares(&shop(), &rules, &cart(&[(2, 500), (1, 1500)])), "a {0,1500}, b {500,0}");
}

#[test]
fn amending_and_repricing_judge_the_gift_again() {
    let db = shop();
    db.create_rule("mug", &mug().with("min_subtotal_cents", 4000).with("when", json!({"channel": "app"})));
    let goods = |quantity| cart(&[(quantity, 2000), (1, 1500)]).with("attributes", json!({"channel": "app"}));
    assert_eq!(db.place("o", &goods(1)), 3500);
    let amend = format!("SELECT difference_cents FROM loyalty.amend_order('o', 'more', {})", jsonb(goods(3)));
    assert_eq!(db.int(&amend), 2500);
    let refund = |key: &str| {
        let lines = returning(&[(1, 1)]);
        db.int(&format!(
            r#"SELECT refund_cents FROM loyalty.refund_order('o', '{key}', {lines}, '{{"reprice": true}}')"#
        ))
    };
    assert_eq!([refund("first"), refund("second")], [2000, 500]);
    db.assert_sound();
}
