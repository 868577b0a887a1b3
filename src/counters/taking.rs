//! What callers do with counters: ask whether a claim fits, take claims, and deal quotas ahead of the orders.

use foldhash::HashMap;

use super::attempt::lock_and_overdraw;
use super::claim::{Claim, net};
use super::counter::{Counter, CounterKey};
use super::headroom::{Headroom, Shortage};
use super::lapsed::{self, LapsedSearch, Reclaimed};
use super::remembered;
use super::reserved::{self, ClaimCursor};
use super::slots::{Slots, Taking};
use crate::error::{Error, Result};
use crate::money::Cents;
use crate::pg::Ending;
use crate::program::Program;

/// One call's view of the counters.
pub struct Counters<'p> {
    program: &'p Program<'p>,
    slots: Slots<'p>,
    /// The order id of a reservation whose claims count as free, and are given back by the next `take`.
    replaced: Option<&'p str>,
    /// The counters that were found to have room only if lapsed claims are given back.
    needs_lapsed: HashMap<CounterKey, LapsedSearch>,
}

/// How an attempt to take claims with the help of reserved claims ended.
enum Exchange {
    Ended(Taking),
    /// Too few of a counter's lapsed claims could be deleted. Another transaction may have one of them `locked`.
    TooFewLapsed {
        key: CounterKey,
        locked: Option<ClaimCursor>,
    },
}

impl<'p> Counters<'p> {
    pub fn new(program: &'p Program<'p>) -> Self {
        Self { program, slots: Slots::new(program), replaced: None, needs_lapsed: HashMap::default() }
    }

    /// From here on the claims of this order's reservation count as free, and `take` gives them back.
    pub fn replace_reservation(&mut self, order_id: &'p str) {
        self.replaced = Some(order_id);
    }

    /// The limit that would refuse `claim` in the call's snapshot, if any would. This locks nothing.
    pub fn shortage(&mut self, claim: &Claim) -> Result<Option<Shortage>> {
        let counter = &claim.counter;
        if self.surely_fits(claim)? {
            return Ok(None);
        }
        let survey = self.slots.current_survey(&counter.key)?;
        let (headroom, limits) = (survey.headroom(counter), survey.limits(counter));
        if headroom.shortage(claim).is_none() {
            return Ok(None);
        }
        let search = LapsedSearch { headroom, start: ClaimCursor::first() };
        // A claim that is larger than a whole limit must not read every lapsed claim to find that out.
        match Headroom::from(limits).shortage(claim) {
            None => Ok(self.count_reserved_as_free(claim, search)?.shortage(claim)),
            Some(Shortage::Uses) => Ok(Some(Shortage::Uses)),
            Some(Shortage::Cents) => {
                let uses_only = LapsedSearch { headroom: Headroom { cents: None, ..headroom }, ..search };
                Ok(self.count_reserved_as_free(claim, uses_only)?.shortage(claim).or(Some(Shortage::Cents)))
            }
        }
    }

    /// Takes all of `claims`, or none. Claims on one counter are netted, so what one gives back another can take.
    pub fn take(&mut self, claims: Vec<Claim>) -> Result<Taking> {
        let claims = net(claims)?;
        if self.replaced.is_none() && self.needs_lapsed.is_empty() {
            return self.slots.take(claims);
        }
        let exchange = self.program.db.subtransaction(|| {
            Ok(match self.exchange(claims)? {
                taken @ Exchange::Ended(Taking::Taken) => Ending::Keep(taken),
                failed => Ending::Undo(failed),
            })
        })?;
        self.needs_lapsed.clear();
        match exchange {
            Exchange::Ended(taking) => Ok(taking),
            Exchange::TooFewLapsed { key, locked } => {
                // Without a survey it is not known that the counter is short, and waiting might be needless.
                if let Some(locked) = locked.filter(|_| self.slots.known_survey(&key).is_some()) {
                    lapsed::wait_for(self.program, &key, &locked)?;
                }
                self.slots.survey(&key)?;
                Ok(Taking::Refused)
            }
        }
    }

    /// How many of `wanted` more cents the counter has room for, in the call's snapshot. This locks nothing.
    pub fn cents_that_fit(&mut self, counter: &Counter, wanted: Cents) -> Result<Cents> {
        let claim = Claim { counter: counter.clone(), uses: 0, cents: wanted };
        if wanted <= 0 || self.surely_fits(&claim)? {
            return Ok(wanted);
        }
        let headroom = self.slots.current_survey(&counter.key)?.headroom(counter);
        let search = LapsedSearch { headroom, start: ClaimCursor::first() };
        let left = self.count_reserved_as_free(&claim, search)?.cents;
        let cents = left.map_or(wanted, |left| left.clamp(0, wanted.into()) as Cents);
        // Asking again notes the lapsed claims that the smaller amount relies on.
        if cents < wanted && left > headroom.cents {
            self.shortage(&Claim { cents, ..claim })?;
        }
        Ok(cents)
    }

