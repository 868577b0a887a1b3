//! What `bonus_points` and `earns: false` give a cart.

use loyalty_tests::shop::{Shop, With, cart, fixed_off, percent_off};
use loyalty_tests::{TestDb, json, jsonb};

use crate::{balance, bonus, cart_of, earned, explained, faults_after, return_units, shop, skus};

#[test]
fn triple_points_on_tea() {
    let db = shop();
    db.create_rule("tea", &bonus("multiplier", 3).with("target", skus("s1")));
    let order = cart_of("ann", &[(2, 2000), (1, 3000)]);
    assert_eq!(explained(&db, &order), ["tea|NULL|gives 80 points"]);
    assert_eq!(earned(&db, "o", &order), 150);
    let applications = "SELECT rule_name, discount_amount, points FROM loyalty.rule_applications";
    assert_eq!(db.rows(applications), ["tea|0|80"]);
    assert_eq!(db.rows("SELECT count(*) FROM loyalty.discount_movements"), ["0"]);
    assert_eq!(faults_after(&db, "UPDATE loyalty._orders SET rule_points = '{81}'"), ["bonus_points"]);
    assert_eq!(faults_after(&db, "UPDATE loyalty._orders SET bonus_points = NULL"), ["bonus_points"]);

    assert_eq!(return_units(&db, "o", &[(1, 1)]), 60);
    assert_eq!(balance(&db, "ann"), 90);
    db.assert_sound();
    assert_eq!(db.int("SELECT points_revoked FROM loyalty.cancel_order('o', 'end')"), 90);
    assert_eq!((balance(&db, "ann"), db.uses("tea")), (0, 0));
    assert_eq!(db.rows(applications), ["tea|0|80"]);
    db.assert_sound();
}

#[test]
fn multipliers_and_a_status_add_up_and_only_the_status_counts_toward_status() {
    let db = shop();
    db.configure(json!({
        "earn": {"points": 1, "per_cents": 100, "pending_days": 14},
        "status": [{"name": "gold", "min_points": 1000, "earn_bonus_bp": 5000}],
    }));
    db.call("grant_status('ann', 'gold', '2030-01-01Z')");
    db.create_rule("double", &bonus("multiplier", 2));
    db.create_rule("more", &bonus("multiplier", 1.25));
    assert_eq!(earned(&db, "o", &cart_of("ann", &[(2, 5000)])), 150 + 100 + 25);
    let status_points = "SELECT points FROM loyalty.member_status('ann')";
    assert_eq!((db.int(status_points), balance(&db, "ann")), (150, 0));
    assert_eq!(return_units(&db, "o", &[(1, 1)]), 75 + 50 + 13);
    db.set_now("2027-03-25");
    assert_eq!((db.int(status_points), balance(&db, "ann")), (75, 137));
    db.assert_sound();
}

#[test]
fn they_come_after_every_discount_and_after_points_have_paid() {
    let db = shop();
    db.call("earn_points('ann', 2500, 'start')");
    db.create_rule("double", &bonus("multiplier", 2).with("priority", 1));
    db.create_rule("each", &bonus("points_per_unit", 1000));
    db.create_rule("half", &percent_off(50));
    let mut order = cart_of("ann", &[(2, 2000), (3, 2000), (5, 2000)]).with("redeem_points", 2000);
    order["lines"][1]["options"] = json!({"redeemable": false});
    order["lines"][2]["options"] = json!({"redeemable": false, "earns": false});
    assert_eq!(earned(&db, "o", &order), 30 + 30 + 3000);
    let names =
        "SELECT a.rule_name, a.discount_amount FROM loyalty.get_order('o') o, unnest(o.applications) a";
    assert_eq!(db.rows(names), ["half|10000", "double|0", "each|0"]);

    let short = cart_of("bob", &[(1, 2000)]).with("redeem_points", 100);
    assert_eq!(db.fails(&format!("price_cart({})", jsonb(&short))).code, "23514");
    assert_eq!(explained(&db, &short)[0], "double|NULL|gives 10 points");
    db.assert_sound();
}

