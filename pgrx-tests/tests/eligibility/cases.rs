//! Faults that other rule engines are known for.

use loyalty_tests::json;

use crate::shop::{Asking, ELIGIBLE, INELIGIBLE, Shop, unknown};

#[test]
fn an_omitted_fact_is_unknown_whatever_is_done_with_it() {
    let shop = Shop::new();
    let facts = json!({"facts": {"spend": "integer", "country": "text", "countries": "text[]"}});
    for expression in [
        "facts.spend < 100",
        "NOT (facts.country = 'US')",
        "facts.spend IS NOT NULL",
        "facts.spend + 1 IS NULL",
        "coalesce(facts.spend, 0) < 100",
        "NOT coalesce(facts.spend > 100, false)",
        "'US' NOT IN (facts.country)",
        "NOT 'US' = ANY (facts.countries)",
        "NOT EXISTS (SELECT FROM addresses WHERE country = facts.country)",
        "(SELECT count(*) FROM purchases WHERE cents > facts.spend) = 0",
        "(SELECT max(cents) FROM purchases WHERE cents > facts.spend) IS NULL",
    ] {
        shop.rule_with("rule", expression, facts.clone(), json!({}));
        assert_eq!(shop.ask("'rule', '1'"), unknown("fact_missing"), "{expression}");
        assert_eq!(shop.everyone("'rule'")[0], unknown("fact_missing"), "{expression}");
    }
}

#[test]
fn an_omitted_fact_does_not_matter_where_the_rest_decides() {
    let shop = Shop::new();
    for (expression, expected) in [
        ("tier = 'gold' OR facts.spend > 1", ELIGIBLE),
        ("tier = 'silver' AND facts.spend > 1", INELIGIBLE),
        ("coalesce(visits, facts.spend) = 10", ELIGIBLE),
        ("visits BETWEEN 20 AND facts.spend", INELIGIBLE),
        ("EXISTS (SELECT FROM purchases WHERE cents = 1000 OR cents = facts.spend)", ELIGIBLE),
        ("EXISTS (SELECT FROM purchases WHERE cents = 1 AND cents = facts.spend)", INELIGIBLE),
    ] {
        shop.rule_with("rule", expression, json!({"facts": {"spend": "integer"}}), json!({}));
        assert_eq!(shop.ask("'rule', '1'"), expected, "{expression}");
        assert_eq!(shop.everyone("'rule'")[0], expected, "{expression}");
    }
}

#[test]
fn reasons_hold_only_what_decided() {
    let shop = Shop::new();
    let facts = json!({"facts": {"spend": "integer"}});
    shop.rule_with("both", "tier = 'gold' AND facts.spend > 1", facts.clone(), json!({}));
    assert_eq!(shop.ask("'both', '3'"), unknown("fact_missing,value_null"));
    shop.rule_with("one", "(true OR facts.spend > 1) AND tier = 'gold'", facts, json!({}));
    assert_eq!(shop.ask("'one', '3'"), unknown("value_null"));
}

