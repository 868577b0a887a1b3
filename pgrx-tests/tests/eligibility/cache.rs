//! What a connection keeps: display answers and plans.

use loyalty_tests::{Conn, json, jsonb};

use crate::shop::{Asking, Shop};

const DEMOTE: &str = "UPDATE crm.contacts SET tier = 'silver' WHERE id = 1";

fn cached_shop() -> Shop {
    let shop = Shop::new();
    let binding = json!({"cache_seconds": 60, "sample_rate": 1});
    shop.open_rule("gold", "tier = 'gold'", json!({"facts": {"n": "integer"}}), binding);
    shop
}

/// `state|cached`
fn display(conn: &Conn, more: &str) -> String {
    conn.text(&format!(
        "SELECT state, cached FROM loyalty.evaluate('gold', '1', consistency => 'display' {more})"
    ))
}

#[test]
fn scenario_18_a_display_answer_is_cached_for_its_time_and_a_hit_records_nothing() {
    let shop = cached_shop();
    assert_eq!(display(&shop, ""), "eligible|f");
    shop.connect().run(DEMOTE);
    shop.set_now("2026-12-15 12:00:59Z");
    assert_eq!(display(&shop, ""), "eligible|t");
    assert_eq!(
        shop.text("SELECT decision_id FROM loyalty.evaluate('gold', '1', consistency => 'display')"),
        "NULL"
    );
    assert_eq!(shop.recorded(), 1);

    for consistency in ["authorization", "transactional"] {
        let ask = format!(
            "SELECT state, cached FROM loyalty.evaluate('gold', '1', consistency => '{consistency}')"
        );
        assert_eq!(shop.text(&ask), "ineligible|f");
    }
    assert!(!shop.bool("SELECT loyalty.is_eligible('gold', '1')"));
    for another in
        [r#", facts => '{"n": 1}'"#, ", as_of => '2020-01-01'", ", actor => '2'", ", explanation => 'full'"]
    {
        assert_eq!(display(&shop, another), "ineligible|f");
    }
    assert_eq!(display(&shop.connect(), ""), "ineligible|f");
    shop.set_now("2026-12-15 12:01:00Z");
    assert_eq!(display(&shop, ""), "ineligible|f");
}

#[test]
fn scenario_18_the_cache_never_crosses_callers_or_programs() {
    let shop = cached_shop();
    shop.run(
        r#"SELECT loyalty.configure_program('{}', program => 'other');
           SELECT loyalty.define_subject('contact', 'crm.contacts', program => 'other');
           SELECT loyalty.define_eligibility('gold', 'contact', 'false', program => 'other');
           SELECT loyalty.bind_eligibility('gold', 'gold', '{"cache_seconds": 60}', program => 'other')"#,
    );
    assert_eq!(display(&shop, ""), "eligible|f");
    assert_eq!(display(&shop, ", program => 'other'"), "ineligible|f");
    shop.run(&format!("SET ROLE {}", shop.create_role(&["loyalty_admin"])));
    assert_eq!([display(&shop, ""), display(&shop, "")], ["eligible|f", "eligible|t"]);
    shop.run("RESET ROLE");

    let gateway = shop.create_role(&["loyalty_portal"]);
    shop.run(&format!("SELECT loyalty.configure_program({})", jsonb(json!({"gateways": [gateway]}))));
    shop.run("SELECT loyalty.link_login('ann', 'contact', '1'), loyalty.link_login('twin', 'contact', '1')");
    let conn = shop.login(&gateway);
    for (sub, expected) in [("ann", "eligible|f"), ("twin", "eligible|f"), ("ann", "eligible|t")] {
        conn.run(&format!(r#"SET request.jwt.claims = '{{"sub": "{sub}"}}'"#));
        assert_eq!(display(&conn, ""), expected);
    }
    shop.run("SELECT loyalty.link_login('ann', 'contact', '2')");
    conn.refusal("'gold', '1'").assert("42501", "portal");
}

/// An answer that is cached between `start` and `end` is gone afterwards.
fn assert_forgets(shop: &Shop, start: &str, end: &str) {
    let conn = shop.connect();
    conn.run(&format!("{start}; {DEMOTE}"));
    assert_eq!([display(&conn, ""), display(&conn, "")], ["ineligible|f", "ineligible|t"]);
    conn.run(end);
    assert_eq!(display(&conn, ""), "eligible|f", "{end}");
    conn.run("ROLLBACK");
}

#[test]
fn scenario_18_the_cache_keeps_nothing_of_a_prepared_transaction() {
    let shop = cached_shop();
    assert_forgets(&shop, "BEGIN", "PREPARE TRANSACTION 'cached'");
    shop.run("ROLLBACK PREPARED 'cached'");
}

#[test]
fn scenario_18_the_cache_keeps_nothing_that_was_rolled_back() {
    let shop = cached_shop();
    for (start, end) in [
        ("BEGIN", "ROLLBACK"),
        ("BEGIN; SAVEPOINT s", "ROLLBACK TO s"),
        ("BEGIN; SAVEPOINT s; SAVEPOINT inner_one", "RELEASE inner_one; ROLLBACK TO s; COMMIT"),
    ] {
        assert_forgets(&shop, start, end);
    }

    assert_eq!(display(&shop, ""), "eligible|f");
    shop.run("BEGIN; SELECT loyalty.is_eligible('gold', '2'); ROLLBACK");
    assert_eq!(display(&shop, ""), "eligible|t");
}

#[test]
fn a_new_definition_or_an_outage_is_not_hidden_by_the_cache() {
    let shop = cached_shop();
    shop.run("REVOKE SELECT ON crm.contacts FROM loyalty_reader");
    assert_eq!(display(&shop, ""), "indeterminate|f");
    shop.run("GRANT SELECT ON crm.contacts TO loyalty_reader");
    assert_eq!(display(&shop, ""), "eligible|f");
    shop.connect().run("SELECT loyalty.define_eligibility('gold', 'contact', 'false')");
    assert_eq!(display(&shop, ""), "ineligible|f");
}

#[test]
fn past_4_mb_the_answer_that_was_used_longest_ago_is_dropped() {
    let shop = Shop::new();
    let facts = json!({"facts": {"n": "integer", "padding": "text"}});
    shop.rule_with("gold", "tier = 'gold' AND facts.n > 0", facts, json!({"cache_seconds": 60}));
    let app = shop.system();
    // Four of these fit, and five do not.
    let ask = |n: i32| {
        display(&app, &format!(", facts => jsonb_build_object('n', {n}, 'padding', repeat('x', 1000000))"))
    };
    assert_eq!([0, 1, 2, 3].map(ask), ["ineligible|f", "eligible|f", "eligible|f", "eligible|f"]);
    shop.run(DEMOTE);
    assert_eq!([0, 4].map(ask), ["ineligible|t", "ineligible|f"]);
    assert_eq!([0, 2, 3, 4].map(ask), ["ineligible|t", "eligible|t", "eligible|t", "ineligible|t"]);
    assert_eq!([1, 1].map(ask), ["ineligible|f", "ineligible|t"]);
}

#[test]
fn a_connection_keeps_a_bounded_number_of_plans() {
    let shop = Shop::new();
    shop.rule("gold", "tier = 'gold'");
    shop.run("SELECT loyalty.bind_eligibility('b' || n, 'gold') FROM generate_series(1, 600) n");
    assert!(shop.bool(
        "SELECT bool_and(loyalty.is_eligible('b' || n % 600 + 1, '1')) FROM generate_series(1, 1200) n"
    ));
    let plans = "SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'CachedPlanSource'
         AND ident LIKE '%\"crm\".\"contacts\" s%'";
    assert!((1..=257).contains(&shop.int(plans)));
}

#[test]
fn people_who_share_a_role_do_not_share_answers() {
    let staff = cached_shop();
    let console = staff.connect_as(&["loyalty_console", "loyalty_report"]);
    let answers = ["a", "b", "a"].map(|login| {
        console.run(&format!(r#"SET request.jwt.claims = '{{"sub": "{login}"}}'"#));
        display(&console, "")
    });
    assert_eq!(answers, ["eligible|f", "eligible|f", "eligible|t"]);
}
