//! A member's rights: exporting, erasing and merging, across all the areas. Purging old personal data is here too.
//!
//! A call enters at `api`, and `store` has the queries, which may write any area's tables. A table that gains a
//! member's id needs a place in `store/export.sql` and `store/erasing.rs`, and perhaps in `store/merging.rs`.

mod api;
mod erasing;
mod locking;
mod merging;
mod purging;
mod store;
