//! A member's rights: exporting, erasing and merging, and purging old personal data.

mod erasing;
mod everything;
mod histories;
mod merging;
mod purging;
mod races;
mod referrals;
mod released;
mod shop;
