//! What each `per` and `period` counts.

use loyalty_tests::shop::{Shop, With, fixed_off};
use loyalty_tests::{Conn, Value, json, jsonb};

use crate::{by_card, fate, of, shop, shop_with};

fn detail(db: &Conn, cart: &Value) -> String {
    db.text(&format!("SELECT reason, detail FROM loyalty.explain_cart({})", jsonb(cart)))
}

#[test]
fn once_for_each_card_and_a_budget_a_day() {
    let db = shop();
    let limits = json!([{"uses": 1, "per": "card"}, {"cents": 50000, "period": "day"}]);
    db.create_rule("r", &fixed_off(20000).with("limits", limits));
    let large = |card: &str| of(30000).with("identifiers", json!({"card": card}));
    assert_eq!(detail(&db, &of(30000)), "identifier_required|needs the cart's card");
    assert_eq!(db.place("1", &large("a")), 10000);
    assert_eq!(detail(&db, &large("a")), "limit|its limit of 1 use for each card is reached");
    assert_eq!((db.place("2", &large("a")), db.place("3", &large("b"))), (30000, 10000));
    assert_eq!(
        detail(&db, &large("c")),
        "limit|its limit of 50000 cents a day is reached, and starts again at 2027-01-16T00:00:00Z"
    );
    let rest = of(10000).with("identifiers", json!({"card": "c"}));
    assert_eq!(db.place("4", &rest), 0, "the last cent of the budget can be had");
    db.set_now("2027-01-16 00:00Z");
    assert_eq!((db.discount(&large("a")), db.discount(&large("d"))), (0, 20000));

    assert_eq!(
        db.int("SELECT count(*) FROM loyalty._counters WHERE holder <> ''"),
        3,
        "one row for each card"
    );
    let draft = json!({"r": fixed_off(500).with("limits", json!([{"uses": 0, "per": "card"}]))});
    let preview =
        format!("SELECT discount_cents FROM loyalty.preview_cart({}, {})", jsonb(of(900)), jsonb(&draft));
    assert_eq!(db.int(&preview), 500);
    let backtest = format!(
        "SELECT sum(draft_cents) FROM loyalty.backtest({}, '2027-01-01', '2028-01-01')",
        jsonb(draft)
    );
    assert_eq!(db.int(&backtest), 2000);
    db.assert_sound();
}

#[test]
fn each_period_ends_in_the_programs_zone() {
    let db = shop();
    db.configure(json!({"time_zone": "America/New_York"}));
    for period in ["day", "week", "month", "year"] {
        db.create_rule(period, &fixed_off(1).with("limits", json!([{"uses": 1, "period": period}])));
    }
    assert_eq!(db.place("1", &of(100)), 96);
    for (start, open_after) in [("2027-01-16", 1), ("2027-01-18", 2), ("2027-02-01", 3), ("2028-01-01", 4)] {
        let at = |shift: &str| {
            let instant = format!("timestamptz '{start} 05:00Z' - interval '{shift}'");
            db.int(&format!("SELECT discount_cents FROM loyalty.price_cart({}, {instant})", jsonb(of(100))))
        };
        assert_eq!((at("1 us"), at("0")), (open_after - 1, open_after), "{start}");
    }
}

#[test]
fn a_member_has_uses_for_each_period_and_cents_for_good() {
    let db =
        shop_with(json!([{"uses": 1, "per": "member", "period": "day"}, {"cents": 1200, "per": "member"}]));
    let (ann, bob) = (of(2000).with("member", "ann"), of(2000).with("member", "bob"));
    assert_eq!(fate(&db, "r", &of(2000)), "member_required");
    assert_eq!([db.place("1", &ann), db.place("2", &ann), db.place("3", &bob)], [1500, 2000, 1500]);
    assert!(detail(&db, &ann).contains("1 use a day for each member"));
    db.set_now("2027-01-16 12:00Z");
    assert_eq!(db.place("4", &ann), 1500);
    db.set_now("2027-01-17 12:00Z");
    assert_eq!(detail(&db, &ann), "limit|its limit of 1200 cents for each member is reached");
    db.assert_sound();
}