    /// Counts all of `claims`, even where that takes a count past its limit.
    pub fn take_past_limits(&mut self, claims: Vec<Claim>) -> Result<()> {
        for claim in net(claims)? {
            if self.slots.take(vec![claim.clone()])? == Taking::Refused {
                lock_and_overdraw(self.program, &claim)?;
                remembered::forget_held_rows(self.program, &claim.counter.key);
            }
        }
        Ok(())
    }

    /// Undoes claims that were taken earlier.
    pub fn give_back(&mut self, taken: Vec<Claim>) -> Result<()> {
        match self.take(taken.into_iter().map(Claim::reversed).collect())? {
            Taking::Taken => Ok(()),
            Taking::Refused => Err(Error::bug("a counter refused what was given back")),
        }
    }

    /// Deals the quotas of a counter whose limits are new, so that no order has to.
    pub fn deal_ahead(program: &'p Program<'p>, counter: Counter) -> Result<()> {
        Slots::new(program).deal_ahead(counter)
    }

    /// Whether `claim` is known to fit without a new survey.
    fn surely_fits(&mut self, claim: &Claim) -> Result<bool> {
        match self.slots.known_survey(&claim.counter.key) {
            Some(survey) => Ok(survey.shortage(claim).is_none()),
            None => Ok(!claim.counter.is_limited() || self.fits_likely_slot(claim)?),
        }
    }

    /// Whether one slot has room for `claim`: by itself or, where this backend met lapsed claims last time, with
    /// the next of those.
    fn fits_likely_slot(&mut self, claim: &Claim) -> Result<bool> {
        let counter = &claim.counter;
        // A holder's counter is one row, so a survey costs no more and also tells if the row is missing.
        if counter.key.holder.is_some() {
            return Ok(false);
        }
        let first_lapsed = remembered::take_first_lapsed(self.program, &counter.key);
        let Some(slot) = self.slots.likely_slot(claim)? else { return Ok(false) };
        if slot.has_room(claim) {
            return Ok(true);
        }
        match first_lapsed {
            Some(start) if slot.has_valid_quota(counter) => {
                let search = LapsedSearch { headroom: slot.quota.into(), start };
                Ok(self.count_reserved_as_free(claim, search)?.shortage(claim).is_none())
            }
            _ => Ok(false),
        }
    }

    /// The headroom when the replaced reservation's claim is free, and as many lapsed claims as `claim` needs.
    fn count_reserved_as_free(&mut self, claim: &Claim, search: LapsedSearch) -> Result<Headroom> {
        let (program, key) = (self.program, &claim.counter.key);
        let replaced =
            self.replaced.map_or(Ok(Vec::new()), |order_id| reserved::of_order(program, order_id))?;
        let count = search.freed_of(&replaced, key).count(program, claim, self.replaced)?;
        if let (None, Some(start)) = (count.headroom.shortage(claim), count.first) {
            self.rely_on_lapsed(key, LapsedSearch { start, ..search });
        }
        Ok(count.headroom)
    }

    /// Makes the next `take` give back lapsed claims of this counter, from `search.start` on.
    fn rely_on_lapsed(&mut self, key: &CounterKey, search: LapsedSearch) {
        remembered::set_first_lapsed(self.program, key, search.start.clone());
        self.needs_lapsed.insert(key.clone(), search);
    }

    /// Deletes the replaced reservation's claims and the lapsed claims that are needed, and nets them against
    /// `claims`. The caller must roll this back unless it ends in `Taken`.
    fn exchange(&mut self, mut claims: Vec<Claim>) -> Result<Exchange> {
        let program = self.program;
        let mut freed =
            self.replaced.map_or(Ok(Vec::new()), |order_id| reserved::delete(program, order_id))?;
        for claim in &claims {
            let key = &claim.counter.key;
            let Some(search) = self.needs_lapsed.get(key) else { continue };
            match search.freed_of(&freed, key).reclaim(program, claim)? {
                Reclaimed::Enough(lapsed) => freed.extend(lapsed),
                Reclaimed::TooFew { locked } => {
                    return Ok(Exchange::TooFewLapsed { key: key.clone(), locked });
                }
            }
        }
        claims.extend(freed.into_iter().map(Claim::reversed));
        self.slots.take(net(claims)?).map(Exchange::Ended)
    }
}
