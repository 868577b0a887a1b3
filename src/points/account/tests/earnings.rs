//! An order's earning in two parts, of which only one counts toward status.

use proptest::prelude::*;
use serde_json::{from_value, json};

use super::memory::MemoryStore;
use crate::points::calls::orders::{self, EarnedPoints, OrderChange};
use crate::points::policy::PointsPolicy;
use crate::time::{Timestamp, Utc};

const DAY: i64 = 86_400_000_000;

proptest! {
    #![proptest_config(crate::seeded(256))]

    /// The order's points are pending until day 2, and lapse on day 32.
    #[test]
    fn the_ledger_and_the_status_follow_each_revision_of_both_parts(
        revisions in prop::collection::vec((0..4_i64, 0..4_i64, 0..12_i64), 1..10),
    ) {
        let settings = json!({"earn": {"points": 1, "per_cents": 1, "pending_days": 2}, "expiry": {"months": 1}});
        let settings = from_value(settings).unwrap();
        let policy = PointsPolicy { settings: &settings, settings_version: 1, calendar: &Utc };
        let (mut store, mut before) = (MemoryStore::new(), None::<EarnedPoints>);
        let (placed_at, mut day, mut status_points) = (Timestamp(0), 0, 0);
        for (for_status, from_rules, days) in revisions {
            let mut account = store.account(Timestamp(day * DAY));
            let after = EarnedPoints { for_status, from_rules };
            if let Some(before) = before {
                let earned = EarnedPoints {
                    for_status: for_status - before.for_status,
                    from_rules: from_rules - before.from_rules,
                };
                let change = OrderChange { order_id: "o", key: "k", placed_at, redeemed: 0, earned };
                orders::revise(&mut account, policy, &change).unwrap();
            } else {
                orders::settle(&mut account, policy, "o", 0, after).unwrap();
            }
            for row in account.unsaved_entries().iter().flat_map(|unsaved| &unsaved.status_points) {
                prop_assert_eq!(row.earned_at, placed_at);
                status_points += row.points;
            }
            store = store.with_saved(&account);

            let total = for_status + from_rules;
            let expected = if day < 2 { (0, total) } else if day < 32 { (total, 0) } else { (0, 0) };
            prop_assert_eq!((store.row.balance, store.row.waiting), expected);
            prop_assert_eq!(status_points, for_status);
            prop_assert_eq!(store.entries.iter().map(|entry| entry.rule_points).sum::<i64>(), from_rules);
            (before, day) = (Some(after), day + days);
        }
    }
}
