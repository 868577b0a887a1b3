//! Queues of what has happened, for other systems to follow.
