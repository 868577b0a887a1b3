//! Carries the counters of a rule's `limits` from one version to the next.

use crate::counters::{Counter, CounterKey};
use crate::error::Result;
use crate::pricing::counting::limit_counter;
use crate::pricing::limits::{Per, ScopedLimit};
use crate::pricing::rule::{Definition, Rule, StoredVersion};
use crate::pricing::store::rules;
use crate::program::Program;
use crate::time::{Calendar, Timestamp};

/// The limits of a version that is being written.
pub struct LimitCounters {
    pub with_owners: Box<[ScopedLimit]>,
    /// The version from which the new version takes over.
    previous: Option<Rule>,
    /// The last instant at which `previous` applies.
    handover: Timestamp,
}

impl LimitCounters {
    /// A limit keeps the counters of the previous version's limit with the same scope, and otherwise starts anew.
    pub fn assign(
        program: &Program,
        name: &str,
        definition: &Definition,
        rule_exists: bool,
        starts_at: Timestamp,
    ) -> Result<Self> {
        let mut with_owners = definition.scoped_limits.clone();
        let handover = Timestamp(starts_at.0.saturating_sub(1)).max(program.now());
        let previous = if rule_exists && !with_owners.is_empty() {
            Some(rules::in_force_at(program, name, handover)?.to_rule()?)
        } else {
            None
        };
        for limit in &mut with_owners {
            limit.owner = match previous.as_ref().and_then(|previous| same_scope(previous, limit)) {
                Some(kept) => kept.owner,
                None => rules::next_id(program)?,
            };
            // Otherwise the rule's first orders would wait for each other to make the key.
            if matches!(limit.scope.per, Some(Per::Identifier(_))) {
                program.create_identifier_key()?;
            }
        }
        Ok(Self { with_owners, previous, handover })
    }

    /// The counters of periods that orders under both versions may share, if their limits differ. Dealing these makes
    /// all of their rows, so that an order under the old limits cannot make a row that the new limits do not know.
    pub fn to_deal(
        &self,
        program: &Program,
        new: &StoredVersion,
        is_scheduled: bool,
    ) -> Result<Vec<Counter>> {
        let mut counters = Vec::new();
        let Some(previous @ Rule { stored: Some(old), .. }) = &self.previous else { return Ok(counters) };
        if old.limits_version == new.limits_version {
            return Ok(counters);
        }
        for limit in self.with_owners.iter().filter(|limit| limit.scope.per.is_none()) {
            let (Some(period), Some(old_limit)) = (limit.scope.period, same_scope(previous, limit)) else {
                continue;
            };
            let key = |day| CounterKey { owner: limit.owner, holder: None, period: Some(day) };
            let first_day = period.first_day(program.zone().local(self.handover)?.date())?;
            if is_scheduled {
                counters.push(limit_counter(old, old_limit, key(first_day)));
            } else {
                // The change may be committed only in the next period.
                let days = [first_day, period.next(first_day)?];
                counters.extend(days.map(|day| limit_counter(new, limit, key(day))));
            }
        }
        Ok(counters)
    }
}

fn same_scope<'r>(rule: &'r Rule, limit: &ScopedLimit) -> Option<&'r ScopedLimit> {
    rule.definition.scoped_limits.iter().find(|other| other.scope == limit.scope)
}
