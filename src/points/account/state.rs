//! What an account holds, and how it is made from a member's row and turned back into a row.

use std::cmp::Ordering;

use super::loaded::LoadedLots;
use super::stored::{AccountStore, MemberRow};
use crate::error::Result;
use crate::money;
use crate::points::entry::{OfferUse, PurchaseDetails, StatusPoints, UnsavedEntry};
use crate::points::lot::{LotPoints, PointsBySource};
use crate::time::Timestamp;

/// One member's points in memory. A field with no comment means what it does in `MemberRow`.
pub struct Account<'a> {
    pub(super) store: &'a dyn AccountStore,
    /// The caller's clock, which dates purchases and earnings. It may be behind the member's `clock`.
    pub(super) now: Timestamp,
    pub(super) clock: Timestamp,
    pub(super) sequence: i64,
    /// The points in live lots.
    pub(super) spendable: i64,
    /// The points that were charged to the member and were not there to take.
    pub(super) debt: i64,
    pub(super) waiting: i64,
    pub(super) earliest_wait_end: Timestamp,
    pub(super) purchase_year: i32,
    pub(super) bought_in_year: i64,
    pub(super) lots: LoadedLots<'a>,
    pub(super) draft: EntryDraft,
    /// Points that have lapsed, or have come back to a lapsed lot, and have no `expire` entry yet.
    pub(super) lapsing: PointsBySource,
    /// Points whose wait has just ended, and whose lot lapsed meanwhile. They pay any debt before they lapse.
    pub(super) overdue: Vec<LotPoints>,
    pub(super) unsaved_entries: Vec<UnsavedEntry>,
    pub(super) has_posted: bool,
    /// Set only while a call changes a merged member's account.
    pub(super) heir: Option<Box<Heir<'a>>>,
}

/// The account into which a member was merged.
pub(super) struct Heir<'a> {
    pub account: Account<'a>,
    /// The merged member's status points that the heir has not been given yet.
    pub status_points: Vec<StatusPoints>,
}

/// What has moved since the last entry, and will make the next entry. The fields are those of `UnsavedEntry`.
#[derive(Default)]
pub(super) struct EntryDraft {
    pub change: PointsBySource,
    /// The debt that the entry runs up or, when negative, pays.
    pub debt_change: i64,
    pub moves: Vec<LotPoints>,
    pub expires_at: Option<Timestamp>,
    pub available_at: Option<Timestamp>,
    pub purchase: PurchaseDetails,
    pub rule_points: i64,
    pub status_points: Vec<StatusPoints>,
    pub offer_use: Option<OfferUse>,
}

impl<'a> Account<'a> {
    /// The account as stored, which `advance` or `catch_up` must bring up to date.
    pub fn new(store: &'a dyn AccountStore, row: MemberRow, now: Timestamp) -> Self {
        Self {
            store,
            now,
            clock: row.clock,
            sequence: row.sequence,
            spendable: row.balance.max(0),
            debt: -row.balance.min(0),
            waiting: row.waiting,
            earliest_wait_end: row.earliest_wait_end,
            purchase_year: row.purchase_year,
            bought_in_year: row.bought_in_year,
            lots: LoadedLots::new(store, row.head, row.sequence),
            draft: EntryDraft::default(),
            lapsing: PointsBySource::default(),
            overdue: Vec::new(),
            unsaved_entries: Vec::new(),
            has_posted: false,
            heir: None,
        }
    }

    /// The member's row as it is to be stored.
    pub fn to_row(&self) -> MemberRow {
        MemberRow {
            sequence: self.sequence,
            balance: self.spendable - self.debt,
            waiting: self.waiting,
            clock: self.clock,
            head: if self.spendable == 0 { MemberRow::UNKNOWN_MEMBER.head } else { self.lots.head_points() },
            earliest_wait_end: if self.waiting == 0 { Timestamp::MAX } else { self.earliest_wait_end },
            purchase_year: self.purchase_year,
            bought_in_year: self.bought_in_year,
        }
    }

    pub fn member(&self) -> &'a str {
        self.store.member()
    }

    /// The caller's clock.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The member's clock, at which the next entry takes effect. It is never before the last entry.
    pub fn clock(&self) -> Timestamp {
        self.clock
    }

    /// The spendable points less the debt: the heir's, if there is one.
    pub fn balance(&self) -> i64 {
        self.heir().map_or(self.spendable - self.debt, Self::balance)
    }

    pub fn store(&self) -> &'a dyn AccountStore {
        self.store
    }

    /// Whether a caller's request was posted. Entries that time alone made are not worth a write.
    pub fn has_posted(&self) -> bool {
        self.has_posted
    }

    /// The entries that are not stored yet, in order.
    pub fn unsaved_entries(&self) -> &[UnsavedEntry] {
        &self.unsaved_entries
    }

    pub fn lots(&self) -> &LoadedLots<'a> {
        &self.lots
    }

    /// The points that count toward a year's limit on buying.
    pub fn bought_in(&self, year: i32) -> Result<i64> {
        if let Some(heir) = self.heir() {
            return heir.bought_in(year);
        }
        match year.cmp(&self.purchase_year) {
            Ordering::Greater => Ok(0),
            Ordering::Equal => Ok(self.bought_in_year),
            Ordering::Less => self.store.bought_in(year),
        }
    }

    /// Adds a purchase's details to the next entry, and counts the purchase toward its year's limit.
    pub fn record_purchase(&mut self, purchase: PurchaseDetails) -> Result<()> {
        if purchase.year > self.purchase_year {
            self.purchase_year = purchase.year;
            self.bought_in_year = 0;
        }
        if purchase.year == self.purchase_year {
            self.bought_in_year =
                money::add(self.bought_in_year, purchase.bought_change, "the year's bought points")?;
        }
        self.draft.purchase = purchase;
        Ok(())
    }

    /// Makes the next entry count toward a buyer's limit of an offer, or give a use back.
    pub fn record_offer_use(&mut self, offer_use: OfferUse) {
        self.draft.offer_use = Some(offer_use);
    }

    /// Notes that the next entry changes an order's earned points by `total`, and by `rule_points` the part of them
    /// that rules gave. The rest counts toward status.
    pub fn record_order_earning(&mut self, placed_at: Timestamp, total: i64, rule_points: i64) {
        self.draft.rule_points = rule_points;
        if total != rule_points {
            self.record_status_points(placed_at, total - rule_points);
        }
    }

    /// Makes the next entry count toward status.
    pub fn record_status_points(&mut self, earned_at: Timestamp, points: i64) {
        self.draft.status_points.push(StatusPoints { earned_at, points });
    }
}
