//! `explain_pools`.
