//! The examples of docs/reference/pools.md, and how savings fall on lines.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, cart, percent_off};
use loyalty_tests::{TestDb, Value, json, jsonb};

use crate::{bundle, explained, named, pooled, previewed, set_of, shares, skus, with_floor};

#[test]
fn each_example_saves_the_most_whatever_its_rules_are_named() {
    let db = TestDb::new();
    let two_at_20 = json!({"kind": "set_price", "slots": [{"target": {}, "quantity": 2}], "percent": 20});
    let on = |rule: Value, listed: &[&str]| rule.with("target", skus(listed));
    let examples = [
        (
            cart(&[(1, 10_000); 3]),
            vec![on(percent_off(20), &["s1", "s2"]), on(percent_off(30), &["s2", "s3"])],
            8000,
        ),
        (cart(&[(3, 1000)]), vec![buy_x_get_y(2, 1), bundle(2, 1900)], 1000),
        (
            cart(&[(2, 2000), (1, 1500), (1, 500)]),
            vec![buy_x_get_y(1, 1).with("percent", 50), two_at_20],
            1400,
        ),
        (cart(&[(1, 4000), (1, 3000), (1, 2000), (1, 1000)]), vec![buy_x_get_y(1, 1)], 4000),
        (
            cart(&[(2, 200), (2, 300), (2, 100)]),
            vec![on(buy_x_get_y(1, 1), &["s1"]), set_of(&["s1", "s2", "s3"], 450)],
            300,
        ),
    ];
    for (cart, rules, saving) in examples {
        let mut rules = Vec::from_iter(rules.into_iter().map(pooled));
        for _ in 0..2 {
            rules.reverse();
            db.run("BEGIN");
            for (name, definition) in named(&rules) {
                db.create_rule(&name, &definition);
            }
            assert_eq!(db.discount(&cart), saving, "{rules:?}");
            assert_eq!(explained(&db, &cart), [format!("p|{saving}|t")]);
            assert_eq!(previewed(&db, &rules, &cart), shares(&db, &cart));
            db.run("ROLLBACK");
        }
    }
}

#[test]
fn a_pool_frees_the_cheaper_of_each_pair_and_not_the_cheapest_of_the_cart() {
    let db = TestDb::new();
    let four = cart(&[(1, 4000), (1, 3000), (1, 2000), (1, 1000)]);
    assert_eq!(previewed(&db, &[buy_x_get_y(1, 1)], &four), "a {0,0,2000,1000}");
    assert_eq!(previewed(&db, &[pooled(buy_x_get_y(1, 1))], &four), "a {0,3000,0,1000}");
    // With the unit of 3000 at its floor, the pairs are 4000 with 2000, and 3000 with 1000.
    assert_eq!(previewed(&db, &[pooled(buy_x_get_y(1, 1))], &with_floor(four, 1, 3000)), "a {0,0,2000,1000}");
}

#[test]
fn a_saving_falls_on_the_lines_of_its_own_set() {
    let db = TestDb::new();
    let two = cart(&[(1, 3000), (1, 1000)]);
    assert_eq!(previewed(&db, &[pooled(buy_x_get_y(1, 1).with("spread", true))], &two), "a {750,250}");
    assert_eq!(previewed(&db, &[set_of(&["s1", "s2"], 3000)], &two), "a {750,250}");
    // What the floor keeps from the first line goes to no other, in a pool as outside.
    for rule in [set_of(&["s1", "s2"], 3000), bundle(2, 3000), pooled(bundle(2, 3000))] {
        assert_eq!(previewed(&db, &[rule], &with_floor(two.clone(), 0, 2900)), "a {100,250}");
    }
    assert_eq!(previewed(&db, &[pooled(percent_off(10))], &cart(&[(1, 105); 3])), "a {11,11,10}");
    assert_eq!(previewed(&db, &[pooled(buy_x_get_y(2, 1))], &cart(&[(1, 500); 3])), "a {500,0,0}");
}

#[test]
fn caps_keep_a_rule_for_the_units_where_it_gains_the_most() {
    let db = TestDb::new();
    let voucher = json!({"kind": "unit_off", "amount_cents": 500, "max_units": 1});
    let rules = [pooled(voucher), pooled(percent_off(10))];
    assert_eq!(previewed(&db, &rules, &cart(&[(1, 4000), (2, 600)])), "a {0,500}, b {400,60}");
    let rules = [pooled(buy_x_get_y(1, 1).with("max_applications", 1)), pooled(percent_off(10))];
    assert_eq!(previewed(&db, &rules, &cart(&[(1, 9000), (3, 3000)])), "a {0,3000}, b {900,300}");
}

#[test]
fn a_rule_that_cannot_be_pooled_is_refused_by_its_key() {
    let db = TestDb::new();
    for (rule, key) in [
        (pooled(percent_off(10).with("stop", true)), "stop"),
        (pooled(percent_off(10).with("group", "g")), "group"),
        (pooled(percent_off(10).with("max_discount_cents", 5)), "max_discount_cents"),
        (pooled(percent_off(10).with("max_units", 1).with("pick", "cheapest")), "pick"),
        (pooled(json!({"kind": "fixed_off", "amount_cents": 5})), "pool"),
        (set_of(&[], 100), "slots"),
        (set_of(&["s1", ""], 100), "slots[1].target.skus[0]"),
    ] {
        let error = db.fails(&format!("create_price_rule('r', {})", jsonb(&rule)));
        assert!(error.code == "22023" && error.message.contains(key), "{error}");
    }
}

#[test]
fn what_a_floor_keeps_from_one_unit_of_a_pooled_set_falls_on_no_other() {
    let db = TestDb::new();
    let first = json!({"kind": "unit_off", "amount_cents": 500, "max_units": 1, "priority": 1});
    let two = with_floor(cart(&[(2, 1000)]), 0, 500);
    assert_eq!(previewed(&db, &[first.clone(), pooled(bundle(2, 1000))], &two), "a {500}, b {333}");
    assert_eq!(previewed(&db, &[first, bundle(2, 1000)], &two), "a {500}, b {500}");
}

#[test]
fn overlapping_slots_save_in_full_on_a_cart_too_large_to_prove() {
    let db = TestDb::new();
    let many = cart(&[(190, 500), (190, 400)]);
    let free = pooled(buy_x_get_y(1, 1).with("get_target", skus(&["s1"])));
    assert_eq!(previewed(&db, &[free], &many), "a {95000,0}");
    let slots = json!([{"target": {}}, {"target": skus(&["s1"])}]);
    let set = json!({"kind": "set_price", "slots": slots, "price_cents": 600});
    assert_eq!(previewed(&db, &[set], &many), "a {31730,25270}");
}
