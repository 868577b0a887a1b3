//! Issues a rule's codes one at a time, and takes them back.

use super::book::Book;
use super::code::{Code, GENERATED_CODES};
use super::issue::Issue;
use super::rule::{Rule, StoredVersion};
use super::store::issued::{self as store, CodeOrigin, NewCode, Payment};
use super::store::rules;
use crate::counters::{Bounds, Claim, Counter, CounterKey, Counters, Taking};
use crate::error::{Error, Result, quoted};
use crate::events;
use crate::money::Cents;
use crate::pg::check_interrupts;
use crate::program::Program;
use crate::random::fill_random;
use crate::time::Timestamp;

/// The version of a closed counter's limits. No change to a code can give newer limits.
const CLOSED_VERSION: i32 = i32::MAX;

/// The version of a rule whose terms a new code gets.
pub struct IssuingRule<'r> {
    pub name: &'r str,
    pub family: i64,
    pub issue: &'r Issue,
    /// What a code is worth under `keep_balance`.
    balance_cents: Option<Cents>,
    starts_at: Timestamp,
}

/// A code that was just stored.
pub struct MadeCode {
    pub code: Code,
    pub expires_at: Option<Timestamp>,
}

impl<'r> IssuingRule<'r> {
    /// `None` if the rule is deactivated or has ended. A rule that does not exist, or has no `issue`, is an error.
    pub fn find(program: &Program, book: &'r Book, name: &str) -> Result<Option<Self>> {
        let issuing = match first_unclosed(book.versions_of_issuer(name)?.into_iter(), program.now()) {
            Some(rule) => Self::of(rule).map(Some),
            None => rules::require_latest(program, name)?.to_rule()?.definition.issue.map(|_| None),
        };
        issuing.ok_or_else(|| {
            Error::not_ready("not_configured", format!("rule {} does not issue codes", quoted(name)))
                .hint("Give it the key \"issue\".")
        })
    }

    /// The rule, if an order can give its codes: they would be usable, and are neither rewards nor referrals.
    fn for_orders(program: &Program, versions: &'r [Rule]) -> Result<Option<Self>> {
        match first_unclosed(versions.iter(), program.now()).and_then(Self::of) {
            Some(rule) if !rule.issue.needs_member() && !rule.starts_too_late(program)? => Ok(Some(rule)),
            _ => Ok(None),
        }
    }

    fn of(rule: &'r Rule) -> Option<Self> {
        let (StoredVersion { family, starts_at, .. }, issue) =
            (rule.stored?, rule.definition.issue.as_deref()?);
        Some(Self {
            name: &rule.name,
            family,
            issue,
            balance_cents: rule.definition.code_balance(),
            starts_at,
        })
    }

    /// Whether a code that is made now would expire before the rule starts.
    pub fn starts_too_late(&self, program: &Program) -> Result<bool> {
        Ok(self.issue.expiry(program.now(), &program.zone())?.is_some_and(|end| end <= self.starts_at))
    }

    /// Stores a new code. Gives `None`, and stores nothing, if `origin` has made a code already.
    pub fn make_code(
        &self,
        program: &Program,
        member: Option<&str>,
        origin: CodeOrigin,
        payment: Payment,
    ) -> Result<Option<MadeCode>> {
        let mut random = [0; size_of::<u128>()];
        fill_random(&mut random)?;
        let code = self.issue.prefix.with_end(u128::from_ne_bytes(random) % GENERATED_CODES);
        let expires_at = self.issue.expiry(program.now(), &program.zone())?;
        let new = NewCode {
            code: &code,
            rule_name: self.name,
            family: self.family,
            member,
            is_referral: self.issue.referral_points.is_some(),
            usage_limit: self.issue.usage_limit,
            balance_cents: self.balance_cents,
            expires_at,
        };
        if !store::insert(program, &new, origin, payment)? {
            return Ok(None);
        }
        events::code_issued(program, code.as_str())?;
        Ok(Some(MadeCode { code, expires_at }))
    }
}

/// The version of a rule that applies `now` or, if none does, the next to start.
fn first_unclosed<'r>(versions: impl Iterator<Item = &'r Rule>, now: Timestamp) -> Option<&'r Rule> {
    let unclosed = versions.filter(|rule| now < rule.closes_at());
    unclosed.min_by_key(|rule| rule.stored.map(|stored| stored.starts_at))
}

/// Closes a code for good, so that no order can use it. Gives false if an order or a live reservation has
/// the code, and the caller must then roll this back.
///
/// An order only reads the code's row, so disabling it would not stop an order that has read the row already, nor the late
/// confirming of a reservation. But each must take a use from the code's counter. So this locks every slot of the
/// counter and sets its limits to nothing: an order that came first is counted here, and a later order is refused.
pub fn close_if_unused(program: &Program, counter_id: i64) -> Result<bool> {
    if store::uses_counted(program, counter_id)? > 0 && !free_lapsed_uses(program, counter_id)? {
        return Ok(false);
    }
    let nothing = Bounds { uses: Some(0), cents: Some(0) };
    Counters::deal_ahead(program, counter_under(counter_id, nothing, CLOSED_VERSION))?;
    Ok(store::uses_counted(program, counter_id)? == 0)
}

/// Takes a code's uses back from the reservations that have lapsed. Gives false if any other use stands.
fn free_lapsed_uses(program: &Program, counter_id: i64) -> Result<bool> {
    // Under a limit of one use, a claim fits only by freeing every use that is counted.
    let counter = counter_under(counter_id, Bounds { uses: Some(1), cents: None }, CLOSED_VERSION - 1);
    let (only_use, mut counters) = (Claim::one_use(counter, 0), Counters::new(program));
    while counters.shortage(&only_use)?.is_none() {
        check_interrupts();
        if counters.take(vec![only_use.clone()])? == Taking::Taken {
            return counters.give_back(vec![only_use]).map(|()| true);
        }
    }
    Ok(false)
}

/// Every slot is dealt, since an order that takes the code to have no limit writes to any slot.
fn counter_under(counter_id: i64, limits: Bounds, version: i32) -> Counter {
    Counter::new(CounterKey::overall(counter_id), limits, version).over_every_slot()
}

/// Whether an order that is placed now can give a code of the rule.
pub fn issues_for_orders(program: &Program, rule_name: &str) -> Result<bool> {
    Ok(IssuingRule::for_orders(program, &active_versions(program, rule_name)?)?.is_some())
}

/// Reads the versions from the table, since confirming has no book.
fn active_versions(program: &Program, name: &str) -> Result<Vec<Rule>> {
    let mut versions = Vec::new();
    rules::each_active_version(program, name, |row| row.to_rule().map(|rule| versions.push(rule)))?;
    Ok(versions)
}

/// Gives an order a code of the rule `rule_name`, on behalf of the order's rule `given_by`. An order gets no second
/// code through `given_by`, even if the first is disabled. It gets no code unless `issues_for_orders` still holds.
pub fn issue_for_order(
    program: &Program,
    order_id: &str,
    member: Option<&str>,
    given_by: &str,
    rule_name: &str,
) -> Result<()> {
    if let Some(rule) = IssuingRule::for_orders(program, &active_versions(program, rule_name)?)? {
        rule.make_code(program, member, CodeOrigin::Order { order_id, given_by }, Payment::default())?;
    }
    Ok(())
}
