//! The keys that decide whether a rule applies, and to which lines.

use loyalty_tests::shop::{Shop, With, buy_x_get_y, cart, fixed_off, percent_off};
use loyalty_tests::{Conn, Value, json, jsonb};

use crate::{fate, shares, shop};

#[track_caller]
fn applies_at(db: &Conn, instant: &str) -> bool {
    db.bool(&format!(
        "SELECT discount_cents > 0 FROM loyalty.price_cart({}, '{instant}')",
        jsonb(cart(&[(1, 1000)]))
    ))
}

#[test]
fn a_target_picks_lines() {
    let db = shop();
    let line = |sku: &str, categories: Value, attributes: Value| json!({"sku": sku, "quantity": 1, "unit_price_cents": 1, "categories": categories, "attributes": attributes});
    let order = json!({"lines": [
        line("green", json!(["tea", "sale"]), json!({"brand": "a", "size": "big"})),
        line("black", json!(["tea"]), json!({"brand": "b"})),
        line("mug", json!(["kitchen"]), json!({"brand": "a", "size": "small"})),
        line("17850", json!([]), json!({})),
    ]});
    for (target, expected) in [
        (json!({}), "a {1,1,1,1}"),
        (json!({"skus": ["mug", "absent"]}), "a {0,0,1,0}"),
        (json!({"skus": [17850]}), "a {0,0,0,1}"),
        (json!({"skus": ["Mug"]}), ""),
        (json!({"skus": ["tea"]}), ""),
        (json!({"categories": ["sale", "tea"]}), "a {1,1,0,0}"),
        (json!({"skus": ["mug", "green"], "categories": ["sale"]}), "a {1,0,1,0}"),
        (json!({"attributes": {"brand": ["a", "b"]}}), "a {1,1,1,0}"),
        (json!({"attributes": {"brand": ["a", "b"], "size": ["big"]}}), "a {1,0,0,0}"),
        (json!({"categories": ["tea"], "attributes": {"brand": ["a"]}}), "a {1,0,0,0}"),
        (json!({"exclude_skus": ["mug"]}), "a {1,1,0,1}"),
        (json!({"categories": ["tea"], "exclude_categories": ["sale"]}), "a {0,1,0,0}"),
        (json!({"skus": ["mug"], "exclude_skus": ["mug"], "categories": ["sale"]}), "a {1,0,0,0}"),
    ] {
        assert_eq!(
            shares(&db, &[percent_off(100).with("target", target.clone())], &order),
            expected,
            "{target}"
        );
    }
}

#[test]
fn a_line_that_is_not_discountable_counts_only_toward_the_subtotal() {
    let db = shop();
    let mut order = cart(&[(2, 1000), (1, 500)]);
    order["lines"][1]["options"] = json!({"discountable": false});
    assert_eq!(shares(&db, &[fixed_off(9000).with("min_subtotal_cents", 2500)], &order), "a {2000,0}");
    assert_eq!(shares(&db, &[fixed_off(9000).with("min_quantity", 3)], &order), "");
    assert_eq!(shares(&db, &[buy_x_get_y(2, 1)], &order), "");
    assert_eq!(shares(&db, &[buy_x_get_y(2, 1).with("get_target", json!({"skus": ["s2"]}))], &order), "");
}

#[test]
fn minimums_are_the_whole_cart_before_discounts_and_the_targeted_units() {
    let db = shop();
    let order = cart(&[(2, 1000), (5, 200)]).with("shipping_cents", 900);
    let rule = fixed_off(10).with("target", json!({"skus": ["s1"]}));
    let after_half = |rule| shares(&db, &[percent_off(50), rule], &order);
    assert_eq!(after_half(rule.with("min_subtotal_cents", 3000)), "a {1000,500}, b {10,0}");
    assert_eq!(after_half(rule.with("min_subtotal_cents", 3001)), "a {1000,500}");
    assert_eq!(after_half(rule.with("min_quantity", 2)), "a {1000,500}, b {10,0}");
    assert_eq!(after_half(rule.with("min_quantity", 3)), "a {1000,500}");
}

#[test]
fn the_start_is_included_and_the_end_is_not() {
    let db = shop();
    db.create_rule(
        "r",
        &fixed_off(1).with("starts_at", "2027-02-01 09:00").with("ends_at", "2027-02-01T12:00+02"),
    );
    let times = ["08:59:59.999999", "09:00", "09:59:59.999999", "10:00"];
    assert_eq!(times.map(|time| applies_at(&db, &format!("2027-02-01 {time}Z"))), [false, true, true, false]);
}

