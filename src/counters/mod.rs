//! Counts uses and cents against limits, exactly, without making orders wait for each other. It does not know what
//! is being counted. README.md explains the protocol.
//!
//! A caller describes a `Counter`, makes a `Claim` on it, and hands its claims to `Counters` (`taking`). That frees
//! what `lapsed` reservations hold if it must, and goes on to the counter's `slots`, which makes a `plan` for each
//! claim and carries the plans out in an `attempt`. The arithmetic is in `claim`, `headroom`, `survey` and
//! `gathering`.

mod attempt;
mod claim;
mod counter;
mod gathering;
mod headroom;
mod lapsed;
mod plan;
mod remembered;
mod slots;
mod store;
mod survey;
mod taking;
#[cfg(test)]
mod tests;

pub use claim::{Claim, net};
pub use counter::{Bounds, Counter, CounterKey};
pub use headroom::Shortage;
pub use remembered::forget_held_rows;
pub use slots::Taking;
pub use store::reserved;
pub use taking::Counters;
