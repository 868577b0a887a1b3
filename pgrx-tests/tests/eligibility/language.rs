//! What an expression may say, and what it may not.

use loyalty_tests::{json, jsonb, quote};

use crate::shop::{Asking, ELIGIBLE, INELIGIBLE, Shop, define, unknown};

#[test]
fn every_part_of_the_language_is_true_of_one_contact_and_false_of_another() {
    let shop = Shop::new();
    for expression in [
        "verified",
        "TIER != 'silver' -- a comment",
        "contact.tier IN ('gold', 'platinum') AND tier NOT IN ('silver')",
        "visits BETWEEN 1 AND '10' AND visits NOT BETWEEN 11 AND 12",
        "tier LIKE 'g%' AND tier ILIKE 'G_LD' AND tier NOT LIKE 'G%' AND tier NOT ILIKE 'S%'",
        "tier = ANY (ARRAY['gold', lower('X')])",
        "tier = ANY ('{gold,\"a,b\"}')",
        "'vip' = ANY (tags)",
        "rank > 'middle' AND rank IN ('high') AND rank LIKE 'h%' AND rank <> tier",
        "upper(tier) = 'GOLD' AND coalesce(NULL, tier, 'none') = 'gold'",
        "(visits + 5) * 2 - 1 = 29 AND visits / 4 = 2 AND visits / 4.0 = 2.5 AND -visits < 0",
        "visits * 2147483647 > 2147483647",
        "visits <> 0 AND income / visits > 1",
        "joined_at < as_of - INTERVAL '6 months' AND joined_at + '1 day'::interval > DATE '2026-06-02'",
        "born_on < as_of - INTERVAL '18' YEAR AND born_on < as_of - '18 years' AND as_of - born_on > 9000",
        "joined_at = '2026-06-01T05:00:00+02:00' AND age(joined_at) = 0",
        "born_on + visits = '2000-06-25'",
        "coalesce(visits > 5, false) = true",
        "EXISTS (SELECT 1 FROM addresses a WHERE a.country = 'US' AND tier = 'gold')",
        "EXISTS (SELECT * FROM purchases)",
        "(SELECT count(*) FROM addresses) = 2",
        "(SELECT sum(cents) FROM purchases WHERE made_on > as_of - 30) = 2500",
        "(SELECT min(purchases.cents) FROM purchases) IS NOT NULL",
        "coalesce((SELECT max(made_on) FROM purchases
         WHERE order_id <> this_order), '2000-01-01') = '2026-11-20'",
    ] {
        shop.rule("rule", expression);
        let expected = [ELIGIBLE, INELIGIBLE];
        assert_eq!(
            [1, 2].map(|id| shop.ask(&format!("'rule', '{id}', explanation => 'full'"))),
            expected,
            "{expression}"
        );
        assert_eq!(shop.everyone("'rule'")[..2], expected, "{expression}");
    }
}

