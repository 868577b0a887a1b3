//! The points that a member pays for a code.
