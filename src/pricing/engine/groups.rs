//! Keeps track of which rules of each `group`, or of each `pool`, have yet to be tried.

use foldhash::HashMap;

use super::candidate::Candidate;
use crate::pricing::rule::Definition;

pub struct Groups<'a, 'r> {
    /// Each group's untried candidates, in reverse order, so that the next candidate can be popped.
    untried: HashMap<&'r str, Vec<&'a Candidate<'r>>>,
}

impl<'a, 'r> Groups<'a, 'r> {
    pub fn new(candidates: &'a [Candidate<'r>], group_of: impl Fn(&Definition) -> Option<&str>) -> Self {
        let mut untried: HashMap<&str, Vec<&Candidate>> = HashMap::default();
        for candidate in candidates.iter().rev() {
            if let Some(group) = group_of(&candidate.rule.definition) {
                untried.entry(group).or_default().push(candidate);
            }
        }
        Self { untried }
    }

    /// Marks the next candidate of `group` as tried. False if that candidate was already tried as a rival.
    pub fn take_turn(&mut self, group: &str) -> bool {
        self.untried.get_mut(group).and_then(Vec::pop).is_some()
    }

    /// Marks all the remaining candidates of `group` as tried, and returns them in the order in which they run.
    pub fn take_rivals(&mut self, group: &str) -> impl Iterator<Item = &'a Candidate<'r>> {
        self.untried.remove(group).unwrap_or_default().into_iter().rev()
    }
}
