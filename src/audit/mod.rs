//! The record of what admins changed.
