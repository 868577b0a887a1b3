//! Price rules: what they mean, and what they give a cart.
//!
//! Defining a rule goes from `api` to `versions`, which has `definition` check the document and `store` keep it.
//!
//! To price a `cart`, `cache` gives the program's `book` of rules, and the book finds the candidates. The `engine`
//! runs them, and each rule's kind (`kinds`) works out its discount on the `basket`. The engine's questions about
//! dates, codes, limits and the member are answered by `live` from the tables, or by `draft` without them.

pub mod amending;
mod api;
mod basket;
mod batches;
pub mod book;
pub mod cache;
pub mod cart;
mod cart_codes;
pub mod code;
pub mod code_lists;
mod codes;
pub mod counting;
pub mod definition;
pub mod draft;
pub mod engine;
pub mod identifiers;
pub mod imported;
pub mod issue;
pub mod issuing;
pub mod items;
mod keys;
mod kinds;
pub mod limits;
pub mod live;
pub mod miss;
pub mod packed_cart;
mod pool;
pub mod reserved;
pub mod rule;
mod schedule;
pub mod shares;
pub mod store;
mod target;
#[cfg(test)]
mod testing;
mod units;
pub mod versions;
mod written;
