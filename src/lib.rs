//! Loyalty points, cart discounts and explained eligibility inside a PostgreSQL transaction.
//!
//! `checkout` uses the areas `points`, `pricing` and `eligibility`. They use `program` and `pg`, never each other.

mod checkout;
mod document;
mod eligibility;
mod error;
mod money;
mod pg;
mod points;
mod program;
mod time;

pgrx::pg_module_magic!();

// The install script: these files, in this order.
pgrx::extension_sql_file!("../sql/prepare.sql", name = "prepare", bootstrap);
pgrx::extension_sql_file!("../sql/program.sql", name = "program");
pgrx::extension_sql_file!("../sql/points_tables.sql", name = "points_tables", requires = ["program"]);
pgrx::extension_sql_file!("../sql/points_views.sql", name = "points_views", requires = ["points_tables"]);
pgrx::extension_sql_file!("../sql/points_faults.sql", name = "points_faults", requires = ["points_views"]);
pgrx::extension_sql_file!("../sql/points_functions.sql", name = "points", requires = ["points_faults"]);
pgrx::extension_sql_file!(
    "../sql/eligibility_tables.sql",
    name = "eligibility_tables",
    requires = ["program"]
);
pgrx::extension_sql_file!(
    "../sql/eligibility_functions.sql",
    name = "eligibility_functions",
    requires = ["eligibility_tables"]
);
pgrx::extension_sql_file!(
    "../sql/eligibility_views.sql",
    name = "eligibility_views",
    requires = ["eligibility_functions"]
);
pgrx::extension_sql_file!("../sql/seal.sql", name = "seal", finalize);

#[pgrx::pg_guard]
pub extern "C-unwind" fn _PG_init() {
    pg::init();
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2027);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
