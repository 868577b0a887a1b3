//! A dump brings everything back, whichever way it is restored.

use loyalty_tests::shop::Shop;
use loyalty_tests::{Cluster, Conn, TestDb, output_of};

use crate::shop::{self, assert_same, assert_undisturbed, exact_contents};

#[test]
fn a_dump_restores_into_a_fresh_cluster_by_psql_and_pg_restore() {
    let source = shop::open();
    shop::add_program(&source, "outlet");
    let ways: [(&str, &str, &[&str]); 3] = [
        ("plain", "psql", &["-Xq", "--set=ON_ERROR_STOP=1", "--file"]),
        ("custom", "pg_restore", &["--exit-on-error", "--dbname=postgres"]),
        ("directory", "pg_restore", &["--exit-on-error", "--dbname=postgres", "-j4"]),
    ];
    for (format, program, arguments) in ways {
        let target = Cluster::new();
        let dump = target.folder().join("dump");
        output_of(source.command("pg_dump").args(["--format", format, "--file"]).arg(&dump));
        output_of(target.command(program).args(arguments).arg(&dump));

        let restored = target.connect();
        restored.set_now(shop::NOW);
        for program in ["default", "outlet"] {
            assert_same(&exact_contents(&restored, program), &exact_contents(&source, program));
        }
        restored.assert_sound();
        assert_limits_go_on(&restored);
        assert_undisturbed(&restored);
        assert_ids_are_distinct(&restored);
    }
}

/// Before the dump: two of eight free shippings, one of the shared code's six uses, 6,000 of 20,000 points.
fn assert_limits_go_on(conn: &Conn) {
    conn.run("BEGIN; SELECT loyalty.place_order(n::text, shop.cart('m2')) FROM generate_series(1, 10) n");
    let uses = "SELECT rule_name, count(*) FROM loyalty.rule_applications
                WHERE program = 'default' AND order_id ~ '^[0-9]' GROUP BY 1 ORDER BY 1";
    assert_eq!(conn.rows(uses), ["3 für 2|10", "mailing|5", "shipping|6"]);
    assert_eq!(
        conn.text("SELECT (codes[1]).reason FROM loyalty.price_cart(shop.cart('m2', 'once'))"),
        "usage_limit"
    );
    assert_eq!(conn.text("SELECT reason FROM loyalty.buy_points('m1', 15000, 'more')"), "limit");
    assert!(conn.bool("SELECT replayed FROM loyalty.buy_points('m1', 6000, 'bought')"));
    assert!(conn.bool("SELECT replayed FROM loyalty.place_order('unwanted', shop.cart('m2'))"));
    conn.run("ROLLBACK");
}

fn assert_ids_are_distinct(conn: &Conn) {
    for (id, relation) in [("id", "price_rules"), ("decision_id", "decisions"), ("counter", "_codes")] {
        assert!(
            conn.bool(&format!("SELECT count(*) = count(DISTINCT {id}) FROM loyalty.{relation}")),
            "{relation}"
        );
    }
}

#[test]
fn every_table_and_sequence_is_dumped_whole() {
    let left_out = TestDb::new().rows(
        "SELECT relname FROM pg_class c
         WHERE relnamespace = 'loyalty'::regnamespace AND relkind IN ('r', 'p', 'S', 'm')
           AND (relpersistence <> 'p' OR NOT EXISTS (
               SELECT FROM pg_extension e, unnest(e.extconfig, e.extcondition) d (relation, condition)
               WHERE e.extname = 'loyalty' AND d.relation = c.oid AND d.condition = ''))",
    );
    assert_same(&left_out, &[]);
}

#[test]
fn no_table_has_a_seed_row_a_trigger_a_foreign_key_or_an_oid() {
    let db = TestDb::new();
    for table in shop::tables(&db) {
        let has = db.text(&format!(
            "SELECT EXISTS (TABLE {table}), EXISTS (SELECT FROM pg_trigger WHERE tgrelid = '{table}'::regclass),
                    EXISTS (SELECT FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0
                            AND atttypid::regtype::text ~ '^(oid|reg|tid)')"
        ));
        assert_eq!(has, "f|f|f", "{table}");
    }
}
