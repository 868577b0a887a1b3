//! What holds of every function, or every table, alike.

use loyalty_tests::TestDb;

use crate::calls::{self, Effect};
use crate::shop::{self, assert_same};

/// Besides those whose default is NULL.
const NULL_HAS_A_MEANING: [(&str, &str); 12] = [
    ("grant_status", "status"),
    ("grant_status", "until"),
    ("issue_code", "member"),
    ("add_codes", "usage_limit"),
    ("generate_codes", "usage_limit"),
    ("evaluate", "facts"),
    ("evaluate", "explanation"),
    ("is_eligible", "subject"),
    ("is_eligible", "facts"),
    ("population", "facts"),
    ("try_eligibility", "facts"),
    ("try_eligibility", "id"),
];

#[test]
fn null_for_a_required_argument_is_an_error_that_names_it() {
    let db = shop::open();
    let mut faults = Vec::new();
    for call in calls::all(&db) {
        let declaration = db.text(&format!(
            "SELECT min(pg_get_function_arguments(oid)) FROM pg_proc
             WHERE pronamespace = 'loyalty'::regnamespace AND proname = '{}'",
            call.name
        ));
        for calls::Parameter { name, sql_type, .. } in &call.parameters {
            let is_optional = NULL_HAS_A_MEANING.contains(&(call.name, name.as_str()))
                || declaration.replace('"', "").contains(&format!("{name} {sql_type} DEFAULT NULL"));
            match call.with(name, &format!("NULL::{sql_type}")).trial(&db) {
                Ok(_) if is_optional => {}
                Err(e)
                    if !is_optional
                        && e.code == "22004"
                        && e.message == format!("{name} must not be NULL") => {}
                outcome => faults.push(format!("{}({name} => NULL): {outcome:?}", call.name)),
            }
        }
    }
    assert_same(&faults, &[]);
    db.error("SELECT loyalty.add_codes('mailing', '{a, NULL}')").assert("22004", "codes element 2");
}

#[test]
fn a_call_that_only_reads_takes_no_transaction_id_and_the_others_need_a_writable_transaction() {
    let db = shop::open();
    for call in calls::all(&db) {
        let read_only = db.try_run(&format!("BEGIN READ ONLY; {}", call.sql()));
        db.run("ROLLBACK");
        if call.effect == Effect::Writes {
            read_only.expect_err(call.name).assert("25006", "read-only");
        } else {
            read_only.unwrap();
            assert!(
                db.bool(&format!("{}; SELECT pg_current_xact_id_if_assigned() IS NULL", call.sql())),
                "{}",
                call.name
            );
        }
    }
}

#[test]
fn the_labels_tell_the_planner_the_truth() {
    let db = TestDb::new();
    for call in calls::all(&db) {
        let expected = match (call.effect, call.name) {
            (Effect::Pure, _) => "i|s",
            (_, "require") => "v|s",
            (_, "_now" | "_is_code_used") => "s|r",
            (_, "_is_visible") => "s|s",
            (_, "_unrecorded_lines" | "_unrecorded_discounts") => "s|u",
            _ => "v|u",
        };
        let labels = db.text(&format!(
            "SELECT DISTINCT provolatile, proparallel, proisstrict OR prosecdef OR proleakproof FROM pg_proc
             WHERE pronamespace = 'loyalty'::regnamespace AND proname = '{}'",
            call.name
        ));
        assert_eq!(labels, format!("{expected}|f"), "{}", call.name);
    }
}

#[test]
fn the_pure_functions_run_in_parallel_workers() {
    let db = shop::open();
    db.run(
        r#"CREATE TABLE inputs AS SELECT jsonb_set(shop.cart(), '{lines,1,quantity}', to_jsonb(n)) AS cart,
               '{"all": {"kind": "percent_off", "percent": 10, "ends_at": "2027-01-01"}}'::jsonb rules,
               '{"requests": [2500], "price_per_1000": 1}'::jsonb AS input FROM generate_series(1, 200) n;
           SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
           SET parallel_leader_participation = off"#,
    );
    let query = "SELECT sum((loyalty.preview_cart(cart, rules)).discount_cents),
                        sum((loyalty.process_buy_points(input) -> 'bought_ytd')::int) FROM inputs";
    assert!(db.rows(&format!("EXPLAIN {query}")).concat().contains("Partial Aggregate"));
    // A tenth of 3,600 and of n times 4,500, for each n.
    assert_eq!(db.text(query), "9117000|400000");
}

#[test]
fn a_call_that_touches_data_ends_with_a_program_that_must_exist() {
    let db = shop::open();
    for call in calls::all(&db).iter().filter(|call| call.touches_data() && call.name != "order_trigger") {
        let declaration =
            db.text(&format!("SELECT pg_get_function_arguments('loyalty.{}'::regproc)", call.name));
        assert!(declaration.ends_with("program text DEFAULT 'default'::text"), "{}", call.name);
        // These two create a program that is missing.
        if !["configure_program", "apply_definitions"].contains(&call.name) {
            call.in_program("Default")
                .trial(&db)
                .expect_err(call.name)
                .assert("42704", "program \"Default\"");
        }
    }
}

#[test]
fn repeating_a_call_changes_nothing() {
    const NOT_REPEATABLE: [&str; 6] = [
        "create_price_rule",
        "update_price_rule",
        "evaluate",
        "evaluate_batch",
        "order_trigger",
        "take_events",
    ];
    let db = shop::open();
    let mut writes = calls::with_effect(&db, Effect::Writes);
    writes.retain(|call| !NOT_REPEATABLE.contains(&call.name));
    let first = calls::transcript(&db, &writes);
    let stored = shop::exact_contents(&db, "default");
    db.set_now("2027-03-01 12:00:01Z");
    for (first, again) in first.iter().zip(calls::transcript(&db, &writes)) {
        if first.contains("replayed") {
            assert_eq!(again, first.replace(r#""replayed":false"#, r#""replayed":true"#));
        }
    }
    db.set_now(shop::NOW);
    assert_same(&shop::exact_contents(&db, "default"), &stored);
}

/// So that a program can live on one node of a cluster, and logical replication can find each row.
#[test]
fn every_table_has_a_primary_key_and_every_unique_key_has_program() {
    let db = TestDb::new();
    let without_program = db.rows(
        "SELECT c.relname FROM pg_class c JOIN pg_index i ON i.indexrelid = c.oid
         WHERE c.relnamespace = 'loyalty'::regnamespace AND i.indisunique
           AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'program')",
    );
    assert_same(&without_program, &[]);
    let without_key = db.rows(
        "SELECT relname FROM pg_class c WHERE relnamespace = 'loyalty'::regnamespace AND relkind = 'r'
           AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)",
    );
    assert_same(&without_key, &[]);
}
