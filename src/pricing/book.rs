//! A program's active rules, indexed so that a cart meets only those that could apply to it.

use std::cmp::Reverse;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::cart::Cart;
use super::engine::Candidate;
use super::rule::Rule;
use crate::time::Timestamp;

/// Indexes into `Book::rules`. The rule that closes last comes first, so that a search can stop at the first rule
/// that has closed.
type RuleIndexes = SmallVec<[u32; 4]>;

/// The most `Hit`s that a search collects. Past that, trying every rule gives the same answer in less memory.
const MAX_HITS: usize = 2_000_000;
/// Many rules may list the same SKUs, so the sum of their lists can be far more than the index needs.
const MAX_PREALLOCATED_SKUS: usize = 100_000;

/// A rule that a search found, and the line of the cart through which the search found that rule.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Hit {
    rule: u32,
    line: usize,
}

/// The `line` of a hit that was not found through a line. It sorts after every real line.
const NO_LINE: usize = usize::MAX;

#[derive(Default)]
pub struct Book {
    /// The highest id that the program had given a version, active or not.
    pub last_rule_id: i64,
    /// Whether some rule pays the owners of its codes.
    pub has_referrals: bool,
    /// The rules, in the order in which they run.
    rules: Vec<Rule>,
    /// The rules none of whose targets lists SKUs or categories.
    for_any_line: RuleIndexes,
    by_sku: HashMap<Box<str>, RuleIndexes>,
    by_category: HashMap<Box<str>, RuleIndexes>,
    /// Each family with each rule that its codes open, sorted. This index has every rule, and a rule that requires a
    /// code is in no other index.
    by_family: Vec<(i64, u32)>,
    /// All the versions of each rule that has `issue` in any of them.
    issuers_by_name: HashMap<Rc<str>, Vec<usize>>,
}

impl Book {
    pub fn new(mut rules: Vec<Rule>, last_rule_id: i64, check_interrupts: fn()) -> Self {
        rules.sort_unstable_by(|a, b| (a.rank(), a.id()).cmp(&(b.rank(), b.id())));
        let mut last_to_close_first: Vec<(u32, &Rule)> = (0..).zip(&rules).collect();
        last_to_close_first.sort_by_key(|(_, rule)| Reverse(rule.closes_at()));

        let mut book = Self {
            by_family: index_by_family(&rules),
            issuers_by_name: index_issuers(&rules),
            ..Self::default()
        };
        let listed_skus: usize = rules.iter().map(|rule| rule.definition.target.skus.iter().len()).sum();
        book.by_sku.reserve(listed_skus.min(MAX_PREALLOCATED_SKUS));
        for (index, rule) in last_to_close_first {
            check_interrupts();
            book.add_to_indexes(index, rule);
        }
        let has_referrals = rules.iter().any(|rule| rule.definition.referral_points().is_some());
        Self { rules, last_rule_id, has_referrals, ..book }
    }

    fn add_to_indexes(&mut self, index: u32, rule: &Rule) {
        if rule.definition.requires_code {
            return;
        }
        // The cart needs a line for each of the rule's targets, so any one of them serves to find the rule.
        let Some(target) = rule.definition.targets().find(|target| target.lists_skus_or_categories()) else {
            self.for_any_line.push(index);
            return;
        };
        for sku in target.skus.iter() {
            self.by_sku.entry(sku.into()).or_default().push(index);
        }
        for category in target.categories.iter() {
            self.by_category.entry(category.into()).or_default().push(index);
        }
    }

    /// The rules that could apply to `cart` at `at`, in the order in which they run. `families` are the rules that
    /// the cart's codes belong to. Their versions are included even if they have ended, so that a code's miss can
    /// say so.
    pub fn candidates(
        &self,
        cart: &Cart,
        at: Timestamp,
        families: impl Iterator<Item = i64>,
    ) -> Vec<Candidate<'_>> {
        let mut hits: SmallVec<[Hit; 32]> = SmallVec::new();
        hits.extend(self.unclosed(&self.for_any_line, at).map(|rule| Hit { rule, line: NO_LINE }));
        for (index, line) in cart.lines.iter().enumerate() {
            let by_category = line.categories.iter().map(|name| self.by_category.get(name.as_ref()));
            for rules in by_category.chain([self.by_sku.get(line.sku.as_ref())]).flatten() {
                hits.extend(self.unclosed(rules, at).map(|rule| Hit { rule, line: index }));
                if hits.len() > MAX_HITS {
                    return self.all(at);
                }
            }
        }
        hits.extend(
            families.flat_map(|family| self.opened_by(family)).map(|rule| Hit { rule, line: NO_LINE }),
        );
        hits.sort_unstable();
        hits.dedup();

