//! Prices a cart against what is stored: the rules' dates, the codes, the limits and the member.

mod claiming;

use super::book::Book;
use super::cart::Cart;
use super::cart_codes::{Among, CartCodes};
use super::code::Code;
use super::counting::{ApplicationCounters, limit_counter, limit_key, miss_for_counter, rule_counter};
use super::engine::{self, Candidate, CodeToTry, CodeUse, Context, PointsTerms, Pricing};
use super::issuing;
use super::kinds::Effect;
use super::miss::{Miss, Stop};
use super::rule::Rule;
use super::store::applications;
use crate::counters::{Claim, Counter, Counters};
use crate::document::Currency;
use crate::error::Result;
use crate::money::Cents;
use crate::pg;
use crate::program::Program;
use crate::time::{Calendar, Timestamp};

/// What pricing asks other areas about the cart's member. It asks nothing for a guest's cart.
pub trait MemberLookup {
    /// A live reservation counts as an order.
    fn has_an_order(&mut self, member: &str) -> Result<bool>;

    /// How many uses of the rule the member's live reservations hold, counting no further than `most`.
    fn reserved_uses(&mut self, member: &str, rule_name: &str, most: i64) -> Result<i64>;

    fn status(&mut self, member: &str) -> Result<Option<&str>>;

    fn is_eligible(&mut self, member: &str, binding: &str) -> Result<(), Stop>;

    /// The terms of a cart in the program's currency, of which points may pay `redeemable` cents.
    fn points_terms(&mut self, member: &str, redeemable: Cents) -> Result<PointsTerms>;
}

/// The pricing of one cart, in one call. A quote calls `price`. An order calls `price` and then `claim`.
pub struct Live<'a, M> {
    pub(super) program: &'a Program<'a>,
    pub(super) cart: &'a Cart<'a>,
    pub currency: Currency,
    /// The instant at which the rules' dates and hours are judged.
    pub(super) at: Timestamp,
    pub member: M,
    pub(super) codes: CartCodes,
    pub(super) counters: Counters<'a>,
    explains_every_rule: bool,
}

impl<'a, M: MemberLookup> Live<'a, M> {
    pub fn new(program: &'a Program, cart: &'a Cart, at: Timestamp, member: M) -> Result<Self> {
        Ok(Self::with_codes(program, cart, at, member, CartCodes::look_up(program, cart, at, &[])?))
    }

    pub(super) fn with_codes(
        program: &'a Program,
        cart: &'a Cart,
        at: Timestamp,
        member: M,
        codes: CartCodes,
    ) -> Self {
        Self {
            program,
            cart,
            currency: cart.currency.unwrap_or(program.currency()),
            at,
            member,
            codes,
            counters: Counters::new(program),
            explains_every_rule: false,
        }
    }

    /// The rules that could apply to the cart, in the order in which they run.
    pub fn candidates<'r>(&mut self, book: &'r Book) -> Result<Vec<Candidate<'r>>> {
        let candidates = book.candidates(self.cart, self.at, self.codes.families())?;
        self.codes.find_lenders(&candidates, self.at);
        Ok(candidates)
    }

    /// Runs the rules that could apply to the cart. This takes nothing from their limits.
    pub fn price<'r>(&mut self, book: &'r Book) -> Result<Pricing<'r>> {
        let candidates = self.candidates(book)?;
        engine::price(self.cart, &candidates, self)
    }

    /// Like `price`, but runs every active rule, so that each gets a reason.
    pub fn explain<'r>(&mut self, book: &'r Book) -> Result<Pricing<'r>> {
        self.explains_every_rule = true;
        let candidates = book.all(self.at)?;
        self.codes.find_lenders(&candidates, self.at);
        engine::price(self.cart, &candidates, self)
    }

    /// Treats the uses that this order's reservation holds as free. Claiming gives them back.
    pub fn replace_reservation(&mut self, order_id: &'a str) {
        self.counters.replace_reservation(order_id);
    }

    /// Checks that the rule's `per_member_limit` allows a use beyond the member's orders, the member's live
    /// reservations and `pending_uses` more.
    pub(super) fn check_member_limit(&mut self, rule: &Rule, pending_uses: i64) -> Result<(), Stop> {
        let (Some(limit), Some(member)) = (rule.definition.per_member_limit, self.cart.member.as_deref())
        else {
            return Ok(());
        };
        let limit = limit - pending_uses;
        let left = if limit > 0 { limit - self.member.reserved_uses(member, &rule.name, limit)? } else { 0 };
        if left <= 0 || applications::member_has_reached(self.program, member, rule, left)? {
            return Err(Miss::PerMemberLimit.into());
        }
        Ok(())
    }

    /// The counters of the rule's `limits` that this cart counts toward.
    pub(super) fn limit_counters(&self, rule: &Rule) -> Result<ApplicationCounters, Stop> {
        let mut counters = ApplicationCounters::new();
        if let Some(stored) = &rule.stored {
            for limit in &rule.definition.scoped_limits {
                counters.push(limit_counter(
                    stored,
                    limit,
                    limit_key(self.program, limit, self.cart, self.at)?,
                ));
            }
        }
        Ok(counters)
    }

    /// Checks that the rule's own counter and its `limit_counters` have room for so many more uses and cents.
    pub(super) fn check_counters(
        &mut self,
        rule: &Rule,
        limit_counters: &[Counter],
        uses: i64,
        cents: Cents,
    ) -> Result<(), Stop> {
        let own = rule.stored.as_ref().map(|stored| rule_counter(stored, &rule.definition.overall_limits));
        for counter in own.into_iter().chain(limit_counters.iter().cloned()) {
            let claim = Claim { counter, uses, cents };
            if let Some(shortage) = self.counters.shortage(&claim)? {
                return Err(miss_for_counter(self.program, rule, &claim.counter.key, shortage)?.into());
            }
        }
        Ok(())
    }

    /// Checks the limits of a rule that the cart is to have `uses` times, for `cents` in all.
    pub(super) fn check_limits(&mut self, rule: &Rule, uses: i64, cents: Cents) -> Result<(), Stop> {
        if rule.definition.scoped_limits.is_empty() {
            return self.check_counters(rule, &[], uses, cents);
        }
        let limit_counters = self.limit_counters(rule)?;
        self.check_counters(rule, &limit_counters, uses, cents)
    }

    /// The first of the cart's codes that opens `rule` and has a use left, if the rule requires a code.
    pub(super) fn code_with_room(
        &mut self,
        rule: &Rule,
        among: Among,
        amount: Cents,
    ) -> Result<Option<Code>, Stop> {
        if !rule.definition.requires_code {
            return Ok(None);
        }
        self.codes.first_with_room(rule, among, amount, &mut self.counters).map(Some)
    }

    fn check_code_use(&mut self, rule: &Rule, code_use: &CodeUse) -> Result<(), Stop> {
        let &CodeUse { code, amount, earlier_uses, earlier_cents } = code_use;
        if earlier_uses > 0 {
            self.check_member_limit(rule, earlier_uses)?;
        }
        self.check_limits(rule, earlier_uses + 1, earlier_cents + amount)?;
        self.codes.check_room(code, amount, &mut self.counters)
    }

    /// What became of each of the cart's codes.
    pub fn code_outcomes(&self, pricing: &Pricing) -> Vec<Result<(), Miss>> {
        self.codes.outcomes(pricing)
    }
}

