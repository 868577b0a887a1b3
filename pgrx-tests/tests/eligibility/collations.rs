//! Sources whose text has a non-deterministic collation.

use loyalty_tests::{json, quote};

use crate::shop::{Asking, ELIGIBLE, INELIGIBLE, Shop, define, unknown};

/// Contacts `Ann`, `Bob` and 5,000 more, whose ids and towns ignore case.
fn case_blind_shop() -> Shop {
    let shop = Shop::new();
    shop.run(
        r#"CREATE COLLATION crm.blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
           CREATE TABLE crm.people (id text COLLATE crm.blind PRIMARY KEY, town text COLLATE crm.blind, note text);
           CREATE TABLE crm.visits (person text, place text COLLATE crm.blind);
           INSERT INTO crm.people VALUES ('Ann', 'Oslo', 'new'), ('Bob', 'Rome', 'old');
           INSERT INTO crm.people SELECT n FROM generate_series(1, 5000) n;
           INSERT INTO crm.visits VALUES ('Ann', 'a'), ('ann', 'b');
           SELECT loyalty.define_subject('contact', 'crm.people',
               '{"collections": {"visits": {"source": "crm.visits", "key": "person"}}}')"#,
    );
    shop.run("ANALYZE crm.people");
    shop
}

#[test]
fn an_id_is_compared_byte_for_byte_and_found_by_its_index() {
    let shop = case_blind_shop();
    shop.rule("local", "town = 'OSLO'");
    shop.rule("helped", "actor.town = 'oslo'");
    let scans = "SELECT seq_scan, idx_scan FROM pg_stat_xact_user_tables WHERE relname = 'people'";
    let conn = shop.connect();
    conn.run("BEGIN");
    assert_eq!(conn.ask("'local', 'Ann'"), ELIGIBLE);
    assert_eq!(conn.ask("'helped', 'Bob', actor => 'Ann'"), ELIGIBLE);
    assert_eq!(conn.text(scans), "0|3");
    for other in ["ann", "ANN"] {
        assert_eq!(conn.ask(&format!("'local', '{other}'")), unknown("subject_not_found"));
        assert_eq!(conn.ask(&format!("'helped', 'Bob', actor => '{other}'")), unknown("subject_not_found"));
    }
}

#[test]
fn a_collections_rows_are_those_of_a_join_for_one_subject_and_for_all() {
    let shop = case_blind_shop();
    shop.rule("twice", "(SELECT count(*) FROM visits) = 2");
    assert_eq!([shop.ask("'twice', 'Ann'"), shop.ask("'twice', 'Bob'")], [ELIGIBLE, INELIGIBLE]);
    let listed =
        "SELECT count(*), string_agg(subject, ',') FILTER (WHERE eligible) FROM loyalty.population('twice')";
    assert_eq!(shop.text(listed), "5002|Ann");
}

#[test]
fn a_compiled_binding_follows_a_change_of_the_ids_collation() {
    let shop = case_blind_shop();
    let collate = |name: &str| shop.run(&format!("ALTER TABLE crm.people ALTER id TYPE text COLLATE {name}"));
    let listed = "SELECT subject, state FROM loyalty.population('twice') WHERE subject = 'Ann'";
    shop.rule("twice", "(SELECT count(*) FROM visits) = 2");
    collate(r#""default""#);
    let (conn, in_old_snapshot) = (shop.connect(), shop.connect());
    in_old_snapshot.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
    for conn in [&conn, &in_old_snapshot] {
        assert_eq!(conn.ask("'twice', 'Ann'"), INELIGIBLE);
        assert_eq!(conn.rows(listed), ["Ann|ineligible"]);
    }
    collate("crm.blind");
    for conn in [&conn, &in_old_snapshot] {
        assert_eq!(conn.ask("'twice', 'Ann'"), ELIGIBLE);
        assert_eq!(conn.rows(listed), ["Ann|eligible"]);
    }
}

#[test]
fn like_on_such_a_column_is_refused_when_it_is_defined() {
    let shop = case_blind_shop();
    for expression in [
        "town LIKE 'O%'",
        "actor.town NOT ILIKE 'O%'",
        "note LIKE town",
        "lower(coalesce(note, town)) LIKE 'o%'",
        "(SELECT max(place) FROM visits) LIKE 'a'",
        "EXISTS (SELECT FROM visits WHERE place NOT LIKE 'a')",
    ] {
        let trial = format!("SELECT loyalty.try_eligibility('contact', {}, 'Ann')", quote(expression));
        for statement in [define("like", expression, &json!({})), trial] {
            shop.error(&statement).assert("22023", "non-deterministic").assert("22023", "at position");
        }
    }
    shop.rule("like", "note LIKE 'n%' AND (SELECT min(person) FROM visits WHERE place = 'A') LIKE 'A%'");
    assert_eq!(shop.ask("'like', 'Ann'"), ELIGIBLE);
}
