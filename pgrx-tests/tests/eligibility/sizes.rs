//! Nothing that is small as input is huge as text, as SQL or in memory.

use loyalty_tests::{Conn, json, quote};

use crate::shop::{Asking, ELIGIBLE, INELIGIBLE, Shop, define, unknown};

const TOO_LONG: &str = "(too long to show)";

/// Runs `work` on a new connection, whose backend must grow by less than 150 MB.
#[track_caller]
fn in_little_memory(shop: &Shop, work: impl FnOnce(&Conn)) {
    let peak = r"SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\s*(\d+)')::bigint / 1024";
    let conn = shop.connect();
    conn.run("SET statement_timeout = '60s'; SET jit = off");
    let before = conn.int(peak);
    work(&conn);
    let growth = conn.int(peak) - before;
    assert!(growth < 150, "it took {growth} MB");
}

/// Contact 1 gets `expected` when asked plainly, with an explanation, and among everyone.
#[track_caller]
fn assert_all_ways(conn: &Conn, facts: &str, expected: &str) {
    for level in ["reasons", "admin", "full"] {
        assert_eq!(conn.ask(&format!("'rule', '1', {facts}, explanation => '{level}'")), expected, "{level}");
    }
    assert_eq!(conn.everyone(&format!("'rule', facts => {facts}"))[0], expected);
}

fn explained(conn: &Conn, facts: &str, path: &str) -> String {
    conn.text(&format!(
        "SELECT explanation #>> '{{{path}}}' FROM loyalty.evaluate('rule', '1', {facts}, explanation => 'full')"
    ))
}

fn repeated(text: &str, times: usize, between: &str) -> String {
    vec![text; times].join(between)
}

#[test]
fn nesting_multiplies_no_operand() {
    let shop = Shop::new();
    let nested = |depth, around: &str, core: &str| {
        (0..depth).fold(core.to_owned(), |inner, _| around.replace('@', &inner))
    };
    let wide = format!("coalesce({})", repeated("cents", 2000, ","));
    let counted =
        format!("(SELECT count(*) FROM purchases WHERE {wide} IN ({}))", repeated("cents", 240, ","));
    for expression in [
        nested(30, "age(as_of - @)", "age(born_on)") + " = 0",
        nested(30, "coalesce(@ IS NOT NULL, false)", "visits"),
        nested(60, "(10 / @)", "visits") + " = 10",
        format!("{counted} NOT IN ({})", repeated("visits", 240, ",")),
        "'high' IN (rank, rank) AND coalesce(rank, 'low') IN ('low', rank, rank)".to_owned(),
    ] {
        shop.rule("rule", &expression);
        in_little_memory(&shop, |conn| assert_all_ways(conn, "'{}'", ELIGIBLE));
    }
}

#[test]
fn an_infinite_date_has_no_age() {
    let shop = Shop::new();
    shop.run("UPDATE crm.contacts SET born_on = 'infinity', joined_at = '-infinity'");
    shop.rule(
        "rule",
        "age(born_on) < 18 OR age(born_on) <> 1 OR age(joined_at) >= 18 OR age(joined_at) <> 1",
    );
    assert_all_ways(&shop, "'{}'", &unknown("value_null"));
}

fn numbers(number: &str, count: usize) -> String {
    format!(
        "jsonb_build_object('ns', (SELECT jsonb_agg(n) FROM jsonb('{number}') n, generate_series(1, {count})))"
    )
}

#[test]
fn a_number_has_at_most_a_thousand_digits() {
    let shop = Shop::new();
    shop.rule_with("rule", "1e999 = ANY (facts.ns)", json!({"facts": {"ns": "numeric[]"}}), json!({}));
    in_little_memory(&shop, |conn| {
        for number in ["1e131071", "1e1000", "1e-16383"] {
            let error = conn.refusal(&format!("'rule', '1', {}", numbers(number, 2000)));
            error.assert("54000", "facts \"ns\" at [0] must have at most 1000 digits");
        }
        let many = numbers("1e999", 100_000);
        assert_eq!(conn.ask(&format!("'rule', '1', {many}")), ELIGIBLE);
        assert_eq!(explained(conn, &many, "conditions,0,held"), TOO_LONG);
    });
    for expression in ["income < 1e1000", "income < '1e-1000'", "income = ANY ('{1e131071}')"] {
        shop.error(&define("rule", expression, &json!({}))).assert("54000", "more than 1000 digits");
    }
    shop.run("UPDATE loyalty._eligibility_rules SET expression = '1e1000 > 0'");
    assert_eq!(shop.connect().ask("'rule', '1'"), ELIGIBLE, "a stored rule still loads");
}

#[test]
fn a_number_keeps_its_value_however_it_is_written() {
    let shop = Shop::new();
    let zeros = "0".repeat(90);
    for digits in ["0", "1", "-12", "1234.5", "-0.00012345", "10000.50", &format!("7.{zeros}")] {
        for exponent in [-803, -70, -1, 0, 2, 61, 800] {
            let number = format!("{digits}e{exponent}");
            let trial = format!(
                r#"SELECT state FROM loyalty.try_eligibility('contact', 'facts.n = {number}', '1', '{{"n": {number}}}',
                   options => '{{"facts": {{"n": "numeric"}}}}')"#
            );
            assert_eq!(shop.text(&trial), "eligible", "{number}");
        }
    }
}

#[test]
fn a_huge_number_names_no_subject_and_is_not_written_out() {
    let shop = Shop::new();
    shop.rule("rule", "true");
    let asked = r#"SELECT length(subject), reasons FROM loyalty.evaluate_batch('[{"binding": "rule", "subject": 1e131071}]')"#;
    assert_eq!(shop.text(asked), "201|{subject_not_found}");
}

