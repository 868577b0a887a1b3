//! `distribute`, on a database that is already full.

use std::sync::LazyLock;

use loyalty_tests::{Citus, Cluster, Conn};

use crate::calls::{self, transcript};
use crate::shop::{self, assert_same, contents, exact_contents};

const PROGRAMS: [&str; 2] = ["default", "outlet"];

/// What every call answers on a server without Citus, and the views afterwards.
static ON_ONE_SERVER: LazyLock<(Vec<String>, Vec<String>)> = LazyLock::new(|| {
    let server = shop::on_its_own_server();
    let conn = server.connect();
    (transcript(&conn, &calls::all(&conn)), contents(&conn, "default"))
});

/// A coordinator that has been the only server so far, with rows of two programs in every table.
fn full_database() -> (Citus, Conn) {
    let citus = Citus::new();
    let conn = citus.coordinator.connect();
    shop::furnish(&conn);
    shop::add_program(&conn, "outlet");
    (citus, conn)
}

fn views(conn: &Conn) -> Vec<String> {
    PROGRAMS.iter().flat_map(|program| exact_contents(conn, program)).collect()
}

/// All that Citus has recorded of tables, shards and other objects.
fn layout(conn: &Conn) -> Vec<String> {
    ["pg_dist_partition", "pg_dist_shard", "pg_dist_placement", "pg_dist_object"]
        .iter()
        .flat_map(|catalog| conn.rows(&format!("SELECT entry::text FROM {catalog} entry ORDER BY 1")))
        .collect()
}

#[track_caller]
fn assert_answers_as_one_server(conn: &Conn) {
    conn.set_now(shop::NOW);
    assert_same(&transcript(conn, &calls::all(conn)), &ON_ONE_SERVER.0);
    assert_same(&contents(conn, "default"), &ON_ONE_SERVER.1);
}

/// Only the coordinator has the table with the trigger, so the worker gets one of its own first.
#[track_caller]
fn assert_answers_on_worker(coordinator: &Conn, worker: &Cluster) {
    let conn = worker.connect();
    conn.run(r#"CREATE TABLE shop."default" (id text PRIMARY KEY, cart jsonb, total bigint)"#);
    conn.run(
        &coordinator.text(
            r#"SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = 'shop."default"'::regclass"#,
        ),
    );
    assert_answers_as_one_server(&conn);
}

#[test]
fn a_full_database_keeps_every_row_and_a_second_call_changes_nothing() {
    let (_citus, conn) = full_database();
    let tables = shop::tables(&conn);
    let row_counts = |conn: &Conn| {
        Vec::from_iter(
            tables.iter().map(|table| conn.text(&format!("SELECT '{table}', count(*) FROM {table}"))),
        )
    };
    let (counts_before, views_before) = (row_counts(&conn), views(&conn));
    conn.run("SELECT loyalty.distribute()");
    let by_program = conn.rows(
        "SELECT logicalrelid::text FROM pg_dist_partition
         WHERE column_to_column_name(logicalrelid, partkey) = 'program' AND colocationid =
               (SELECT colocationid FROM pg_dist_partition WHERE logicalrelid = 'loyalty._orders'::regclass)
         ORDER BY 1",
    );
    assert_eq!(by_program, tables);
    let first_layout = layout(&conn);

    conn.run("SELECT loyalty.distribute()");
    assert_same(&layout(&conn), &first_layout);
    assert_same(&row_counts(&conn), &counts_before);
    assert_same(&views(&conn), &views_before);
    assert_answers_as_one_server(&conn);
}

#[test]
fn every_function_answers_on_the_programs_own_worker() {
    let (citus, conn) = full_database();
    conn.run("SELECT loyalty.distribute()");
    assert_answers_on_worker(&conn, citus.home_and_other(&conn, "default")[0]);
}

#[test]
fn every_function_answers_on_another_worker() {
    let (citus, conn) = full_database();
    conn.run("SELECT loyalty.distribute()");
    assert_answers_on_worker(&conn, citus.home_and_other(&conn, "default")[1]);
}

#[test]
fn a_call_that_is_refused_or_rolled_back_distributes_nothing() {
    let citus = Citus::new();
    let conn = citus.coordinator.connect();
    conn.run(
        "CREATE ROLE manager LOGIN IN ROLE loyalty_admin;
         CREATE TABLE undistributed (shop text);
         CREATE TABLE by_number (shop bigint);
         SELECT create_distributed_table('by_number', 'shop')",
    );
    let before = layout(&conn);
    let call = "SELECT loyalty.distribute()";
    assert_eq!(citus.coordinator.login("postgres", "manager").error(call).code, "42501");
    citus.workers[0].connect().error(call).assert("0A000", "coordinator");
    for table in ["undistributed", "by_number"] {
        conn.error(&format!("SELECT loyalty.distribute('{table}')")).assert("22023", table);
    }
    conn.run("ALTER TABLE loyalty._orders ADD COLUMN remark text");
    conn.error(call).assert("0A000", "loyalty._orders has or had a column");
    conn.run("ALTER TABLE loyalty._orders DROP COLUMN remark");
    conn.run(&format!("BEGIN; {call}; ROLLBACK"));
    assert_same(&layout(&conn), &before);
    assert_eq!(conn.rows("SELECT * FROM loyalty.verify()"), [""; 0]);
}
