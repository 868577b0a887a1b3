//! `codes_of`, `per_code` and a code's own end.

use loyalty_tests::shop::{Shop, With, fixed_off, percent_off};
use loyalty_tests::{TestDb, Value, json, jsonb};

use crate::{amend, code_fates, confirming_late, reserve, shop, with_codes};

/// The single-use codes A and B give 10%, and free shipping from 2000.
fn shop_with_shared_codes() -> TestDb {
    let db = shop();
    db.create_rule("ten", &percent_off(10).with("requires_code", true));
    db.create_rule(
        "shipping",
        &json!({"kind": "free_shipping", "codes_of": "ten", "min_subtotal_cents": 2000}),
    );
    db.call("add_codes('ten', '{A,B}')");
    db
}

fn shipped(cents: i64, codes: &[&str]) -> Value {
    with_codes(cents, codes).with("shipping_cents", 300)
}

/// The single-use codes A, B, C and İ give 500 each.
fn shop_with_vouchers(more: Value) -> TestDb {
    let db = shop();
    db.create_rule("voucher", &fixed_off(500).with("per_code", true));
    db.update_rule("voucher", more);
    db.call("add_codes('voucher', '{A,B,C,İ}')");
    db
}

fn code_uses(db: &TestDb) -> String {
    db.text("SELECT string_agg(usage_count::text, ' ' ORDER BY code) FROM loyalty.codes")
}

#[test]
fn a_shared_code_opens_both_rules_and_is_used_once() {
    let db = shop_with_shared_codes();
    assert_eq!(db.discount(&shipped(2000, &[])), 0);
    assert_eq!(code_fates(&db, &shipped(2000, &["a", "b"])), "applied other_code");
    assert_eq!(db.place("1", &shipped(2000, &["a"])), 1800);
    assert_eq!(reserve(&db, "2", &shipped(2000, &["a", "b"])), 500);
    db.assert_sound();
    db.set_now("2027-01-15 13:00Z");
    db.call(&confirming_late("2"));
    assert_eq!((code_uses(&db).as_str(), db.uses("ten"), db.uses("shipping")), ("1 1", 2, 2));
    assert_eq!(code_fates(&db, &shipped(2000, &["a"])), "usage_limit");
    db.call("cancel_order('1', 'k')");
    assert_eq!(code_uses(&db), "0 1");

    let discounts = json!([{"rule": "ten", "code": "a", "amount_cents": 200}, {"rule": "shipping", "code": "a", "shipping_cents": 300}]);
    db.call(&format!(
        "import_order('old', {}, '2026-01-01', {})",
        jsonb(shipped(2000, &["a"])),
        jsonb(discounts)
    ));
    assert_eq!(code_uses(&db), "1 1");
    db.assert_sound();
}

#[test]
fn an_amendment_can_gain_and_keep_a_rule_by_the_code_that_it_has_used_up() {
    let db = shop_with_shared_codes();
    assert_eq!(db.place("o", &shipped(1000, &["b"])), 1200);
    assert_eq!(amend(&db, "o", &shipped(2000, &["a", "b"])), 500);
    assert_eq!(code_uses(&db), "0 1");
    db.call("deactivate_price_rule('ten')");
    assert_eq!(code_fates(&db, &shipped(2000, &["a"])), "inactive");
    assert_eq!(amend(&db, "o", &shipped(3000, &["b"])), 600);
    db.assert_sound();
}

#[test]
fn one_code_has_an_amount_for_each_currency() {
    let db = shop();
    db.configure(json!({"currency": "USD"}));
    db.create_rule("usd", &fixed_off(500).with("code", "HELLO"));
    db.create_rule(
        "eur",
        &fixed_off(400).with("codes_of", "usd").with("currency", "EUR").with("min_subtotal_cents", 1000),
    );
    let in_euros = |cents, code| with_codes(cents, &[code]).with("currency", "EUR");
    assert_eq!(
        [db.discount(&with_codes(2000, &["hello"])), db.discount(&in_euros(2000, "hello"))],
        [500, 400]
    );
    assert_eq!(code_fates(&db, &in_euros(2000, "hello")), "applied");
    assert_eq!(code_fates(&db, &in_euros(900, "hello")), "min_subtotal");
    db.update_rule("usd", json!({"code": "HOWDY"}));
    assert_eq!(code_fates(&db, &in_euros(2000, "hello")), "disabled");
    assert_eq!(db.place("o", &in_euros(2000, "howdy")), 1600);
    db.assert_sound();
}

