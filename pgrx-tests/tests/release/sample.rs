//! A small shop that uses every feature, and the questions that a copy of it must answer as it does.

use std::path::Path;

use loyalty_tests::release::CLOCK;
use loyalty_tests::{Cluster, Conn, output_of};

use crate::markdown::Page;
use crate::surface::names_of;
use crate::{beside_the_tests, read};

#[test]
fn the_sample_uses_every_table_and_function() {
    let cluster = shop();
    let conn = cluster.connect();
    let mut tables = conn.rows(
        "SELECT oid::regclass FROM pg_class WHERE relnamespace = 'loyalty'::regnamespace AND relkind = 'r'",
    );
    tables.retain(|table| conn.int(&format!("SELECT count(*) FROM {table}")) == 0);
    assert!(tables.is_empty(), "sample.sql leaves these empty: {tables:#?}");

    let sql = read(&beside_the_tests("sample.sql")) + &read(&beside_the_tests("questions.sql"));
    let mut functions = names_of(&conn, "function");
    // `distribute` needs Citus.
    functions.retain(|name| name != "distribute" && !sql.contains(&format!("loyalty.{name}(")));
    assert!(functions.is_empty(), "neither sample.sql nor questions.sql calls {functions:#?}");
}

#[test]
fn the_sample_has_every_kind_of_entry_rule_and_hold() {
    let cluster = shop();
    let conn = cluster.connect();
    conn.set_now(CLOCK);
    for (page, header, view) in [("points", "ledger.kind", "ledger"), ("pricing", "kind", "price_rules")] {
        let used = conn.rows(&format!("SELECT kind FROM loyalty.{view}"));
        let mut kinds = Page::read(Path::new(&format!("docs/reference/{page}.md"))).names_under(header);
        assert!(!kinds.is_empty(), "{page}.md has no table of {header}");
        kinds.retain(|kind| !used.contains(kind));
        assert!(kinds.is_empty(), "sample.sql leaves {view} without {kinds:?}");
    }
    let statuses = conn.rows("SELECT DISTINCT status FROM loyalty.holds ORDER BY 1");
    assert_eq!(statuses, ["captured", "expired", "held", "released"]);
}

/// A new server whose database `postgres` holds the sample.
pub fn shop() -> Cluster {
    let cluster = Cluster::new();
    run_script(&cluster, &read(&beside_the_tests("sample.sql")));
    cluster
}

pub fn run_script(cluster: &Cluster, script: &str) {
    let path = cluster.folder().join("script.sql");
    std::fs::write(&path, script).unwrap();
    output_of(cluster.command("psql").args(["-Xq", "--set=ON_ERROR_STOP=1", "--file"]).arg(path));
}

/// Every view, then the statements of `questions.sql`. Each names its columns, since later versions may add more.
pub fn questions(conn: &Conn) -> Vec<String> {
    let views = names_of(conn, "view").into_iter().map(|view| format!("SELECT * FROM loyalty.{view}"));
    let script = read(&beside_the_tests("questions.sql"));
    let statements = script.lines().filter(|line| line.starts_with("SELECT")).map(str::to_owned);
    let name_the_columns = |question: String| {
        let statement = conn.client().prepare(&question).unwrap_or_else(|e| panic!("{question}: {e:?}"));
        let columns: Vec<_> = statement.columns().iter().map(|column| column.name()).collect();
        question.replacen("SELECT * ", &format!("SELECT {} ", columns.join(", ")), 1)
    };
    views.chain(statements).map(name_the_columns).collect()
}