#[test]
fn fixed_points_need_no_earn_setting_but_a_member_the_currency_and_money() {
    let db = TestDb::new();
    db.create_rule("double", &bonus("multiplier", 2));
    db.create_rule("euro", &bonus("points", 7).with("currency", "EUR"));
    db.create_rule("flat", &bonus("points", 50));
    let reasons = |cart| {
        db.text(&format!(
            "SELECT array_agg(reason ORDER BY rule_name) FROM loyalty.explain_cart({})",
            jsonb(cart)
        ))
    };
    let order = cart_of("ann", &[(2, 100)]);
    assert_eq!(reasons(order.clone()), "{nothing_to_discount,currency,NULL}");
    assert_eq!(reasons(cart(&[(2, 100)])), "{member_required,currency,member_required}");
    assert_eq!(reasons(order.with("currency", "EUR")), "{currency,currency,currency}");
    assert_eq!(reasons(cart_of("ann", &[(2, 0)])), "{nothing_to_discount,currency,nothing_to_discount}");
    assert_eq!(earned(&db, "o", &order), 50);
    assert_eq!([1, 1].map(|units| return_units(&db, "o", &[(1, units)])), [0, 50]);
    db.assert_sound();
}

#[test]
fn they_obey_an_earlier_stop_and_compete_in_a_group_with_their_own_kind() {
    let db = shop();
    db.create_rule("voucher", &fixed_off(1).with("issue", json!({})));
    let in_group = |rule: loyalty_tests::Value| rule.with("group", "g").with("priority", 10);
    db.create_rule("a", &in_group(bonus("points", 15)));
    db.create_rule("b", &in_group(bonus("multiplier", 2)));
    db.create_rule("c", &in_group(json!({"kind": "next_order_code", "rule": "voucher"})));
    db.create_rule("d", &in_group(json!({"kind": "next_order_code", "rule": "voucher"})));
    db.create_rule("e", &percent_off(50).with("group", "g").with("stop", true));
    db.create_rule("f", &bonus("points", 1));
    let expected = [
        "a|lost_in_group|lost to b in group g",
        "b|NULL|gives 20 points",
        "c|NULL|gives a code of voucher",
        "d|lost_in_group|lost to c in group g",
        "e|NULL|NULL",
        "voucher|code_required|needs a code",
        "f|stopped|stopped by e",
    ];
    assert_eq!(explained(&db, &cart_of("ann", &[(1, 4000)])), expected);
    assert_eq!(explained(&db, &cart_of("ann", &[(1, 3000)]))[0], "a|NULL|gives 15 points");
}

#[test]
fn they_have_codes_and_limits() {
    let db = shop();
    db.create_rule("once", &bonus("points", 100).with("code", "HELLO").with("per_member_limit", 1));
    db.create_rule("daily", &bonus("points", 1000).with("limits", json!([{"uses": 2, "period": "day"}])));
    let order = cart_of("ann", &[(1, 100)]).with("codes", ["hello"]);
    assert_eq!(["1", "2", "3"].map(|id| earned(&db, id, &order)), [1101, 1001, 1]);
    assert_eq!(db.price("codes[1].reason", &order), "per_member_limit");
    assert_eq!(db.int("SELECT sum(points) FROM loyalty.rule_applications"), 2100);
    db.call("cancel_order('1', 'k')");
    assert_eq!(earned(&db, "4", &order), 1101);
    db.assert_sound();
}

#[test]
fn a_line_with_a_discount_that_does_not_earn_earns_nothing() {
    let db = shop();
    db.create_rule("staff", &percent_off(10).with("target", skus("s1")).with("earns", false));
    db.create_rule("shipping", &json!({"kind": "free_shipping", "earns": false}));
    db.create_rule("double", &bonus("multiplier", 2));
    assert_eq!(earned(&db, "o", &cart_of("ann", &[(1, 5000), (2, 1000)]).with("shipping_cents", 500)), 40);
    assert_eq!([1, 2].map(|line| return_units(&db, "o", &[(line, 1)])), [0, 20]);
    db.assert_sound();
}

