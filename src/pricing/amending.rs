//! Prices an order's new cart at the instant when the order was first priced.
//!
//! The order's *own* rules are those that it has applications of. Each keeps the uses and the cents that it had, and
//! its conditions on the member are not judged again. Only what it would give beyond those uses and cents must fit its
//! limits. Every other rule must pass all its checks now.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::book::Book;
use super::cart::Cart;
use super::cart_codes::{Among, CartCodes, OwnCode};
use super::code::Code;
use super::counting::{
    ApplicationCounters, ClaimedPricing, CountedCodes, recorded_limit_counters, rule_counter,
};
use super::engine::{self, Candidate, CodeToTry, CodeUse, Context, PointsTerms, Pricing};
use super::live::{Live, MemberLookup};
use super::miss::{Miss, Stop};
use super::rule::Rule;
use super::store::applications::StandingUse;
use super::store::rules;
use crate::counters::Claim;
use crate::error::Result;
use crate::money::Cents;
use crate::pg::check_interrupts;
use crate::program::Program;
use crate::time::Timestamp;

/// How the rules of an earlier instant differ from the program's book.
pub struct RulesThen {
    priced_at: Timestamp,
    last_rule_id: i64,
    /// The order's own versions, and the old versions of the rules that have changed since.
    versions: Vec<Rule>,
    own: HashMap<Rc<str>, OwnUses>,
    own_codes: Vec<OwnCode>,
}

/// All that an order has of one rule.
struct OwnUses {
    uses: i64,
    amount: Cents,
    /// The counters that the rule's first application took. The order counts toward no limit that came later.
    recorded: ApplicationCounters,
}

impl RulesThen {
    /// The versions with an id above `last_rule_id` were written after `priced_at`.
    pub fn load(
        program: &Program,
        book: &Book,
        uses: Vec<StandingUse>,
        priced_at: Timestamp,
        last_rule_id: i64,
    ) -> Result<Self> {
        let (mut versions, own_codes) = (Vec::new(), own_codes(&uses));
        let mut own: HashMap<_, OwnUses> = HashMap::default();
        for StandingUse { rule, amount, counters, .. } in uses {
            if let Some(earlier) = own.get_mut(&rule.name) {
                (earlier.uses, earlier.amount) = (earlier.uses + 1, earlier.amount + amount);
            } else {
                own.insert(Rc::clone(&rule.name), OwnUses { uses: 1, amount, recorded: counters });
                versions.push(rule);
            }
        }
        if book.last_rule_id > last_rule_id {
            let replaced = rules::replaced_since(program, priced_at, last_rule_id)?;
            versions.extend(replaced.into_iter().filter(|rule| !own.contains_key(&rule.name)));
        }
        // The book's copy of a version that has since given way to a scheduled one has outdated limits, so the
        // version is read again, to take the current limits below.
        for rule in book.retired_between(priced_at, program.now())? {
            let Some(stored) = rule.stored else { continue };
            let was_in_force = stored.id <= last_rule_id && stored.starts_at <= priced_at;
            if was_in_force && versions.iter().all(|loaded| loaded.name != rule.name) {
                let row = rules::find(program, &rule.name, stored.version)?;
                versions.extend(row.map(|row| row.to_rule()).transpose()?);
            }
        }
        for rule in &mut versions {
            check_interrupts();
            rule.adopt_limits_of(&rules::in_force(program, &rule.name)?.to_rule()?);
        }
        Ok(Self { priced_at, last_rule_id, versions, own, own_codes })
    }

    /// Whether one of the versions that differ from the book pays the owners of its codes.
    pub fn has_referrals(&self) -> bool {
        self.versions.iter().any(|rule| rule.definition.referral_points().is_some())
    }

    /// The counters of the rule's `limits` that the order counts toward, if the order has the rule.
    fn own_limit_counters(&self, rule: &Rule) -> Option<ApplicationCounters> {
        self.own.get(&rule.name).map(|own| recorded_limit_counters(rule, &own.recorded))
    }
}

fn own_codes(uses: &[StandingUse]) -> Vec<OwnCode> {
    let mut counted_codes = CountedCodes::default();
    let own = uses.iter().filter_map(|StandingUse { rule, amount, code, .. }| {
        let code = code.as_deref().filter(|&code| counted_codes.count(code))?;
        let lender = rule.definition.codes_of.as_deref().map_or_else(|| Rc::clone(&rule.name), Rc::from);
        Some(OwnCode { code: code.to_owned(), cents: *amount, lender })
    });
    own.collect()
}

