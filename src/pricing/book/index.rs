//! Lists of a book's rules, by what a cart or a call can name.

use std::collections::hash_map::Entry;
use std::slice;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::pricing::cart::Line;

/// A rule's place in `Book::entries`.
pub type Place = u32;

/// What a rule is listed under.
#[derive(Clone, Copy, Debug)]
pub enum Key<'a> {
    /// The rule needs no code, and none of its targets lists SKUs or categories.
    AnyLine,
    Sku(&'a str),
    Category(&'a str),
    /// Every version is listed under its family.
    Family(i64),
    /// The name of a version that has `issue`.
    Issuer(&'a str),
    /// The name in a version's `codes_of`.
    Lender(&'a str),
}

type Places = SmallVec<[Place; 2]>;

#[derive(Default)]
pub struct Index {
    for_any_line: Places,
    by_sku: ByName,
    by_category: ByName,
    by_family: HashMap<i64, Places>,
    by_issuer: ByName,
    by_lender: ByName,
}

impl Index {
    pub fn with_capacity(rules: usize) -> Self {
        let mut index = Self::default();
        index.by_family.reserve(rules);
        index
    }

    #[inline]
    pub fn get(&self, key: Key) -> &[Place] {
        match key {
            Key::AnyLine => &self.for_any_line,
            Key::Sku(name) => self.by_sku.get(name),
            Key::Category(name) => self.by_category.get(name),
            Key::Family(family) => self.by_family.get(&family).map_or(&[], Places::as_slice),
            Key::Issuer(name) => self.by_issuer.get(name),
            Key::Lender(name) => self.by_lender.get(name),
        }
    }

    /// The lists of the line's categories and of its SKU.
    pub fn lists_of(&self, line: &Line) -> impl Iterator<Item = &[Place]> {
        let by_category = line.categories.iter().map(|name| self.by_category.get(name));
        by_category.chain([self.by_sku.get(&line.sku)])
    }

    pub fn all_issuers(&self) -> impl Iterator<Item = Place> {
        let ByName { alone, lists } = &self.by_issuer;
        alone.values().chain(lists.values().flatten()).copied()
    }

    /// Lists `place` after the rules for which `comes_first` holds. Those must be at the start of the list.
    #[inline]
    pub fn add(&mut self, key: Key, place: Place, comes_first: impl Fn(&Place) -> bool) {
        let list = match key {
            Key::AnyLine => Some(&mut self.for_any_line),
            Key::Sku(name) => self.by_sku.add_alone(name, place),
            Key::Category(name) => self.by_category.add_alone(name, place),
            Key::Family(family) => Some(self.by_family.entry(family).or_default()),
            Key::Issuer(name) => self.by_issuer.add_alone(name, place),
            Key::Lender(name) => self.by_lender.add_alone(name, place),
        };
        match list {
            Some(list) if list.last().is_none_or(&comes_first) => list.push(place),
            Some(list) => list.insert(list.partition_point(comes_first), place),
            None => {}
        }
    }

    /// An empty list goes too, so that a long-lived book does not grow with its changes.
    pub fn remove(&mut self, key: Key, place: Place) {
        match key {
            Key::AnyLine => self.for_any_line.retain(|other| *other != place),
            Key::Sku(name) => self.by_sku.remove(name, place),
            Key::Category(name) => self.by_category.remove(name, place),
            Key::Family(family) => {
                if self.by_family.get_mut(&family).is_some_and(|list| remove_and_is_empty(list, place)) {
                    self.by_family.remove(&family);
                }
            }
            Key::Issuer(name) => self.by_issuer.remove(name, place),
            Key::Lender(name) => self.by_lender.remove(name, place),
        }
    }
}

/// Most SKUs are short, and only one rule lists them. Such a name takes a quarter of the memory of a list, and no
/// allocation. No name is in both maps.
#[derive(Default)]
struct ByName {
    alone: HashMap<ShortName, Place>,
    lists: HashMap<Box<str>, Places>,
}

/// Up to 15 bytes, then zeros, and last the length.
type ShortName = [u8; 16];

fn shorten(name: &str) -> Option<ShortName> {
    let mut short = ShortName::default();
    let (length, text) = short.split_last_mut()?;
    text.get_mut(..name.len())?.copy_from_slice(name.as_bytes());
    *length = u8::try_from(name.len()).ok()?;
    Some(short)
}

impl ByName {
    #[inline]
    fn get(&self, name: &str) -> &[Place] {
        match shorten(name).and_then(|short| self.alone.get(&short)) {
            Some(place) => slice::from_ref(place),
            None => self.lists.get(name).map_or(&[], Places::as_slice),
        }
    }

    /// Adds the rule if it is the first under a short name. Otherwise gives the list to which the caller must add it.
    #[inline]
    fn add_alone(&mut self, name: &str, place: Place) -> Option<&mut Places> {
        if self.lists.contains_key(name) {
            return self.lists.get_mut(name);
        }
        let earlier = match shorten(name).map(|short| self.alone.entry(short)) {
            Some(Entry::Vacant(vacant)) => {
                vacant.insert(place);
                return None;
            }
            Some(Entry::Occupied(occupied)) => Some(occupied.remove()),
            None => None,
        };
        Some(self.lists.entry(name.into()).or_insert(Places::from_iter(earlier)))
    }

    fn remove(&mut self, name: &str, place: Place) {
        if let Some(short) = shorten(name).filter(|short| self.alone.get(short) == Some(&place)) {
            self.alone.remove(&short);
        } else if self.lists.get_mut(name).is_some_and(|list| remove_and_is_empty(list, place)) {
            self.lists.remove(name);
        }
    }
}

fn remove_and_is_empty(list: &mut Places, place: Place) -> bool {
    list.retain(|other| *other != place);
    list.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_any_length_are_told_apart_and_leave_nothing_behind() {
        let names =
            Vec::from_iter((1..20).flat_map(|length| ["x".repeat(length), "x".repeat(length) + "\0"]));
        let mut index = Index::default();
        for (place, name) in (0..).zip(&names) {
            index.add(Key::Sku(name), place + 100, |_| true);
            assert_eq!(index.get(Key::Sku(name)), [place + 100]);
        }
        for (place, name) in (0..).zip(&names).step_by(3) {
            index.add(Key::Sku(name), place, |_| false);
            assert_eq!(index.get(Key::Sku(name)), [place, place + 100]);
        }
        for (place, name) in (0..).zip(&names) {
            index.remove(Key::Sku(name), place);
            assert_eq!(index.get(Key::Sku(name)), [place + 100]);
            index.remove(Key::Sku(name), place + 100);
        }
        assert!(index.by_sku.alone.is_empty() && index.by_sku.lists.is_empty());
    }
}
