//! The queries on applications: what each rule gave each revision of each order.
//!
//! An application is either *packed* into arrays of its order's row, or is a row of `_applications`. The view
//! `_all_applications` shows both as rows. sql/README.md says which form is used when.

mod read;
mod reverse;
mod write;

pub use read::{StandingUse, StoredApplication, member_has_reached, of_order, standing_uses};
pub use reverse::reverse;
pub use write::{NewApplications, PackedApplications};

/// Applications are written and read so many at a time, since each can have a share for every line.
const CHUNK: usize = 100;
