//! The SQL functions of issued codes.
