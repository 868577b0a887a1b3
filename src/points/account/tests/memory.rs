//! A member's tables in memory, which take a saved account as `store` does.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::points::account::{Account, AccountStore, MemberRow, RowChange};
use crate::points::entry::LedgerEntry;
use crate::points::kind::EntryKind;
use crate::points::lot::{LotId, LotPoints, PointsBySource, WaitId, WaitingPoints};
use crate::time::Timestamp;

#[derive(Clone, Debug)]
pub struct MemoryStore {
    pub row: MemberRow,
    pub entries: Vec<LedgerEntry>,
    /// What each entry put into each lot, by the entry's sequence number.
    pub moves: BTreeMap<(i64, LotId), PointsBySource>,
    pub lots: BTreeMap<LotId, PointsBySource>,
    pub waits: BTreeMap<(WaitId, LotId), PointsBySource>,
}

impl MemoryStore {
    pub fn new() -> Self {
        Self {
            row: MemberRow::UNKNOWN_MEMBER,
            entries: Vec::new(),
            moves: BTreeMap::new(),
            lots: BTreeMap::new(),
            waits: BTreeMap::new(),
        }
    }

    pub fn account(&self, now: Timestamp) -> Account<'_> {
        let mut account = Account::new(self, self.row, now);
        account.advance(now).unwrap();
        account
    }

    /// The tables once the account is saved.
    pub fn with_saved(&self, account: &Account) -> Self {
        let mut saved = Self { row: account.to_row(), ..self.clone() };
        for unsaved in account.unsaved_entries() {
            saved.entries.push(unsaved.entry.clone());
            for part in &unsaved.moves {
                let duplicate = saved.moves.insert((unsaved.entry.sequence, part.lot), part.points);
                assert_eq!(duplicate, None, "an entry has two moves for one lot");
            }
        }
        for (lot, change) in account.lots().changed_lots() {
            write_row(&mut saved.lots, lot, change);
        }
        for (&key, &change) in account.lots().changed_waits() {
            write_row(&mut saved.waits, key, change);
        }
        saved
    }

    /// The tables once the events that are due by `now` are written, as `expire_points` writes them.
    pub fn swept(&self, now: Timestamp) -> Self {
        let mut account = Account::new(self, self.row, now);
        account.catch_up(now).unwrap();
        self.with_saved(&account)
    }

    /// Every lot that has points, whether it is kept in a row of its own or in the member's row.
    pub fn all_lots(&self) -> BTreeMap<LotId, PointsBySource> {
        let (mut lots, head) = (self.lots.clone(), self.row.head);
        if !head.points.is_empty() {
            assert_eq!(lots.insert(head.lot, head.points), None, "the head lot is stored twice");
        }
        lots
    }

    pub fn live_lots(&self) -> BTreeMap<LotId, PointsBySource> {
        self.all_lots().into_iter().filter(|(lot, _)| lot.expires_at > self.row.clock).collect()
    }
}

/// The real store chooses among INSERT, UPDATE and DELETE by `stored`, so `stored` must be what the table has.
fn write_row<K: Ord>(table: &mut BTreeMap<K, PointsBySource>, key: K, change: RowChange) {
    assert_eq!(table.remove(&key).unwrap_or_default(), change.stored);
    if !change.current.is_empty() {
        table.insert(key, change.current);
    }
}

impl AccountStore for MemoryStore {
    fn member(&self) -> &'static str {
        "m"
    }

    fn check_interrupts(&self) {}

    fn lots_from(&self, first: LotId, count: i64) -> Result<Vec<LotPoints>> {
        let lots = self.lots.range(first..).map(|(&lot, &points)| LotPoints { lot, points });
        Ok(lots.take(count.try_into().unwrap()).collect())
    }

    fn lot(&self, id: LotId) -> Result<PointsBySource> {
        Ok(self.lots.get(&id).copied().unwrap_or_default())
    }

    fn waiting(&self, first: WaitId, last: WaitId) -> Result<Vec<WaitingPoints>> {
        let is_wanted = |wait: WaitId| {
            (first.ends_at..=last.ends_at).contains(&wait.ends_at)
                && (first.sequence..=last.sequence).contains(&wait.sequence)
        };
        let rows = self.waits.iter().filter(|((wait, _), _)| is_wanted(*wait));
        Ok(rows
            .map(|(&(wait, lot), &points)| WaitingPoints { wait, part: LotPoints { lot, points } })
            .collect())
    }

    fn next_wait_end(&self, instant: Timestamp) -> Result<Option<Timestamp>> {
        Ok(self.waits.keys().map(|(wait, _)| wait.ends_at).find(|&ends_at| ends_at > instant))
    }

    fn has_key(&self, key: &str) -> Result<bool> {
        Ok(self.entry(key)?.is_some())
    }

    fn entry(&self, key: &str) -> Result<Option<LedgerEntry>> {
        Ok(self.entries.iter().find(|entry| entry.request.key.as_deref() == Some(key)).cloned())
    }

    fn children(&self, parent: &str, kinds: &[EntryKind]) -> Result<Vec<LedgerEntry>> {
        let is_child = |entry: &&LedgerEntry| {
            entry.request.parent.as_deref() == Some(parent) && kinds.contains(&entry.request.kind)
        };
        Ok(self.entries.iter().filter(is_child).cloned().collect())
    }

    fn taken_by(&self, sequence: i64) -> Result<Vec<LotPoints>> {
        let moves = self.moves.range((sequence, LotId::FIRST)..=(sequence, LotId::LAST));
        Ok(moves.map(|(&(_, lot), &points)| LotPoints { lot, points: -points }).collect())
    }

    fn bought_in(&self, year: i32) -> Result<i64> {
        let purchases = self.entries.iter().map(|entry| &entry.purchase);
        Ok(purchases.filter(|purchase| purchase.year == year).map(|purchase| purchase.bought_change).sum())
    }
}