#[test]
fn a_null_fact_is_not_an_omitted_one() {
    let shop = Shop::new();
    shop.rule_with("free", "facts.banned_on IS NULL", json!({"facts": {"banned_on": "date"}}), json!({}));
    assert_eq!(shop.ask("'free', '1'"), unknown("fact_missing"));
    assert_eq!(shop.ask(r#"'free', '1', '{"banned_on": null}'"#), ELIGIBLE);
    assert_eq!(shop.ask(r#"'free', '1', '{"banned_on": {"value": null}}'"#), ELIGIBLE);
    assert_eq!(shop.ask(r#"'free', '1', '{"banned_on": "2026-01-01"}'"#), INELIGIBLE);
}

#[test]
fn a_null_column_is_not_different_from_anything() {
    let shop = Shop::new();
    shop.rule("other", "tier <> 'gold'");
    let expected = [INELIGIBLE, ELIGIBLE, &unknown("value_null")];
    assert_eq!([1, 2, 3].map(|id| shop.ask(&format!("'other', '{id}'"))), expected);
    assert_eq!(shop.everyone("'other'"), expected);
}

#[test]
fn one_born_on_29_february_is_older_on_1_march() {
    let shop = Shop::new();
    shop.run("UPDATE crm.contacts SET born_on = '2008-02-29' WHERE id = 1");
    for expression in ["age(born_on) >= 18", "age(born_on) > 17", "age(born_on) = 18", "18 <= age(born_on)"] {
        shop.rule("adult", expression);
        assert_eq!(shop.ask("'adult', '1', as_of => '2026-02-28'"), INELIGIBLE, "{expression}");
        assert_eq!(shop.ask("'adult', '1', as_of => '2026-03-01'"), ELIGIBLE, "{expression}");
    }
}

#[test]
fn days_are_the_programs_and_not_the_sessions() {
    let shop = Shop::new();
    shop.rule("early", "joined_at < '2026-06-01'");
    shop.rule("by_today", "joined_at < as_of");
    assert_eq!(shop.ask("'early', '1'"), INELIGIBLE);
    shop.run(r#"SELECT loyalty.configure_program('{"time_zone": "America/Los_Angeles"}')"#);
    for zone in ["UTC", "Asia/Tokyo", "America/Los_Angeles", "Pacific/Kiritimati"] {
        let conn = shop.connect();
        conn.run(&format!("SET TimeZone = '{zone}'; SET DateStyle = 'SQL, DMY'"));
        assert_eq!(conn.ask("'early', '1'"), ELIGIBLE);
        assert_eq!(conn.everyone("'by_today', '2026-06-01'")[0], ELIGIBLE);
        assert_eq!(conn.text("SHOW TimeZone"), zone);
    }
}

#[test]
fn a_fact_of_the_wrong_type_is_an_error() {
    let shop = Shop::new();
    let facts = json!({"facts": {"balance": "numeric", "n": "integer", "on": "date", "tags": "text[]"}});
    shop.rule_with("zero", "facts.balance = 0", facts, json!({}));
    for (facts, words) in [
        (r#"{"balance": ""}"#, "\"balance\" must be of type numeric, found \"\""),
        (r#"{"balance": false}"#, "found false"),
        (r#"{"n": 1.5}"#, "found 1.5"),
        (r#"{"on": "01/02/2027"}"#, "of type date"),
        (r#"{"on": "today"}"#, "of type date"),
        (r#"{"tags": ["a", 1]}"#, "at [1] must be of type text"),
        (r#"{"balance": {"trust": "verified"}}"#, "value is required"),
        (r#"{"balanse": 0}"#, "Did you mean \"balance\"?"),
        ("[]", "must be an object"),
    ] {
        shop.refusal(&format!("'zero', '1', '{facts}'")).assert("22023", words);
    }
    assert_eq!(shop.ask(r#"'zero', '1', '{"balance": " 0.00", "n": "2"}'"#), ELIGIBLE);
}

#[test]
fn decimals_are_exact() {
    let shop = Shop::new();
    shop.rule_with(
        "sum",
        "facts.a + facts.b >= 0.8",
        json!({"facts": {"a": "numeric", "b": "numeric"}}),
        json!({}),
    );
    assert_eq!(shop.ask(r#"'sum', '1', '{"a": 0.1, "b": 0.7}'"#), ELIGIBLE);
    assert_eq!(shop.ask(r#"'sum', '1', '{"a": 0.1, "b": 0.69999999999999999999999}'"#), INELIGIBLE);
}

#[test]
fn a_fact_that_overflows_gains_no_more_than_one_that_is_left_out() {
    let shop = Shop::new();
    let (rule, binding) =
        (json!({"facts": {"units": "integer"}}), json!({"on_uncertain": "open_with_review"}));
    shop.rule_with("bulk", "verified AND facts.units * 100 >= 5000", rule, binding);
    let facts = format!(r#"facts => '{{"units": {}}}'"#, i64::MAX);
    let expected = [unknown("read_failed"), INELIGIBLE.to_owned(), unknown("value_null,read_failed")];
    assert_eq!([1, 2, 3].map(|id| shop.ask(&format!("'bulk', '{id}', {facts}"))), expected);
    assert_eq!(shop.everyone(&format!("'bulk', {facts}")), expected);
}

#[test]
fn an_infinite_date_gives_no_age() {
    let shop = Shop::new();
    shop.run("UPDATE crm.contacts
         SET born_on = CASE id WHEN 1 THEN date 'infinity' WHEN 2 THEN '-infinity' WHEN 3 THEN '2000-01-01' END");
    for (name, expression) in [("compared", "age(born_on) >= 18"), ("worked out", "age(born_on) + 0 >= 18")] {
        shop.rule(name, expression);
        let expected = [unknown("value_null"), unknown("value_null"), ELIGIBLE.to_owned()];
        assert_eq!([1, 2, 3].map(|id| shop.ask(&format!("'{name}', '{id}'"))), expected);
        assert_eq!(shop.everyone(&format!("'{name}'")), expected);
    }
}
