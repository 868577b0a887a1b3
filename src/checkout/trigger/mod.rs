//! `order_trigger`: places, reserves, confirms, releases or cancels the order that a row of a shop's table describes.
//!
//! `api` goes through the steps. `options` is the trigger's argument, and `order_id`, `fields` and `scale` are parts
//! of it. `table` makes the SQL that reads the row, `row_order` makes the call, and `write_back` makes the SQL that
//! writes the amounts. That SQL, and so the shop's cart function, runs as the role that the trigger fires under.
//! `store` has the other queries.

mod api;
mod column_sql;
mod fields;
mod options;
mod order_id;
mod row_order;
mod scale;
mod store;
mod table;
mod write_back;
