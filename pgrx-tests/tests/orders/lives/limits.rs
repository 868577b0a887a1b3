//! Holds the limits by day and by card, and the balances of codes, to what the orders' results add up to.

use loyalty_tests::shop::{Shop, With, cart, percent_off};
use loyalty_tests::{Value, json, jsonb};

use super::books::int;
use super::life::Life;
use super::shop::{BALANCE_CENTS, BALANCE_CODES, CARDS, DAILY_CENTS, RandomShop, USES_PER_CARD};

pub fn check(shop: &RandomShop, lives: &[Life]) {
    let amounts = |is_counted: &dyn Fn(&Life, &Value) -> bool| {
        let all = lives.iter().flat_map(|life| life.applications(shop).iter().map(move |a| (life, a)));
        Vec::from_iter(all.filter(|(life, a)| is_counted(life, a)).map(|(_, a)| int(a, "discount_amount")))
    };
    for day in 0..=shop.day() {
        let given = amounts(&|life, a| life.day == day && a["rule_name"] == "daily");
        assert!(given.iter().sum::<i64>() <= DAILY_CENTS, "day {day} gave {given:?}");
    }
    for card in CARDS {
        let given =
            amounts(&|life, a| life.cart["identifiers"]["card"] == card && a["rule_name"] == "by card");
        assert!(given.len() as i64 <= USES_PER_CARD, "card {card} got {given:?}");
    }
    for code in BALANCE_CODES {
        let given = amounts(&|_, a| a["code"] == code);
        assert!(given.iter().sum::<i64>() <= BALANCE_CENTS, "{code} gave {given:?}");
        let spent: i64 = amounts(&|life, a| life.is_placed() && a["code"] == code).iter().sum();
        let left = shop.db.int(&format!("SELECT cents_left FROM loyalty.codes WHERE code = '{code}'"));
        assert_eq!(left, BALANCE_CENTS - spent, "the balance of {code}");
    }
}

/// Once every order has ended, each day has its whole budget and each card its use.
pub fn assert_all_are_given_back(shop: &RandomShop) {
    shop.db.configure(json!({"max_discount_percent": null}));
    let probes = [
        ("daily", json!({"cents": DAILY_CENTS, "period": "day"})),
        ("by card", json!({"uses": 1, "per": "card"})),
    ];
    for (rule, limit) in probes {
        shop.db.run("BEGIN");
        let takes_all = percent_off(100).with("amount_cents", Value::Null).with("priority", -1);
        shop.db.update_rule(rule, takes_all.with("limits", json!([limit])));
        for (days_ago, card) in (0..=shop.day()).flat_map(|days| CARDS.map(|card| (days, card))) {
            let cart = jsonb(cart(&[(1, DAILY_CENTS)]).with("identifiers", json!({"card": card})));
            let at = format!("current_setting('loyalty.now')::timestamptz - interval '{days_ago} days'");
            let given = format!(
                "SELECT discount_amount FROM loyalty.explain_cart({cart}, {at}) WHERE rule_name = '{rule}'"
            );
            assert_eq!(shop.db.int(&given), DAILY_CENTS, "{rule}, {days_ago} days ago, with {card}");
        }
        shop.db.run("ROLLBACK");
    }
}