#[test]
fn codes_of_cannot_be_chained_or_name_a_balance() {
    let db = shop_with_shared_codes();
    db.create_rule("gift", &fixed_off(500).with("keep_balance", true));
    db.create_rule("open", &fixed_off(500));
    let naming = |name: &str| {
        db.fails(&format!("define_price_rule('new', {})", jsonb(fixed_off(1).with("codes_of", name))))
    };
    naming("shipping").assert("22023", "which has codes_of");
    naming("gift").assert("22023", "which has keep_balance");
    naming("open").assert("22023", "applies without a code");
    naming("new").assert("22023", "another rule");
    naming("nothing").assert("42704", "codes_of");
    db.create_rule("other", &fixed_off(500).with("code", "X"));
    for definition in [fixed_off(1).with("codes_of", "other"), fixed_off(1).with("keep_balance", true)] {
        db.fails(&format!("define_price_rule('ten', {})", jsonb(definition)))
            .assert("22023", "names it in codes_of");
    }
    db.fails("add_codes('shipping', '{C}')").assert("22023", "takes the codes of");
}

#[test]
fn per_code_applies_once_for_each_code_as_a_use_each() {
    let db = shop_with_vouchers(json!({}));
    assert_eq!(db.discount(&with_codes(5000, &["İ", "i"])), 500, "two spellings are one code");
    assert_eq!(code_fates(&db, &with_codes(800, &["a", "b", "c"])), "applied applied other_code");
    assert_eq!(db.place("o", &with_codes(800, &["a", "b", "c"])), 0);
    let applications = db.rows("SELECT code, discount_amount FROM loyalty.rule_applications ORDER BY 1");
    assert_eq!((applications.join(" ").as_str(), db.uses("voucher")), ("A|500 B|300", 2));
    assert_eq!(code_fates(&db, &with_codes(5000, &["a", "c"])), "usage_limit applied");
    db.assert_sound();
    db.call("cancel_order('o', 'k')");
    assert_eq!((code_uses(&db).as_str(), db.uses("voucher")), ("0 0 0 0", 0));
}

#[test]
fn every_limit_counts_each_application_of_per_code() {
    for (limit, reason) in [
        (json!({"usage_limit": 2}), "usage_limit"),
        (json!({"budget_cents": 1000}), "budget"),
        (json!({"per_member_limit": 2}), "per_member_limit"),
        (json!({"limits": [{"uses": 2, "period": "day"}]}), "limit"),
    ] {
        let db = shop_with_vouchers(limit);
        let cart = |codes: &[&str]| with_codes(5000, codes).with("member", "ann");
        assert_eq!(code_fates(&db, &cart(&["a", "b", "c"])), format!("applied applied {reason}"));
        assert_eq!(reserve(&db, "r", &cart(&["a", "b", "c"])), 1000);
        assert_eq!(code_fates(&db, &cart(&["c"])), reason);
        db.assert_sound();

        db.set_now("2027-01-15 13:00Z");
        assert_eq!(db.place("o", &cart(&["c"])), 4500);
        db.fails(&confirming_late("r")).assert("23514", reason);
        assert_eq!(amend(&db, "o", &cart(&["a", "b", "c"])), 1000, "{reason}");
        assert_eq!(code_uses(&db), "1 0 1 0");
        assert_eq!(amend(&db, "o", &cart(&["a", "b"])), 1000, "{reason}");
        db.assert_sound();
    }
}

#[test]
fn a_code_can_have_an_end_of_its_own() {
    let db = shop_with_vouchers(json!({}));
    let set = |codes: &str, at: &str| db.call(&format!("set_code_expiry('{{{codes}}}', '{at}')"));
    assert_eq!([set("a, i, b, unknown", "2027-01-16 00:00Z"), set("a", "2027-01-16 00:00Z")], ["3", "0"]);
    assert_eq!(db.int("SELECT count(*) FROM loyalty.codes WHERE expires_at = '2027-01-16 00:00Z'"), 3);
    let then = format!(
        "SELECT discount_cents FROM loyalty.price_cart({}, '2027-01-16 00:00Z')",
        jsonb(with_codes(900, &["b"]))
    );
    assert_eq!(db.int(&then), 0);
    assert_eq!(db.place("o", &with_codes(2000, &["a"])), 1500);

    db.set_now("2027-01-16 00:00Z");
    assert_eq!(code_fates(&db, &with_codes(2000, &["b", "c"])), "expired applied");
    assert_eq!(
        amend(&db, "o", &with_codes(3000, &["a", "b"])),
        500,
        "its own code stays, and a new one is too late"
    );
    assert_eq!(set("b", "infinity"), "1");
    assert_eq!(code_fates(&db, &with_codes(2000, &["b"])), "applied");
    assert!(db.bool("SELECT expires_at IS NULL FROM loyalty.codes WHERE code = 'B'"));
    db.fails("set_code_expiry('{a}', NULL)").assert("22004", "at");
    db.connect_as(&["loyalty_app"]).fails("set_code_expiry('{a}', now())").assert("42501", "set_code_expiry");
}