#[test]
fn whatever_is_outside_the_language_is_refused_with_its_position() {
    let shop = Shop::new();
    // The position is that of the ‸.
    for (marked, words) in [
        ("visits > 0 AND ‸pg_sleep(1) IS NULL", "the function \"pg_sleep\" is not allowed"),
        ("‸crm.lower(tier) = 'a'", "the function \"crm.lower\""),
        ("true‸; DROP TABLE crm.contacts", "syntax error"),
        ("true FROM ‸pg_authid", "FROM"),
        ("true WHERE ‸false", "clause"),
        ("true, ‸false", "second expression"),
        ("‸tier gold", "alias"),
        ("‸", "empty"),
        ("tier = ‸'gold", "unterminated"),
        ("EXISTS (SELECT FROM ‸pg_authid)", "no collection \"pg_authid\""),
        ("EXISTS (SELECT FROM ‸crm.addresses)", "no collection \"crm.addresses\""),
        ("EXISTS (SELECT FROM addresses, ‸purchases)", "second table"),
        ("EXISTS (SELECT FROM addresses LIMIT ‸0)", "clause"),
        ("‸EXISTS (SELECT FROM addresses UNION SELECT FROM purchases)", "subquery"),
        ("EXISTS (SELECT ‸count(*) FROM addresses)", "select list"),
        ("EXISTS (SELECT FROM addresses WHERE ‸EXISTS (SELECT FROM purchases))", "inside another"),
        ("(SELECT ‸avg(cents) FROM purchases) > 1", "must select count(*)"),
        ("(SELECT ‸sum(visits) FROM purchases) > 1", "of its own"),
        ("(SELECT ‸count(DISTINCT cents) FROM purchases) > 1", "must select count(*)"),
        ("‸(SELECT sum(country) FROM addresses) > 1", "sum of text"),
        ("tier ‸IN (SELECT country FROM addresses)", "subquery"),
        ("tier = 'é' AND ‸teir = 'gold'", "Did you mean \"tier\"?"),
        ("‸facts.spend > 1", "no fact \"spend\""),
        ("‸risk.score > 1", "no provider \"risk\""),
        ("‸$1 = 1", "not allowed"),
        ("born_on < ‸current_date", "as_of"),
        ("born_on < ‸'today'", "not a value of type date"),
        ("born_on < ‸'01/02/2027'", "year first"),
        ("born_on < as_of - ‸'a while'", "not a value of type interval"),
        ("rank = ‸'top'", "not a value of type crm.rank"),
        ("visits = ‸'many'", "not a value of type integer"),
        ("visits = ‸tier", "integer and text cannot be compared"),
        ("rank < ‸tier", "cannot be compared"),
        ("visits ‸% 2 = 0", "the operator %"),
        ("visits ‸OPERATOR(crm.=) 2", "the operator crm.="),
        ("tier ‸+ 1 = 2", "text + integer"),
        ("tier‸::regclass IS NULL", "cast"),
        ("‸'pg_class'::regclass IS NULL", "literal of type regclass"),
        ("tier LIKE ‸'a\\'", "escape character"),
        ("tier = ANY (‸'gold')", "not an array"),
        ("‸visits", "must be boolean, found integer"),
        ("‸CASE WHEN true THEN true END", "CASE"),
    ] {
        let position = marked.chars().position(|c| c == '‸').unwrap() + 1;
        let error = shop.error(&define("rule", &marked.replace('‸', ""), &json!({})));
        error.assert("22023", words).assert("22023", &format!("at position {position}:"));
    }
    assert_eq!(shop.int("SELECT count(*) FROM crm.contacts"), 4);
}

#[test]
fn quotes_stay_text() {
    let shop = Shop::new();
    let odd = r#"o'"; \ $1 --"#;
    let name = format!("\"{}\"", odd.replace('"', "\"\""));
    shop.run(&format!(
        "CREATE TABLE crm.{name} ({name} text PRIMARY KEY); INSERT INTO crm.{name} VALUES ({}), ('other')",
        quote(odd)
    ));
    let tenant = json!({"column": odd, "value": odd});
    let options = json!({
        "id": odd, "tenant": tenant, "fields": {odd: {"label": odd}},
        "collections": {odd: {"source": format!("crm.{name}"), "key": odd, "tenant": tenant}},
    });
    shop.run(&format!(
        "SELECT loyalty.define_subject('contact', {}, {})",
        quote(format!("crm.{name}")),
        jsonb(options)
    ));
    let expression =
        format!("{name} = {} AND {name} = ANY (facts.{name}) AND EXISTS (SELECT FROM {name})", quote(odd));
    shop.rule_with("odd", &expression, json!({"facts": {odd: "text[]"}}), json!({}));

    let (facts, fresh) = (jsonb(json!({odd: [odd, "NULL"]})), shop.connect());
    fresh.run(&format!(
        "PREPARE ask AS SELECT state, explanation #>> '{{conditions,0,label}}',
         explanation #>> '{{conditions,0,held}}'
         FROM loyalty.evaluate('odd', {}, {facts}, explanation => 'admin')",
        quote(odd)
    ));
    fresh.run("SET standard_conforming_strings = off");
    assert_eq!(fresh.text("EXECUTE ask"), format!("eligible|{odd}|{odd}"));
    assert_eq!(shop.everyone(&format!("'odd', facts => {facts}")), [ELIGIBLE]);
}

