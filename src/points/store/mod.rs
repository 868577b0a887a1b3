//! The queries on the points tables, which `sql/points_tables.sql` describes.

mod columns;
pub mod faults;
mod members;
mod read;
pub mod reports;
pub mod settings;
mod status;
mod write;

pub use members::{
    MemberLock, StatusGrant, StoredMember, lock_both_members, lock_known_member, lock_member,
    lock_member_to_reserve, lock_members_due,
};
