//! Finds the lines of a basket that match a target.

use super::{Basket, LineIndexes};
use crate::pricing::cart::Line;
use crate::pricing::target::Target;

impl Basket<'_> {
    /// The discountable lines that match `target`.
    pub fn matching(&self, target: &Target) -> LineIndexes {
        self.lines_where(target, |line| target.matches(line))
    }

    /// As `matching`, with the lines that are not discountable too.
    pub fn described_by(&self, target: &Target) -> LineIndexes {
        self.lines_where(target, |line| target.describes(line))
    }

    fn lines_where(&self, target: &Target, matches: impl Fn(&Line) -> bool) -> LineIndexes {
        let lines = self.cart.lines.iter().enumerate();
        let lines =
            lines.filter(|&(index, line)| matches(line) && self.passes_discounted(target, index, line));
        lines.map(|(index, _)| index).collect()
    }

    /// As `matching`, when `listed` is known to hold the lines whose SKU or category the target lists.
    pub fn matching_listed(&self, target: &Target, listed: &[usize]) -> LineIndexes {
        let matches = |&index: &usize| {
            let line = self.cart.lines.get(index);
            line.is_some_and(|line| {
                target.matches_listed(line) && self.passes_discounted(target, index, line)
            })
        };
        listed.iter().copied().filter(matches).collect()
    }

    fn passes_discounted(&self, target: &Target, index: usize, line: &Line) -> bool {
        target.discounted().is_none_or(|wanted| wanted == (self.left_on(index) < line.subtotal_cents()))
    }
}
