//! `eligible('name')`: one rule inside another.

use loyalty_tests::json;

use crate::shop::{Asking, ELIGIBLE, INELIGIBLE, Shop, define, unknown};

const VERSIONS: &str = "SELECT name, version FROM loyalty.eligibility_rules WHERE is_latest ORDER BY name";

#[test]
fn a_used_rule_has_three_values_and_its_conditions_are_explained() {
    let shop = Shop::new();
    shop.rule("adult", "age(born_on) >= 18");
    shop.rule("child", "NOT eligible('adult')");
    shop.rule("local", "eligible('adult') AND EXISTS (SELECT FROM addresses WHERE country = 'US')");
    shop.rule("unsure", "eligible('adult') IS NULL");
    let adult = shop.everyone("'adult'");
    assert_eq!(shop.everyone("'child'"), [INELIGIBLE, ELIGIBLE, &adult[2]]);
    assert!(adult[2].starts_with("indeterminate"));
    assert_eq!(shop.everyone("'unsure'"), [INELIGIBLE, INELIGIBLE, ELIGIBLE]);
    let explained = shop.json(
        "SELECT explanation -> 'conditions' FROM loyalty.evaluate('local', '2', explanation => 'admin')",
    );
    assert_eq!(
        (&explained[0]["condition"], &explained[0]["held"]),
        (&json!("age(born_on) >= 18"), &json!(10))
    );
    assert_eq!(
        shop.text("SELECT state FROM loyalty.try_eligibility('contact', $$eligible('local')$$, '1')"),
        "eligible"
    );
}

#[test]
fn a_new_version_reaches_every_rule_that_uses_it_but_no_pinned_binding() {
    let shop = Shop::new();
    shop.rule("adult", "age(born_on) >= 18");
    shop.rule("voter", "eligible('adult')");
    shop.rule("both", "eligible('voter') AND eligible('adult')");
    shop.rule("former", "eligible('adult')");
    shop.rule("former", "true");
    shop.run(r#"SELECT loyalty.bind_eligibility('pinned', 'both', '{"version": 1}')"#);
    let other = shop.system();
    assert_eq!(other.ask("'both', '1'"), ELIGIBLE);
    for _ in 0..2 {
        shop.rule("adult", "age(born_on) >= 30");
        shop.rule("voter", "eligible('adult')");
        assert_eq!(shop.rows(VERSIONS), ["adult|2", "both|2", "former|2", "voter|2"]);
    }
    assert_eq!([other.ask("'both', '1'"), other.ask("'pinned', '1'")], [INELIGIBLE, ELIGIBLE]);
}

#[test]
fn a_rule_takes_the_facts_of_the_rules_that_it_uses() {
    let shop = Shop::new();
    let fact = |ty| json!({"facts": {"spend": ty}});
    shop.rule_with("big", "facts.spend > 100", fact("integer"), json!({}));
    shop.rule("gold", "tier = 'gold' AND eligible('big')");
    assert_eq!(shop.ask(r#"'gold', '1', '{"spend": 101}'"#), ELIGIBLE);
    assert_eq!(shop.ask("'gold', '1'"), unknown("fact_missing"));
    assert!(shop.bool("SELECT facts ? 'spend' FROM loyalty.eligibility_rules WHERE name = 'gold'"));
    shop.error(&define("x", "eligible('big')", &fact("date"))).assert("22023", "another type or trust");

    shop.run("SELECT loyalty.suspend_binding('gold')");
    shop.run(&define("big", "facts.spend > 100", &fact("numeric")));
    shop.error("SELECT loyalty.resume_binding('gold')").assert("55000", "new_fact");
}

#[test]
fn what_cannot_be_used_is_refused() {
    let shop = Shop::new();
    shop.rule("adult", "age(born_on) >= 18");
    shop.rule("voter", "eligible('adult')");
    shop.run(
        "SELECT loyalty.define_subject('person', 'crm.contacts'); SELECT loyalty.define_eligibility('other', 'person', 'true')",
    );
    for (name, expression, words) in [
        ("adult", "eligible('adult')", "cycle"),
        (
            "adult",
            "true AND eligible('voter')",
            "position 10: in rule \"voter\", expression, at position 1: rule \"adult\"",
        ),
        ("new", "eligible('new')", "cycle"),
        ("new", "eligible('nobody')", "no eligibility rule \"nobody\""),
        ("new", "eligible('other')", "is about \"person\""),
        ("new", "eligible(tier)", "in quotes"),
        ("new", "EXISTS (SELECT FROM addresses WHERE eligible('adult'))", "subquery"),
    ] {
        shop.error(&define(name, expression, &json!({}))).assert("22023", words);
    }
    shop.error("SELECT loyalty.define_eligibility('adult', 'person', 'true')")
        .assert("22023", "rule \"voter\", which uses");
    assert_eq!(shop.rows(VERSIONS), ["adult|1", "other|1", "voter|1"]);
}

#[test]
fn used_rules_count_toward_the_limits() {
    let shop = Shop::new();
    let define = |name: &str, expression: &str| define(name, expression, &json!({}));
    shop.run(&define("r1", "verified"));
    for link in 2..=10 {
        shop.run(&define(&format!("r{link}"), &format!("eligible('r{}')", link - 1)));
    }
    shop.error(&define("r11", "eligible('r10')")).assert("54000", "chain");
    shop.run(&define("wide", &vec!["verified"; 300].join(" OR ")));
    shop.error(&define("new", "eligible('wide') AND eligible('wide')")).assert("54000", "500 conditions");
    shop.run(&define("long", &format!("tier = '{}'", "x".repeat(60_000))));
    shop.error(&define("new", &["eligible('long')"; 5].join(" OR "))).assert("54000", "bytes");
}
