//! `price_items`.

mod examples;
mod random;
