//! The price of single items, for a product page.
