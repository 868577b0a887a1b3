//! Issues a rule's codes one at a time, and takes them back.
