//! The SQL functions that sell points.
