//! The size of a purchase, `buy_offers` and `buy_terms`.

use loyalty_tests::shop::Shop;
use loyalty_tests::{Value, json, jsonb, replicate_new_tables};

use crate::{cart_of, offer_for, program, purchase};

#[test]
fn a_base_outside_the_range_is_refused_before_the_annual_limit_is_judged() {
    let db = program(json!({}));
    assert_eq!(db.call("buy_terms('m')"), "NULL|1250|[[5000, 1000]]|NULL|1000|20000");
    db.configure(json!({"buy": {"price_per_1000": 1250}}));
    assert_eq!(db.call("buy_terms('m')"), "NULL|1250|[]|NULL|1000|NULL");
    db.configure(json!({"buy": {"price_per_1000": 1250, "min_points": 1500, "max_points": 5500, "annual_limit": 9500}}));
    let reason = |points: i64| db.text(&format!("SELECT reason FROM loyalty.quote_points('m', {points})"));
    let range = || db.text("SELECT min_points, max_points FROM loyalty.buy_terms('m')");
    assert_eq!(
        [1999, 2000, 5999, 6000, 10000].map(reason),
        ["too small", "NULL", "NULL", "too large", "too large"]
    );
    assert_eq!(range(), "2000|5000");
    db.call("buy_points('m', 5000, 'a')");
    assert_eq!((range(), reason(4000), reason(5000)), ("2000|4000".into(), "NULL".into(), "limit".into()));
    db.call("buy_points('m', 3000, 'b')");
    assert_eq!((range(), reason(1000), reason(2000)), ("2000|0".into(), "too small".into(), "limit".into()));
    // A refund may leave less than could be bought.
    assert_eq!(db.call("refund_purchase('m', 'b', 'r', 2000)"), "t|NULL|2000|0|2500|6000|6000|f");
}

#[test]
fn the_first_open_offer_replaces_the_price_and_the_tiers_that_it_names() {
    let db = program(json!({"time_zone": "Europe/Paris", "buy_offers": [
        {"name": "gold", "statuses": ["gold"], "tiers": [[1000, 5000]]},
        {"name": "easter", "starts_at": "2027-03-26", "ends_at": "2027-03-29", "price_per_1000": 1000},
        {"name": "plain", "starts_at": "2027-03-26", "tiers": []},
    ]}));
    let quote = || db.text("SELECT bonus, price_cents FROM loyalty.quote_points('m', 5000)");
    db.set_now("2027-03-25 22:59:59Z");
    assert_eq!((offer_for(&db, "m"), quote()), ("NULL".into(), "500|6250".into()));
    db.set_now("2027-03-25 23:00Z");
    assert_eq!(db.call("buy_terms('m')"), "easter|1000|[[5000, 1000]]|2027-03-29 22:00:00+00|1000|20000");
    assert_eq!(db.call("buy_points('m', 5000, 'a')"), "t|NULL|5000|500|5000|5000|5500|f");
    db.set_now("2027-03-29 22:00Z");
    assert_eq!((offer_for(&db, "m"), quote()), ("plain".into(), "0|6250".into()));
    assert_eq!(db.call("buy_points('m', 5000, 'a')"), "t|NULL|5000|500|5000|5000|5500|t");
    db.place("o", &cart_of(10));
    assert_eq!((offer_for(&db, "m"), quote()), ("gold".into(), "2500|6250".into()));
    assert_eq!(db.text("SELECT key, offer, buyer FROM loyalty.purchases"), "a|easter|NULL");
    db.assert_sound();
}

#[test]
fn an_offer_for_chosen_members_follows_its_binding() {
    let db = program(json!({}));
    replicate_new_tables(&db, "");
    db.run(
        "CREATE TABLE customers (id text PRIMARY KEY, is_chosen boolean);
         INSERT INTO customers VALUES ('m', true), ('n', false); GRANT SELECT ON customers TO loyalty_reader;
         SELECT loyalty.define_subject('customer', 'customers');
         SELECT loyalty.define_eligibility('chosen', 'customer', 'is_chosen');
         SELECT loyalty.bind_eligibility('chosen', 'chosen')",
    );
    db.configure(json!({"buy_offers": [{"name": "sale", "eligibility": "chosen", "price_per_1000": 900}]}));
    let app = db.connect_as(&["loyalty_app"]);
    let price = |call: &str| app.int(&format!("SELECT price_cents FROM loyalty.{call}"));
    assert_eq!(
        ["m", "n", "stranger"].map(|member| price(&format!("buy_points('{member}', 1000, 'k')"))),
        [900, 1250, 1250]
    );
    assert_eq!(price(&purchase("n", 1000, "from m", json!({"buyer": "m"}))), 900);
    assert_eq!(price(&purchase("m", 1000, "from n", json!({"buyer": "n"}))), 1250);
    assert_eq!(price("quote_points('m', 1000)"), 900);
    let reporter = db.connect_as(&["loyalty_report"]);
    reporter.run("SET default_transaction_read_only = on");
    assert_eq!(offer_for(&reporter, "m"), "sale");
    db.call("suspend_binding('chosen')");
    assert_eq!(price("buy_points('m', 1000, 'suspended')"), 1250);
}

