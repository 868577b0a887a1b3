//! The checks of `health`. A monitor polls them, so none may read orders, the ledger or any other history.

mod store;

use crate::eligibility;
use crate::error::Result;
use crate::events;
use crate::pricing::rule::Definition;
use crate::program::Program;

/// Takes the name of a check that fails, its subject and its detail.
type Report<'a> = &'a mut dyn FnMut(&'static str, &str, String) -> Result<()>;

/// A new check is one more function in this list.
const CHECKS: [fn(&Program, Report) -> Result<()>; 4] =
    [near_limits, eligibility::health::check, queue_backlogs, pending_update];

const NEAR_PERCENT: i128 = 90;
const BACKLOG_MICROS: i64 = 60 * 60 * 1_000_000;

pub fn check(program: &Program, report: Report) -> Result<()> {
    CHECKS.iter().try_for_each(|check| check(program, report))
}

fn near_limits(program: &Program, report: Report) -> Result<()> {
    for rule in store::live_rules_with_limits(program)? {
        let limits = Definition::parse(rule.definition.as_json(), "a stored definition")?.overall_limits;
        for (key, used, limit) in
            [("usage_limit", rule.uses, limits.uses), ("budget_cents", rule.cents, limits.cents)]
        {
            if let Some(limit) =
                limit.filter(|&limit| i128::from(used) * 100 >= i128::from(limit) * NEAR_PERCENT)
            {
                report("limit_near", &rule.name, format!("It has used {used} of its {key} of {limit}."))?;
            }
        }
    }
    Ok(())
}

fn queue_backlogs(program: &Program, report: Report) -> Result<()> {
    for (queue, oldest_at) in events::oldest_of_each_queue(program)? {
        if program.now().0.saturating_sub(oldest_at.0) >= BACKLOG_MICROS {
            report("queue_backlog", &queue, format!("Its oldest event has waited since {oldest_at}."))?;
        }
    }
    Ok(())
}

fn pending_update(program: &Program, report: Report) -> Result<()> {
    let numbers = |version: &str| Vec::from_iter(version.split('.').map(|part| part.parse::<u32>().ok()));
    match store::versions_in_use_and_on_disk(program.db)? {
        Some((in_use, on_disk)) if numbers(&on_disk) > numbers(&in_use) => report(
            "update_pending",
            "loyalty",
            format!(
                "This database uses {in_use}, and {on_disk} is installed. Run ALTER EXTENSION loyalty UPDATE."
            ),
        ),
        _ => Ok(()),
    }
}