#[test]
fn entries_that_could_share_a_key_count_apart() {
    let db = shop_with(json!([
        {"uses": 2, "period": "day"}, {"uses": 3, "period": "month"}, {"cents": 9000, "period": "month"},
        {"uses": 2, "per": "card"}, {"uses": 2, "per": "address"},
    ]));
    db.set_now("2027-02-01 12:00Z");
    let cart = |both: &str| of(2000).with("identifiers", json!({"card": both, "address": both}));
    assert_eq!(
        [db.place("1", &cart("x")), db.place("2", &cart("x")), db.place("3", &cart("y"))],
        [1500, 1500, 2000]
    );
    db.set_now("2027-02-02 12:00Z");
    assert_eq!(
        [db.place("4", &cart("x")), db.place("5", &cart("y")), db.place("6", &cart("z"))],
        [2000, 1500, 2000]
    );
    db.assert_sound();
}

#[test]
fn a_limit_counts_from_when_the_rule_got_it_through_later_versions() {
    let db = shop();
    db.create_rule("r", &fixed_off(500));
    let limits =
        |uses: i64| json!({"limits": [{"uses": uses, "period": "day"}, {"uses": uses, "per": "card"}]});
    let cart = by_card("a");
    assert_eq!(db.place("before", &cart), 1500);
    db.update_rule("r", limits(1));
    assert_eq!([db.place("1", &cart), db.place("2", &cart)], [1500, 2000]);
    db.update_rule("r", json!({"amount_cents": 600}));
    assert_eq!(fate(&db, "r", &cart), "limit");
    db.update_rule("r", limits(2));
    assert_eq!([db.place("3", &cart), db.place("4", &cart)], [1400, 2000]);

    db.update_rule("r", limits(1));
    db.call("cancel_order('1', 'k')");
    db.call("cancel_order('before', 'k')");
    assert_eq!(fate(&db, "r", &cart), "limit", "one order still stands");
    db.assert_sound();
    db.update_rule("r", json!({"limits": null}));
    let id = db.update_rule("r", limits(1));
    assert_eq!(db.place("5", &cart), 1400, "a limit that was removed starts anew");
    db.call("cancel_order('3', 'k')");
    assert_eq!(fate(&db, "r", &cart), "limit");
    let same =
        fixed_off(600).with("limits", json!([{"uses": 1, "per": "card"}, {"uses": 1, "period": "day"}]));
    assert_eq!(db.call(&format!("define_price_rule('r', {})", jsonb(same))), id.to_string());
    db.assert_sound();
}

#[test]
fn a_scheduled_version_takes_over_the_count_and_a_withdrawn_one_does_not_reset_it() {
    let db = shop_with(json!([{"uses": 1, "period": "day"}]));
    assert_eq!(db.place("1", &of(2000)), 1500);
    db.update_rule("r", json!({"starts_at": "2027-03-01", "limits": null}));
    db.update_rule("r", json!({"starts_at": null, "limits": [{"uses": 2, "period": "day"}]}));
    db.update_rule("r", json!({"starts_at": "2027-01-15T18:00Z", "limits": [{"uses": 3, "period": "day"}]}));
    assert_eq!([db.place("2", &of(2000)), db.place("3", &of(2000))], [1500, 2000]);
    db.set_now("2027-01-15 18:00Z");
    assert_eq!([db.place("4", &of(2000)), db.place("5", &of(2000))], [1500, 2000]);
    db.assert_sound();
}

#[test]
fn a_limit_that_cannot_work_is_refused() {
    let db = shop();
    let fails = |limits: Value| {
        db.fails(&format!("create_price_rule('r', {})", jsonb(fixed_off(5).with("limits", limits))))
    };
    fails(json!([{"uses": 1, "per": "member"}])).assert("22023", "per_member_limit");
    fails(json!([{"uses": 1, "period": "hour"}])).assert("22023", "limits[0].period");
    fails(json!([{"uses": -1, "period": "day"}])).assert("22023", "limits[0].uses");
    fails(json!(vec![json!({"uses": 1, "period": "day"}); 11])).assert("54000", "more than 10");
}
