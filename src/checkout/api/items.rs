//! `price_items`.
