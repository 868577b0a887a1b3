//! The few of a member's lots that one call touches: read when first needed, and changed in memory.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::Records;
use crate::error::Result;
use crate::points::lot::{LotId, Mix, Parcel, Wait};

const FIRST_PAGE: i64 = 2;
const LARGEST_PAGE: i64 = 1024;

/// A row's points as they were read, and as they are to be written. An empty one is no row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    pub stored: Mix,
    pub current: Mix,
}

impl Slot {
    fn new(mix: Mix) -> Self {
        Self { stored: Mix::EMPTY, current: mix }
    }

    fn read(mix: Mix) -> Self {
        Self { stored: mix, current: mix }
    }
}

pub struct Shelf<'a> {
    records: &'a dyn Records,
    lots: BTreeMap<LotId, Slot>,
    waiting: BTreeMap<(Wait, LotId), Slot>,
    /// No live lot comes before this one. Searches start here, past all that is spent or lapsed.
    pub(super) head: LotId,
    /// Every stored live lot before this one is in `lots`.
    unread: LotId,
    page: i64,
    /// Lots made by later entries are not stored yet.
    stored_sequence: i64,
}

impl<'a> Shelf<'a> {
    pub fn new(records: &'a dyn Records, head: Parcel, stored_sequence: i64) -> Self {
        let (mut lots, waiting, mut unread) = (BTreeMap::new(), BTreeMap::new(), head.lot);
        if !head.mix.is_empty() {
            lots.insert(head.lot, Slot::new(head.mix));
            unread = head.lot.next();
        }
        Self { records, lots, waiting, head: head.lot, unread, page: FIRST_PAGE, stored_sequence }
    }

    /// The first lot, with its points if they have been read. They are stored in the member's summary.
    pub fn head_parcel(&self) -> Parcel {
        Parcel { lot: self.head, mix: self.lots.get(&self.head).map_or(Mix::EMPTY, |slot| slot.current) }
    }

    /// The first lot has no row, so it reads as empty here.
    pub fn changed_lots(&self) -> impl Iterator<Item = (LotId, Slot)> {
        let rows = self.lots.iter().map(|(&lot, &slot)| {
            (lot, if lot == self.head { Slot { current: Mix::EMPTY, ..slot } } else { slot })
        });
        rows.filter(|(_, slot)| slot.current != slot.stored)
    }

    pub fn changed_waits(&self) -> impl Iterator<Item = (Wait, LotId, Slot)> {
        let changed = self.waiting.iter().filter(|(_, slot)| slot.current != slot.stored);
        changed.map(|(&(wait, lot), &slot)| (wait, lot, slot))
    }

    pub fn add_waiting(&mut self, wait: Wait, parcel: Parcel) {
        self.waiting.insert((wait, parcel.lot), Slot::new(parcel.mix));
    }

    /// What is unspent in a lot, lapsed or not.
    pub fn lot(&mut self, id: LotId) -> Result<&mut Mix> {
        let slot = match self.lots.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) if id.sequence > self.stored_sequence => new.insert(Slot::default()),
            Entry::Vacant(unread) => unread.insert(Slot::read(self.records.lot(id)?)),
        };
        Ok(&mut slot.current)
    }

    /// The live lot that is next to be spent or to lapse.
    pub fn first_live(&mut self) -> Result<Option<Parcel>> {
        loop {
            let mut known = self.lots.range(self.head..self.unread.max(self.head));
            if let Some((&lot, slot)) = known.find(|(_, slot)| !slot.current.is_empty()) {
                self.head = lot;
                return Ok(Some(Parcel { lot, mix: slot.current }));
            }
            self.head = self.unread.max(self.head);
            if self.head == LotId::LAST {
                return Ok(None);
            }
            self.read_page()?;
        }
    }

    fn read_page(&mut self) -> Result<()> {
        let page = self.records.lots_from(self.head, self.page)?;
        let is_full = i64::try_from(page.len()) == Ok(self.page);
        self.unread = page.last().filter(|_| is_full).map_or(LotId::LAST, |last| last.lot.next());
        self.page = (self.page * 4).min(LARGEST_PAGE);
        for parcel in page {
            self.lots.entry(parcel.lot).or_insert(Slot::read(parcel.mix));
        }
        Ok(())
    }

    /// The points of the waits from `first` to `last`, in order.
    pub fn waiting(&mut self, first: Wait, last: Wait) -> Result<Vec<(Wait, LotId, &mut Mix)>> {
        for (wait, parcel) in self.records.waiting(first, last)? {
            self.waiting.entry((wait, parcel.lot)).or_insert(Slot::read(parcel.mix));
        }
        let slots = self.waiting.range_mut((first, LotId::FIRST)..=(last, LotId::LAST));
        let slots = slots.filter(|(_, slot)| !slot.current.is_empty());
        Ok(slots.map(|(&(wait, lot), slot)| (wait, lot, &mut slot.current)).collect())
    }
}
