//! Finds the rules that list an item in a `get_target`, a slot or `requires`. A book indexes one target of each rule,
//! which is all that a cart needs, so this index is made only for the books that `price_items` uses.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::pricing::book::Book;
use crate::pricing::cart::Line;
use crate::pricing::engine::Context;
use crate::pricing::rule::Rule;

/// For each name, indexes into `Book::rules`.
type RulesByName = HashMap<Box<str>, SmallVec<[usize; 2]>>;

#[derive(Default)]
pub struct OtherTargets {
    by_sku: RulesByName,
    by_category: RulesByName,
}

thread_local! {
    /// An index is dropped once its book has gone, when the next index is made.
    static INDEXES: RefCell<Vec<(Weak<Book>, Rc<OtherTargets>)>> = RefCell::default();
}

impl OtherTargets {
    pub fn of(book: &Rc<Book>, context: &impl Context) -> Rc<Self> {
        let cached = INDEXES.with_borrow(|indexes| {
            indexes.iter().find(|(of, _)| of.as_ptr() == Rc::as_ptr(book)).map(|(_, index)| Rc::clone(index))
        });
        cached.unwrap_or_else(|| {
            INDEXES.with_borrow_mut(|indexes| indexes.retain(|(of, _)| of.strong_count() > 0));
            let index = Rc::new(Self::new(book, context));
            INDEXES.with_borrow_mut(|indexes| indexes.push((Rc::downgrade(book), Rc::clone(&index))));
            index
        })
    }

    fn new(book: &Book, context: &impl Context) -> Self {
        let mut index = Self::default();
        for (position, rule) in book.rules().iter().enumerate() {
            context.check_interrupts();
            // The first is the rule's `target`.
            for target in rule.definition.targets().skip(1) {
                for (names, rules) in
                    [(&target.skus, &mut index.by_sku), (&target.categories, &mut index.by_category)]
                {
                    names.iter().for_each(|name| rules.entry(name.into()).or_default().push(position));
                }
            }
        }
        index
    }

    /// The rules that list the line's SKU or one of its categories. A rule can come more than once.
    pub fn listing<'r>(&self, book: &'r Book, line: &Line) -> impl Iterator<Item = &'r Rule> {
        let by_category = line.categories.iter().filter_map(|name| self.by_category.get(name.as_ref()));
        let positions = by_category.chain(self.by_sku.get(line.sku.as_ref())).flatten();
        positions.filter_map(|&position| book.rules().get(position))
    }
}
