//! Eligibility, through SQL, on real connections under real roles.

mod agreement;
mod cache;
mod callers;
mod cases;
mod checkout;
mod decisions;
mod definitions;
mod explanations;
mod language;
mod providers;
mod reading;
mod shop;
