//! The terms of the orders that 0.1.0 placed, which it did not store.

use crate::checkout::order::PricingTerms;
use crate::checkout::store::revisions;
use crate::error::Result;
use crate::pg::check_interrupts;
use crate::points;
use crate::pricing::store::rules;
use crate::program::Program;
use crate::time::Timestamp;

/// Takes as an order's terms the settings, the rules and the member's status that were stored by `priced_at`.
pub fn reconstruct(program: &Program, priced_at: Timestamp, member: Option<&str>) -> Result<PricingTerms> {
    let settings_version = program.settings_version_at(priced_at)?;
    let program_then = program.with_settings_version(settings_version)?;
    let status =
        member.map(|member| points::orders::status_before(&program_then, member, priced_at)).transpose()?;
    let last_rule_id = rules::last_id(program, priced_at)?;
    Ok(PricingTerms { priced_at, last_rule_id, settings_version, status: status.flatten() })
}

/// Stores the terms in the member's orders that lack them, so that a change to the member's past status cannot alter
/// them. The caller has locked those orders and the member.
pub fn store_missing_terms(program: &Program, member: &str) -> Result<()> {
    for (order_id, placed_at) in revisions::orders_without_terms(program, member)? {
        check_interrupts();
        revisions::set_pricing_terms(program, &order_id, &reconstruct(program, placed_at, Some(member))?)?;
    }
    Ok(())
}
