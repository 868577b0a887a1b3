//! A program's active rules, indexed so that a cart meets only those that could apply to it. README.md says how a
//! book is loaded and kept up to date.

mod entry;
mod index;
mod outline;
mod search;
#[cfg(test)]
mod tests;

use std::cell::{Cell, OnceCell};

pub use self::entry::Entry;
use self::index::{Index, Key, Place};
use super::rule::{Rule, RuleRow, StoredVersion};
use crate::error::{Error, Result};
use crate::time::Timestamp;

pub struct Book {
    /// The highest id that the program had given a version, active or not.
    pub last_rule_id: i64,
    /// Whether some rule pays the owners of its codes.
    pub has_referrals: bool,
    /// The stored size of all the definitions.
    pub definition_bytes: usize,
    /// In no order. `None` is one of `free_places`.
    entries: Vec<Option<Entry>>,
    free_places: Vec<Place>,
    /// Each list ends with the rule that closes last, so that a search from the end can stop at the first rule that
    /// has closed.
    index: Index,
    /// The rules by what their `get_target`, slots and `requires` list. Only `price_items` needs this.
    by_other_targets: OnceCell<Index>,
    /// Every rule, in the order in which they run. Putting them in order parses them all.
    running_order: OnceCell<Vec<Place>>,
    has_met_damage: Cell<bool>,
    check_interrupts: fn(),
}

impl Book {
    pub fn new(mut entries: Vec<Entry>, last_rule_id: i64, check_interrupts: fn()) -> Result<Self> {
        // In this order each rule joins its lists at their ends.
        entries.sort_unstable_by_key(|entry| entry.stored().closes_at());
        let count = entries.len();
        let mut book = Self {
            last_rule_id,
            has_referrals: false,
            definition_bytes: 0,
            entries: entries.into_iter().map(Some).collect(),
            free_places: Vec::new(),
            index: Index::with_capacity(count),
            by_other_targets: OnceCell::new(),
            running_order: OnceCell::new(),
            has_met_damage: Cell::new(false),
            check_interrupts,
        };
        (0..to_place(count)?).try_for_each(|place| book.add_to_index(place))?;
        book.note_referrals();
        Ok(book)
    }

    /// The book with these versions as they stand now. Each comes with whether it is active.
    pub fn with_changes(mut self, changed: impl Iterator<Item = (RuleRow, bool)>) -> Result<Self> {
        for (row, is_active) in changed {
            self.last_rule_id = self.last_rule_id.max(row.stored.id);
            self.remove(&row.stored)?;
            if is_active {
                self.add(Entry::new(row))?;
            }
        }
        self.note_referrals();
        Ok(self)
    }

    /// Whether a rule has failed to parse. Its row may have been repaired since.
    pub fn has_met_damage(&self) -> bool {
        self.has_met_damage.get()
    }

    fn add(&mut self, entry: Entry) -> Result<()> {
        self.forget_what_depends_on(&entry);
        let place = self.free_places.pop().map_or_else(|| to_place(self.entries.len()), Ok)?;
        match self.entries.get_mut(place as usize) {
            Some(free) => *free = Some(entry),
            None => self.entries.push(Some(entry)),
        }
        self.add_to_index(place)
    }

    fn add_to_index(&mut self, place: Place) -> Result<()> {
        (self.check_interrupts)();
        let entries = &self.entries;
        let entry = entries.get(place as usize).and_then(Option::as_ref).ok_or_else(lost_rule)?;
        self.definition_bytes += entry.definition_bytes();
        let closes_at = entry.stored().closes_at();
        entry.each_key(|key| self.index.add(key, place, |other| closing_of(entries, *other) <= closes_at))
    }

    /// Does nothing if the book lacks the version.
    fn remove(&mut self, version: &StoredVersion) -> Result<()> {
        (self.check_interrupts)();
        let is_version =
            |place: &Place| self.entry(*place).is_ok_and(|entry| entry.stored().id == version.id);
        let Some(place) = self.index.get(Key::Family(version.family)).iter().copied().find(is_version) else {
            return Ok(());
        };
        let entry = self.entries.get_mut(place as usize).and_then(Option::take).ok_or_else(lost_rule)?;
        entry.each_key(|key| self.index.remove(key, place))?;
        self.forget_what_depends_on(&entry);
        self.definition_bytes -= entry.definition_bytes();
        self.free_places.push(place);
        Ok(())
    }

    fn forget_what_depends_on(&mut self, changed: &Entry) {
        self.running_order.take();
        if self.by_other_targets.get().is_some() && changed.may_have_other_targets() {
            self.by_other_targets.take();
        }
    }

    /// A rule that has `issue` was parsed when it was added.
    fn note_referrals(&mut self) {
        self.has_referrals = (self.index.all_issuers())
            .filter_map(|place| self.entry(place).ok()?.parsed())
            .any(|rule| rule.definition.referral_points().is_some());
    }

    fn entry(&self, place: Place) -> Result<&Entry> {
        self.entries.get(place as usize).and_then(Option::as_ref).ok_or_else(lost_rule)
    }

    fn all_entries(&self) -> impl Iterator<Item = (Place, &Entry)> {
        (0..).zip(&self.entries).filter_map(|(place, entry)| Some((place, entry.as_ref()?)))
    }

    #[inline]
    fn rule<'b>(&'b self, entry: &'b Entry) -> Result<&'b Rule> {
        entry.parsed().map_or_else(|| self.parse(entry), Ok)
    }

    #[cold]
    fn parse<'b>(&'b self, entry: &'b Entry) -> Result<&'b Rule> {
        (self.check_interrupts)();
        entry.parse().inspect_err(|_| self.has_met_damage.set(true))
    }
}

fn to_place(position: usize) -> Result<Place> {
    Place::try_from(position).map_err(|_| Error::too_large("a program has too many rules"))
}

fn closing_of(entries: &[Option<Entry>], place: Place) -> Timestamp {
    entries
        .get(place as usize)
        .and_then(Option::as_ref)
        .map_or(Timestamp::MAX, |entry| entry.stored().closes_at())
}

#[cold]
fn lost_rule() -> Error {
    Error::bug("a book's index lists a rule that the book lacks")
}
