//! What each call does, from the parsed request to the stored result.

pub mod amend;
mod bill;
mod cart_member;
mod change;
pub mod confirm;
mod history;
pub mod import;
pub mod issue_code;
pub mod look_up;
pub mod order_id;
mod perks;
pub mod place;
mod placed_event;
pub mod quote;
mod referrers;
pub mod refund;
pub mod release;
mod repeat;
pub mod reserve;
pub mod return_code;
mod steps;
pub mod terms;
mod total_check;
pub mod unrecorded;
