//! A call that is stopped part of the way leaves nothing wrong, in the tables or in its connection.

use std::thread;

use loyalty_tests::shop::Shop;
use loyalty_tests::{Conn, SqlError, TestDb, unique_name, wait_until};

use crate::calls::{self, Call, Effect};
use crate::shop::{self, UNDISTURBED, assert_same, assert_undisturbed, contents};

/// All that a call changes in its session while it runs.
const SESSION: &str = "SELECT current_user, (SELECT count(*) FROM pg_cursors),
    (SELECT string_agg(current_setting(name), ';') FROM unnest('{search_path, TimeZone, IntervalStyle, row_security,
        client_min_messages, transaction_read_only, enable_seqscan, jit, statement_timeout, lock_timeout}'::text[]) name)";

/// Runs `work` after a savepoint and under `setting`, then undoes it and sees that the session is as it was.
fn undone<T>(conn: &Conn, setting: &str, work: impl FnOnce() -> Result<T, SqlError>) -> Result<T, SqlError> {
    let before = conn.text(&format!("BEGIN; SAVEPOINT attempt; {SESSION}"));
    let result = conn.try_run(&format!("SET LOCAL {setting}")).and_then(|()| work());
    // A short statement_timeout can stop this too.
    wait_until("the savepoint is restored", || conn.try_run("ROLLBACK TO attempt").is_ok());
    assert_eq!(conn.text(SESSION), before);
    conn.run("ROLLBACK");
    result
}

/// Runs `sql`, and calls the server's function `signal` on its backend once `is_ready` holds of its activity.
fn signalled(db: &TestDb, conn: &Conn, sql: &str, is_ready: &str, signal: &str) -> Result<(), SqlError> {
    let send =
        format!("SELECT {signal}(pid) FROM pg_stat_activity WHERE pid = {} AND {is_ready}", conn.pid());
    thread::scope(|scope| {
        let running = scope.spawn(|| conn.try_run(sql));
        wait_until("the call can be signalled", || running.is_finished() || !db.rows(&send).is_empty());
        running.join().unwrap()
    })
}

/// A locked table stops each call at the first point where it needs that table.
#[test]
fn a_lock_timeout_a_statement_timeout_or_a_cancel_at_each_table_of_each_call() {
    let db = shop::open();
    let (conn, locker, calls) = (db.connect(), db.connect(), calls::all(&db));
    let mut stopped = Vec::new();
    for table in shop::tables(&db).iter().map(String::as_str).chain(["shop.contacts", "shop.addresses"]) {
        locker.run(&format!("BEGIN; LOCK {table}"));
        for call in calls.iter().filter(|call| call.touches_data()) {
            let sql = call.sql();
            let Err(error) = undone(&conn, "lock_timeout = 1", || conn.try_run(&sql)) else { continue };
            error.assert("55P03", "lock timeout");
            let is_blocked = format!("{} = ANY (pg_blocking_pids(pid))", locker.pid());
            let cancel = || signalled(&db, &conn, &sql, &is_blocked, "pg_cancel_backend");
            // So short a timeout also strikes at a passing lock of somebody else's, such as autovacuum's.
            let Err(cancelled) = undone(&conn, "lock_timeout = '2min'", cancel) else { continue };
            cancelled.assert("57014", "user request");
            let timed_out = undone(&conn, "statement_timeout = 5", || conn.try_run(&sql));
            timed_out.expect_err(call.name).assert("57014", "statement timeout");
            stopped.push(call.name);
        }
        locker.run("ROLLBACK");
    }
    for call in calls.iter().filter(|call| call.touches_data()) {
        assert!(stopped.contains(&call.name), "{} was never stopped", call.name);
    }
    assert_undisturbed(&conn);
}

/// Each call is made on a new connection, so that the timeouts also fall while it fills its caches.
#[test]
fn a_statement_timeout_at_any_moment_of_each_call() {
    let db = shop::open();
    let mut timeouts = 0;
    for (call, expected) in calls::all(&db).iter().zip(&UNDISTURBED.0) {
        let conn = db.connect();
        let mut milliseconds = 1;
        while let Err(error) =
            undone(&conn, &format!("statement_timeout = {milliseconds}"), || call.answer(&conn))
        {
            error.assert("57014", "canceling statement");
            (milliseconds, timeouts) = (milliseconds + 1 + milliseconds / 4, timeouts + 1);
        }
        assert_eq!(&call.answer(&conn).unwrap(), expected);
    }
    assert!(timeouts > 0);
    assert_same(&contents(&db, "default"), &UNDISTURBED.1);
}

/// Calls that would work for minutes or for ever, and wait for no lock.
fn endless_calls(db: &TestDb) -> Vec<&'static str> {
    db.run(
        r#"CREATE TABLE shop.large AS SELECT
               (SELECT jsonb_build_object('lines', jsonb_agg(jsonb_build_object(
                    'sku', n, 'quantity', 1000, 'unit_price_cents', 100000 + n))) FROM generate_series(1, 10000) n) cart,
               (SELECT jsonb_object_agg(n, '{"kind": "percent_off", "percent": 0.01, "group": "all"}'::jsonb)
                FROM generate_series(1, 3000) n) rules;
           SELECT loyalty.configure_program('{}', 'large');
           SELECT loyalty.place_order('large', cart, program => 'large') FROM shop.large;
           SELECT loyalty.create_price_rule(key, value, 'large') FROM shop.large, jsonb_each(rules);
           CREATE VIEW shop.crowd AS SELECT generate_series(1, 1e15::bigint) AS id;
           GRANT SELECT ON shop.crowd TO loyalty_reader;
           SELECT loyalty.define_subject('one', 'shop.crowd');
           SELECT loyalty.define_eligibility('any', 'one', 'id > 0');
           SELECT loyalty.bind_eligibility('crowd', 'any');
           CREATE FUNCTION shop.never(ids text[]) RETURNS TABLE (id text, facts jsonb) LANGUAGE plpgsql
           AS 'BEGIN LOOP END LOOP; END';
           SELECT loyalty.define_provider('slow', 'shop.never(text[])', '{"fields": {"n": "integer"}, "timeout_ms": 600000}')"#,
    );
    vec![
        "SELECT loyalty.preview_cart(cart, rules) FROM shop.large",
        "SELECT loyalty.price_cart(cart, program => 'large') FROM shop.large",
        "SELECT loyalty.explain_cart(cart, program => 'large') FROM shop.large",
        "SELECT loyalty.place_order('larger', cart, program => 'large') FROM shop.large",
        "SELECT loyalty.backtest(rules, '-infinity', 'infinity', 'large') FROM shop.large",
        "SELECT loyalty.generate_codes('mailing', 10000000, 'many')",
        "SELECT loyalty.add_codes('mailing', array_agg(n::text), 2) FROM generate_series(1, 200000) n",
        "SELECT loyalty.population('crowd')",
        "SELECT loyalty.evaluate('crowd', '1')",
        "SELECT loyalty.try_eligibility('contact', 'slow.n > 0', 'm1')",
    ]
}

