//! Loyalty points, cart discounts and explained eligibility inside a PostgreSQL transaction.
//!
//! `checkout` uses the areas `points`, `pricing` and `eligibility`. They use `counters`, `program` and `pg`,
//! never each other.

mod audit;
mod checkout;
mod counters;
mod document;
mod eligibility;
mod error;
mod events;
mod members;
mod money;
mod operating;
mod pg;
mod points;
mod pricing;
mod program;
mod random;
mod sql_text;
mod time;

use pgrx::extension_sql_file;

pgrx::pg_module_magic!();

// The install script: these files, in this order.
extension_sql_file!("../sql/prepare.sql", bootstrap);
extension_sql_file!("../sql/program.sql");
extension_sql_file!("../sql/points_tables.sql", requires = ["program"]);
extension_sql_file!("../sql/points_views.sql", requires = ["points_tables"]);
extension_sql_file!("../sql/points_functions.sql", requires = ["points_views"]);
extension_sql_file!("../sql/eligibility_tables.sql", requires = ["points_functions"]);
extension_sql_file!("../sql/eligibility_functions.sql", requires = ["eligibility_tables"]);
extension_sql_file!("../sql/eligibility_views.sql", requires = ["eligibility_functions"]);
extension_sql_file!("../sql/pricing_tables.sql", requires = ["eligibility_views"]);
extension_sql_file!("../sql/issuing_tables.sql", requires = ["pricing_tables"]);
extension_sql_file!("../sql/pricing_views.sql", requires = ["issuing_tables"]);
extension_sql_file!("../sql/pricing_functions.sql", requires = ["pricing_views"]);
extension_sql_file!("../sql/checkout_tables.sql", requires = ["pricing_functions"]);
extension_sql_file!("../sql/checkout_views.sql", requires = ["checkout_tables"]);
extension_sql_file!("../sql/checkout_functions.sql", requires = ["checkout_views"]);
extension_sql_file!("../sql/change_functions.sql", requires = ["checkout_functions"]);
extension_sql_file!("../sql/movement_views.sql", requires = ["change_functions"]);
extension_sql_file!("../sql/reservation_tables.sql", requires = ["movement_views"]);
extension_sql_file!("../sql/reservation_views.sql", requires = ["reservation_tables"]);
extension_sql_file!("../sql/reservation_functions.sql", requires = ["reservation_views"]);
extension_sql_file!("../sql/pool_functions.sql", requires = ["reservation_functions"]);
extension_sql_file!("../sql/item_functions.sql", requires = ["pool_functions"]);
extension_sql_file!("../sql/issuing_functions.sql", requires = ["item_functions"]);
extension_sql_file!("../sql/operating_tables.sql", requires = ["issuing_functions"]);
extension_sql_file!("../sql/operating_views.sql", requires = ["operating_tables"]);
extension_sql_file!("../sql/operating_functions.sql", requires = ["operating_views"]);
extension_sql_file!("../sql/event_tables.sql", requires = ["operating_functions"]);
extension_sql_file!("../sql/event_functions.sql", requires = ["event_tables"]);
extension_sql_file!("../sql/member_functions.sql", requires = ["event_functions"]);
extension_sql_file!("../sql/cluster_functions.sql", requires = ["member_functions"]);
extension_sql_file!("../sql/statistics.sql", requires = ["cluster_functions"]);
extension_sql_file!("../sql/seal.sql", finalize);

#[pgrx::pg_guard]
pub extern "C-unwind" fn _PG_init() {
    pg::init();
    document::interrupt_with(pg::check_interrupts);
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2027);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
