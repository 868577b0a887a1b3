//! Counts the uses of the rules and codes that a cart was given.

use foldhash::HashMap;

use super::{Live, MemberLookup};
use crate::counters::{Claim, Taking, net};
use crate::error::{Error, Result};
use crate::pg::check_interrupts;
use crate::pricing::counting::{
    ApplicationCounters, ClaimedPricing, CountedCodes, claims_on, counters_of, miss_for_counter,
    recorded_limit_counters,
};
use crate::pricing::engine::Pricing;
use crate::pricing::miss::{Miss, Stop};
use crate::pricing::reserved::{RefusedRule, ReservedApplication};
use crate::pricing::rule::Rule;
use crate::pricing::store::codes::{self, StoredCode};
use crate::pricing::store::rules;

impl<M: MemberLookup> Live<'_, M> {
    /// Counts the uses of all the rules and codes that `pricing` applied, or of none. `None` says that another order
    /// has taken what a limit had left. Call `price` again then: it knows what is left, so the loop ends.
    pub fn claim<'r>(&mut self, pricing: Pricing<'r>) -> Result<Option<ClaimedPricing<'r>>> {
        self.claim_net_of(Vec::new(), pricing, |_| None)
    }

    /// As `claim`, netted with `claims`, which are taken or refused with the rest. `own_limit_counters` gives the
    /// counters of a rule's `limits`, for a rule that the order has already.
    pub(in crate::pricing) fn claim_net_of<'r>(
        &mut self,
        mut claims: Vec<Claim>,
        pricing: Pricing<'r>,
        own_limit_counters: impl Fn(&Rule) -> Option<ApplicationCounters>,
    ) -> Result<Option<ClaimedPricing<'r>>> {
        let mut counted_codes = CountedCodes::default();
        let mut counters = Vec::with_capacity(pricing.applied.len());
        for applied in &pricing.applied {
            let code = self.codes.used_by(applied).filter(|&code| counted_codes.count(&code.code));
            let mut of_application = counters_of(applied.rule, code.map(StoredCode::counter));
            if !applied.rule.definition.scoped_limits.is_empty() {
                of_application.extend(match own_limit_counters(applied.rule) {
                    Some(own) => own,
                    None => self.limit_counters(applied.rule).map_err(|stop| match stop {
                        Stop::Error(error) => error,
                        Stop::Miss(_) => Error::bug("a rule applied to a cart that its limits cannot count"),
                    })?,
                });
            }
            counters.push(of_application);
        }
        let claimed = ClaimedPricing { pricing, counters };
        claims.extend(claimed.claims());
        Ok((self.counters.take(claims)? == Taking::Taken).then_some(claimed))
    }

    /// Counts the uses of a lapsed reservation's applications again, under the limits that hold now. It takes all of
    /// them, or gives the first rule that has no room.
    pub fn claim_again(&mut self, applications: &mut [ReservedApplication]) -> Result<Option<RefusedRule>> {
        let (mut rules, mut uses_by_rule) = (Vec::new(), HashMap::default());
        for application in applications.iter_mut() {
            check_interrupts();
            let rule = rules::in_force(self.program, &application.rule_name)?.to_rule()?;
            let code = application.code.as_ref().map(|code| codes::find(self.program, code)).transpose()?;
            let mut current = counters_of(&rule, code.flatten().map(|code| code.counter()));
            current.extend(recorded_limit_counters(&rule, &application.counters));
            application.update_limits(&current);
            let earlier_uses = uses_by_rule.entry(application.rule_id).or_insert(0);
            match self.admits_member_again(&rule, *earlier_uses) {
                Ok(()) => *earlier_uses += 1,
                Err(Stop::Miss(miss)) => return Ok(Some(application.refused(miss))),
                Err(Stop::Error(error)) => return Err(error),
            }
            rules.push(rule);
        }
        loop {
            let mut claims = Vec::new();
            // The applications of a rule with `per_code` are neighbours, and must fit its counters together.
            for (of_rule, rule) in by_rule(applications, &rules) {
                let together = of_rule.iter().flat_map(|each| claims_on(&each.counters, each.amount));
                for claim in net(together.collect())? {
                    if let Some(shortage) = self.counters.shortage(&claim)? {
                        let miss = miss_for_counter(self.program, rule, &claim.counter.key, shortage)?;
                        return Ok(Some(RefusedRule { name: rule.name.to_string(), miss }));
                    }
                    claims.push(claim);
                }
            }
            if self.counters.take(claims)? == Taking::Taken {
                return Ok(None);
            }
        }
    }

    /// Checks the conditions on the member that a reservation holds while it is live.
    fn admits_member_again(&mut self, rule: &Rule, earlier_uses: i64) -> Result<(), Stop> {
        let Some(member) = self.cart.member.as_deref() else { return Ok(()) };
        if rule.definition.first_order && self.member.has_an_order(member)? {
            return Err(Miss::FirstOrder.into());
        }
        self.check_member_limit(rule, earlier_uses)
    }
}

/// Each run of applications that have one rule, with that rule. `rules` has an element for each application.
fn by_rule<'a>(
    applications: &'a [ReservedApplication],
    rules: &'a [Rule],
) -> impl Iterator<Item = (&'a [ReservedApplication], &'a Rule)> {
    let distinct_rules = rules.chunk_by(|a, b| a.name == b.name).filter_map(<[Rule]>::first);
    applications.chunk_by(|a, b| a.rule_name == b.rule_name).zip(distinct_rules)
}