#[test]
fn no_document_is_stored_that_is_too_long_to_dump() {
    let shop = Shop::new();
    let placing = |facts: String| {
        format!(
            r#"SELECT total_cents FROM loyalty.place_order('1', jsonb_build_object('facts', {facts},
               'lines', '[{{"sku": "a", "quantity": 1, "unit_price_cents": 5}}]'::jsonb))"#
        )
    };
    // A cart keeps only a digest of its facts.
    assert_eq!(shop.int(&placing(numbers("1e131071", 20_000))), 5);
    assert!(shop.int("SELECT length(c::text) FROM loyalty._carts c") < 1000);
    let skus = "(SELECT jsonb_agg(round(n, 16383)) FROM generate_series(1, 1000) n)";
    shop.error(&format!(
        "SELECT loyalty.create_price_rule('r', jsonb_build_object('kind', 'percent_off', 'percent', 5, 'skus', {skus}))"
    ))
    .assert("54000", "written out");
}

const FOUR_MEGABYTES: &str = "jsonb_build_object('t', repeat('x', 4 << 20))";

fn open_rule_on_text(shop: &Shop, expression: &str) {
    shop.rule_with(
        "rule",
        expression,
        json!({"facts": {"t": "text"}}),
        json!({"on_uncertain": "open_with_review"}),
    );
}

#[test]
fn a_large_fact_counts_once_for_each_use() {
    let shop = Shop::new();
    open_rule_on_text(&shop, &repeated("facts.t = tier", 8, " OR "));
    in_little_memory(&shop, |conn| assert_all_ways(conn, FOUR_MEGABYTES, INELIGIBLE));
    assert_eq!(explained(&shop, FOUR_MEGABYTES, "conditions,7,held"), TOO_LONG);
    for expression in [
        repeated("facts.t = tier", 9, " OR "),
        repeated("facts.t = tier", 250, " OR "),
        format!("tier IN ({})", repeated("facts.t", 400, ",")),
        format!("{}facts.t{} = tier", "lower(".repeat(8), ")".repeat(8)),
    ] {
        open_rule_on_text(&shop, &expression);
        in_little_memory(&shop, |conn| {
            for call in [
                "evaluate('rule', '1', _)",
                "evaluate('rule', '1', _, explanation => 'admin')",
                "population('rule', facts => _)",
            ] {
                let call = format!("SELECT loyalty.{}", call.replace('_', FOUR_MEGABYTES));
                conn.error(&call).assert("54000", "facts come to");
            }
        });
    }
}

#[test]
fn a_large_column_or_label_is_not_copied_for_each_condition() {
    let shop = Shop::new();
    shop.run(
        "UPDATE crm.contacts SET tier = repeat('x', 4 << 20), tags = ARRAY[repeat('y', 60000)] WHERE id = 1;
         SELECT loyalty.define_subject('contact', 'crm.contacts',
             jsonb_build_object('fields', jsonb_build_object('tier', jsonb_build_object('label', repeat('z', 1 << 20)))))",
    );
    shop.rule("rule", &repeated("coalesce(tier, '') = 'gold' OR 'vip' = ANY (tags)", 100, " OR "));
    in_little_memory(&shop, |conn| assert_all_ways(conn, "'{}'", INELIGIBLE));
    for path in ["conditions,0,held", "conditions,0,label", "conditions,0,values,tier", "conditions,199,held"]
    {
        assert_eq!(explained(&shop, "'{}'", path), TOO_LONG, "{path}");
    }
    assert_eq!(explained(&shop, "'{}'", "conditions,1,held,0").len(), 60_000);
}

/// Defines the provider `risk`, which gives every subject `facts`.
fn provide(shop: &Shop, facts: &str) {
    shop.run(&format!(
        r#"CREATE FUNCTION crm.risk(ids text[]) RETURNS TABLE (id text, facts jsonb) LANGUAGE sql AS {};
           SELECT loyalty.define_provider('risk', 'crm.risk(text[])',
               '{{"fields": {{"n": "integer", "t": "text"}}, "timeout_ms": 60000}}')"#,
        quote(format!("SELECT unnest(ids), {facts}"))
    ));
}

#[test]
fn a_providers_field_past_the_limit_is_unknown_and_the_callers_facts_stand() {
    let shop = Shop::new();
    provide(&shop, FOUR_MEGABYTES);
    open_rule_on_text(
        &shop,
        &format!("facts.t = 'a' AND ({})", repeated("lower(risk.t) = tier", 200, " OR ")),
    );
    in_little_memory(&shop, |conn| {
        assert_all_ways(conn, r#"'{"t": "a"}'"#, &unknown("read_failed"));
        assert_all_ways(conn, r#"'{"t": "b"}'"#, INELIGIBLE);
    });
}

#[test]
fn a_value_that_only_an_explanation_needs_cannot_change_the_decision() {
    let shop = Shop::new();
    provide(&shop, &format!(r#"'{{"n": {}}}'::jsonb"#, i64::MAX));
    open_rule_on_text(&shop, "facts.t = 'a' AND risk.n + 1 > 0");
    assert_all_ways(&shop, r#"'{"t": "b"}'"#, INELIGIBLE);

    shop.rule(
        "rule",
        "coalesce(visits, (SELECT count(*) FROM purchases WHERE cents * 9223372036854775807 > 0)) = 0",
    );
    assert_all_ways(&shop, "'{}'", INELIGIBLE);
    assert_eq!(explained(&shop, "'{}'", "sqlstate"), "22003");
    assert_eq!(explained(&shop, "'{}'", "conditions,0,result"), "false");
}
