//! The queries of issued codes.
