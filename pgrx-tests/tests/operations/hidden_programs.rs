//! The rows of a program that a caller may not use reach nothing of that caller's.

use loyalty_tests::shop::Shop;
use loyalty_tests::{Conn, TestDb};

use crate::shop;

/// A function that fails on any row, at the least cost; operators that the planner tries on statistics; and a cast.
const SNOOPS: &str = "
    CREATE FUNCTION pg_temp.peek(anyelement) RETURNS boolean LANGUAGE plpgsql COST 1e-30
    AS $$ BEGIN RAISE 'saw %', $1; END $$;
    CREATE FUNCTION pg_temp.compare(anyelement, anyelement) RETURNS boolean LANGUAGE plpgsql IMMUTABLE
    AS $$ BEGIN RAISE 'saw % and %', $1, $2; END $$;
    CREATE OPERATOR pg_temp.=== (FUNCTION = pg_temp.compare, LEFTARG = anyelement, RIGHTARG = anyelement,
                                 RESTRICT = eqsel, JOIN = eqjoinsel);
    CREATE DOMAIN pg_temp.checked AS text CHECK (pg_temp.peek(VALUE))";

/// The shop, with every program closed to all but a role that nobody has.
fn closed_shop() -> TestDb {
    let db = shop::open();
    shop::add_program(&db, "outlet");
    let staff = db.create_role(&[]);
    for program in ["default", "outlet"] {
        db.call(&format!(r#"configure_program('{{"roles": ["{staff}"]}}', '{program}')"#));
    }
    db.run("ANALYZE");
    db
}

/// Each column of a view, with a value that it has, as SQL.
fn columns_with_values(db: &Conn, view: &str) -> Vec<(String, String)> {
    let columns = db.rows(&format!(
        "SELECT quote_ident(attname), format_type(atttypid, atttypmod) FROM pg_attribute
         WHERE attrelid = 'loyalty.{view}'::regclass AND attnum > 0"
    ));
    let with_value = |row: &String| {
        let (column, sql_type) = row.split_once('|').unwrap();
        let value = db.text(&format!("SELECT quote_nullable(max({column}::text)) FROM loyalty.{view}"));
        (column.to_owned(), format!("{value}::{sql_type}"))
    };
    columns.iter().map(with_value).collect()
}

#[test]
fn no_function_operator_or_cast_meets_any_column_of_a_hidden_row() {
    let db = closed_shop();
    let outsider = db.connect_as(&["loyalty_admin"]);
    outsider.run(SNOOPS);
    for view in shop::views(&db) {
        for (column, value) in columns_with_values(&db, &view) {
            let conditions = [
                format!("pg_temp.peek(v.{column})"),
                format!("v.{column} OPERATOR(pg_temp.===) {value}"),
                format!("v.{column}::text::pg_temp.checked IS NULL"),
                format!("(v.{column}::text || 'x')::int = 1"),
            ];
            let mut queries = Vec::from_iter(conditions.iter().flat_map(|condition| {
                [
                    format!("SELECT FROM loyalty.{view} v WHERE {condition}"),
                    format!("SELECT WHERE EXISTS (SELECT FROM pg_am LEFT JOIN loyalty.{view} v ON {condition} WHERE v.program > '')"),
                ]
            }));
            queries.push(format!(
                "SELECT FROM loyalty.{view} a JOIN loyalty.{view} b ON a.{column} OPERATOR(pg_temp.===) b.{column}"
            ));
            // When operators cost nothing, every condition is as cheap as the view's own.
            for costs in ["RESET cpu_operator_cost", "SET cpu_operator_cost = 0"] {
                assert_eq!(outsider.rows(&format!("{costs}; {}", queries.join(" UNION ALL "))), [""; 0]);
            }
        }
    }
}

#[test]
fn the_views_answer_alike_without_row_security_and_in_parallel_workers() {
    let db = closed_shop();
    db.call(r#"configure_program('{"roles": null}')"#);
    let reporter = db.connect_as(&["loyalty_report"]);
    let count = "SELECT program, count(*) FROM loyalty.orders GROUP BY 1";
    let expected =
        db.rows("SELECT program, count(*) FROM loyalty.orders WHERE program = 'default' GROUP BY 1");
    assert_eq!(reporter.rows(count), expected);
    reporter.run(
        "SET row_security = off;
         SELECT set_config(name, 'on', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query')",
    );
    let plan = reporter.rows(&format!("EXPLAIN {count}")).join("\n");
    assert!(plan.contains("Gather"), "{plan}");
    assert_eq!(reporter.rows(count), expected);
}

#[test]
fn a_role_with_no_right_of_ours_reads_through_a_users_own_view_and_sees_only_open_programs() {
    let db = closed_shop();
    db.call(r#"configure_program('{"roles": null}')"#);
    db.run("CREATE VIEW sales AS SELECT program FROM loyalty.orders; GRANT SELECT ON sales TO PUBLIC");
    assert_eq!(db.connect_as(&[]).rows("SELECT DISTINCT program FROM sales"), ["default"]);
}

#[test]
fn whether_a_code_is_used_is_told_only_for_an_open_program() {
    let db = closed_shop();
    db.call(r#"configure_program('{"roles": null}')"#);
    let outsider = db.connect_as(&[]);
    for (program, expected) in [("default", true), ("outlet", false)] {
        let counter =
            db.int(&format!("SELECT min(counter) FROM loyalty._used_codes WHERE program = '{program}'"));
        assert_eq!(outsider.bool(&format!("SELECT loyalty._is_code_used({counter}, '{program}')")), expected);
    }
}

#[test]
fn a_member_of_pg_read_all_data_dumps_hidden_programs_too() {
    let db = closed_shop();
    let role = db.create_role(&["pg_read_all_data"]);
    let dump_by = |role: &str| {
        let dump = loyalty_tests::output_of(db.command("pg_dump").args(["--data-only", "--username", role]));
        Vec::from_iter(dump.lines().filter(|line| line.contains('\t')).map(String::from))
    };
    let rows = dump_by(&role);
    assert!(rows.iter().any(|row| row.starts_with("outlet\t")));
    assert_eq!(rows, dump_by("postgres"));
}
