//! Limits through an order's life: reserving, cancelling, amending and importing.

use loyalty_tests::shop::{Shop, With, percent_off};
use loyalty_tests::{json, jsonb};

use crate::{START, amend, by_card, confirming_late, fate, of, reserve, shop, shop_with};

const NEXT_DAY: &str = "2027-01-16 12:00Z";

#[test]
fn cancelling_gives_back_to_the_period_of_the_pricing() {
    let db = shop_with(json!([{"uses": 1, "period": "day"}]));
    db.set_now("2027-01-15 23:50Z");
    assert_eq!(reserve(&db, "late", &of(2000)), 500);
    db.set_now("2027-01-16 00:10Z");
    db.call("confirm_order('late')");
    assert_eq!(db.place("next", &of(2000)), 1500);
    db.call("cancel_order('late', 'k')");
    assert_eq!(db.discount(&of(2000)), 0);
    db.set_now(START);
    assert_eq!(db.discount(&of(2000)), 500);
    db.assert_sound();
}

#[test]
fn a_reservation_holds_its_limits_until_it_lapses_and_takes_them_again_if_it_can() {
    let db = shop_with(json!([{"uses": 1, "per": "card"}, {"cents": 1000, "period": "day"}]));
    assert_eq!([reserve(&db, "a", &by_card("a")), reserve(&db, "b", &by_card("b"))], [500, 500]);
    assert_eq!([db.discount(&by_card("a")), db.discount(&by_card("c"))], [0, 0]);
    assert_eq!(db.discount(&by_card("a").with("reservation", "a")), 500);
    assert_eq!(reserve(&db, "a", &by_card("a").with("shipping_cents", 1)), 500);
    db.assert_sound();

    db.set_now("2027-01-15 13:00Z");
    assert_eq!(db.place("other", &by_card("a")), 1500);
    db.fails(&confirming_late("a")).assert("23514", "cannot be used again (limit)");
    db.set_now(NEXT_DAY);
    db.call(&confirming_late("b"));
    assert_eq!([db.place("c", &by_card("c")), db.place("d", &by_card("d"))], [1500, 1500]);
    db.update_rule("r", json!({"limits": null}));
    db.call(&confirming_late("a"));
    assert_eq!(db.uses("r"), 5);
    db.assert_sound();
}

#[test]
fn an_amendment_keeps_its_use_and_is_cut_to_the_budget_of_its_own_day() {
    let db = shop();
    let limits = json!([{"cents": 1000, "period": "day"}, {"uses": 1, "per": "card"}]);
    db.create_rule("r", &percent_off(10).with("limits", limits));
    let cart = |card: &str, cents| of(cents).with("identifiers", json!({"card": card}));
    db.place("a", &cart("a", 3000));
    db.place("b", &cart("b", 4000));
    db.set_now(NEXT_DAY);
    assert_eq!(amend(&db, "a", &cart("a", 9000)), 600);
    assert_eq!(db.discount(&cart("c", 10000)), 1000);
    assert_eq!(amend(&db, "b", &cart("b", 1000)), 100);
    assert_eq!(amend(&db, "a", &cart("a", 8000)), 800);

    db.update_rule("r", json!({"limits": [{"cents": 100, "period": "day"}, {"uses": 0, "period": "year"}]}));
    assert_eq!(amend(&db, "a", &cart("a", 9000)), 800, "later limits take nothing away");
    db.assert_sound();
}

#[test]
fn a_rule_that_is_new_to_an_amended_order_must_fit_the_orders_period() {
    let db = shop_with(json!([{"uses": 1, "period": "day"}]));
    db.update_rule("r", json!({"min_subtotal_cents": 2000}));
    assert_eq!([db.place("small", &of(1000)), db.place("large", &of(2000))], [1000, 1500]);
    db.set_now(NEXT_DAY);
    assert_eq!(amend(&db, "small", &of(3000)), 0);
    assert_eq!(amend(&db, "large", &of(1000)), 0);
    assert_eq!(amend(&db, "small", &of(4000)), 500);
    assert_eq!(db.discount(&of(2000)), 500);
    db.assert_sound();
}

#[test]
fn the_cap_of_an_amendment_is_that_of_the_orders_pricing() {
    let db = shop();
    db.configure(json!({"max_discount_percent": 20}));
    db.create_rule("r", &percent_off(50));
    assert_eq!(db.place("o", &of(1000)), 800);
    db.configure(json!({"max_discount_percent": 10}));
    assert_eq!((amend(&db, "o", &of(2000)), db.discount(&of(2000))), (400, 200));
}

#[test]
fn an_import_counts_in_the_period_of_its_order_even_past_the_limit() {
    let db = shop_with(json!([{"uses": 1, "period": "week"}, {"uses": 1, "per": "card"}]));
    let import = |id: &str, cart, day: &str| {
        let discounts = jsonb(json!([{"rule": "r", "amount_cents": 500}]));
        db.call(&format!("import_order('{id}', {}, '{day} 12:00Z', {discounts})", jsonb(cart)));
    };
    import("1", by_card("a"), "2027-01-10");
    import("2", by_card("a"), "2027-01-09");
    assert_eq!([fate(&db, "r", &by_card("a")), fate(&db, "r", &by_card("b"))], ["limit", "applied"]);
    db.call("cancel_order('1', 'k')");
    assert_eq!(fate(&db, "r", &by_card("a")), "limit");
    import("3", of(2000), "2027-01-11");
    assert_eq!(fate(&db, "r", &by_card("b")), "limit");
    db.assert_sound();
}

#[test]
fn one_transaction_can_make_many_days_counters_with_few_locks() {
    let db = shop();
    db.create_rule("r", &percent_off(50).with("limits", json!([{"cents": 1000, "period": "day"}])));
    db.run(&format!(
        r#"BEGIN; SELECT count(loyalty.import_order(n::text, {}, timestamptz '{START}' - n * interval '1 day',
                                                    '[{{"rule": "r", "amount_cents": 900}}]'))
           FROM generate_series(1, 12) n"#,
        jsonb(of(2000))
    ));
    let locks =
        db.int("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()");
    assert!(locks < 300, "{locks} locks");
    db.run("COMMIT");
    db.assert_sound();
}
