//! What `codes_of`, `keep_balance` and `rule` mean for other rules and for stored codes, when a version is written.

use crate::error::{Error, Result, quoted};
use crate::pricing::rule::Definition;
use crate::pricing::store::{codes, rules};
use crate::program::Program;
use crate::time::Timestamp;

/// Refuses a definition that would chain `codes_of`, share a code that has a balance, or give a code that orders
/// cannot give.
pub fn check(program: &Program, name: &str, definition: &Definition, rule_exists: bool) -> Result<()> {
    if let Some(lender) = &definition.codes_of {
        check_lender(program, name, lender)?;
    }
    if let Some(issuer) = definition.rule_of_given_code() {
        check_issuer(program, issuer)?;
    }
    let Some(key) = key_that_bars_lending(definition).filter(|_| rule_exists) else { return Ok(()) };
    rules::each_borrower(program, |row| {
        let borrower = row.to_rule()?;
        if borrower.definition.codes_of.as_deref() != Some(name) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "cannot have {key} while rule {} names it in codes_of",
            quoted(&borrower.name)
        )))
    })
}

fn check_issuer(program: &Program, issuer: &str) -> Result<()> {
    let latest = rules::require_latest(program, issuer).map_err(|error| error.at("rule:"))?.definition()?;
    let cause = match latest.issue {
        None => "has no issue",
        Some(issue) if issue.needs_member() => "is a reward or a referral",
        Some(_) => return Ok(()),
    };
    Err(Error::invalid(format!("rule names {}, which {cause}", quoted(issuer))))
}

/// Refuses to schedule `keep_balance` behind a version without it, since the codes get their balances at once.
pub fn check_start(
    program: &Program,
    name: &str,
    definition: &Definition,
    starts_at: Timestamp,
) -> Result<()> {
    if !definition.keep_balance || starts_at <= program.now() {
        return Ok(());
    }
    rules::each_active_version(program, name, |version| {
        let applies_before = version.stored.starts_at < starts_at && version.stored.ends_at > program.now();
        if applies_before && !version.definition()?.keep_balance {
            return Err(Error::invalid(
                "keep_balance cannot be added by a change that is scheduled for later",
            )
            .hint("Add it when it is to start, or make another rule."));
        }
        Ok(())
    })
}

fn check_lender(program: &Program, name: &str, lender: &str) -> Result<()> {
    if lender == name {
        return Err(Error::invalid("codes_of must name another rule"));
    }
    let refusal =
        |cause: &str| Error::invalid(format!("codes_of names rule {}, which {cause}", quoted(lender)));
    let check_version = |definition: &Definition| {
        key_that_bars_lending(definition).map_or(Ok(()), |key| Err(refusal(&format!("has {key}"))))
    };
    let latest =
        rules::require_latest(program, lender).map_err(|error| error.at("codes_of:"))?.definition()?;
    check_version(&latest)?;
    if !latest.requires_code {
        return Err(refusal("applies without a code"));
    }
    rules::each_active_version(program, lender, |version| check_version(&version.definition()?))
}

fn key_that_bars_lending(definition: &Definition) -> Option<&'static str> {
    definition.codes_of.as_ref().map(|_| "codes_of").or(definition.keep_balance.then_some("keep_balance"))
}

/// If `definition` has `keep_balance`, each of the rule's codes that lacks a balance gets the `amount_cents` that the rule
/// had when the code was made. A code that was made under another kind gets the amount of `definition`.
pub fn give_balances(program: &Program, name: &str, family: i64, definition: &Definition) -> Result<()> {
    let Some(new_amount) = definition.code_balance() else { return Ok(()) };
    let (mut starts, mut amounts) = (Vec::new(), Vec::new());
    rules::each_version(program, name, |version, since| {
        starts.push(since);
        amounts.push(version.definition()?.fixed_amount().unwrap_or(new_amount));
        Ok(())
    })?;
    if amounts.is_empty() {
        amounts.push(new_amount);
    }
    codes::give_balances(program, family, &starts, &amounts)
}
