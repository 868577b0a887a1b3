//! What an account needs to read of a member's stored rows.

use crate::error::{Error, Result};
use crate::points::entry::LedgerEntry;
use crate::points::kind::EntryKind;
use crate::points::lot::{LotId, LotPoints, PointsBySource, WaitId, WaitingPoints};
use crate::time::Timestamp;

/// A member's row of `_members`, which is enough to answer most calls without reading a lot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberRow {
    /// The sequence number of the member's last entry.
    pub sequence: i64,
    /// The spendable points or, when negative, the debt. A member in debt has no spendable or pending points.
    pub balance: i64,
    /// The points that are pending, in a hold or in a reservation. The column is `reserved`.
    pub waiting: i64,
    /// Every lapse and end of a wait up to this instant is stored. The instant never goes back.
    pub clock: Timestamp,
    /// No live lot comes before the head lot. If `head.points` is not empty, the lot has no row of its own.
    pub head: LotPoints,
    /// No wait ends before this instant. The column is `wakes_at`.
    pub earliest_wait_end: Timestamp,
    /// The latest year in which the member bought points.
    pub purchase_year: i32,
    /// The points bought in `purchase_year`.
    pub bought_in_year: i64,
}

impl MemberRow {
    /// Stands in for the row of a member who has none yet.
    pub const UNKNOWN_MEMBER: Self = Self {
        sequence: 0,
        balance: 0,
        waiting: 0,
        clock: Timestamp::MIN,
        head: LotPoints { lot: LotId::LAST, points: PointsBySource::EMPTY },
        earliest_wait_end: Timestamp::MAX,
        purchase_year: 0,
        bought_in_year: 0,
    };
}

/// One member's stored rows, as they were before the current call.
pub trait AccountStore {
    fn member(&self) -> &str;

    fn is_erased(&self) -> bool {
        false
    }

    /// Raises `merged` for a member who has been merged into another.
    fn require_unmerged(&self) -> Result<()> {
        Ok(())
    }

    /// Raises the caller's cancel or timeout. Each step of a loop over lots or waits must call this.
    fn check_interrupts(&self);

    /// Up to `count` lots from `first` on, in order. A lot that is kept in the member's row is not among them.
    fn lots_from(&self, first: LotId, count: i64) -> Result<Vec<LotPoints>>;

    /// What is unspent in a lot, whether or not the lot has lapsed.
    fn lot(&self, id: LotId) -> Result<PointsBySource>;

    /// The points of each wait whose end and whose sequence number both lie between `first`'s and `last`'s.
    fn waiting(&self, first: WaitId, last: WaitId) -> Result<Vec<WaitingPoints>>;

    /// The end of the first wait that ends after `instant`.
    fn next_wait_end(&self, instant: Timestamp) -> Result<Option<Timestamp>>;

    /// Whether an entry has this key. Most keys are new, and this test costs far less than `entry`.
    fn has_key(&self, key: &str) -> Result<bool>;

    fn entry(&self, key: &str) -> Result<Option<LedgerEntry>>;

    /// The entries of these kinds whose request has this parent.
    fn children(&self, parent: &str, kinds: &[EntryKind]) -> Result<Vec<LedgerEntry>>;

    /// What the debit with this sequence number took from each lot, in the order of the lots.
    fn taken_by(&self, sequence: i64) -> Result<Vec<LotPoints>>;

    /// The points bought in a year, summed from the ledger.
    fn bought_in(&self, year: i32) -> Result<i64>;
}

/// The error for stored rows that contradict each other.
pub fn inconsistent(what: &str) -> Error {
    Error::damaged(format!("the member's stored points are inconsistent: {what}"))
}