#[test]
fn division_by_zero_is_unknown() {
    let shop = Shop::new();
    shop.rule("rich", "income / visits > 1");
    assert_eq!(shop.ask("'rich', '2'"), unknown("value_null"));
    assert_eq!(shop.everyone("'rich'"), [ELIGIBLE, &unknown("value_null"), &unknown("value_null")]);
}

#[test]
fn an_actor_is_a_subject_of_the_same_kind() {
    let shop = Shop::new();
    shop.rule("helped", "coalesce(actor.rank, 'low') > rank OR actor.tier IS NULL");
    assert_eq!(shop.ask("'helped', '2', actor => '1'"), ELIGIBLE);
    assert_eq!(shop.ask("'helped', '1', actor => '2'"), INELIGIBLE);
    assert_eq!(shop.ask("'helped', '1', actor => '3'"), ELIGIBLE);
    assert_eq!(shop.ask("'helped', '2'"), unknown("fact_missing"));
    assert_eq!(shop.everyone("'helped'")[1], unknown("fact_missing"));
    for stranger in ["99", "4", "x"] {
        assert_eq!(shop.ask(&format!("'helped', '2', actor => '{stranger}'")), unknown("subject_not_found"));
    }
}

#[test]
fn ids_may_be_of_any_integer_text_or_uuid_type() {
    let shop = Shop::new();
    shop.run("CREATE DOMAIN crm.code AS varchar(10)");
    let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    for (ty, id) in
        [("smallint", "-7"), ("bigint", "9000000000"), ("char(5)", "ab"), ("crm.code", "Zoë"), ("uuid", uuid)]
    {
        shop.run(&format!(
            "DROP TABLE IF EXISTS crm.cards; CREATE TABLE crm.cards (code {ty});
             INSERT INTO crm.cards VALUES ('{id}'), (NULL);
             SELECT loyalty.define_subject('contact', 'crm.cards', '{{\"id\": \"code\"}}')"
        ));
        shop.rule("any", "true");
        assert_eq!(shop.ask(&format!("'any', '{id}'")), ELIGIBLE);
        assert_eq!(shop.ask("'any', '100000'"), unknown("subject_not_found"));
        assert_eq!(shop.rows("SELECT subject FROM loyalty.population('any')"), [id]);
    }
    assert_eq!(shop.ask(&format!("'any', '{}'", uuid.to_uppercase())), ELIGIBLE);
}

#[test]
fn a_column_of_another_type_can_be_tested_for_null_and_is_shown_as_text() {
    let shop = Shop::new();
    shop.run("ALTER TABLE crm.contacts ADD profile jsonb");
    shop.run(
        "UPDATE crm.contacts SET profile = (repeat('[', 5000) || repeat(']', 5000))::jsonb WHERE id = 1",
    );
    shop.rule("known", "profile IS NOT NULL");
    let held = "SELECT state, length(explanation #>> '{conditions,0,held}')
         FROM loyalty.evaluate('known', '1', explanation => 'full')";
    assert_eq!(shop.text(held), "eligible|10000");
    shop.error(&define("rule", "profile = '1'", &json!({}))).assert("22023", "a view that casts");
}

#[test]
fn this_order_can_be_compared_with_an_id_of_any_type() {
    let shop = Shop::new();
    for ty in ["integer USING cents", "uuid USING gen_random_uuid()"] {
        shop.run(&format!("ALTER TABLE crm.purchases ALTER order_id TYPE {ty}"));
        shop.rule("back", "EXISTS (SELECT FROM purchases WHERE order_id <> this_order)");
        assert_eq!(shop.everyone("'back'"), [ELIGIBLE, INELIGIBLE, INELIGIBLE]);
    }
}