pub struct Amending<'a, M> {
    pub live: Live<'a, M>,
    rules: &'a RulesThen,
    /// The families of all the candidates that run today. Only their codes can be new to the order.
    running_families: HashSet<i64>,
    /// Whether the order's applications are marked as reversed, and so no longer count toward `per_member_limit`.
    is_reversed: bool,
    /// The standing allowance of each line of the new cart. The list may be empty.
    allowances: &'a [Cents],
    has_given_code: bool,
}

impl<'a, M: MemberLookup> Amending<'a, M> {
    /// `program_then` has the settings of the order's first pricing.
    pub fn new(
        program_then: &'a Program,
        cart: &'a Cart,
        member: M,
        rules: &'a RulesThen,
        allowances: &'a [Cents],
    ) -> Result<Self> {
        let codes = CartCodes::look_up(program_then, cart, program_then.now(), &rules.own_codes)?;
        Ok(Self {
            live: Live::with_codes(program_then, cart, rules.priced_at, member, codes),
            rules,
            running_families: HashSet::default(),
            is_reversed: false,
            allowances,
            has_given_code: false,
        })
    }

    /// Keeps the new cart from using a code that the order itself gave, and from getting another.
    pub fn note_given_code(&mut self, stored_code: &str) {
        self.live.codes.refuse(stored_code, &Miss::OwnCode);
        self.has_given_code = true;
    }

