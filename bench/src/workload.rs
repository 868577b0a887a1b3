//! The standard rules and carts, loaded into both the extension and the PL/pgSQL baseline.

use loyalty_tests::{Conn, TestDb, repo_path};

use crate::measure::time;
use crate::report::Figure;
use crate::server::settle;

/// `workload.carts` has the ids from 1 to this.
pub const CARTS: usize = 20_000;

/// The site-wide rule that every cart meets.
pub const SITE_WIDE_RULE: &str = "rule-000001";

#[derive(Clone, Copy)]
pub enum Engine {
    Loyalty,
    Baseline,
}

impl Engine {
    pub const BOTH: [Self; 2] = [Self::Loyalty, Self::Baseline];

    pub fn schema(self) -> &'static str {
        match self {
            Self::Loyalty => "loyalty",
            Self::Baseline => "baseline",
        }
    }
}

/// A database with the extension and the schema `baseline`, both empty.
pub fn with_baseline() -> TestDb {
    let db = TestDb::new();
    db.psql(&[&file_option("baseline.sql")]);
    // A checkout is one call in one backend, so neither side may spread a batch of them over workers.
    db.run(&format!("ALTER DATABASE {} SET max_parallel_workers_per_gather = 0", db.name()));
    db.run("SET max_parallel_workers_per_gather = 0");
    db
}

/// That database with `workload.carts`, and with the same `rules` rules on both sides.
pub fn standard(rules: usize) -> TestDb {
    let db = with_baseline();
    db.psql(&[
        &format!("--set=rules={rules}"),
        &format!("--set=carts={CARTS}"),
        &file_option("workload.sql"),
    ]);
    db.run(
        "SELECT count(loyalty.create_price_rule(name, definition))
         FROM (SELECT * FROM workload.rules ORDER BY id) r",
    );
    settle(&db);
    db
}

/// Prices every `cart` of `source`, a FROM item, and reads each result.
pub fn price_all(engine: Engine, source: &str) -> String {
    // OFFSET 0 keeps the planner from calling the function once for each field that is read.
    format!(
        "SELECT sum((priced).discount_cents), sum(cardinality((priced).applications))
         FROM (SELECT {}.price_cart(cart) AS priced FROM {source} OFFSET 0) carts",
        engine.schema()
    )
}

/// The time to price one cart, over a quarter of `table`'s that moves on with each round.
pub fn time_per_cart(conn: &Conn, engine: Engine, table: &str, round: usize) -> Figure {
    const BATCH: usize = CARTS / 4;
    let skipped = round * BATCH % CARTS;
    let batch = format!("{table} WHERE id > {skipped} AND id <= {}", skipped + BATCH);
    time(conn, &price_all(engine, &batch)).per(BATCH)
}

/// Both sides give every `cart` of `table` the same discounts, rule by rule and line by line.
pub fn assert_same_discounts(conn: &Conn, table: &str) {
    let (differing, discounted) = (
        "count(*) FILTER (WHERE ours.discount_cents <> theirs.discount_cents
           OR ARRAY(SELECT (discount_amount, line_discounts)::text FROM unnest(ours.applications))
           <> ARRAY(SELECT (discount_amount, line_cents)::text FROM unnest(theirs.applications)))",
        "bool_and(ours.discount_cents > 0)",
    );
    let found = conn.text(&format!(
        "SELECT {differing}, {discounted}
         FROM {table}, loyalty.price_cart(cart) ours, baseline.price_cart(cart) theirs"
    ));
    assert_eq!(found, "0|t", "carts of {table} that differ from the baseline's | whether all are discounted");
}

/// The option by which psql runs a file of this folder.
pub fn file_option(name: &str) -> String {
    format!("--file={}", repo_path("bench").join(name).display())
}