        let mut candidates = Vec::with_capacity(hits.len().min(self.rules.len()));
        candidates.extend(hits.chunk_by(|a, b| a.rule == b.rule).filter_map(|hits| self.candidate(hits)));
        candidates.retain(|candidate| !has_retired(candidate.rule, at));
        candidates
    }

    /// The rules that the codes of `family` can open.
    fn opened_by(&self, family: i64) -> impl Iterator<Item = u32> {
        let start = self.by_family.partition_point(|&(other, _)| other < family);
        self.by_family
            .iter()
            .skip(start)
            .take_while(move |&&(other, _)| other == family)
            .map(|&(_, rule)| rule)
    }

    /// Those of `rules` that have not closed by `at`.
    fn unclosed(&self, rules: &RuleIndexes, at: Timestamp) -> impl Iterator<Item = u32> {
        rules
            .iter()
            .copied()
            .take_while(move |&index| self.rule(index).is_some_and(|rule| at < rule.closes_at()))
    }

    /// Makes one candidate from all the hits on one rule, which must be sorted.
    fn candidate(&self, hits: &[Hit]) -> Option<Candidate<'_>> {
        let last = hits.last()?;
        let rule = self.rule(last.rule)?;
        let is_found_by_own_target =
            last.line != NO_LINE && rule.definition.target.lists_skus_or_categories();
        let listed_lines = is_found_by_own_target.then(|| hits.iter().map(|hit| hit.line).collect());
        Some(Candidate { rule, listed_lines })
    }

    /// Every rule that a later version has not replaced by `at`, in the order in which they run.
    pub fn all(&self, at: Timestamp) -> Vec<Candidate<'_>> {
        self.rules.iter().filter(|rule| !has_retired(rule, at)).map(Candidate::from).collect()
    }

    /// The active versions of a rule, if any of them has `issue`.
    pub fn versions_of_issuer(&self, name: &str) -> impl Iterator<Item = &Rule> {
        self.issuers_by_name.get(name).into_iter().flatten().filter_map(|&index| self.rules.get(index))
    }

    /// Every active version, in the order in which they run.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    fn rule(&self, index: u32) -> Option<&Rule> {
        self.rules.get(index as usize)
    }
}

fn index_issuers(rules: &[Rule]) -> HashMap<Rc<str>, Vec<usize>> {
    let issuers = rules.iter().filter(|rule| rule.definition.issue.is_some());
    let mut by_name = HashMap::from_iter(issuers.map(|rule| (Rc::clone(&rule.name), Vec::new())));
    for (index, rule) in rules.iter().enumerate() {
        if let Some(versions) = by_name.get_mut(&rule.name) {
            versions.push(index);
        }
    }
    by_name
}

/// Each rule is listed under its own family, and under that of the rule that its `codes_of` names.
fn index_by_family(rules: &[Rule]) -> Vec<(i64, u32)> {
    let named: HashSet<&str> = rules.iter().filter_map(|rule| rule.definition.codes_of.as_deref()).collect();
    let lenders = rules.iter().filter(|rule| named.contains(&*rule.name));
    let lenders: HashMap<&str, i64> =
        lenders.filter_map(|rule| Some((&*rule.name, rule.stored?.family))).collect();
    let mut by_family = Vec::with_capacity(rules.len());
    for (index, rule) in (0..).zip(rules) {
        let own = rule.stored.map(|stored| stored.family);
        let lent = rule.definition.codes_of.as_deref().and_then(|name| lenders.get(name).copied());
        by_family.extend(own.into_iter().chain(lent).map(|family| (family, index)));
    }
    by_family.sort_unstable();
    by_family
}

fn has_retired(rule: &Rule, at: Timestamp) -> bool {
    rule.stored.is_some_and(|stored| stored.retires_at <= at)
}
