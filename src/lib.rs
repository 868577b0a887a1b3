//! Loyalty points, cart discounts and explained eligibility inside a PostgreSQL transaction.

pgrx::pg_module_magic!();