impl<M: MemberLookup> Context for Live<'_, M> {
    fn is_open(&mut self, rule: &Rule) -> Result<(), Stop> {
        let definition = &rule.definition;
        let currency = definition.currency.unwrap_or(self.program.currency());
        if currency != self.currency {
            return Err(Miss::Currency(currency).into());
        }
        if let Some(stored) = &rule.stored {
            if self.at < stored.starts_at {
                return Err(Miss::NotStarted(stored.starts_at).into());
            }
            if self.at >= stored.ends_at {
                return Err(Miss::Expired(stored.ends_at).into());
            }
        }
        if definition.requires_code && !self.codes.any_opens(rule, Among::All) {
            return Err(Miss::CodeRequired.into());
        }
        if let Some(schedule) = &definition.schedule
            && !schedule.includes(self.program.zone().local(self.at)?)
        {
            return Err(Miss::Schedule.into());
        }
        Ok(())
    }

    fn admits_member(&mut self, rule: &Rule) -> Result<(), Stop> {
        let definition = &rule.definition;
        if !definition.needs_member() {
            return Ok(());
        }
        let member = self.cart.member.as_deref().ok_or(Miss::MemberRequired)?;
        if definition.first_order && self.member.has_an_order(member)? {
            return Err(Miss::FirstOrder.into());
        }
        if !definition.statuses.is_empty()
            && !self.member.status(member)?.is_some_and(|status| definition.statuses.has(status))
        {
            return Err(Miss::Status.into());
        }
        self.check_member_limit(rule, 0)?;
        match &definition.eligibility {
            Some(binding) => self.member.is_eligible(member, binding),
            None => Ok(()),
        }
    }

    fn has_room(&mut self, rule: &Rule, amount: Cents) -> Result<Option<Code>, Stop> {
        self.check_limits(rule, 1, amount)?;
        self.code_with_room(rule, Among::All, amount)
    }

    fn usable_codes(&mut self, rule: &Rule) -> Result<Vec<CodeToTry>, Stop> {
        self.codes.usable(rule, Among::All, &mut self.counters)
    }

    fn allow_code_use(&mut self, rule: &Rule, code_use: &CodeUse) -> Result<Cents, Stop> {
        self.check_code_use(rule, code_use)
            .inspect_err(|stop| self.codes.note_refusal(code_use.code, stop))?;
        Ok(code_use.amount)
    }

    fn can_give_perk(&mut self, rule: &Rule) -> Result<(), Stop> {
        match &rule.definition.effect {
            Effect::BonusPoints(kind) if !kind.works_at(self.points_terms(0)?.rate) => {
                Err(Miss::NoPoints.into())
            }
            Effect::NextOrderCode(kind) if !issuing::issues_for_orders(self.program, &kind.rule)? => {
                Err(Miss::NoCodeToGive.into())
            }
            _ => Ok(()),
        }
    }

    fn points_terms(&mut self, redeemable: Cents) -> Result<PointsTerms, Stop> {
        if self.currency != self.program.currency() {
            return Err(Miss::Currency(self.program.currency()).into());
        }
        let member = self.cart.member.as_deref().ok_or(Miss::MemberRequired)?;
        Ok(self.member.points_terms(member, redeemable)?)
    }

    fn max_discount_basis_points(&self) -> Option<i64> {
        self.program.settings().max_discount_basis_points
    }

    fn explains(&self, rule: &Rule) -> bool {
        self.explains_every_rule || rule.definition.requires_code
    }

    fn check_interrupts(&self) {
        pg::check_interrupts();
    }
}
