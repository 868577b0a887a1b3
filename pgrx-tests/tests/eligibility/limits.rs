//! The limits on a rule's expression and facts.

use loyalty_tests::{Value, json, quote};

use crate::shop::{Asking, ELIGIBLE, Shop, define};

/// The statements that define an expression and that try it as a draft.
fn defining_and_trying(expression: &str) -> [String; 2] {
    let trial =
        format!("SELECT state, reasons FROM loyalty.try_eligibility('contact', {}, '1')", quote(expression));
    [define("large", expression, &json!({})), trial]
}

#[test]
fn each_limit_holds_just_past_it_and_not_before() {
    let shop = Shop::new();
    type Build = fn(usize) -> String;
    let limits: [(usize, Build); 9] = [
        (65_536, |bytes| format!("true{}", " ".repeat(bytes - 4))),
        (65_536, |bytes| format!("tier <> '{}'", "x".repeat(bytes - 10))),
        (500, |conditions| vec!["visits > 0"; conditions].join(" AND ")),
        (500, |conditions| {
            format!("EXISTS (SELECT FROM purchases WHERE {})", vec!["cents > 0"; conditions].join(" OR "))
        }),
        (64, |depth| format!("{}visits > 0{}", "(".repeat(depth), ")".repeat(depth))),
        (64, |depth| format!("{}visits > 0", "NOT ".repeat(depth))),
        (64, |depth| format!("visits{} > 0", " + 1".repeat(depth))),
        (10_000, |values| format!("age(born_on) IN ({})", vec!["26"; values].join(","))),
        (10_000, |values| {
            format!("visits IN ({})", (0..values).map(|n| n.to_string()).collect::<Vec<_>>().join(","))
        }),
    ];
    for (limit, build) in limits {
        shop.rule("large", &build(limit));
        assert_eq!(shop.ask("'large', '1', explanation => 'full'"), ELIGIBLE);
        assert_eq!(shop.everyone("'large'")[0], ELIGIBLE);
        let [_, trial] = defining_and_trying(&build(limit));
        assert_eq!(shop.text(&trial), ELIGIBLE);
        for statement in defining_and_trying(&build(limit + 1)) {
            shop.error(&statement).assert("54000", &limit.to_string());
        }
    }
}

#[test]
fn a_huge_expression_is_refused_and_the_connection_lives() {
    let shop = Shop::new();
    for (expression, words) in [
        (vec!["visits > 0"; 100_000].join(" OR "), "65536"),
        (format!("{}true{}", "(".repeat(30_000), ")".repeat(30_000)), "nested"),
        (format!("{}true", "NOT ".repeat(16_000)), "nested"),
        (format!("{}1 > 0", "- ".repeat(30_000)), "nested"),
        (format!("1{} > 0", "+1".repeat(32_000)), "nested"),
        (format!("true{}", " IS NULL".repeat(8_000)), "nested"),
    ] {
        for statement in defining_and_trying(&expression) {
            shop.error(&statement).assert("54000", "expression").assert("54000", words);
        }
    }
    let unsupported = format!("1{} IS TRUE", "+1".repeat(32_000));
    shop.error(&define("huge", &unsupported, &json!({}))).assert("22023", "not allowed");
    assert_eq!(shop.int("SELECT count(*) FROM loyalty.eligibility_rules"), 0);
}

#[test]
fn a_rule_has_at_most_a_thousand_facts() {
    let shop = Shop::new();
    let declared = |count| (0..count).map(|n| (format!("f{n}"), "text")).collect::<Value>();
    let facts = |count| json!({"facts": declared(count)});
    shop.run(&define("many", "true", &facts(1000)));
    shop.error(&define("many", "true", &facts(1001))).assert("54000", "1000");
}