#[test]
fn a_long_call_yields_to_a_timeout_a_cancel_and_the_end_of_its_backend() {
    const IS_UNDER_WAY: &str = "state = 'active' AND clock_timestamp() > query_start + '250 ms'";
    let db = shop::open();
    let (conn, endless) = (db.connect(), endless_calls(&db));
    let before = shop::exact_contents(&db, "default");
    for sql in endless {
        undone(&conn, "statement_timeout = 250", || conn.try_run(sql))
            .expect_err(sql)
            .assert("57014", "timeout");
        let cancel = || signalled(&db, &conn, sql, IS_UNDER_WAY, "pg_cancel_backend");
        undone(&conn, "statement_timeout = 0", cancel).expect_err(sql).assert("57014", "user request");

        // Had it crashed on its way out, the server would have ended every other connection too.
        let doomed = db.connect();
        let error = signalled(&db, &doomed, sql, IS_UNDER_WAY, "pg_terminate_backend").expect_err(sql);
        assert!(error.code == "57P01" || error.is_connection_failure(), "{error}");
        let is_gone =
            format!("SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = {})", doomed.pid());
        wait_until("the backend has gone", || db.bool(&is_gone));
    }
    assert_same(&shop::exact_contents(&conn, "default"), &before);
    assert_eq!(conn.int("SELECT count(*) FROM loyalty.orders WHERE program = 'large'"), 1);
    assert_eq!(conn.int("SELECT total_cents FROM loyalty.place_order('small', shop.cart())"), 10_060);
    conn.assert_sound();
}

