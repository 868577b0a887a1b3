//! Eligibility, through SQL, on real connections under real roles.

mod agreement;
mod backup;
mod cache;
mod callers;
mod cases;
mod checkout;
mod collations;
mod decisions;
mod definitions;
mod explanations;
mod kept_explanations;
mod language;
mod limits;
mod population;
mod providers;
mod reading;
mod reloads;
mod schema_changes;
mod settings;
mod shop;
mod sizes;
mod used_rules;
