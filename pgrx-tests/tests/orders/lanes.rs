//! Orders and the rows of their lanes, which another backend may have written, or given a limit, meanwhile.

use std::collections::HashMap;

use loyalty_tests::shop::{Shop, With, cart, fixed_off, placing};
use loyalty_tests::{Conn, Isolation, TestDb, Value, json, unique_name};

use crate::{REDUCED, shop_with, use_up, usual_cart};

const OWN_LANES: &str = "SELECT objid FROM pg_locks WHERE objsubid = 19545 AND pid = pg_backend_pid()";
/// How many transaction ids the open transaction has written with. A subtransaction's id comes after its parent's.
const WRITERS: &str = "SELECT count(*) FROM (
    SELECT xmin::text FROM loyalty._counters WHERE age(xmin) <= 0 UNION
    SELECT xmin::text FROM loyalty._members WHERE age(xmin) <= 0 UNION
    SELECT xmin::text FROM loyalty._orders WHERE age(xmin) <= 0) writers";
const SNAPSHOT_LEVELS: [Isolation; 2] = [Isolation::RepeatableRead, Isolation::Serializable];

/// Among 65 connections, two must start at the same of the 64 lanes.
fn pair_with_one_home<'a>(db: &TestDb, conns: &'a [Conn]) -> (&'a Conn, &'a Conn) {
    let code = unique_name("probe");
    db.create_rule(&code, &fixed_off(1).with("code", code.as_str()));
    let mut by_lane = HashMap::new();
    let pair = conns.iter().find_map(|conn| {
        conn.run(&format!("BEGIN; {}", placing("probe", &usual_cart().with("codes", json!([code])))));
        let lane = conn.int(OWN_LANES);
        conn.run("ROLLBACK");
        Some((by_lane.insert(lane, conn)?, conn))
    });
    pair.unwrap()
}

#[test]
fn backends_that_start_at_the_same_row_both_commit() {
    let db = TestDb::watched();
    let conns = db.connections(65);
    for isolation in SNAPSHOT_LEVELS {
        for (limits, code_limit) in [
            (json!({}), "NULL"),
            (json!({"usage_limit": 10_000}), "NULL"),
            (json!({"budget_cents": 10_000_000}), "10000"),
            (json!({}), "4"),
        ] {
            let (late, early) = pair_with_one_home(&db, &conns);
            let name = unique_name("rule");
            let mut rule = fixed_off(500).with("requires_code", true);
            rule.as_object_mut().unwrap().extend(limits.as_object().unwrap().clone());
            db.create_rule(&name, &rule);
            db.call(&format!("add_codes('{name}', '{{{name}}}', {code_limit})"));
            let order: Value = usual_cart().with("codes", json!([name]));

            late.begin(isolation);
            late.take_snapshot();
            assert_eq!(early.place(&unique_name("order"), &order), REDUCED);
            assert_eq!(late.place(&unique_name("order"), &order), REDUCED, "{rule}, {isolation}");
            assert_eq!(late.rows(OWN_LANES).len(), 1);
            if (&limits, code_limit) == (&json!({}), "NULL") {
                assert_eq!(late.int(WRITERS), 1, "{isolation}");
            }
            late.run("COMMIT");
            assert_eq!(db.uses(&name), 2);
        }
    }
    db.assert_sound();
}

#[test]
fn an_older_snapshot_gets_the_uses_that_are_left_and_no_more() {
    for isolation in SNAPSHOT_LEVELS {
        let db = shop_with("usage_limit", 5);
        let late = db.connect();
        late.begin(isolation);
        late.take_snapshot();
        assert_eq!(use_up(&db, &usual_cart()), 5);
        late.error(&placing("late", &usual_cart())).assert("40001", "could not serialize");
        late.run("ROLLBACK");
        assert_eq!(db.uses("r"), 5);
    }

    let db = shop_with("usage_limit", 5);
    let late = db.connect();
    late.begin(Isolation::RepeatableRead);
    late.take_snapshot();
    assert_eq!(["a", "b", "c"].map(|id| db.place(id, &usual_cart())), [REDUCED; 3]);
    assert_eq!(["d", "e"].map(|id| late.place(id, &usual_cart())), [REDUCED; 2]);
    late.run("SAVEPOINT s");
    late.error(&placing("f", &usual_cart())).assert("40001", "could not serialize");
    late.run("ROLLBACK TO s; COMMIT");
    assert_eq!(db.uses("r"), 5);
    db.assert_sound();
}

#[test]
fn an_order_that_meets_no_limit_takes_one_transaction_id() {
    let db = shop_with("requires_code", true);
    db.create_rule("other", &fixed_off(1));
    db.call("add_codes('r', '{A}', NULL)");
    let order = usual_cart().with("member", "m").with("codes", json!(["A"]));
    for isolation in Isolation::ALL {
        // The first order of a connection makes its plans, and may make its lane's rows.
        let conn = db.connect();
        for _ in 0..2 {
            conn.begin(isolation);
            conn.run("SELECT pg_current_xact_id()");
            assert_eq!(conn.place(&unique_name("order"), &order), REDUCED - 1);
            assert_eq!(conn.int(WRITERS), 1, "{isolation}");
            conn.run("COMMIT");
        }
    }
    assert_eq!((db.uses("r"), db.uses("other")), (6, 6));
}

#[test]
fn an_order_that_a_new_limit_stops_halfway_counts_its_other_rules_once() {
    let db = TestDb::new();
    for name in ["before", "limited", "after"] {
        db.create_rule(name, &fixed_off(100));
    }
    let (buyer, order) = (db.connect(), cart(&[(1, 1000)]));
    assert_eq!(buyer.place("first", &order), 700);
    db.run("BEGIN");
    db.update_rule("limited", json!({"usage_limit": 1}));
    assert_eq!(db.blocks(&buyer, &placing("second", &order), "COMMIT").unwrap(), ["800"]);
    assert_eq!(["before", "limited", "after"].map(|name| db.uses(name)), [2, 1, 2]);
    db.assert_sound();
}
