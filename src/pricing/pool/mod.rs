//! Shares a cart's units among the rules of a pool, so that the customer saves the most.
