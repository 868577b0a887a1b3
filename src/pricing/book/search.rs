//! Finds rules in a book. A search parses the rules that it gives, and so fails if one of them is damaged.

use smallvec::SmallVec;

use super::entry::keys_of;
use super::index::{Index, Key, Place};
use super::{Book, closing_of};
use crate::error::Result;
use crate::pricing::cart::{Cart, Line};
use crate::pricing::engine::Candidate;
use crate::pricing::rule::Rule;
use crate::time::Timestamp;

/// The most `Hit`s that a search collects. Past that, trying every rule gives the same answer in less memory.
const MAX_HITS: usize = 2_000_000;

/// A rule that a search found, and the line of the cart through which the search found that rule.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Hit {
    place: Place,
    line: usize,
}

/// The `line` of a hit that was not found through a line. It sorts after every real line.
const NO_LINE: usize = usize::MAX;

impl Book {
    /// The rules that could apply to `cart` at `at`, in the order in which they run. `families` are the rules that
    /// the cart's codes belong to. Their versions are included even if they have ended, so that a code's miss can
    /// say so.
    pub fn candidates(
        &self,
        cart: &Cart,
        at: Timestamp,
        families: impl Iterator<Item = i64>,
    ) -> Result<Vec<Candidate<'_>>> {
        let mut hits: SmallVec<[Hit; 32]> = SmallVec::new();
        for place in self.unclosed(self.index.get(Key::AnyLine), at) {
            hits.push(Hit { place, line: NO_LINE });
        }
        for (index, line) in cart.lines.iter().enumerate() {
            for list in self.index.lists_of(line) {
                self.unclosed(list, at).for_each(|place| hits.push(Hit { place, line: index }));
                if hits.len() > MAX_HITS {
                    return self.all(at);
                }
            }
        }
        for family in families {
            hits.extend(self.opened_by(family)?.map(|place| Hit { place, line: NO_LINE }));
        }
        hits.sort_unstable();
        hits.dedup();

        let mut candidates = Vec::with_capacity(hits.len().min(self.entries.len()));
        for hits in hits.chunk_by(|a, b| a.place == b.place) {
            let Some(last) = hits.last() else { continue };
            let entry = self.entry(last.place)?;
            if at < entry.stored().retires_at {
                let rule = self.rule(entry)?;
                let is_found_by_own_target =
                    last.line != NO_LINE && rule.definition.target.lists_skus_or_categories();
                let listed_lines = is_found_by_own_target.then(|| hits.iter().map(|hit| hit.line).collect());
                candidates.push(Candidate { rule, listed_lines });
            }
        }
        candidates.sort_unstable_by(|a, b| a.rule.cmp_running_order(b.rule));
        Ok(candidates)
    }

    /// The rules that the codes of `family` can open: its own versions, and those that name it in `codes_of`.
    fn opened_by(&self, family: i64) -> Result<impl Iterator<Item = Place>> {
        let own = self.index.get(Key::Family(family));
        let borrowers = match own.last() {
            Some(&place) => self.index.get(Key::Lender(self.entry(place)?.name())),
            None => &[],
        };
        Ok(own.iter().chain(borrowers).copied())
    }

    /// Those of a list that have not closed by `at`.
    fn unclosed(&self, list: &[Place], at: Timestamp) -> impl Iterator<Item = Place> {
        list.iter().rev().copied().take_while(move |&place| at < closing_of(&self.entries, place))
    }

    /// Every rule that a later version has not replaced by `at`, in the order in which they run.
    pub fn all(&self, at: Timestamp) -> Result<Vec<Candidate<'_>>> {
        let mut candidates = Vec::new();
        for &place in self.running_order()? {
            let entry = self.entry(place)?;
            if at < entry.stored().retires_at {
                candidates.push(Candidate::from(self.rule(entry)?));
            }
        }
        Ok(candidates)
    }

    fn running_order(&self) -> Result<&[Place]> {
        if let Some(order) = self.running_order.get() {
            return Ok(order);
        }
        let rules = self.all_entries().map(|(place, entry)| Ok((place, self.rule(entry)?)));
        let mut rules = rules.collect::<Result<Vec<_>>>()?;
        rules.sort_unstable_by(|(_, a), (_, b)| a.cmp_running_order(b));
        Ok(self.running_order.get_or_init(|| rules.into_iter().map(|(place, _)| place).collect()))
    }

    /// The versions that gave way to a scheduled version after `start` and by `end`, in the order in which they run.
    pub fn retired_between(&self, start: Timestamp, end: Timestamp) -> Result<Vec<&Rule>> {
        let entries = self.all_entries().map(|(_, entry)| entry);
        let retired =
            entries.filter(|entry| start < entry.stored().retires_at && entry.stored().retires_at <= end);
        let mut rules = retired.map(|entry| self.rule(entry)).collect::<Result<Vec<_>>>()?;
        rules.sort_unstable_by(|a, b| a.cmp_running_order(b));
        Ok(rules)
    }

    /// The active versions of a rule, if any of them has `issue`, in the order in which they run.
    pub fn versions_of_issuer(&self, name: &str) -> Result<Vec<&Rule>> {
        let Some(&issuer) = self.index.get(Key::Issuer(name)).first() else { return Ok(Vec::new()) };
        let places = self.index.get(Key::Family(self.entry(issuer)?.stored().family));
        let mut rules = places.iter().map(|&place| self.rule_at(place)).collect::<Result<Vec<_>>>()?;
        rules.sort_unstable_by(|a, b| a.cmp_running_order(b));
        Ok(rules)
    }

    /// Adds to `found` the rules that list the line in a `get_target`, a slot or `requires`. A rule can come more
    /// than once.
    pub fn find_by_other_targets<'b>(&'b self, line: &Line, found: &mut Vec<&'b Rule>) -> Result<()> {
        for &place in self.by_other_targets()?.lists_of(line).flatten() {
            found.push(self.rule_at(place)?);
        }
        Ok(())
    }

    fn by_other_targets(&self) -> Result<&Index> {
        if let Some(index) = self.by_other_targets.get() {
            return Ok(index);
        }
        let mut index = Index::default();
        for (place, entry) in self.all_entries().filter(|(_, entry)| entry.may_have_other_targets()) {
            (self.check_interrupts)();
            // The first is the rule's `target`.
            let targets = self.rule(entry)?.definition.targets().skip(1);
            targets.flat_map(keys_of).for_each(|key| index.add(key, place, |_| true));
        }
        Ok(self.by_other_targets.get_or_init(|| index))
    }

    fn rule_at(&self, place: Place) -> Result<&Rule> {
        self.rule(self.entry(place)?)
    }
}
