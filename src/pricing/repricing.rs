//! Prices what is kept of an order again, under the order's own rules and codes.
