//! Which counters a rule and a code have, and which of them an application takes.

use smallvec::SmallVec;

use super::cart::Cart;
use super::code::Code;
use super::engine::Pricing;
use super::identifiers;
use super::limits::{Per, ScopedLimit};
use super::miss::{Miss, Stop};
use super::rule::{Rule, StoredVersion};
use super::shares::Shares;
use crate::counters::{Bounds, Claim, Counter, CounterKey, Shortage};
use crate::error::Result;
use crate::money::Cents;
use crate::program::Program;
use crate::time::{Calendar, Timestamp};

/// The counters that one application adds a use and its amount to.
pub type ApplicationCounters = SmallVec<[Counter; 2]>;

/// A pricing whose uses have been counted, and which is ready to be stored as an order's applications.
pub struct ClaimedPricing<'r> {
    pub pricing: Pricing<'r>,
    /// One list for each of `pricing.applied`.
    pub(super) counters: Vec<ApplicationCounters>,
}

/// An application as it is to be stored, for an order or for a reservation.
pub struct NewApplication<'a> {
    pub rule_id: i64,
    pub rule_version: i32,
    pub rule_name: &'a str,
    /// The version has a `per_member_limit`.
    pub limits_member: bool,
    pub code: Option<&'a str>,
    pub amount: Cents,
    pub points: Option<i64>,
    pub shares: &'a Shares,
    pub counters: &'a ApplicationCounters,
}

impl ClaimedPricing<'_> {
    pub fn applications(&self) -> impl Iterator<Item = NewApplication<'_>> {
        self.pricing.applied.iter().zip(&self.counters).filter_map(|(applied, counters)| {
            let stored = applied.rule.stored?;
            Some(NewApplication {
                rule_id: stored.id,
                rule_version: stored.version,
                rule_name: &applied.rule.name,
                limits_member: applied.rule.definition.per_member_limit.is_some(),
                code: applied.code.as_ref().map(Code::as_str),
                amount: applied.amount,
                points: (applied.points > 0).then_some(applied.points),
                shares: &applied.shares,
                counters,
            })
        })
    }

    pub fn claims(&self) -> Vec<Claim> {
        let applications = self.pricing.applied.iter().zip(&self.counters);
        applications.flat_map(|(applied, counters)| claims_on(counters, applied.amount)).collect()
    }
}

/// An order uses a code once, however many rules the code opens: only the first application with a code counts toward
/// that code. This holds the codes that an order's applications have had so far.
#[derive(Default)]
pub struct CountedCodes<'a>(SmallVec<[&'a str; 4]>);

impl<'a> CountedCodes<'a> {
    /// Whether the order's next application, which has `stored_code`, counts toward that code.
    pub fn count(&mut self, stored_code: &'a str) -> bool {
        let is_first = !self.0.contains(&stored_code);
        if is_first {
            self.0.push(stored_code);
        }
        is_first
    }
}

/// What an application that gives `amount` adds to each of its counters.
pub fn claims_on(counters: &[Counter], amount: Cents) -> impl Iterator<Item = Claim> {
    counters.iter().map(move |counter| Claim::one_use(counter.clone(), amount))
}

/// The counter of all the versions of a rule together.
pub fn rule_counter(stored: &StoredVersion, limits: &Bounds) -> Counter {
    let counter = Counter::new(CounterKey::overall(stored.family), *limits, stored.limits_version);
    if stored.limits_version > 1 { counter.over_every_slot() } else { counter }
}

/// A code with a balance is limited by the balance alone, and not by its `usage_limit`.
pub fn code_counter(
    id: i64,
    usage_limit: Option<i64>,
    balance: Option<Cents>,
    limits_version: i32,
) -> Counter {
    let limits = Bounds { uses: usage_limit.filter(|_| balance.is_none()), cents: balance };
    let counter = Counter::new(CounterKey::overall(id), limits, limits_version);
    // One slot is enough only for a code that has had its balance from the start. A code that gained it later may have
    // rows in any slot.
    if balance.is_some() && limits_version == 1 { counter.in_one_slot() } else { counter }
}

/// The holder of a member's counters. An identifier's hash has no colon, so it is never the same text.
pub fn member_holder(member: &str) -> String {
    format!("member:{member}")
}

/// The counter that `limit` has under `key`, for the version `stored` of its rule.
pub fn limit_counter(stored: &StoredVersion, limit: &ScopedLimit, key: CounterKey) -> Counter {
    Counter::new(key, Bounds { uses: limit.uses, cents: limit.cents }, stored.limits_version)
}

/// Under which key `limit` counts a cart that is priced at `at`. It misses if the cart lacks what the limit counts by.
pub fn limit_key(
    program: &Program,
    limit: &ScopedLimit,
    cart: &Cart,
    at: Timestamp,
) -> Result<CounterKey, Stop> {
    let holder = match &limit.scope.per {
        None => None,
        Some(Per::Member) => Some(member_holder(cart.member.as_deref().ok_or(Miss::MemberRequired)?)),
        Some(Per::Identifier(name)) => Some(
            identifiers::hash_of(program, cart, name)?
                .ok_or_else(|| Miss::IdentifierRequired { name: name.clone() })?,
        ),
    };
    let period = match limit.scope.period {
        Some(period) => Some(period.first_day(program.zone().local(at)?.date())?),
        None => None,
    };
    Ok(CounterKey { owner: limit.owner, holder: holder.map(Into::into), period })
}

/// Those of an order's `recorded` counters that belong to one of the rule's `limits`, with their limits from `rule`.
pub fn recorded_limit_counters(rule: &Rule, recorded: &[Counter]) -> ApplicationCounters {
    let current = |counter: &Counter| {
        Some(limit_counter(rule.stored.as_ref()?, limit_of(rule, &counter.key)?, counter.key.clone()))
    };
    recorded.iter().filter_map(current).collect()
}

fn limit_of<'r>(rule: &'r Rule, key: &CounterKey) -> Option<&'r ScopedLimit> {
    rule.definition.scoped_limits.iter().find(|limit| limit.owner == key.owner)
}

/// An application counts toward its rule, its version and its code, besides the rule's `limits`. A first version has no
/// counter of its own, which spares most orders a write.
pub fn counters_of(rule: &Rule, code: Option<Counter>) -> ApplicationCounters {
    let mut counters = ApplicationCounters::new();
    if let Some(stored) = &rule.stored {
        counters.push(rule_counter(stored, &rule.definition.overall_limits));
        if stored.id != stored.family {
            counters.push(Counter::unlimited(CounterKey::overall(stored.id)));
        }
    }
    counters.extend(code);
    counters
}

/// Why a rule gives nothing when its own counter, or its code's, is short.
pub fn miss_for_shortage(shortage: Shortage) -> Miss {
    match shortage {
        Shortage::Uses => Miss::UsageLimit,
        Shortage::Cents => Miss::Budget,
    }
}

/// As `miss_for_shortage`, for a counter that may also be of one of the rule's `limits`.
pub fn miss_for_counter(
    program: &Program,
    rule: &Rule,
    key: &CounterKey,
    shortage: Shortage,
) -> Result<Miss> {
    let Some(limit) = limit_of(rule, key) else { return Ok(miss_for_shortage(shortage)) };
    let which = match shortage {
        Shortage::Uses => limit.uses_in_words(),
        Shortage::Cents => limit.cents_in_words(),
    };
    let next_period = limit.scope.period.zip(key.period).map(|(period, first_day)| period.next(first_day));
    let starts_again_at = next_period.map(|day| program.zone().start_of(day?)).transpose()?;
    Ok(Miss::Limit { which: which.into(), starts_again_at })
}