/// After `call`, a quote and a decision put what it wrote into the connection's caches.
fn in_exception_block(call: &Call) -> String {
    format!(
        "DO $block$ BEGIN
             EXECUTE $call$ {} $call$;
             PERFORM loyalty.price_cart(shop.cart()), loyalty.evaluate('club', 'm1', consistency => 'display');
             RAISE 'undo' USING ERRCODE = 'LY000';
         EXCEPTION WHEN SQLSTATE 'LY000' THEN END $block$",
        call.sql()
    )
}

#[test]
fn an_exception_block_undoes_each_writing_call_and_the_transaction_goes_on() {
    let db = shop::open();
    let calls = calls::all(&db);
    let before = db.text(&format!("BEGIN; {SESSION}"));
    for (call, expected) in calls.iter().zip(&UNDISTURBED.0) {
        if call.effect == Effect::Writes {
            db.run(&in_exception_block(call));
        }
        assert_eq!(&call.answer(&db).unwrap(), expected);
        assert_eq!(db.text(SESSION), before, "{}", call.name);
    }
    db.run("COMMIT");
    assert_same(&contents(&db, "default"), &UNDISTURBED.1);
    assert_same(&db.take_notices(), &[]);
}

#[test]
fn a_caught_error_of_our_own_leaves_nothing_of_its_call() {
    let db = shop::open();
    for failing in [
        "place_order('x', shop.cart(), expected_total_cents => 1)",
        r#"place_order('x', shop.cart() || '{"redeem_points": 9000}')"#,
        r#"refund_order('kept', 'x', '[{"line_id": "a", "quantity": 4}]')"#,
        r#"create_price_rule('x', '{"kind": "free_shipping", "code": "shared"}')"#,
        r#"update_price_rule('shipping', '{"usage_limit": 1, "code": "shared"}')"#,
        "buy_points('m1', 1000, 'bought')",
    ] {
        db.run(&format!(
            "BEGIN; DO $$ BEGIN PERFORM loyalty.{failing}; RAISE 'it did not fail';
                    EXCEPTION WHEN integrity_constraint_violation THEN END $$"
        ));
        assert_eq!(db.int("SELECT total_cents FROM loyalty.price_cart(shop.cart())"), 10_060);
        db.run("COMMIT");
    }
    assert_undisturbed(&db);
}

#[test]
fn each_call_can_be_prepared_and_then_rolled_back_or_committed_by_another_connection() {
    let db = shop::open();
    let (coordinator, name) = (db.connect(), unique_name("prepared"));
    for (call, expected) in calls::all(&db).iter().zip(&UNDISTURBED.0) {
        for end in ["ROLLBACK", "COMMIT"] {
            db.run("BEGIN");
            assert_eq!(&call.answer(&db).unwrap(), expected);
            db.run(&format!("SELECT loyalty.price_cart(shop.cart()); PREPARE TRANSACTION '{name}'"));
            let quote = "SELECT loyalty.price_cart(shop.cart())";
            assert_eq!(db.text(quote), coordinator.text(quote), "{}", call.name);
            coordinator.run(&format!("{end} PREPARED '{name}'"));
        }
    }
    assert_same(&contents(&db, "default"), &UNDISTURBED.1);
}

#[test]
fn an_order_does_not_wait_for_one_that_its_own_connection_has_prepared() {
    let db = shop::open();
    let name = unique_name("prepared");
    db.run(&format!(
        "BEGIN; SELECT loyalty.place_order('first', shop.cart('m1')); PREPARE TRANSACTION '{name}'"
    ));
    let second =
        db.try_run("SET lock_timeout = '10s'; SELECT loyalty.place_order('second', shop.cart('m2'))");
    db.run(&format!("COMMIT PREPARED '{name}'"));
    second.unwrap();
    assert_eq!(db.int("SELECT usage_count FROM loyalty.price_rules WHERE name = 'shipping'"), 4);
    db.assert_sound();
}