#[test]
fn a_definition_that_cannot_work_is_refused() {
    let db = shop();
    db.create_rule("plain", &fixed_off(1));
    db.create_rule("reward", &fixed_off(1).with("issue", json!({"points": 1})));
    crate::create_referral_rule(&db);
    let code_of = |rule: &str| json!({"kind": "next_order_code", "rule": rule});
    let points = bonus("points", 1);
    for (definition, sqlstate, message) in [
        (points.with("stop", true), "22023", "stop is not a key"),
        (points.with("earns", false), "22023", "earns is not a key"),
        (points.with("pool", "p"), "22023", "pool is not a key"),
        (points.with("budget_cents", 1), "22023", "budget_cents is not a key"),
        (points.with("limits", json!([{"cents": 1, "period": "day"}])), "22023", "cents in limits"),
        (points.with("per_code", true), "22023", "per_code is not a key"),
        (fixed_off(1).with("points", 1), "22023", "points is not a key"),
        (json!({"kind": "next_order_code"}), "22023", "rule is required"),
        (code_of("none"), "42704", "does not exist"),
        (code_of("plain"), "22023", "has no issue"),
        (code_of("reward"), "22023", "is a reward or a referral"),
        (code_of("friend"), "22023", "is a reward or a referral"),
    ] {
        let error = db.fails(&format!("create_price_rule('new', {})", jsonb(definition)));
        assert!(error.code == sqlstate && error.to_string().contains(message), "{error}");
    }
}

#[test]
fn drafts_and_imports_give_nothing() {
    let db = shop();
    let drafts =
        json!({"a": bonus("points", 5), "b": {"kind": "next_order_code", "rule": "x"}, "c": fixed_off(1)});
    let order = cart_of("ann", &[(1, 1000)]);
    let preview = format!("preview_cart({}, {})", jsonb(&order), jsonb(drafts));
    assert_eq!(
        db.text(&format!("SELECT points_earned, cardinality(applications) FROM loyalty.{preview}")),
        "0|1"
    );

    db.create_rule("flat", &bonus("points", 5));
    let discounts = jsonb(json!([{"rule": "flat", "amount_cents": 1}]));
    assert_eq!(
        db.fails(&format!("import_order('o', {}, '2027-01-01', {discounts})", jsonb(&order))).code,
        "22023"
    );
    db.call(&format!(
        r#"import_order('o', {}, '2027-01-01', '[{{"rule": "flat", "amount_cents": 0}}]')"#,
        jsonb(order)
    ));
    assert_eq!((db.uses("flat"), balance(&db, "ann")), (1, 0));
    assert_eq!(return_units(&db, "o", &[(1, 1)]), 0);
    db.assert_sound();
}

#[test]
fn an_item_has_them_as_offers_if_it_would_earn() {
    let db = shop();
    db.create_rule("double", &bonus("multiplier", 2).with("target", json!({"skus": ["s1", "s2", "s3"]})));
    db.create_rule("staff", &percent_off(10).with("target", skus("s2")).with("earns", false));
    let mut items = cart(&[(1, 1000); 4]);
    items["lines"][2]["options"] = json!({"earns": false});
    let rows =
        |cart| db.rows(&format!("SELECT price_cents, offers FROM loyalty.price_items({})", jsonb(cart)));
    assert_eq!(rows(items.with("member", "ann")), ["1000|{double}", "900|{}", "1000|{}", "1000|{}"]);
    assert_eq!(rows(items.clone())[0], "1000|{}");
    db.configure(json!({"earn": null}));
    assert_eq!(rows(items.with("member", "ann"))[0], "1000|{}");
}
