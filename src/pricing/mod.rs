//! Price rules: what they mean, and what they give a cart.
//!
//! To define a `rule`, `checkout` calls `versions`. `written` and `definition` read and check the document, and `store`
//! keeps it. `target`, `schedule`, `limits` and `issue` are parts of a definition.
//!
//! To price a `cart`, `cache` gives the program's `book` of rules, and the book finds the candidates. The `engine`
//! runs them, and each rule's kind (`kinds`) works out its discount on the `basket`. The engine's questions about
//! dates, codes, limits and the member are answered by `live` from the tables, or by `draft` without them.
//! `amending` prices an order's new cart, `items` prices single products, and `imported` takes discounts as given.
//! `counting` says which counters an application takes.
//!
//! `code` is a code's text, and `cart_codes` judges the codes of one cart. `codes` stores a rule's codes, which come
//! from an admin's list (`code_lists`) or at random (`batches`). `issuing` makes codes one at a time.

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
mod issue;
pub mod issuing;
pub mod items;
mod keys;
mod kinds;
mod limits;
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