    /// Runs the rules on the cart. This takes nothing from their limits.
    pub fn price(&mut self, book: &'a Book) -> Result<Pricing<'a>> {
        let (cart, now) = (self.live.cart, self.live.program.now());
        let today = book.candidates(cart, now, self.live.codes.families())?;
        let is_running = |rule: &&Rule| {
            rule.stored.is_some_and(|stored| (stored.starts_at..stored.ends_at).contains(&now))
        };
        let running = Vec::from_iter(today.iter().map(|candidate| candidate.rule).filter(is_running));
        self.running_families = running.iter().filter_map(|rule| Some(rule.stored?.family)).collect();
        self.live.codes.refuse_replaced(&running);

        let RulesThen { last_rule_id, versions, .. } = self.rules;
        let loaded: HashSet<&str> = versions.iter().map(|rule| &*rule.name).collect();
        let mut candidates = book.candidates(cart, self.live.at, self.live.codes.families())?;
        candidates.retain(|Candidate { rule, .. }| {
            rule.id() <= Some(*last_rule_id) && !loaded.contains(&*rule.name)
        });
        candidates.extend(versions.iter().map(Candidate::from));
        candidates.sort_by(|a, b| a.rule.cmp_running_order(b.rule));
        self.live.codes.find_lenders(&candidates, self.live.at);
        engine::price(cart, &candidates, self)
    }

    /// Prices the cart, and claims only the difference from `old_claims`. Those are what the order's applications held
    /// before they were reversed.
    pub fn price_and_claim(&mut self, book: &'a Book, old_claims: &[Claim]) -> Result<ClaimedPricing<'a>> {
        self.is_reversed = true;
        loop {
            let pricing = self.price(book)?;
            let given_back = old_claims.iter().cloned().map(Claim::reversed).collect();
            let own_limit_counters = |rule: &Rule| self.rules.own_limit_counters(rule);
            if let Some(claimed) = self.live.claim_net_of(given_back, pricing, own_limit_counters)? {
                return Ok(claimed);
            }
        }
    }

    fn codes_allowed(&self, rule: &Rule) -> Among {
        let runs_today = rule.stored.is_some_and(|stored| self.running_families.contains(&stored.family));
        if runs_today { Among::All } else { Among::Own }
    }

    /// Cuts `amount` to what the order had of its own rule, plus what the rule's budgets have left.
    fn within_budgets(&mut self, rule: &Rule, own: &OwnUses, amount: Cents) -> Result<Cents> {
        let Some(stored) = rule.stored.as_ref().filter(|_| amount > own.amount) else { return Ok(amount) };
        let mut counters = recorded_limit_counters(rule, &own.recorded);
        counters.push(rule_counter(stored, &rule.definition.overall_limits));
        let mut more = amount - own.amount;
        for counter in &counters {
            more = self.live.counters.cents_that_fit(counter, more)?;
        }
        Ok(own.amount + more)
    }

    /// `allow_code_use` for one of the order's own rules. Only the uses beyond those that it had must fit the limits.
    fn allow_own_code_use(&mut self, rule: &Rule, own: &OwnUses, code_use: &CodeUse) -> Result<Cents, Stop> {
        let &CodeUse { code, amount, earlier_uses, earlier_cents } = code_use;
        let total = self.within_budgets(rule, own, earlier_cents + amount)?;
        if total <= earlier_cents {
            return Err(Miss::Budget.into());
        }
        if earlier_uses >= own.uses {
            let more_uses = earlier_uses - own.uses;
            self.live.check_member_limit(rule, if self.is_reversed { earlier_uses } else { more_uses })?;
            let limit_counters = recorded_limit_counters(rule, &own.recorded);
            self.live.check_counters(rule, &limit_counters, more_uses + 1, total - own.amount)?;
        }
        self.live.codes.check_room(code, total - earlier_cents, &mut self.live.counters)?;
        Ok(total - earlier_cents)
    }
}

impl<M: MemberLookup> Context for Amending<'_, M> {
    fn is_open(&mut self, rule: &Rule) -> Result<(), Stop> {
        self.live.is_open(rule)?;
        if rule.definition.requires_code && !self.live.codes.any_opens(rule, self.codes_allowed(rule)) {
            let ends_at =
                rule.stored.map(|stored| stored.ends_at).filter(|&end| end <= self.live.program.now());
            return Err(ends_at.map_or(Miss::Inactive, Miss::Expired).into());
        }
        Ok(())
    }

    fn admits_member(&mut self, rule: &Rule) -> Result<(), Stop> {
        if self.rules.own.contains_key(&rule.name) { Ok(()) } else { self.live.admits_member(rule) }
    }

    fn amount_allowed(&mut self, rule: &Rule, amount: Cents) -> Result<Cents> {
        let Some(own) = self.rules.own.get(&rule.name) else { return Ok(amount) };
        let allowed = self.within_budgets(rule, own, amount)?;
        // The order's code can have a balance although this version lacks `keep_balance`. A version that has the key
        // goes through `allow_code_use`, and never comes here.
        let balance = self.live.codes.own_balance(rule, &mut self.live.counters)?;
        Ok(allowed.min(balance.unwrap_or(allowed)))
    }

    fn has_room(&mut self, rule: &Rule, amount: Cents) -> Result<Option<Code>, Stop> {
        if !self.rules.own.contains_key(&rule.name) {
            self.live.check_limits(rule, 1, amount)?;
        }
        self.live.code_with_room(rule, self.codes_allowed(rule), amount)
    }

    fn usable_codes(&mut self, rule: &Rule) -> Result<Vec<CodeToTry>, Stop> {
        let among = self.codes_allowed(rule);
        self.live.codes.usable(rule, among, &mut self.live.counters)
    }

    fn allow_code_use(&mut self, rule: &Rule, code_use: &CodeUse) -> Result<Cents, Stop> {
        let Some(own) = self.rules.own.get(&rule.name) else {
            return self.live.allow_code_use(rule, code_use);
        };
        self.allow_own_code_use(rule, own, code_use)
            .inspect_err(|stop| self.live.codes.note_refusal(code_use.code, stop))
    }

    fn can_give_perk(&mut self, rule: &Rule) -> Result<(), Stop> {
        if rule.definition.gives_points() {
            return self.live.can_give_perk(rule);
        }
        if self.rules.own.contains_key(&rule.name) {
            return Ok(());
        }
        if self.has_given_code { Err(Miss::CodeGiven.into()) } else { self.live.can_give_perk(rule) }
    }

    fn points_terms(&mut self, redeemable: Cents) -> Result<PointsTerms, Stop> {
        Ok(PointsTerms { allowances: self.allowances.to_vec(), ..self.live.points_terms(redeemable)? })
    }

    fn max_discount_basis_points(&self) -> Option<i64> {
        self.live.max_discount_basis_points()
    }

    fn explains(&self, rule: &Rule) -> bool {
        self.live.explains(rule)
    }

    fn check_interrupts(&self) {
        check_interrupts();
    }
}