#[test]
fn a_bare_end_date_includes_that_whole_day_in_the_programs_zone() {
    let db = shop();
    db.set_now("2026-12-01Z");
    db.configure(json!({"time_zone": "America/New_York"}));
    db.run("SET timezone = 'Asia/Tokyo'");
    db.create_rule("r", &fixed_off(100).with("starts_at", "2026-12-13").with("ends_at", "2026-12-13"));
    let instants = ["2026-12-13 04:59Z", "2026-12-13 05:00Z", "2026-12-14 04:59Z", "2026-12-14 05:00Z"];
    let totals = instants.map(|instant| {
        db.set_now(instant);
        db.place(instant, &cart(&[(1, 1000)]))
    });
    assert_eq!(totals, [1000, 900, 900, 1000]);
    db.configure(json!({"time_zone": "Europe/Paris"}));
    assert_eq!(instants.map(|instant| applies_at(&db, instant)), [false, true, true, false]);
}

#[test]
fn a_schedule_follows_the_programs_wall_clock() {
    let db = shop();
    db.configure(json!({"time_zone": "America/New_York"}));
    db.create_rule(
        "r",
        &fixed_off(1).with("schedule", json!({"days": [" Fri"], "from": "17:00", "to": "19:00"})),
    );
    for (instant, expected) in [
        ("2027-01-15 21:59Z", false),
        ("2027-01-15 22:00Z", true),
        ("2027-01-15 23:59Z", true),
        ("2027-01-16 00:00Z", false),
        ("2027-01-16 22:00Z", false),
        ("2027-07-16 21:00Z", true),
        ("2027-07-16 23:00Z", false),
    ] {
        assert_eq!(applies_at(&db, instant), expected, "{instant}");
    }
}

#[test]
fn a_schedule_may_give_only_days_or_hours_or_run_past_midnight() {
    let db = shop();
    db.create_rule("r", &fixed_off(1));
    let instants = ["15 01:00", "15 12:00", "15 23:00", "16 01:00", "16 23:00"];
    for (schedule, expected) in [
        (json!({"days": ["fri"]}), [true, true, true, false, false]),
        (json!({"from": "22:00"}), [false, false, true, false, true]),
        (json!({"to": "02:00"}), [true, false, false, true, false]),
        (json!({"days": ["fri"], "from": "22:00", "to": "02:00"}), [false, false, true, true, false]),
    ] {
        db.update_rule("r", json!({"schedule": schedule}));
        assert_eq!(instants.map(|at| applies_at(&db, &format!("2027-01-{at}Z"))), expected, "{schedule}");
    }
}

#[test]
fn a_rule_applies_only_to_carts_in_its_currency() {
    let db = shop();
    db.configure(json!({"currency": "GBP"}));
    db.create_rule("home", &percent_off(10));
    db.create_rule("euro", &fixed_off(7).with("currency", "eur"));
    let priced = |currency: Value| {
        db.price("currency, discount_cents", &cart(&[(1, 1000)]).with("currency", currency))
    };
    assert_eq!(
        [json!(null), json!("gbp"), json!(" EUR "), json!("USD")].map(priced),
        ["GBP|100", "GBP|100", "EUR|7", "USD|0"]
    );
}

#[test]
fn first_order_is_for_a_member_with_no_order_that_stands() {
    let db = shop();
    let order = cart(&[(2, 1000)]).with("member", "m");
    db.place("before the rule", &order);
    db.create_rule("r", &fixed_off(1).with("first_order", true));
    assert_eq!(fate(&db, "r", &order), "first_order");
    assert_eq!(fate(&db, "r", &order.with("member", "n")), "applied");
    assert_eq!(fate(&db, "r", &cart(&[(2, 1000)])), "member_required");
    for (key, expected) in [("half", "first_order"), ("rest", "applied")] {
        db.call(&format!(r#"refund_order('before the rule', '{key}', '[{{"line_id": 1, "quantity": 1}}]')"#));
        assert_eq!(fate(&db, "r", &order), expected);
    }
}

#[test]
fn a_guest_gets_no_rule_with_a_limit_per_member() {
    let db = shop();
    db.create_rule("r", &fixed_off(1).with("per_member_limit", 5));
    assert_eq!(fate(&db, "r", &cart(&[(1, 1000)])), "member_required");
}

#[test]
fn a_limit_of_zero_is_reached_already() {
    let db = shop();
    let order = cart(&[(1, 1000)]).with("member", "m");
    let limits = [
        ("usage_limit", "usage_limit"),
        ("per_member_limit", "per_member_limit"),
        ("budget_cents", "budget"),
    ];
    for (key, reason) in limits {
        db.create_rule(key, &fixed_off(1).with(key, 0));
        assert_eq!(fate(&db, key, &order), reason);
    }
    assert_eq!(db.place("o", &order), 1000);
}