#[test]
fn a_refund_uses_the_terms_of_its_purchase() {
    let db = program(
        json!({"buy_offers": [{"name": "sale", "price_per_1000": 1000, "tiers": [[2000, 2000], [5000, 10000]]}]}),
    );
    assert_eq!(db.call("buy_points('m', 5000, 'b')"), "t|NULL|5000|5000|5000|5000|10000|f");
    db.configure(json!({"buy_offers": [{"name": "sale", "tiers": [[1000, 9000]]}]}));
    assert_eq!(db.call("refund_purchase('m', 'b', 'r1', 1000)"), "t|NULL|1000|4200|1000|4000|4800|f");
    db.configure(json!({"buy_offers": null, "buy": null}));
    assert_eq!(db.call("refund_purchase('m', 'b', 'r2', 4000)"), "t|NULL|4000|800|4000|0|0|f");
    assert_eq!(db.text("SELECT sum(issued), sum(revoked) FROM loyalty.liability()"), "10000|10000");
    db.fails("buy_terms('m')").assert("55000", "not_configured");
    db.assert_sound();
}

#[test]
fn only_a_purchase_refunded_whole_with_no_chargeback_gives_its_use_back() {
    let db = program(json!({"buy_offers": [{"name": "once", "per_member_limit": 1}]}));
    for (member, forces, expected) in [
        ("part", &[false][..], "NULL"),
        ("whole", &[false, false], "once"),
        ("charged first", &[true, false], "NULL"),
        ("charged last", &[false, true], "NULL"),
    ] {
        assert_eq!(offer_for(&db, member), "once");
        db.call(&format!("buy_points('{member}', 2000, 'b')"));
        // Each refund is sent twice, and the repeat gives nothing more back.
        for (key, force) in forces.iter().enumerate().flat_map(|refund| [refund; 2]) {
            db.call(&format!("refund_purchase('{member}', 'b', '{key}', 1000, {force})"));
        }
        assert_eq!(offer_for(&db, member), expected, "{member}");
    }
    db.assert_sound();
}

#[test]
fn a_limit_counts_the_purchases_made_under_the_name_before_it_was_set() {
    let db = program(json!({"buy_offers": [{"name": "sale"}]}));
    db.call("buy_points('m', 1000, 'b')");
    db.configure(json!({"buy_offers": [{"name": "sale", "per_member_limit": 1}, {"name": "next", "per_member_limit": 1}]}));
    assert_eq!([offer_for(&db, "m"), offer_for(&db, "n")], ["next", "sale"]);
}

#[test]
fn another_price_than_the_expected_one_is_refused_and_leaves_the_key_free() {
    let db = program(json!({}));
    let expecting = |points, cents: i64| purchase("m", points, "k", json!({"expected_price_cents": cents}));
    assert_eq!(db.call(&expecting(2000, 2499)), "f|price_changed|0|0|0|0|0|f");
    assert_eq!(db.call(&expecting(2000, 2501)), "f|price_changed|0|0|0|0|0|f");
    assert_eq!(db.call(&expecting(21000, 1)), "f|limit|0|0|0|0|0|f");
    assert_eq!(db.call(&expecting(2000, 2500)), "t|NULL|2000|0|2500|2000|2000|f");
    db.configure(json!({"buy": {"price_per_1000": 1}}));
    assert_eq!(db.call(&expecting(2000, 2500)), "t|NULL|2000|0|2500|2000|2000|t");
    db.fails(&expecting(2000, 2)).assert("23505", "different request");
    db.fails(&purchase("m", 1000, "x", json!({"expected_price": 1}))).assert("22023", "expected_price_cents");
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let db = program(json!({}));
    let offers = |offers: Value| json!({"buy_offers": offers});
    let too_many = Value::from_iter((0..101).map(|n| json!({"name": n})));
    for (settings, code, words) in [
        (
            json!({"buy": {"price_per_1000": 1, "min_points": 2100, "max_points": 2900}}),
            "22023",
            "whole thousand",
        ),
        (json!({"buy": {"price_per_1000": 1, "max_points": 999}}), "22023", "buy.max_points"),
        (offers(too_many), "54000", "101 offers"),
        (offers(json!([{}])), "22023", "name"),
        (offers(json!([{"name": "a"}, {"name": "a"}])), "22023", "\"a\" twice"),
        (offers(json!([{"name": "a", "price": 1}])), "22023", "unknown key"),
        (offers(json!([{"name": "a", "tiers": [[2, 1], [1, 1]]}])), "22023", "buy_offers[0].tiers"),
        (offers(json!([{"name": "a", "statuses": []}])), "22023", "buy_offers[0] statuses"),
        (offers(json!([{"name": "a", "statuses": ["tin"]}])), "22023", "\"tin\""),
        (offers(json!([{"name": "a", "eligibility": "nobody"}])), "42704", "buy_offers[0] eligibility"),
        (
            offers(json!([{"name": "a", "starts_at": "2027-02-02", "ends_at": "2027-02-01"}])),
            "22023",
            "ends_at",
        ),
    ] {
        db.fails(&format!("configure_program({})", jsonb(settings))).assert(code, words);
    }
    assert_eq!(db.int("SELECT version FROM loyalty.programs"), 1);
}

#[test]
fn a_purchase_with_no_offers_touches_only_the_member_and_the_ledger() {
    let db = program(json!({"status_terms": {"keep_months": 12}}));
    db.run("BEGIN");
    db.call("buy_points('m', 1000, 'own')");
    db.call(&purchase("m", 1000, "gift", json!({"buyer": "n"})));
    let touched = "SELECT DISTINCT relname FROM pg_locks JOIN pg_class c ON c.oid = relation
                   WHERE pid = pg_backend_pid() AND relkind = 'r' AND relname ~ '^_(offer|status|members|entries)' ORDER BY 1";
    assert_eq!(db.rows(touched), ["_entries", "_members"]);
    assert_eq!(db.rows("SELECT member FROM loyalty._members"), ["m"]);
    let stored = "SELECT num_nonnulls(offer, counterparty, arguments, rule_points) FROM loyalty._entries WHERE key = 'own'";
    assert_eq!(db.int(stored), 0);
}
