//! Runs the rules of a pool together.
