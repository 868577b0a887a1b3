//! The queries on the points tables, which `sql/points_tables.sql` describes.

mod columns;
pub mod faults;
mod locks;
mod members;
mod merged;
mod read;
pub mod reports;
pub mod settings;
mod status;
mod write;

pub use locks::{
    MemberLock, lock_both_members, lock_if_present, lock_known_member, lock_member, lock_member_to_reserve,
    lock_members_due,
};
pub use members::{StatusGrant, StoredMember};
